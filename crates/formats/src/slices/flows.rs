//! Arrows. One from a process that makes MPI calls to another is a message.

use rustc_hash::FxHashMap;

use super::timeline::{Class, Timeline};
use crate::Error;
use crate::import::Pair;

/// So many arrows may wait for their other end, and as many for their threads' first MPI calls.
const MAX_WAITING: usize = 1 << 19;
/// PyTorch's and rocprof's arrows from a launch to its kernel, which can be millions.
const WITHIN_PROCESS: [&[u8]; 5] =
    [b"ac2g", b"async_gpu", b"fwdbwd", b"forward_backward", b"DataFlow"];

#[derive(Clone, Copy)]
pub(crate) struct FlowEnd<'a> {
    pub pid: &'a [u8],
    pub tid: &'a [u8],
    pub category: &'a [u8],
    pub id: &'a [u8],
    pub time_ns: i64,
    pub is_start: bool,
    pub bytes: Option<u64>,
    pub tag: Option<i32>,
    pub position: u64,
}

#[derive(Clone, Copy)]
struct Half {
    lane: usize,
    time_ns: i64,
    is_start: bool,
    bytes: Option<u64>,
    tag: Option<i32>,
    position: u64,
}

#[derive(Default)]
pub(super) struct Flows {
    halves: FxHashMap<Box<[u8]>, Half>,
    unsure: Vec<[Half; 2]>,
    has_overflowed: bool,
}

impl Timeline {
    pub fn flow(&mut self, end: FlowEnd) -> Result<(), Error> {
        let FlowEnd { pid, tid, category, id, time_ns, is_start, bytes, tag, position } = end;
        self.import.touch(time_ns);
        if self.is_own || WITHIN_PROCESS.contains(&category) {
            return Ok(());
        }
        let lane = self.lane((pid, tid), Class::Plain, None)?;
        let (half, key) =
            (Half { lane, time_ns, is_start, bytes, tag, position }, [category, id].join(&0xff));
        match self.flows.halves.remove(&*key).filter(|other| other.is_start != is_start) {
            Some(other) => self.arrow(if is_start { [half, other] } else { [other, half] }, false),
            None if self.flows.halves.len() < MAX_WAITING => {
                self.flows.halves.insert(key.into(), half);
                Ok(())
            }
            None => {
                self.flows.has_overflowed = true;
                Ok(())
            }
        }
    }

    /// Whether a flow has begun and not ended.
    pub fn is_flowing(&self, category: &[u8], id: &[u8]) -> bool {
        self.flows.halves.get(&*[category, id].join(&0xff)).is_some_and(|half| half.is_start)
    }

    fn arrow(&mut self, [start, end]: [Half; 2], is_last_chance: bool) -> Result<(), Error> {
        let (from, to) = (&self.lanes[start.lane], &self.lanes[end.lane]);
        if from.process == to.process {
            return Ok(());
        }
        let (from, to) = (from.track, to.track);
        if !self.import.has_calls(from) || !self.import.has_calls(to) {
            let has_room = self.flows.unsure.len() < MAX_WAITING;
            self.flows.has_overflowed |= !has_room;
            self.flows.unsure.extend((has_room && !is_last_chance).then_some([start, end]));
            return Ok(());
        }
        let bytes = start.bytes.or(end.bytes);
        self.import.origin.lacks.message_sizes |= bytes.is_none();
        let (tag, bytes) = (start.tag.or(end.tag).unwrap_or(0), bytes.unwrap_or(0));
        let (sent_ns, received_ns) = (start.time_ns, end.time_ns);
        let pair = Pair {
            from,
            sent_ns,
            completed_ns: None,
            to,
            posted_ns: None,
            received_ns,
            tag,
            bytes,
        };
        self.import.message(pair, start.position)
    }

    pub(super) fn finish_flows(&mut self) -> Result<(), Error> {
        let has_calls = self.lanes.iter().any(|lane| self.import.has_calls(lane.track));
        if self.flows.has_overflowed && has_calls {
            let warning =
                format!("Over {MAX_WAITING} flows were open at once, so messages may be missing.");
            self.import.warnings.push(warning);
        }
        std::mem::take(&mut self.flows.unsure)
            .into_iter()
            .try_for_each(|ends| self.arrow(ends, true))
    }
}
