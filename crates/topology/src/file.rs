//! The machine file, as docs/machines.md describes it.

use toml::de::{DeTable, DeValue};

use crate::quantity::{
    parse_bandwidth, parse_bytes, parse_ns, spell_bandwidth, spell_bytes, spell_ns,
};
use crate::reader::{BadLine, Reader, Value, decode};
use crate::{Level, Machine, Progress};

/// The version that this build writes, and the newest that it reads.
const VERSION: u32 = 1;
const MAX_LEVELS: usize = 16;

const MACHINE_KEYS: &str = "version, name, speed, hosts and [[level]]";
const LEVEL_KEYS: &str = "name, size, latency, bandwidth, overhead, rendezvous, handshake, head, burst, peak, \
    links, buses and progress";

impl Reader<'_> {
    fn value<T>(
        &self,
        key: &str,
        value: &Value,
        parse: impl FnOnce(&str) -> Result<T, &'static str>,
    ) -> Result<T, BadLine> {
        let written = self.excerpt(value.span());
        let text = match value.get_ref() {
            DeValue::String(text) => text.to_string(),
            _ => written.replace('_', ""),
        };
        parse(&text)
            .map_err(|help| self.fault(value.span(), format!("{key} cannot be {written}"), help))
    }

    /// One value, or a list of them.
    fn values<T>(
        &self,
        key: &str,
        value: &Value,
        parse: impl Fn(&str) -> Result<T, &'static str>,
    ) -> Result<Vec<T>, BadLine> {
        match value.get_ref() {
            DeValue::Array(items) if key == "hosts" || !items.is_empty() => {
                items.iter().map(|it| self.value(key, it, &parse)).collect()
            }
            _ => Ok(vec![self.value(key, value, parse)?]),
        }
    }

    fn machine(&self, table: &DeTable) -> Result<Machine, BadLine> {
        // A later version may have keys that this one does not know.
        if let Some(version) = table.get("version") {
            self.value("version", version, |text| match text.parse() {
                Ok(1..=VERSION) => Ok(()),
                _ => Err("this Rankle reads version 1; update it for a later one"),
            })?;
        }
        let mut machine = Machine::new("", Vec::new());
        for (spanned_key, value) in table {
            match (&**spanned_key.get_ref(), value.get_ref()) {
                ("version", _) => {}
                (key @ "name", _) => machine.name = self.value(key, value, name)?,
                (key @ "speed", _) => machine.speed = self.value(key, value, factor)?,
                (key @ "hosts", _) => machine.hosts = self.values(key, value, name)?,
                ("level", DeValue::Array(levels)) => machine.levels = self.levels(levels)?,
                ("level", _) => {
                    let what = "level is not a list".into();
                    return Err(self.fault(value.span(), what, "begin each level with [[level]]"));
                }
                _ => return Err(self.unknown(spanned_key.span(), "the top", MACHINE_KEYS)),
            }
        }
        match machine.levels.is_empty() {
            true => Err(self.fault(
                0..0,
                "there is no [[level]]".into(),
                "add one with a name, a latency and a bandwidth, or run `rankle calibrate`",
            )),
            false => Ok(machine),
        }
    }

    fn levels(&self, tables: &[Value]) -> Result<Vec<Level>, BadLine> {
        let mut levels: Vec<Level> = Vec::new();
        for table in tables {
            let level = self.level(table)?;
            let fault = |what: &str, help| {
                Err(self.fault(table.span(), format!("the level \"{}\" {what}", level.name), help))
            };
            let is_last = levels.len() + 1 == tables.len();
            match () {
                _ if levels.len() == MAX_LEVELS => {
                    return fault("is one too many", "give at most 16");
                }
                _ if levels.iter().any(|known| known.name == level.name) => {
                    return fault("has the name of another", "give each level its own name");
                }
                _ if is_last && !level.sizes.is_empty() => {
                    return fault(
                        "is the last, and has a size",
                        "the last level joins everything: remove its size, or add a level after it",
                    );
                }
                _ if !is_last && level.sizes.is_empty() && level.name != Level::NODE => {
                    return fault("lacks the key size", "say how many members one group of it has");
                }
                _ => levels.push(level),
            }
        }
        Ok(levels)
    }

    fn level(&self, table: &Value) -> Result<Level, BadLine> {
        let keys = table.get_ref().as_table();
        let mut level = Level::ideal("");
        for (spanned_key, value) in keys.into_iter().flatten() {
            let key = &**spanned_key.get_ref();
            match key {
                "name" => level.name = self.value(key, value, name)?,
                "size" => level.sizes = self.values(key, value, size)?,
                "latency" => level.latency_ns = self.value(key, value, parse_ns)?,
                "bandwidth" => level.bytes_per_s = self.value(key, value, parse_bandwidth)?,
                "overhead" => level.overhead_ns = self.value(key, value, parse_ns)?,
                "rendezvous" => level.rendezvous_bytes = self.value(key, value, parse_bytes)?,
                "handshake" => level.handshake_ns = self.value(key, value, parse_ns)?,
                "head" => level.head_bytes = self.value(key, value, parse_bytes)?,
                "burst" => level.burst_bytes = self.value(key, value, parse_bytes)?,
                "peak" => level.peak_bytes_per_s = self.value(key, value, parse_bandwidth)?,
                "links" => level.links = self.value(key, value, link_count)?,
                "buses" => level.buses = self.value(key, value, link_count)?,
                "progress" => level.progress = self.value(key, value, progress)?,
                _ => return Err(self.unknown(spanned_key.span(), "a level", LEVEL_KEYS)),
            }
        }
        let mut needed = ["name", "latency", "bandwidth"].into_iter();
        match needed.find(|key| keys.is_none_or(|keys| !keys.contains_key(*key))) {
            Some(key) => Err(self.fault(
                table.span(),
                format!("this level lacks the key {key}"),
                "each level needs a name, a latency and a bandwidth",
            )),
            None => Ok(level),
        }
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    Ok(text.into())
}

