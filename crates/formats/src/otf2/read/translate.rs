//! From OTF2's events to the importer's.

use rankle_trace::{ActionKind, CounterId, FrameId};
use rustc_hash::FxHashSet;

use super::clock::Clock;
use super::definitions::Definitions;
use super::events::{self, Collective, Event, What as Read};
use super::meanings::Meanings;
use crate::import::{self, Act, Assembler, NameId, PlaceId, TrackId, What};
use crate::otf2::binding::constants::*;

/// A sample's stack is cut here, in case its contexts form a cycle.
const MAX_FRAMES: usize = 1024;

/// What one location's events have said so far.
#[derive(Default)]
pub(super) struct Location {
    pub thread: usize,
    /// Of the latest event.
    pub position: u64,
    time_ns: i64,
    pub knows_comms: bool,
    /// For the next entry.
    place: PlaceId,
    count: Option<u64>,
    /// Those read at `time_ns`, which a sample may yet join.
    values: Vec<(CounterId, f64)>,
    is_unmeasured: bool,
    /// The parallel regions that it has begun and not ended.
    forks: u32,
    is_joining: bool,
}

impl Location {
    pub fn new(thread: usize) -> Self {
        Self { thread, knows_comms: true, ..Self::default() }
    }
}

pub(super) struct Translator<'a, 'b> {
    all: &'a Definitions,
    meanings: &'a Meanings,
    rank: usize,
    clock: Clock,
    shift_ns: i64,
    pub to: &'a mut Assembler<'b>,
    stack: Vec<FrameId>,
    /// The requests of receives that were passed on without their ends.
    open_receives: FxHashSet<u64>,
    lost_receives: u64,
}

impl<'a, 'b> Translator<'a, 'b> {
    pub fn new(
        (all, meanings): (&'a Definitions, &'a Meanings),
        rank: usize,
        (clock, shift_ns): (Clock, i64),
        to: &'a mut Assembler<'b>,
    ) -> Self {
        let (stack, open_receives, lost_receives) = Default::default();
        Self { all, meanings, rank, clock, shift_ns, to, stack, open_receives, lost_receives }
    }

    /// How many receives have no end. Those in flight where a file is cut do not count.
    pub fn lost_receives(&self, is_whole: bool) -> u64 {
        self.lost_receives + if is_whole { self.open_receives.len() as u64 } else { 0 }
    }

    #[inline(always)]
    fn push(&mut self, at: &Location, what: What) {
        self.to.push(at.thread, at.time_ns, import::Event { what, position: at.position });
    }

    #[inline(always)]
    pub fn take(&mut self, at: &mut Location, event: &Event) {
        let Some(time_ns) = self.clock.ns(event.ticks).map(|ns| ns + self.shift_ns) else {
            let text = "Times lie more than 126 years from 0, and their events are left out";
            return self.to.truncated(at.thread, text, event.position);
        };
        if !at.values.is_empty() && time_ns != at.time_ns {
            self.pass_values(at);
        }
        (at.time_ns, at.position) = (time_ns, event.position);
        match event.what {
            Read::Enter(region) => self.enter(at, region),
            Read::Leave(region) => self.leave(at, region),
            Read::Act(act) => self.act(at, act),
            Read::LostReceive => self.lost_receives += 1,
            Read::Metric { metric, member, value } => {
                let counter =
                    self.meanings.metrics.get(&metric).and_then(|it| it.get(usize::from(member)));
                let value = counter.map(|&(counter, scale)| (counter, value * scale));
                at.values.extend(value.filter(|it| it.1.is_finite()));
                if at.values.len() > usize::from(u16::MAX) {
                    self.pass_values(at);
                }
            }
            what => self.take_rare(at, what),
        }
    }

