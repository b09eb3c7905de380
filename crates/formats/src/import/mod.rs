//! From a reader's events to a [`Trace`](rankle_trace::Trace).
//!
//! A reader adds events to tracks, in any order, and at the end says which tracks make each rank.
//! `assembler` then takes one rank's events in the order of time. Each thread's `lane` follows what
//! is open, and its `queue` holds the calls until nothing more can join them. `finish` does that for
//! all ranks, and works out from their `facts` what the trace cannot tell.

mod assembler;
mod event;
mod facts;
mod finish;
mod lane;
mod mpi_names;
mod names;
mod pairs;
mod problems;
mod queue;

use std::borrow::Cow;

use rankle_trace::spool::{ReadingSpooler, Spool};
use rankle_trace::{CounterId, FrameId, Origin, SiteKind, Thread};

pub(crate) use assembler::Assembler;
pub(crate) use event::{Act, Comm, Event, TrackId, What};
pub(crate) use mpi_names::mpi_spelling;
pub(crate) use names::{Name, NameId, Names, PlaceId};
pub(crate) use pairs::Pair;
pub(crate) use problems::Positions;

use crate::Error;
use crate::input::Input;
use crate::limits::{MAX_NAMES, MAX_TIME_NS, MAX_TRACKS};
use crate::remark::Remark;
use crate::sorter::Sorter;
use problems::{FileName, Problems};

/// Of all tracks' unfinished blocks of readings together.
const READING_BUFFER_BYTES: usize = 64 << 20;
const OUT_OF_ORDER: &str = "Events are out of the order of time, and were put in order";

/// Makes a time positive, as ticks are.
fn ticks(time_ns: i64) -> u64 {
    (time_ns.clamp(-MAX_TIME_NS, MAX_TIME_NS) + MAX_TIME_NS) as u64
}

/// The first and the last of some times, as ticks.
#[derive(Clone, Copy, Debug)]
struct Extent(u64, u64);

impl Default for Extent {
    fn default() -> Self {
        Self(u64::MAX, 0)
    }
}

impl Extent {
    #[inline]
    fn add(&mut self, ticks: u64) {
        *self = Self(self.0.min(ticks), self.1.max(ticks));
    }

    fn with(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn is_empty(self) -> bool {
        self.0 > self.1
    }
}

#[derive(Default)]
struct Track {
    file: FileName,
    readings: ReadingSpooler,
    reading_times: Extent,
    /// Of the events whose order gives them their meaning.
    latest_ticks: u64,
    has_states: bool,
    has_calls: bool,
    has_names: bool,
}

/// One rank of the trace.
#[derive(Clone, Debug, Default)]
pub(crate) struct RankLayout {
    pub host: String,
    pub command: Vec<String>,
    /// The main thread first. Without any, the rank is missing.
    pub threads: Vec<(TrackId, Thread)>,
}

/// `None` stands for all ranks.
type Groups = Option<[Vec<TrackId>; 2]>;

pub(crate) struct Import {
    pub names: Names,
    /// The reader sets the producer and the notes, and what it knows that the trace lacks.
    pub origin: Origin,
    /// Whole sentences.
    pub warnings: Vec<String>,
    /// Whether the end of the trace is lost.
    pub is_truncated: bool,
    /// Whether something else is.
    pub is_damaged: bool,
    /// Whether it would tell of waiting, so that none means that there was none.
    pub knows_waiting: bool,
    /// Of one of Rankle's exports.
    pub remark: Remark,
    positions: Positions,
    file: FileName,
    tracks: Vec<Track>,
    comms: Vec<(Groups, Vec<u32>)>,
    strands: pairs::Strands,
    sorter: Sorter<Event>,
    spool: Spool,
    extent: Extent,
    problems: Problems,
    has_acts_at_time: bool,
}

impl Import {
    pub fn new(format: &str, file: &str, positions: Positions) -> Self {
        Self {
            names: Names::new(),
            origin: Origin { format: format.into(), ..Origin::default() },
            warnings: Vec::new(),
            is_truncated: false,
            is_damaged: false,
            knows_waiting: false,
            remark: Remark::default(),
            positions,
            file: file.into(),
            tracks: Vec::new(),
            comms: vec![(None, Vec::new())],
            strands: Default::default(),
            sorter: Sorter::default(),
            spool: Spool::default(),
            extent: Extent::default(),
            problems: Problems::default(),
            has_acts_at_time: false,
        }
    }

    /// Names the file that further tracks and problems are in.
    pub fn begin_file(&mut self, name: &str) {
        self.file = name.into();
    }

    /// Warns if the file ended early.
    pub fn end_file(&mut self, input: &Input) {
        self.is_truncated |= input.damage().is_some();
        self.warnings.extend(input.damage());
    }

