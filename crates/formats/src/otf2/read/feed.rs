//! Reads one rank's locations together, in the order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::anchor::Anchor;
use super::archive::{Archive, Events};
use super::budget::Budget;
use super::clock::{self, Clock};
use super::definitions::Definitions;
use super::events::{Event, What};
use super::framing::End;
use super::layout::Process;
use super::meanings::Meanings;
use super::translate::{Location, Translator};
use crate::Error;
use crate::import::Assembler;
use crate::otf2::binding::Library;
use crate::otf2::binding::constants::*;

/// How far into each rank a barrier is looked for.
const ALIGNMENT_EVENTS: usize = 1 << 16;
/// The local definitions of so many locations show whether the tool needs them.
const SURVEYED_LOCATIONS: usize = 256;

pub(super) struct Reader<'a> {
    library: &'static Library,
    anchor: &'a Anchor,
    all: &'a Definitions,
    meanings: &'a Meanings,
    processes: &'a [Process],
    clock: Clock,
    shifts_ns: Vec<i64>,
    budget: Budget,
    /// A bit for each kind of mapping table that some location has, if any has definitions.
    mappings: OnceLock<Option<u64>>,
    pub lost_receives: AtomicU64,
}

/// One location.
struct Source<'a> {
    events: Events<'a>,

    state: Location,
    promises_events: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        library: &'static Library,
        anchor: &'a Anchor,
        (all, meanings): (&'a Definitions, &'a Meanings),
        processes: &'a [Process],
    ) -> Self {
        let (shifts_ns, budget, mappings, lost_receives) = Default::default();
        let clock = Clock::new(all.ticks_per_s);
        Self {
            library,
            anchor,
            all,
            meanings,
            processes,
            clock,
            shifts_ns,
            budget,
            mappings,
            lost_receives,
        }
    }

    /// Visits the first events of a rank's main thread, until `visitor` gives a result.
    fn peek<T>(&self, rank: usize, visitor: impl FnMut(Event) -> Option<T>) -> Option<T> {
        let &(location, _) = self.processes[rank].locations.first()?;
        let archive = Archive::open(self.library, self.anchor, [location]).ok()?;
        archive.apply_local_definitions(location);
        let (mut events, mut window) = (Events::new(&archive, location), Vec::new());
        std::iter::from_fn(|| events.peek(&mut window).copied().inspect(|_| events.step()))
            .take(ALIGNMENT_EVENTS)
            .find_map(visitor)
    }

    /// The first rank's program and arguments.
    pub fn command(&self) -> Vec<String> {
        let mut words = Vec::new();
        self.peek(0, |event| {
            let What::Argument(word) = event.what else { return Some(()) };
            words.push(self.all.string(word).to_owned());
            None
        });
        if words.iter().all(String::is_empty) { Vec::new() } else { words }
    }

    /// EZTrace starts each rank's clock when that rank is ready. Gives a note, or else a warning.
    pub fn align_clocks(&mut self) -> Result<Option<String>, String> {
        let barrier_ns = |rank| {
            let mut entry_ticks = 0;
            self.peek(rank, |event| match event.what {
                What::Collective(it) if self.meanings.holds_all(&it) => {
                    self.clock.ns(entry_ticks).zip(self.clock.ns(event.ticks))
                }
                What::Enter(_) => {
                    entry_ticks = event.ticks;
                    None
                }
                _ => None,
            })
        };
        let barriers: Option<Vec<_>> = (0..self.processes.len()).map(barrier_ns).collect();
        let barriers = barriers.ok_or(
            "EZTrace gives each rank a clock of its own, and there is no early barrier to align \
             them by, so waits may be wrong.",
        )?;
        self.shifts_ns = clock::shifts_ns(&barriers).unwrap_or_default();
        Ok(self.shifts_ns.iter().max().map(|&most_ns| {
            let most_ms = most_ns as f64 / 1e6;
            format!(
                "EZTrace's clocks were up to {most_ms:.3} ms apart, and were aligned at the first \
                 collective of all ranks."
            )
        }))
    }

    fn survey(&self) -> Option<u64> {
        *self.mappings.get_or_init(|| {
            let locations = self.all.locations.keys().take(SURVEYED_LOCATIONS);
            let found = locations.filter_map(|&location| {
                let mut framing = self.anchor.local_definitions(location);
                (framing.finish() != End::Missing).then_some(framing.mappings)
            });
            found.reduce(|all, mappings| all | mappings)
        })
    }

    fn others_map(&self, kind: u8) -> bool {
        self.survey().is_some_and(|mappings| mappings >> kind & 1 == 1)
    }

    /// `None` if its events cannot be understood.
    fn source<'b>(
        &self,
        archive: &'b Archive,
        (thread, location): (usize, u64),
        to: &mut Assembler,
    ) -> Option<Source<'b>> {
        let promises_events = self.all.locations.get(&location).is_none_or(|it| it.events > 0);
        let mut state = Location::new(thread);
        let end = archive.apply_local_definitions(location);
        // The format does not require them.
        let is_optional = || {
            end == End::Missing
                && self.survey().is_none()
                && !self.anchor.creator.starts_with("Score-P")
        };
        if end != End::Whole && promises_events && !is_optional() {
            if self.others_map(MAPPING_REGION) {
                let text =
                    "Events are left out, since the .def file beside them is missing or damaged";
                to.truncated(thread, text, 0);
                return None;
            }
            state.knows_comms = !self.others_map(MAPPING_COMM);
            let text = "The .def file beside some events is missing or damaged, so their times, \
                        names and peers may be off";
            to.problem(thread, text, 0);
        }
        Some(Source { events: Events::new(archive, location), state, promises_events })
    }

    pub fn feed(&self, rank: usize, to: &mut Assembler) -> Result<(), Error> {
        let locations = self.processes[rank].locations.iter().map(|it| it.0);
        let buffer_bytes = |location| {
            let file = self.anchor.local_file(location, ".evt").metadata();
            file.map_or(0, |it| it.len()).min(2 * self.anchor.event_chunk_bytes)
        };
        let _share = self.budget.take(locations.clone().map(buffer_bytes).sum());
        let archive = Archive::open(self.library, self.anchor, locations.clone());
        let archive = archive.map_err(|why| super::refused(&self.anchor.name, &why))?;
        let mut sources: Vec<_> =
            locations.enumerate().filter_map(|it| self.source(&archive, it, to)).collect();
        // Without its main thread a rank would seem to compute throughout.
        if sources.first().is_none_or(|it| it.state.thread != 0) {
            return Ok(());
        }

        let shift_ns = self.shifts_ns.get(rank).copied().unwrap_or(0);
        let mut translator =
            Translator::new((self.all, self.meanings), rank, (self.clock, shift_ns), to);
        let (mut window, mut order) = (Vec::new(), BinaryHeap::new());
        order.extend((0..sources.len()).map(|at| Reverse((i64::MIN, at))));
        let mut is_whole = true;
        while let Some(Reverse((_, at))) = order.pop() {
            let until = order.peek().map_or((i64::MAX, usize::MAX), |it| it.0);
            match sources[at].run(|ticks| (ticks, at) <= until, &mut translator, &mut window) {
                Some(ticks) => order.push(Reverse((ticks, at))),
                None => {
                    is_whole &= sources[at].end(&mut translator);
                    if !is_whole && at == 0 || translator.to.has_failed() {
                        break;
                    }
                }
            }
        }
        self.lost_receives.fetch_add(translator.lost_receives(is_whole), Relaxed);
        Ok(())
    }
}

