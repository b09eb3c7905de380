//! Takes slices by process and thread, before it is known which of those are ranks.

use std::borrow::Cow;

use rankle_trace::{Counter, SiteKind};
use rustc_hash::FxHashMap;

use super::flows::Flows;
use super::own;
use crate::Error;
use crate::import::{Comm, Import, Name, NameId, PlaceId, TrackId, What};
use crate::input::text;
use crate::limits::{MAX_NAMES, MAX_TRACKS};

/// PyTorch's categories, in their newer and older spellings.
const DEVICE_WORK: [&[u8]; 6] =
    [b"kernel", b"gpu_memcpy", b"gpu_memset", b"Kernel", b"Memcpy", b"Memset"];
const DEVICE_REMARKS: [&[u8]; 3] = [b"cuda_sync", b"gpu_user_annotation", b"overhead"];
const HOST_WORK: [&[u8]; 5] =
    [b"cpu_op", b"cuda_runtime", b"python_function", b"Operator", b"Runtime"];
const STEP: &str = "ProfilerStep";

/// One thread of the file can hold several of these, which are kept apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Class {
    Plain,
    Device,
    /// It is shown with the work, and is none.
    Remark,
    Async,
    Counters,
}

pub(super) struct Lane {
    pub track: TrackId,
    pub process: usize,
    pub tid: String,
    pub class: Class,
    /// The process of the operating system, where events name one besides their `pid`.
    pub owner: Option<u64>,
    pub slices: u64,
    /// The starts and ends of PyTorch's steps.
    pub steps: Vec<(i64, i64, u64)>,
}

/// What a `pid` stands for.
#[derive(Default)]
pub(crate) struct Process {
    pub name: String,
    pub labels: String,
    pub command: Vec<String>,
    pub thread_names: FxHashMap<String, String>,
    pub(super) file: usize,
    pub(super) pid: String,
    pub(super) host: String,
    pub(super) runs_host_code: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Begin,
    End,
    Whole {
        end_ns: i64,
    },
    /// A whole slice that belongs to no thread.
    Async {
        end_ns: i64,
    },
    Instant,
}

/// The arguments that mean something here.
#[derive(Clone, Default)]
pub(crate) struct Arguments<'a> {
    pub source: Cow<'a, [u8]>,
    pub count: u64,
    pub actions: Cow<'a, [u8]>,
    pub text: Cow<'a, [u8]>,
    /// The size of a copy on a GPU.
    pub bytes: Option<u64>,
    /// See [`Lane::owner`].
    pub owner: Option<u64>,
}

pub(crate) struct Slice<'a> {
    pub pid: &'a [u8],
    pub tid: &'a [u8],
    pub name: &'a [u8],
    pub category: &'a [u8],
    pub time_ns: i64,
    pub phase: Phase,
    pub arguments: Arguments<'a>,
    pub position: u64,
}

pub(crate) struct Timeline {
    pub import: Import,
    /// Whether Rankle wrote the file.
    pub is_own: bool,
    pub(super) file: usize,
    pub(super) lanes: Vec<Lane>,
    pub(super) processes: Vec<Process>,
    /// By file.
    pub(super) hosts: FxHashMap<usize, String>,
    pub(super) flows: Flows,
    /// Of an own file, by number.
    pub(super) comms: Vec<Comm>,
    /// These two hold only the current file's.
    lanes_by_key: FxHashMap<Box<[u8]>, usize>,
    processes_by_pid: FxHashMap<Box<[u8]>, usize>,
    names_by_key: FxHashMap<Box<[u8]>, NameId>,
    key: Vec<u8>,
}

impl Timeline {
    pub fn new(import: Import) -> Self {
        let (is_own, file, lanes, processes, hosts, flows, comms) = Default::default();
        let (lanes_by_key, processes_by_pid, names_by_key, key) = Default::default();
        Self {
            import,
            is_own,
            file,
            lanes,
            processes,
            hosts,
            flows,
            comms,
            lanes_by_key,
            processes_by_pid,
            names_by_key,
            key,
        }
    }

    /// Goes on with another file, whose processes are others whatever their numbers.
    pub fn next_file(&mut self, name: &str) {
        self.import.begin_file(name);
        (self.file, self.is_own) = (self.file + 1, false);
        self.lanes_by_key.clear();
        self.processes_by_pid.clear();
        self.comms.clear();
    }

    fn process_number(&mut self, pid: &[u8]) -> Result<usize, Error> {
        if let Some(&number) = self.processes_by_pid.get(pid) {
            return Ok(number);
        }
        if self.processes.len() == MAX_TRACKS {
            return Err(self.import.beyond_limit(&format!("{MAX_TRACKS} processes")));
        }
        self.processes.push(Process {
            file: self.file,
            pid: text(pid).into(),
            ..Process::default()
        });
        self.processes_by_pid.insert(pid.into(), self.processes.len() - 1);
        Ok(self.processes.len() - 1)
    }

    pub fn process(&mut self, pid: &[u8]) -> Result<&mut Process, Error> {
        self.process_number(pid).map(|number| &mut self.processes[number])
    }

