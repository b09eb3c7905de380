//! The topology file, as docs/topology.md describes it.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use toml::de::{DeTable, DeValue};

use crate::Level;
use crate::host_pattern::{HostPattern, short};
use crate::reader::{BadLine, Reader, Value, decode, read_bounded};

/// The levels that are detected and not listed, outermost first.
pub const INNER_LEVELS: [&str; 3] = [Level::NODE, "socket", "cache"];

const LEVELS_HELP: &str = "begin the file with a line such as: levels = [\"site\", \"rack\"]";
const HOSTS_HELP: &str = "under [hosts], write lines such as: \"n*\" = [\"turin\", \"r1\"]";

/// What is wrong with a topology file, or with a host in it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what}; {help}")]
pub struct BadTopology {
    /// The cause.
    pub what: String,
    /// The remedy.
    pub help: String,
}

/// The groups that hosts belong to.
#[derive(Clone, Debug)]
pub struct HostGroups {
    /// How errors call the file.
    title: String,
    levels: Vec<String>,
    entries: Vec<Entry>,
    /// Patterns and their entries, under the short name that they spell out, if any. A file may
    /// list many thousands of hosts one by one.
    patterns: HashMap<Option<Vec<u8>>, Vec<(HostPattern, usize)>>,
}

#[derive(Clone, Debug)]
struct Entry {
    key: String,
    groups: Vec<String>,
}

impl HostGroups {
    /// Reads the bytes of a file, in UTF-8 or whatever its byte order mark says.
    pub fn parse(file: &[u8]) -> Result<Self, BadTopology> {
        Self::titled("the topology file".into(), file)
    }

    /// The same from a path, which errors then name.
    pub fn read(path: &Path) -> Result<Self, BadTopology> {
        let title = format!("the topology file {}", path.display());
        let what = match read_bounded(path) {
            Ok(bytes) => return Self::titled(title, &bytes),
            Err(error) => format!("cannot read {title}: {error}"),
        };
        let help = "give the path of a TOML file with levels and [hosts] that rank 0 can read";
        Err(BadTopology { what, help: help.into() })
    }

    fn titled(title: String, file: &[u8]) -> Result<Self, BadTopology> {
        let mut groups =
            Self { title, levels: Vec::new(), entries: Vec::new(), patterns: HashMap::new() };
        match groups.fill(&Reader(&decode(file))) {
            Ok(()) => Ok(groups),
            Err(bad) => {
                Err(BadTopology { what: format!("{}, {bad}", groups.title), help: bad.help })
            }
        }
    }

    /// The names of the levels outside a host, outermost first.
    pub fn levels(&self) -> &[String] {
        &self.levels
    }

    /// A host's group at each level, from the entry that describes it most closely.
    pub fn groups_of(&self, host: &str) -> Result<&[String], BadTopology> {
        let name = host.to_lowercase();
        let keys = [Some(short(&name).as_bytes().to_vec()), None];
        let patterns = keys.iter().filter_map(|key| self.patterns.get(key)).flatten();
        let fits = patterns.filter_map(|(it, entry)| Some((it.fit(&name)?, &self.entries[*entry])));
        let fits = Vec::from_iter(fits);
        let Some((best_fit, best)) = fits.iter().max_by_key(|(fit, _)| fit) else {
            return Err(BadTopology {
                what: format!("{} does not list the host {host}", self.title),
                help: format!("add its groups under [hosts]: {host:?} = {:?}", self.levels),
            });
        };
        match fits.iter().find(|(fit, other)| fit == best_fit && other.groups != best.groups) {
            Some((_, other)) => Err(BadTopology {
                what: format!(
                    "in {}, the host {host} fits both {:?} and {:?}, whose groups differ",
                    self.title, other.key, best.key
                ),
                help: "narrow one of the two, so that only the other fits".into(),
            }),
            None => Ok(&best.groups),
        }
    }

    fn fill(&mut self, reader: &Reader) -> Result<(), BadLine> {
        let table = reader
            .table("write each key once, and names in quotes: \"n*\" = [\"turin\", \"r1\"]")?;
        if let Some(key) = table.keys().find(|key| !["levels", "hosts"].contains(&&**key.get_ref()))
        {
            return Err(reader.unknown(key.span(), "a topology file", "levels and [hosts]"));
        }
        let lacks = |what: &str, help| reader.fault(0..0, format!("there {what}"), help);
        let levels = table.get("levels").ok_or_else(|| lacks("are no levels", LEVELS_HELP))?;
        self.levels = level_names(reader, levels)?;
        if let Some(hosts) = table.get("hosts") {
            let Some(entries) = hosts.get_ref().as_table() else {
                return Err(reader.fault(hosts.span(), "hosts is not a table".into(), HOSTS_HELP));
            };
            self.add_all(reader, "", entries)?;
        }
        match self.entries.is_empty() {
            true => Err(lacks("are no hosts", HOSTS_HELP)),
            false => Ok(()),
        }
    }

    fn add_all(&mut self, reader: &Reader, prefix: &str, table: &DeTable) -> Result<(), BadLine> {
        for (key, value) in table {
            let name = format!("{prefix}{}", key.get_ref());
            match value.get_ref() {
                // That is what TOML makes of a name with a domain and no quotes.
                DeValue::Table(inner) => self.add_all(reader, &format!("{name}."), inner)?,
                _ => self.add(reader, name, key.span(), value)?,
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        reader: &Reader,
        key: String,
        at: Range<usize>,
        value: &Value,
    ) -> Result<(), BadLine> {
        let patterns = HostPattern::parse_list(&key)
            .map_err(|help| reader.fault(at, format!("{key:?} names no hosts"), help))?;
        let groups = names(reader, value, HOSTS_HELP)?;
        if groups.len() != self.levels.len() {
            let amount = if groups.len() < self.levels.len() { "few" } else { "many" };
            let help = format!("give a list with one for each of the levels {:?}", self.levels);
            return Err(reader.fault(
                value.span(),
                format!("{key:?} has too {amount} groups"),
                &help,
            ));
        }
        for pattern in patterns {
            let alike = self.patterns.entry(pattern.short_name()).or_default();
            alike.push((pattern, self.entries.len()));
        }
        self.entries.push(Entry { key, groups });
        Ok(())
    }
}

fn level_names(reader: &Reader, value: &Value) -> Result<Vec<String>, BadLine> {
    let (levels, mut seen) = (names(reader, value, LEVELS_HELP)?, HashSet::new());
    for name in &levels {
        let help = match name.to_lowercase() {
            it if INNER_LEVELS.contains(&&*it) => {
                "list only those outside a host; the rest is detected"
            }
            it => match seen.insert(it) {
                false => "give each level its own name",
                true => continue,
            },
        };
        return Err(reader.fault(value.span(), format!("there is a level {name:?} already"), help));
    }
    Ok(levels)
}

/// One name, or a list of them. Racks are often just numbered.
fn names(reader: &Reader, value: &Value, help: &str) -> Result<Vec<String>, BadLine> {
    let name = |item: &Value| match item.get_ref() {
        DeValue::String(text)
            if !text.trim().is_empty() && !text.trim().contains(char::is_control) =>
        {
            Ok(text.trim().to_owned())
        }
        DeValue::Integer(_) => Ok(reader.excerpt(item.span())),
        _ => Err(reader.fault(
            item.span(),
            format!("{} is no name", reader.excerpt(item.span())),
            help,
        )),
    };
    match value.get_ref() {
        DeValue::Array(items) => items.iter().map(name).collect(),
        _ => Ok(vec![name(value)?]),
    }
}
