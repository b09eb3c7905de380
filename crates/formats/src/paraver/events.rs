//! The events of one record, which belong together: a call comes with its caller and its sizes.

use rankle_trace::{ActionKind, CounterId, FrameId};

use super::extrae::*;
use super::meanings::{Code, Meaning};
use super::read::Reader;
use crate::Error;
use crate::import::{Act, PlaceId, TrackId, What};

/// What the record in hand has said so far.
#[derive(Default)]
pub(super) struct Pending {
    values: Vec<(CounterId, f64)>,
    slots: Vec<(Code, bool)>,
    sampled: Vec<(Code, Code)>,
    stack: Vec<FrameId>,
}

impl Reader {
    #[inline]
    pub(super) fn events(
        &mut self,
        (track, time_ns): (TrackId, i64),
        application: u64,
        events: &[[u64; 2]],
        position: u64,
    ) -> Result<(), Error> {
        let (mut function, mut line, mut has_details) = ((0, 0), (0, 0), false);
        self.pending.values.clear();
        self.pending.slots.clear();
        self.pending.sampled.clear();
        for &[kind, value] in events {
            match self.meanings.of_type(kind, &mut self.import.names) {
                Meaning::Counter(counter) => {
                    self.pending.values.push((counter, value as i64 as f64))
                }
                Meaning::Slot { is_call } => {
                    self.pending.slots.push(((kind, value), is_call));
                    function = if kind == PARALLEL_FUNCTION { (kind, value) } else { function };
                }
                Meaning::Function => function = (kind, value),
                Meaning::Line => line = (kind, value),
                Meaning::SampledFunction(depth) => self.frame(depth).0 = (kind, value),
                Meaning::SampledLine(depth) => self.frame(depth).1 = (kind, value),
                Meaning::Detail => has_details = true,
                Meaning::Nothing => {}
            }
        }
        let Self { import, meanings, .. } = self;
        let place = match function.1 | line.1 {
            0 => PlaceId::NONE,
            _ => meanings.place(function, line, &mut import.names),
        };
        for &(code @ (kind, value), is_call) in &self.pending.slots {
            let slot = (kind as u32).max(1);
            let what = match value {
                0 => What::Unset { slot, is_call },
                _ => What::Set { slot, name: meanings.name(code, &mut import.names), place },
            };
            import.add(track, time_ns, what, position)?;
        }
        if function.0 == PARALLEL_FUNCTION && function.1 != 0
            || self.pending.slots.is_empty() && place != PlaceId::NONE
        {
            import.add(track, time_ns, What::Place(place), position)?;
        } else if self.pending.slots.is_empty() {
            import.add(track, time_ns, What::Alive, position)?;
        }
        self.pending.stack.clear();
        for &(function, line) in self.pending.sampled.iter().filter(|it| it.0.0 | it.1.0 != 0) {
            self.pending.stack.push(meanings.place(function, line, &mut import.names).frame());
        }
        if !(self.pending.values.is_empty() && self.pending.stack.is_empty()) {
            import.reading(track, time_ns, &self.pending.values, &self.pending.stack);
        }
        if has_details {
            self.details((track, time_ns), application, events, position)
        } else {
            Ok(())
        }
    }

    fn frame(&mut self, depth: u8) -> &mut (Code, Code) {
        self.pending
            .sampled
            .resize(self.pending.sampled.len().max(usize::from(depth) + 1), Default::default());
        &mut self.pending.sampled[usize::from(depth)]
    }

    fn details(
        &mut self,
        (track, time_ns): (TrackId, i64),
        application: u64,
        events: &[[u64; 2]],
        position: u64,
    ) -> Result<(), Error> {
        let mut collective = None;
        let new = || Act::new(ActionKind::Collective);
        for &[kind, value] in events {
            let bytes = (value as i64).max(0) as u64;
            let mut add = |what| self.import.add(track, time_ns, what, position);
            let mut act = |kind| add(What::Act(Act { bytes, ..Act::new(kind) }));
            match kind {
                APPLICATION if value == 0 => self.has_ended = true,
                APPLICATION => self.has_begun = true,
                SENT_BYTES | RECEIVED_BYTES => {
                    let known = &mut collective.get_or_insert_with(new).bytes;
                    *known =
                        if *known == 0 || kind == SENT_BYTES && bytes > 0 { bytes } else { *known };
                }
                IS_ROOT if value != 0 => collective.get_or_insert_with(new).peer = track,
                COMMUNICATOR => {
                    let comm = self.comms.get(&(application, value));
                    collective.get_or_insert_with(new).comm = comm.copied().unwrap_or_default();
                }
                OWN_READ_BYTES => act(ActionKind::Read)?,
                OWN_WRITTEN_BYTES => act(ActionKind::Write)?,
                OWN_ONE_SIDED_BYTES => act(ActionKind::OneSided)?,
                OWN_COUNT => add(What::Count(value))?,
                _ => {}
            }
        }
        collective.map_or(Ok(()), |act| self.import.add(track, time_ns, What::Act(act), position))
    }
}