    pub fn name_thread(&mut self, pid: &[u8], tid: &[u8], name: &str) -> Result<(), Error> {
        self.process(pid)?.thread_names.insert(text(tid).into(), name.into());
        // Its threads keep their numbers even if they did nothing.
        if self.is_own {
            self.lane((pid, tid), Class::Plain, None)?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn lane(
        &mut self,
        (pid, tid): (&[u8], &[u8]),
        class: Class,
        owner: Option<u64>,
    ) -> Result<usize, Error> {
        self.key.clear();
        for part in [pid, &[0xff], tid, &[0xff, class as u8], &owner.unwrap_or(0).to_le_bytes()] {
            self.key.extend_from_slice(part);
        }
        if let Some(&lane) = self.lanes_by_key.get(&*self.key) {
            return Ok(lane);
        }
        let (track, process, tid) =
            (self.import.track()?, self.process_number(pid)?, text(tid).into());
        self.lanes.push(Lane { track, process, tid, class, owner, slices: 0, steps: Vec::new() });
        self.lanes_by_key.insert(self.key[..].into(), self.lanes.len() - 1);
        Ok(self.lanes.len() - 1)
    }

    #[inline]
    pub(super) fn name(&mut self, name: &[u8], category: &[u8], class: Class) -> NameId {
        self.key.clear();
        for part in [category, &[0xff, class as u8], name] {
            self.key.extend_from_slice(part);
        }
        if let Some(&id) = self.names_by_key.get(&*self.key) {
            return id;
        }
        let label = text(name);
        let meaning = match class {
            Class::Plain => Name::of(&label),
            // A copy of an MPI call's name on such a track is no second call.
            _ => Name { kind: SiteKind::RegionBegin, text: label.into(), ..Name::default() },
        };
        let id = self.import.names.add(Name { category: text(category).into(), ..meaning });
        if self.names_by_key.len() < MAX_NAMES {
            self.names_by_key.insert(self.key[..].into(), id);
        }
        id
    }

    pub fn slice(&mut self, slice: &Slice) -> Result<(), Error> {
        let &Slice { pid, mut tid, mut name, category, time_ns, phase, position, .. } = slice;
        self.is_own |= category == own::NOTE.as_bytes() && name == own::TRACE.as_bytes();
        if self.is_own {
            return self.own_slice(slice);
        }
        let class = match phase {
            Phase::Async { .. } => Class::Async,
            Phase::Instant => Class::Remark,
            Phase::Whole { .. } if DEVICE_WORK.contains(&category) => Class::Device,
            Phase::Whole { .. } if DEVICE_REMARKS.contains(&category) => Class::Remark,
            _ => Class::Plain,
        };
        if class == Class::Async {
            tid = b"";
        }
        let number = self.lane((pid, tid), class, slice.arguments.owner)?;
        let lane = &mut self.lanes[number];
        lane.slices += u64::from(phase != Phase::Instant);
        self.processes[lane.process].runs_host_code |= HOST_WORK.contains(&category);
        if name.strip_prefix(STEP.as_bytes()).is_some_and(|rest| rest.starts_with(b"#")) {
            name = STEP.as_bytes();
            if let (Phase::Whole { end_ns }, Class::Plain) = (phase, class) {
                lane.steps.push((time_ns, end_ns, position));
            }
        }

        let (track, place) = (lane.track, PlaceId::NONE);
        let what = match phase {
            Phase::End => What::Leave(None),
            Phase::Begin => What::Enter(self.name(name, category, class), place),
            Phase::Instant => {
                What::Span { name: self.name(name, category, class), place, end_ns: time_ns }
            }
            Phase::Whole { end_ns } | Phase::Async { end_ns } => {
                What::Span { name: self.name(name, category, class), place, end_ns }
            }
        };
        self.import.add(track, time_ns, what, position)?;
        match slice.arguments.bytes.filter(|_| class == Class::Device) {
            Some(bytes) => self.import.add(track, time_ns, What::Copied(bytes), position),
            None => Ok(()),
        }
    }

    /// Counters belong to their process, except in an own file. `mode` is as such a file says.
    pub fn counter(
        &mut self,
        (pid, tid): (&[u8], &[u8]),
        (name, unit, mode): (&[u8], &[u8], &[u8]),
        (time_ns, value, adds): (i64, f64, bool),
        position: u64,
    ) -> Result<(), Error> {
        let mode = if self.is_own { own::mode_from(mode) } else { Default::default() };
        let counter = self.import.names.counter(Counter {
            name: text(name).into(),
            unit: text(unit).into(),
            mode,
        });
        let lane = match self.is_own {
            true => self.lane((pid, tid), Class::Plain, None)?,
            false => self.lane((pid, b""), Class::Counters, None)?,
        };
        let track = self.lanes[lane].track;
        if !self.is_own {
            return self.import.add(
                track,
                time_ns,
                What::Change { counter: counter.0, value, adds },
                position,
            );
        }
        if value.is_finite() {
            self.import.reading(track, time_ns, &[(counter, value)], &[]);
        }
        Ok(())
    }

    /// The track for a thread's samples. Without a process, it is that of the first thread with
    /// this number.
    pub fn sampled_track(&mut self, pid: Option<&[u8]>, tid: &[u8]) -> Result<TrackId, Error> {
        let is_it = |lane: &Lane| {
            self.processes[lane.process].file == self.file
                && lane.class == Class::Plain
                && lane.tid.as_bytes() == tid
        };
        let lane = match pid.is_none().then(|| self.lanes.iter().position(is_it)).flatten() {
            Some(lane) => lane,
            None => self.lane((pid.unwrap_or(b""), tid), Class::Plain, None)?,
        };
        self.lanes[lane].slices += 1;
        Ok(self.lanes[lane].track)
    }

    /// Says where the current file's processes ran.
    pub fn name_host(&mut self, host: String) {
        self.hosts.insert(self.file, host);
    }
}