impl Source<'_> {
    /// Passes on events while they are due, and gives the ticks of the first that is not.
    #[inline]
    fn run(
        &mut self,
        is_due: impl Fn(i64) -> bool,
        translator: &mut Translator,
        window: &mut Vec<u8>,
    ) -> Option<i64> {
        while !translator.to.has_failed() {
            let event = self.events.peek(window)?;
            if !is_due(event.ticks as i64) {
                return Some(event.ticks as i64);
            }
            translator.take(&mut self.state, event);
            self.events.step();
        }
        None
    }

    /// Says what is wrong with its end, and whether nothing is.
    fn end(&mut self, translator: &mut Translator) -> bool {
        translator.end(&mut self.state);
        let Location { thread, position, .. } = self.state;
        let text = match (&self.events.refusal, self.events.end()) {
            (None, End::Whole) => return true,
            (None, End::Missing) if !self.promises_events => return true,
            (None, End::Missing) => "Files of events are missing".into(),
            (None, End::Cut(_)) => "Files of events are cut, and were read up to there".into(),
            (None, End::Damaged(_)) => {
                "Files of events are damaged, and were read up to there".into()
            }
            (Some(why), _) => format!("libotf2 stopped reading events: {why}"),
        };
        translator.to.truncated(thread, text, position);
        false
    }
}