    #[inline(never)]
    fn take_rare(&mut self, at: &mut Location, what: Read) {
        let meanings = self.meanings;
        let context = |number| meanings.contexts.get(&number);
        match what {
            Read::Collective(it) => self.collective(at, it),
            Read::OpenReceive(request) => {
                self.lost_receives += u64::from(!self.open_receives.insert(request));
                let post = Act { peer: TrackId::ANY, request, ..Act::new(ActionKind::PostReceive) };
                self.push(at, What::Act(post));
            }
            Read::OpenCollective(_) => {
                let text = "Non-blocking collectives have no end that could be found";
                self.to.problem(at.thread, text, at.position);
            }
            // References take the first four of a value's eight bytes.
            Read::Attribute { number, kind, value } => match (kind, value as u32) {
                (TYPE_CALLING_CONTEXT, it) => {
                    at.place = context(it).map_or(at.place, |it| it.place)
                }
                (TYPE_SOURCE_CODE_LOCATION, it) => {
                    at.place = at.place.or(meanings.sources.get(&it).copied().unwrap_or_default());
                }
                (TYPE_UINT64, _) if meanings.count_attribute == Some(number) => {
                    at.count = Some(value)
                }
                _ => {}
            },
            Read::EnterContext(number) => {
                let region = context(number).map_or(UNDEFINED_UINT32, |it| it.region);
                if meanings.regions.get(&region).is_some_and(|it| it.is_call) {
                    let caller = context(number).and_then(|it| context(it.parent));
                    at.place = caller.map_or(PlaceId::NONE, |it| it.place);
                }
                self.enter(at, region);
            }
            Read::LeaveContext(number) => {
                self.leave(at, context(number).map_or(UNDEFINED_UINT32, |it| it.region));
            }
            Read::Sample(number) => {
                let path = std::iter::successors(context(number), |it| context(it.parent));
                self.stack.extend(path.take(MAX_FRAMES).map(|it| it.place.frame()));
                self.pass_values(at);
                self.push(at, What::Alive);
            }
            Read::Fork if at.thread == 0 => {
                at.forks += 1;
                self.push(at, What::Enter(NameId::PARALLEL, PlaceId::NONE));
            }
            // EZTrace shows no barrier at a region's end.
            Read::TeamEnd if at.forks == 1 && !at.is_joining => {
                at.is_joining = true;
                self.push(at, What::Set { slot: 1, name: meanings.joining, place: PlaceId::NONE });
            }
            Read::Join if at.thread == 0 => {
                (at.forks, at.is_joining) = (at.forks.saturating_sub(1), false);
                self.push(at, What::Unset { slot: 1, is_call: false });
                self.push(at, What::Leave(Some(NameId::PARALLEL)));
            }
            Read::Measurement { is_on: false } if !at.is_unmeasured => {
                at.is_unmeasured = true;
                self.push(at, What::Enter(meanings.unmeasured, PlaceId::NONE));
            }
            Read::Measurement { is_on: true } if at.is_unmeasured => {
                let text = "Measurement was switched off for a while. That time counts as no work, \
                            so choose a measured part with --window";
                self.to.problem(at.thread, text, at.position);
                self.resume(at);
            }
            _ => self.push(at, What::Alive),
        }
    }

    fn resume(&mut self, at: &mut Location) {
        if std::mem::take(&mut at.is_unmeasured) {
            self.push(at, What::Leave(Some(self.meanings.unmeasured)));
        }
    }

    fn pass_values(&mut self, at: &mut Location) {
        if !at.values.is_empty() || !self.stack.is_empty() {
            self.to.reading(at.thread, at.time_ns, &at.values, &self.stack);
        }
        at.values.clear();
        self.stack.clear();
    }

    /// Passes on what a location still holds.
    pub fn end(&mut self, at: &mut Location) {
        self.pass_values(at);
        self.resume(at);
    }

    #[inline(always)]
    fn enter(&mut self, at: &mut Location, region: u32) {
        let (place, count) = (std::mem::take(&mut at.place), at.count.take());
        let Some(&region) = self.meanings.regions.get(&region) else {
            let text = "Regions are entered that have no definition, and are left out";
            return self.to.problem(at.thread, text, at.position);
        };
        if let Some(place) = region.parallel_at {
            self.push(at, What::Place(place));
        }
        self.push(at, region.name.map_or(What::Alive, |name| What::Enter(name, place)));
        if let Some(count) = count {
            self.push(at, What::Count(count));
        }
    }

    #[inline(always)]
    fn leave(&mut self, at: &Location, region: u32) {
        let name = self.meanings.regions.get(&region).and_then(|it| it.name);
        self.push(at, name.map_or(What::Alive, |name| What::Leave(Some(name))));
    }

    #[inline(always)]
    fn act(
        &mut self,
        at: &Location,
        events::Act { kind, mut comm, peer, tag, bytes, request }: events::Act,
    ) {
        use ActionKind::*;
        if !self.open_receives.is_empty() && matches!(kind, Receive | Cancel | Complete) {
            self.open_receives.remove(&request);
        }
        if kind == OneSided {
            comm = self.all.comms_of_windows.get(&comm).copied().unwrap_or(UNDEFINED_UINT32);
        }
        let mut act = Act { tag: tag as i32, bytes, request, ..Act::new(kind) };
        if matches!(kind, Send | PostReceive | Receive | OneSided) {
            match self.meanings.address(self.rank, comm, peer).filter(|_| at.knows_comms) {
                Some(address) => (act.comm, act.peer) = address,
                // Copies to a GPU are one-sided too.
                None if kind == OneSided => return,
                None => act.peer = TrackId::UNKNOWN,
            }
        }
        self.push(at, What::Act(act));
    }

    fn collective(&mut self, at: &Location, it: Collective) {
        let address = self.meanings.address(self.rank, it.comm, it.root).filter(|_| at.knows_comms);
        // The later operations only free or allocate, and wait for nobody.
        let Some((comm, root)) = address.filter(|_| it.operation <= COLLECTIVE_OP_CREATE_HANDLE)
        else {
            return;
        };
        let peer = if it.root >= COLLECTIVE_ROOT_THIS_GROUP { TrackId::NOBODY } else { root };
        let (bytes, request) = (self.meanings.own_bytes(&it), it.request);
        self.push(
            at,
            What::Act(Act { comm, peer, bytes, request, ..Act::new(ActionKind::Collective) }),
        );
    }
}
