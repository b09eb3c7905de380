//! What the numbers in the records mean, each worked out once.

use rankle_trace::{Counter, CounterId, CounterMode, SiteKind, Source};
use rustc_hash::FxHashMap;

use super::extrae::{self, *};
use super::labels_file::Labels;
use crate::import::{Name, NameId, Names, PlaceId};
use crate::limits::MAX_NAMES;

/// Caches start again at this size, since a damaged file may never repeat a number.
const MAX_CACHED: usize = MAX_NAMES;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Counter(CounterId),
    /// It holds a call or a region until its next value.
    Slot {
        is_call: bool,
    },
    Function,
    Line,
    /// With the frame's depth.
    SampledFunction(u8),
    SampledLine(u8),
    /// A number that is known by its type.
    Detail,
    Nothing,
}

/// An event's type and value.
pub(super) type Code = (u64, u64);

pub(super) struct Meanings {
    pub labels: Labels,
    types: FxHashMap<u64, Meaning>,
    names: FxHashMap<Code, NameId>,
    states: FxHashMap<u64, NameId>,
    places: FxHashMap<(Code, Code), PlaceId>,
    /// Whether an MPI function had neither a label nor a known number.
    pub lacks_function: bool,
}

#[inline]
fn cached<Key: std::hash::Hash + Eq, Value: Copy>(
    cache: &mut FxHashMap<Key, Value>,
    key: Key,
    make: impl FnOnce() -> Value,
) -> Value {
    cache.get(&key).copied().unwrap_or_else(|| {
        if cache.len() == MAX_CACHED {
            cache.clear();
        }
        *cache.entry(key).or_insert(make())
    })
}

impl Meanings {
    pub fn new(labels: Labels) -> Self {
        let (types, names, states, places) = Default::default();
        Self { labels, types, names, states, places, lacks_function: false }
    }

    #[inline]
    pub fn of_type(&mut self, kind: u64, names: &mut Names) -> Meaning {
        cached(&mut self.types, kind, || meaning(kind, &self.labels, names))
    }

    #[inline]
    pub fn state(&mut self, state: u64, names: &mut Names) -> Option<NameId> {
        let name = || {
            let known = self.labels.states.get(&state).map(String::as_str);
            let known = known.or(STATES.get(state as usize).copied());
            names.add(Name::idle(&known.map_or_else(|| format!("state {state}"), Into::into)))
        };
        (state != RUNNING).then(|| cached(&mut self.states, state, name))
    }

    #[inline]
    pub fn name(&mut self, (kind, value): Code, names: &mut Names) -> NameId {
        cached(&mut self.names, (kind, value), || {
            let label = self.labels.of_value(kind, value);
            let of_type =
                self.labels.of_type(kind).map_or_else(|| format!("event {kind}"), Into::into);
            names.add(match (kind, label) {
                (POINT_TO_POINT..=MPI_IO, _) => {
                    let named = label.map(Name::of).filter(|it| it.kind == SiteKind::Mpi);
                    let text = named.map(|it| it.text).or(extrae::function_name(value));
                    let text = text.or(label.map(Into::into)).unwrap_or_else(|| {
                        self.lacks_function = true;
                        format!("MPI function {value}")
                    });
                    Name { kind: SiteKind::Mpi, text, ..Name::default() }
                }
                (PARALLEL, _) => Name::of(crate::labels::PARALLEL),
                (FILE_IO, _) => {
                    let text = label.unwrap_or("I/O").trim_end_matches("()").into();
                    Name { kind: SiteKind::FileIo, text, ..Name::default() }
                }
                (..OWN_REGION, Some(label)) if label.eq_ignore_ascii_case("begin") => {
                    Name::of(&of_type)
                }
                (_, Some(label)) => Name::of(label),
                (_, None) => Name::of(&format!("{of_type}: {value}")),
            })
        })
    }

    /// Either may be `(0, 0)`.
    #[inline]
    pub fn place(&mut self, function: Code, line: Code, names: &mut Names) -> PlaceId {
        cached(&mut self.places, (function, line), || {
            let label = |(kind, value): Code| self.labels.of_value(kind, value);
            let (file, number) = label(line).and_then(file_and_line).unzip();
            let function = match label(function) {
                _ if function.1 == 0 => None,
                Some("Unresolved" | "_NOT_Found") => None,
                Some(function) => Some(function.into()),
                None => Some(format!("function {}", function.1)),
            };
            // Without labels the numbers still tell the sites apart.
            let function = match (label(line), function) {
                (None, Some(function)) if line.1 != 0 => {
                    Some(format!("{function}, place {}", line.1))
                }
                (_, function) => function,
            };
            names.place(Source { function, file, line: number })
        })
    }
}

/// From "71 (balance.F90, epoch2d)".
fn file_and_line(label: &str) -> Option<(String, u32)> {
    let (line, rest) = label.strip_suffix(')')?.split_once(" (")?;
    let file = rest.rsplit_once(", ").map_or(rest, |(file, _)| file);
    Some((file.into(), line.parse().ok().filter(|&line| line > 0)?))
}

#[cold]
fn meaning(kind: u64, labels: &Labels, names: &mut Names) -> Meaning {
    let mut counter = |name: &str, mode| {
        Meaning::Counter(names.counter(Counter { name: name.into(), unit: String::new(), mode }))
    };
    let label = labels.of_type(kind).map_or_else(|| format!("event {kind}"), Into::into);
    const AFTER_SAMPLED: u64 = SAMPLED_LINE + SAMPLED_DEPTHS;
    match kind {
        SAMPLED_FUNCTION..SAMPLED_LINE => Meaning::SampledFunction((kind - SAMPLED_FUNCTION) as u8),
        SAMPLED_LINE..AFTER_SAMPLED => Meaning::SampledLine((kind - SAMPLED_LINE) as u8),
        POINT_TO_POINT..=MPI_IO | FILE_IO => Meaning::Slot { is_call: true },
        PARALLEL | PARALLEL_FUNCTION | USER_FUNCTION => Meaning::Slot { is_call: false },
        CALLER => Meaning::Function,
        APPLICATION | SENT_BYTES..=COMMUNICATOR | OWN_COUNT..=OWN_ONE_SIDED_BYTES => {
            Meaning::Detail
        }
        _ if kind == CALLER_LINE || FUNCTION_LINES.contains(&kind) => Meaning::Line,
        _ if HARDWARE_COUNTERS.contains(&kind) => {
            let total = label.strip_prefix("Absolute ");
            let name = total.unwrap_or(&label);
            // "NAME [meaning]", "NAME ([meaning])" or "(NAME) meaning".
            let short = name.strip_prefix('(').and_then(|it| it.split_once(") "));
            let short = short.or(name.split_once(" ([")).or(name.split_once(" ["));
            let mode = if total.is_some() { CounterMode::Total } else { CounterMode::Increase };
            counter(short.map_or(name, |(short, _)| short), mode)
        }
        // Extrae's own book-keeping, and the callers further out.
        LOCK | 30_000_000..60_000_000 | 70_000_000..90_000_000 => Meaning::Nothing,
        _ if labels.has_values(kind) => Meaning::Slot { is_call: false },
        60_000_000..70_000_000 => Meaning::Nothing,
        _ => counter(&label, CounterMode::Level),
    }
}
