//! Reads the job file, as docs/launch.md describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use rankle_topology::{HostGroups, decode, read_bounded};
use serde::Deserialize;
use toml::Spanned;

use super::description::{Host, JobFile, Program, Site};
use super::scripts::RUN_FOLDER;
use super::{Problem, problem};

/// Each takes a connection of its own while the job runs.
const MOST_HOSTS: usize = 512;
const MOST_SLOTS: u32 = 4096;

/// A word, which may also be written as a number.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected text in quotes, or a whole number")]
enum Word {
    Text(String),
    Number(#[expect(dead_code, reason = "it is passed on as written")] i64),
}

type Words = Vec<Spanned<Word>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    #[serde(default)]
    site: Vec<Spanned<WrittenSite>>,
    #[serde(default)]
    record: bool,
    #[serde(default)]
    boost: bool,
    launcher: Option<Spanned<Words>>,
    ssh: Option<Spanned<Words>>,
    topology: Option<Spanned<Word>>,
    traffic_class: Option<Spanned<Word>>,
    silence_s: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenSite {
    name: Spanned<Word>,
    hosts: Spanned<Words>,
    slots: Option<Spanned<u32>>,
    program: Option<Spanned<Word>>,
    installed_program: Option<Spanned<Word>>,
    #[serde(default)]
    args: Words,
    folder: Option<Spanned<Word>>,
    #[serde(default)]
    env: BTreeMap<String, Spanned<Word>>,
    setup: Option<Spanned<Word>>,
    #[serde(default)]
    stage_in: Words,
    #[serde(default)]
    stage_out: Words,
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
}

impl JobFile {
    /// Reads a file. Paths in it count from its folder.
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let bytes = read_bounded(path).map_err(|error| {
            problem(
                format!("cannot read {}: {error}", path.display()),
                "give the path of a job file",
            )
        })?;
        Reader { path, text: &decode(&bytes) }.job()
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_alphanumeric())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
}

/// Such as `n[01-16,20]`, with one pair of brackets at most.
fn expand(pattern: &str) -> Option<Vec<String>> {
    let Some((before, rest)) = pattern.split_once('[') else { return Some(vec![pattern.into()]) };
    let ((ranges, after), mut names) = (rest.split_once(']')?, Vec::new());
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let numbers =
            Some(first.parse::<u32>().ok()?..=last.parse().ok()?).filter(|it| !it.is_empty())?;
        names.extend(
            numbers
                .take(MOST_HOSTS + 1)
                .map(|number| format!("{before}{number:0width$}{after}", width = first.len())),
        );
        names.truncate(MOST_HOSTS + 1);
    }
    Some(names)
}

