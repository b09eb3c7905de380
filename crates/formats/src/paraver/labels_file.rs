//! The `.pcf`: the labels of states, event types and their values.

use rustc_hash::FxHashMap;

use super::side_files::read_side_file;
use crate::Error;
use crate::input::Input;

type ByNumber<T> = FxHashMap<u64, T>;

#[derive(Default)]
pub(super) struct Labels {
    pub is_present: bool,
    pub states: ByNumber<String>,
    /// Each with its place in `values`, which the types of one block share.
    types: ByNumber<(String, usize)>,
    values: Vec<ByNumber<String>>,
}

#[derive(Clone, Copy)]
enum Section {
    States,
    Types,
    Values,
    Other,
}

fn numbered(line: &str) -> Option<(u64, &str)> {
    let (number, label) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    Some((number.parse().ok()?, label.trim()))
}

/// Extrae writes a long name as "sho..rt [the whole name]".
fn unabridged(label: &str) -> &str {
    let parts = label.strip_suffix(']').and_then(|it| it.split_once(" ["));
    let abridges = |(short, whole): &(&str, &str)| {
        short.split_once("..").is_some_and(|(start, _)| whole.starts_with(start))
    };
    parts.filter(abridges).map_or(label, |(_, whole)| whole)
}

impl Labels {
    pub fn read(main: &Input, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let (mut labels, mut section) = (Self::default(), Section::Other);
        labels.is_present = read_side_file(main, "pcf", warnings, |line| match numbered(line) {
            Some((number, label)) => labels.add(section, number, label),
            None if line.starts_with(['#', '-']) => {}
            None => {
                section = match line.to_uppercase().as_str() {
                    "STATES" => Section::States,
                    "EVENT_TYPE" => Section::Types,
                    "VALUES" => Section::Values,
                    _ => Section::Other,
                };
                labels.values.extend(matches!(section, Section::Types).then(Default::default));
            }
        })?;
        Ok(labels)
    }

    fn add(&mut self, section: Section, number: u64, label: &str) {
        match (section, self.values.len().checked_sub(1), numbered(label)) {
            (Section::States, ..) => drop(self.states.insert(number, label.into())),
            // The first number is a colour.
            (Section::Types, Some(block), Some((number, label))) => {
                self.types.insert(number, (label.into(), block));
            }
            (Section::Values, Some(block), _) => {
                drop(self.values[block].insert(number, unabridged(label).into()))
            }
            _ => {}
        }
    }

    pub fn of_type(&self, kind: u64) -> Option<&str> {
        self.types.get(&kind).map(|(label, _)| label.as_str()).filter(|label| !label.is_empty())
    }

    pub fn has_values(&self, kind: u64) -> bool {
        self.types.get(&kind).is_some_and(|(_, block)| !self.values[*block].is_empty())
    }

    pub fn of_value(&self, kind: u64, value: u64) -> Option<&str> {
        self.values[self.types.get(&kind)?.1].get(&value).map(String::as_str)
    }
}