fn factor(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|it| (1e-6..=1e6).contains(it));
    number.ok_or("expected a number from 0.000001 to 1000000")
}

fn link_count(text: &str) -> Result<f64, &'static str> {
    let unlimited = ["unlimited", "inf"].contains(&text).then_some(f64::INFINITY);
    factor(text)
        .ok()
        .or(unlimited)
        .ok_or("expected a number from 0.000001 to 1000000, or \"unlimited\"")
}

fn size(text: &str) -> Result<u32, &'static str> {
    text.parse()
        .ok()
        .filter(|&it| it > 0)
        .ok_or("expected a whole number above 0, or a list of them")
}

fn progress(text: &str) -> Result<Progress, &'static str> {
    let known = Progress::NAMES.iter().find(|(name, _)| *name == text);
    known.map(|it| it.1).ok_or("expected \"background\", \"receiver\" or \"both\"")
}

fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if letter.is_control() => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

impl Machine {
    /// Reads a machine file, in UTF-8 or whatever its byte order mark says.
    pub fn parse(file: &[u8]) -> Result<Self, BadLine> {
        let text = decode(file);
        let reader = Reader(&text);
        let help = "write each key once, and values with units in quotes: latency = \"2us\"";
        reader.machine(&reader.table(help)?)
    }

    /// The text of its file.
    pub fn to_file(&self) -> String {
        let mut text = format!("version = {VERSION}\nname = {}\n", quoted(&self.name));
        if self.speed != 1.0 {
            text += &format!("speed = {}\n", self.speed);
        }
        if !self.hosts.is_empty() {
            let hosts = Vec::from_iter(self.hosts.iter().map(|host| quoted(host)));
            text += &format!("hosts = [{}]\n", hosts.join(", "));
        }
        for level in &self.levels {
            text += &format!("\n[[level]]\nname = {}\n", quoted(&level.name));
            match &level.sizes[..] {
                [] => {}
                [size] => text += &format!("size = {size}\n"),
                sizes => text += &format!("size = {sizes:?}\n"),
            }
            let usual = costs(&Level::ideal(""));
            for (index, (key, value)) in costs(level).into_iter().enumerate() {
                if index < 4 || value != usual[index].1 {
                    text += &format!("{key} = {value}\n");
                }
            }
        }
        text
    }
}

/// The first four are always written.
fn costs(level: &Level) -> [(&'static str, String); 11] {
    let count = |it: f64| if it.is_finite() { it.to_string() } else { quoted("unlimited") };
    [
        ("latency", quoted(&spell_ns(level.latency_ns))),
        ("bandwidth", quoted(&spell_bandwidth(level.bytes_per_s))),
        ("overhead", quoted(&spell_ns(level.overhead_ns))),
        ("rendezvous", quoted(&spell_bytes(level.rendezvous_bytes))),
        ("handshake", quoted(&spell_ns(level.handshake_ns))),
        ("head", quoted(&spell_bytes(level.head_bytes))),
        ("burst", quoted(&spell_bytes(level.burst_bytes))),
        ("peak", quoted(&spell_bandwidth(level.peak_bytes_per_s))),
        ("links", count(level.links)),
        ("buses", count(level.buses)),
        ("progress", quoted(Progress::NAMES[level.progress as usize].0)),
    ]
}