impl Reader<'_> {
    fn fault(&self, at: Range<usize>, what: impl std::fmt::Display, help: &str) -> Problem {
        let line = 1 + self.text.bytes().take(at.start).filter(|&byte| byte == b'\n').count();
        problem(format!("{}, line {line}: {what}", self.path.display()), help)
    }

    fn word(&self, word: &Spanned<Word>) -> Result<String, Problem> {
        match word.get_ref() {
            Word::Text(text) if text.contains('\0') => {
                Err(self.fault(word.span(), "no program can be given a zero byte", "remove it"))
            }
            Word::Text(text) => Ok(text.clone()),
            Word::Number(_) => Ok(self.text[word.span()].into()),
        }
    }

    fn words(&self, words: &Words) -> Result<Vec<String>, Problem> {
        words.iter().map(|it| self.word(it)).collect()
    }

    fn command(&self, words: Option<Spanned<Words>>, usual: &str) -> Result<Vec<String>, Problem> {
        match words {
            None => Ok(vec![usual.into()]),
            Some(words) if words.get_ref().is_empty() => Err(self.fault(
                words.span(),
                "the command is empty",
                &format!("begin it with {usual:?}"),
            )),
            Some(words) => self.words(words.get_ref()),
        }
    }

    fn within(&self, number: Option<Spanned<u32>>, most: u32, usual: u32) -> Result<u32, Problem> {
        match number {
            Some(it) if !(1..=most).contains(it.get_ref()) => Err(self.fault(
                it.span(),
                format!("{} is out of range", it.get_ref()),
                &format!("give 1 to {most}"),
            )),
            number => Ok(number.map_or(usual, Spanned::into_inner)),
        }
    }

    fn local_path(&self, word: &Spanned<Word>, help: &str) -> Result<PathBuf, Problem> {
        let text = self.word(word)?;
        let in_home =
            text.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        let path = in_home.unwrap_or_else(|| self.path.with_file_name("").join(&text));
        let opened = std::fs::metadata(&path).and_then(|it| match it.is_file() || it.is_dir() {
            true if path.file_name().is_some() && !text.is_empty() => std::fs::File::open(&path),
            _ => Err(std::io::Error::other("it does not name a file or a folder")),
        });
        opened.map_err(|error| {
            self.fault(word.span(), format!("cannot read {}: {error}", path.display()), help)
        })?;
        Ok(path)
    }

    fn job(&self) -> Result<JobFile, Problem> {
        let help = "correct that line; docs/launch.md lists the keys";
        let written: Written = toml::from_str(self.text).map_err(|error| {
            self.fault(error.span().unwrap_or(0..0), error.message().trim_end(), help)
        })?;
        let name = self.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let (mut sites, mut hosts) = (Vec::<Site>::new(), BTreeSet::new());
        for site in written.site {
            let (at, site) = (site.get_ref().name.span(), self.site(site, &name, &mut hosts)?);
            if sites.iter().any(|it| it.name == site.name) {
                return Err(self.fault(
                    at,
                    format!("there are two sites called {}", site.name),
                    "give each its own name",
                ));
            }
            sites.push(site);
        }
        if sites.is_empty() {
            return Err(self.fault(
                0..0,
                "the job has no site",
                "add a [[site]] with a name, hosts and a program",
            ));
        }
        let topology = |word: Spanned<Word>| {
            let path = self.local_path(&word, "give the path of a topology file")?;
            HostGroups::read(&path).map_err(|bad| problem(bad.what, bad.help))?;
            std::fs::read(&path).map_err(|error| self.fault(word.span(), error, help))
        };
        let class = |word: Spanned<Word>| {
            self.word(&word)?
                .parse()
                .map_err(|help| self.fault(word.span(), "there is no such traffic class", help))
        };
        Ok(JobFile {
            name,
            record: written.record,
            boost: written.boost,
            sites,
            launcher: self.command(written.launcher, "mpirun")?,
            ssh: self.command(written.ssh, "ssh")?,
            topology: written.topology.map(topology).transpose()?,
            traffic_class: written.traffic_class.map(class).transpose()?,
            silence_s: self.within(written.silence_s, 86_400, 120)?,
        })
    }

    fn site(
        &self,
        site: Spanned<WrittenSite>,
        job_name: &str,
        known_hosts: &mut BTreeSet<String>,
    ) -> Result<Site, Problem> {
        let (at, site) = (site.span(), site.into_inner());
        let name = self.word(&site.name)?;
        if !is_name(&name) || name == RUN_FOLDER {
            return Err(self.fault(
                site.name.span(),
                format!("{name:?} is no name for a site"),
                "use letters, digits, dots and dashes; `run` is kept for the recording",
            ));
        }
        let program = match (&site.program, &site.installed_program) {
            (Some(word), None) => {
                let help = "give a file here to stage; for a program that the hosts have, write installed_program";
                let path = Some(self.local_path(word, help)?).filter(|it| it.is_file());
                Program::Staged(
                    path.ok_or_else(|| self.fault(word.span(), "the program is a folder", help))?,
                )
            }
            (None, Some(word)) => Program::Installed(self.word(word)?),
            _ => {
                return Err(self.fault(
                    at,
                    format!("the site {name} needs one program"),
                    "give either program, which is staged, or installed_program",
                ));
            }
        };
        let variable = |(name, value): (&String, &Spanned<Word>)| {
            let is_plain = name.starts_with(|it: char| !it.is_ascii_digit())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
            let name = is_plain.then(|| name.clone()).ok_or_else(|| {
                self.fault(
                    value.span(),
                    format!("{name:?} is no name for a variable"),
                    "use letters, digits and underscores",
                )
            })?;
            Ok((name, self.word(value)?))
        };
        let (mut stage_in, mut names) = (Vec::new(), BTreeSet::new());
        for word in &site.stage_in {
            let path = self.local_path(word, "paths count from the job file's folder")?;
            if !names.insert(path.file_name().map(ToOwned::to_owned)) {
                return Err(self.fault(
                    word.span(),
                    "an earlier file to stage has the same name",
                    "stage the folders around them",
                ));
            }
            stage_in.push(path);
        }
        let output = |word: &Spanned<Word>| {
            let pattern = Some(self.word(word)?).filter(|it| {
                !it.is_empty()
                    && !it.starts_with(['/', '~'])
                    && it.split('/').all(|part| part != "..")
            });
            pattern.ok_or_else(|| {
                self.fault(
                    word.span(),
                    "an output must lie within the site's folder",
                    "give a path from there, such as \"out/*.h5\"",
                )
            })
        };
        let setup = site
            .setup
            .as_ref()
            .map(|it| self.word(it))
            .transpose()?
            .filter(|it| !it.trim().is_empty());
        Ok(Site {
            hosts: self.hosts(&site.hosts, self.within(site.slots, MOST_SLOTS, 1)?, known_hosts)?,
            name,
            program,
            args: self.words(&site.args)?,
            folder: site.folder.map_or(Ok(job_name.into()), |it| self.word(&it))?,
            env: site.env.iter().map(variable).collect::<Result<_, _>>()?,
            setup,
            stage_in,
            stage_out: site.stage_out.iter().map(output).collect::<Result<_, _>>()?,
        })
    }

    fn hosts(
        &self,
        words: &Spanned<Words>,
        usual_slots: u32,
        known: &mut BTreeSet<String>,
    ) -> Result<Vec<Host>, Problem> {
        let help = "write hosts as \"name\", \"name:SLOTS\" or \"n[01-16]\"; users and ports go in ssh's configuration";
        let mut hosts = Vec::new();
        for word in words.get_ref() {
            let text = self.word(word)?;
            let (pattern, slots) = text
                .rsplit_once(':')
                .map_or((&*text, Some(usual_slots)), |it| (it.0, it.1.parse().ok()));
            let names = expand(pattern).filter(|names| names.iter().all(|it| is_name(it)));
            let (names, slots) = names
                .zip(slots.filter(|it| (1..=MOST_SLOTS).contains(it)))
                .ok_or_else(|| self.fault(word.span(), format!("{text:?} is no host"), help))?;
            for name in names {
                if !known.insert(name.to_lowercase()) {
                    return Err(self.fault(
                        word.span(),
                        format!("the host {name} is listed twice"),
                        "list it once, with all its slots",
                    ));
                }
                if known.len() > MOST_HOSTS {
                    return Err(self.fault(
                        word.span(),
                        format!("the job has over {MOST_HOSTS} hosts"),
                        "start so large a job through its scheduler",
                    ));
                }
                hosts.push(Host { name, slots });
            }
        }
        if hosts.is_empty() {
            Err(self.fault(words.span(), "the site has no host", help))
        } else {
            Ok(hosts)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SITE: &str = "[[site]]\nname = \"west\"\nhosts = [\"a\"]\ninstalled_program = \"app\"\n";

    fn read(text: &str) -> Result<JobFile, Problem> {
        Reader { path: Path::new("job.toml"), text }.job()
    }

    #[test]
    fn hosts_have_ranges_and_slots() {
        let job =
            read(&SITE.replace(
                "[\"a\"]",
                "[\"n[08-10,3].x:4\", \"b\"]\nslots = 2\nargs = [\"-n\", 0x10]",
            ))
            .unwrap();
        let hosts = Vec::from_iter(job.sites[0].hosts.iter().map(|it| (&*it.name, it.slots)));
        assert_eq!(hosts, [("n08.x", 4), ("n09.x", 4), ("n10.x", 4), ("n3.x", 4), ("b", 2)]);
        assert_eq!((&*job.sites[0].folder, &job.sites[0].args[1]), ("job", &"0x10".into()));
    }

    #[test]
    fn an_endless_file_is_refused() {
        let what = JobFile::read(Path::new("/dev/zero")).err().unwrap().what;
        assert!(what.contains("larger than 16 MiB"), "{what}");
    }

    #[test]
    fn a_fault_names_its_line() {
        for (text, expected) in [
            (String::new(), "line 1: the job has no site"),
            (format!("{SITE}arg = []"), "line 5: unknown field `arg`"),
            (format!("{SITE}args = \"a b\""), "line 5: invalid type"),
            (format!("{SITE}slots = 0"), "line 5: 0 is out of range"),
            (format!("{SITE}program = \"app\""), "line 1: the site west needs one program"),
            (format!("{SITE}stage_in = [\n\"/no/such\"]"), "line 6: cannot read /no/such"),
            (format!("{SITE}stage_out = [\"../x\"]"), "line 5: an output must lie within"),
            (format!("{SITE}env = {{ \"A B\" = 1 }}"), "line 5: \"A B\" is no name"),
            (format!("{SITE}{SITE}"), "line 7: the host a is listed twice"),
            (
                format!("\ntraffic_class = \"gold\"\n{SITE}"),
                "line 2: there is no such traffic class",
            ),
            (
                SITE.replace("\"a\"", "\"-oProxyCommand=x\""),
                "line 3: \"-oProxyCommand=x\" is no host",
            ),
            (SITE.replace("\"a\"", "\"n[1-4000000000]\""), "line 3: the job has over 512 hosts"),
            (SITE.replace("\"west\"", "\"west"), "line 2:"),
        ] {
            let what = read(&text).err().unwrap().what;
            assert!(what.starts_with(&format!("job.toml, {expected}")), "{what}");
        }
    }
}