    pub fn track(&mut self) -> Result<TrackId, Error> {
        if self.tracks.len() == MAX_TRACKS {
            return Err(self.beyond_limit(&format!("{MAX_TRACKS} threads")));
        }
        self.tracks.push(Track { file: self.file.clone(), ..Track::default() });
        Ok(TrackId(self.tracks.len() as u32 - 1))
    }

    /// The error for a trace with more than `limit`, such as "5 ranks".
    pub fn beyond_limit(&self, limit: &str) -> Error {
        let what = format!("{} has more than the limit of {limit}", self.file);
        Error::new(what, "check that the file is whole, or cut it down with the tool that wrote it")
    }

    /// Whether an added event has begun an MPI call on the track.
    pub fn has_calls(&self, track: TrackId) -> bool {
        self.tracks[track.index()].has_calls
    }

    /// Whether one has begun any call or region there.
    pub fn has_names(&self, track: TrackId) -> bool {
        self.tracks[track.index()].has_names
    }

    /// A new communicator, with a track for each member. Only an inter-communicator has a second
    /// group, and only a Cartesian one a grid.
    pub fn communicator(&mut self, groups: [Vec<TrackId>; 2], grid: Vec<u32>) -> Comm {
        self.add_comm(Some(groups), grid)
    }

    /// A new communicator of all ranks.
    pub fn world(&mut self) -> Comm {
        self.add_comm(None, Vec::new())
    }

    fn add_comm(&mut self, groups: Groups, grid: Vec<u32>) -> Comm {
        self.names.is_full |= self.comms.len() == MAX_NAMES;
        self.comms.push((groups, grid));
        Comm(self.comms.len() as u32)
    }

    /// Counts a time towards the trace's duration, though nothing happens then on any track.
    #[inline]
    pub fn touch(&mut self, time_ns: i64) {
        self.extent.add(ticks(time_ns));
    }

    #[inline(always)]
    pub fn add(
        &mut self,
        id: TrackId,
        time_ns: i64,
        what: What,
        position: u64,
    ) -> Result<(), Error> {
        let (track, now_ticks) = (&mut self.tracks[id.index()], ticks(time_ns));
        if let What::Enter(name, _) | What::Span { name, .. } | What::Set { name, .. } = what {
            track.has_calls |= self.names.get(name).kind == SiteKind::Mpi;
            track.has_names = true;
        }
        match what {
            What::Enter(..) | What::Leave(_) | What::Set { .. } | What::Unset { .. } => {
                let latest_ticks = std::mem::replace(&mut track.latest_ticks, now_ticks);
                if now_ticks < latest_ticks {
                    self.problems.note(OUT_OF_ORDER, &track.file, position);
                }
            }
            What::State { .. } => track.has_states = true,
            What::ActAtTime(_) => self.has_acts_at_time = true,
            _ => {}
        }
        self.check_names()?;
        self.sorter.push(id.index(), time_ns, Event { what, position })
    }

    #[inline]
    fn check_names(&self) -> Result<(), Error> {
        match self.names.is_full {
            true => {
                Err(self
                    .beyond_limit(&format!("{MAX_NAMES} names, places, counters or communicators")))
            }
            false => Ok(()),
        }
    }

    /// Adds counters or a sample without sorting, so a track's must come in the order of time.
    /// The values must be finite.
    #[inline]
    pub fn reading(
        &mut self,
        id: TrackId,
        time_ns: i64,
        values: &[(CounterId, f64)],
        stack: &[FrameId],
    ) {
        let block_bytes = (READING_BUFFER_BYTES / self.tracks.len()).clamp(256, 32 << 10);
        let track = &mut self.tracks[id.index()];
        track.reading_times.add(ticks(time_ns));
        track.readings.push((&self.spool, block_bytes), ticks(time_ns), values, stack);
    }

    /// Notes something odd that loses nothing. The text is a sentence without its full stop.
    pub fn problem(&mut self, text: impl Into<Cow<'static, str>>, position: u64) {
        self.problems.note(text, &self.file, position);
    }

    /// The same for something that is lost, which makes the trace incomplete.
    pub fn damage(&mut self, text: impl Into<Cow<'static, str>>, position: u64) {
        self.is_damaged = true;
        self.problem(text, position);
    }

    /// Notes a line that cannot be read. If it is the last and has no end, the file is cut.
    pub fn bad_line(&mut self, line: &crate::lines::Line) {
        self.is_truncated |= !line.is_ended;
        match line.is_ended {
            true => self.damage("Lines cannot be read, and are left out", line.number),
            false => self.damage("The file ends in the middle of a line", line.number),
        }
    }
}
