//! Writes CUPTI's records to a stream of their own, as they come. Readers sort them.

use std::borrow::Cow;
use std::sync::Mutex;

use rankle_gpu::cupti::{Event, Listener, Queue, Record};
use rankle_trace::format::calls::{RawAction, RawCall};
use rankle_trace::format::definitions::{Definition, GpuWorkDefinition};
use rankle_trace::{ActionKind, ThreadKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::errno::KeptErrno;
use crate::lane::Lane;
use crate::recording::Recording;
use crate::threads;
use crate::trouble::{guarded, lock};

/// CUPTI's clock starts here, so that no time before the start comes to 0.
const START_NS: u64 = 1 << 50;
/// Further streams of a GPU share one track, and so do further threads' ranges.
const MAX_TRACKS: usize = 64;
/// Of each pair of track and name. Further ones go by their category's name.
const MAX_KERNELS: usize = 65_536;
const MAX_RANGE_NAMES: usize = 4096;
const MAX_NAME_BYTES: usize = 4096;
/// So many ranges may wait for their other end.
const MAX_OPEN_RANGES: usize = 65_536;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Track {
    Stream(Queue),
    FurtherStreams { device: u32 },
    Waits,
    Ranges { thread: u32 },
    FurtherRanges,
}

/// Names and categories are those of PyTorch's profiler, so that one analysis serves both.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Label {
    Kernel,
    Copy(&'static str, [&'static str; 2]),
    Fill,
    Wait(&'static str),
    Range,
}

enum Half {
    Begin { site: u32, ticks: u64 },
    End { ticks: u64 },
}

type SitesByName = FxHashMap<Box<[u8]>, u32>;

struct Writer {
    lane: Lane,
    tracks: FxHashSet<Track>,
    sites: FxHashMap<(Track, Label), SitesByName>,
    site_count: u32,
    /// Of kernels, and of ranges.
    name_counts: [usize; 2],
    open_ranges: FxHashMap<u32, Half>,
    dropped: u64,
}

pub struct Activity {
    recording: &'static Recording,
    start_ticks: u64,
    ticks_per_ns: f64,
    writer: Mutex<Option<Writer>>,
}

impl Activity {
    pub fn new(recording: &'static Recording) -> Self {
        let ticks_per_ns = recording.ticks_per_ns.max(1e-6);
        Self { recording, start_ticks: recording.clock.ticks(), ticks_per_ns, writer: None.into() }
    }

    /// Says that GPU work is recorded, even if there is none.
    pub fn announce(&self) {
        self.write(|_| {});
    }

    fn write(&self, work: impl FnOnce(&mut Writer)) {
        let (store, mut writer) = (&self.recording.store, lock(&self.writer));
        *writer = writer.take().or_else(|| {
            let lane = Lane::new(self.recording)?;
            store.define(&Definition::GpuStream { stream: lane.stream as u32 });
            let (tracks, sites, site_count, name_counts, open_ranges, dropped) = Default::default();
            Some(Writer { lane, tracks, sites, site_count, name_counts, open_ranges, dropped })
        });
        let Some(writer) = writer.as_mut() else { return };
        work(writer);
        if writer.dropped > 0 {
            store.define(&Definition::GpuDropped { records: std::mem::take(&mut writer.dropped) });
        }
    }

    /// Undoes [`Listener::now_ns`].
    fn ticks(&self, time_ns: u64) -> u64 {
        let since_start_ns = time_ns.wrapping_sub(START_NS) as i64;
        self.start_ticks.saturating_add_signed((since_start_ns as f64 * self.ticks_per_ns) as i64)
    }

    pub fn end_open_ranges(&self) {
        self.write(|writer| {
            for (_, half) in std::mem::take(&mut writer.open_ranges) {
                if let Half::Begin { site, ticks } = half {
                    let range = RawCall::single(site, ticks, self.recording.clock.ticks());
                    writer.lane.push(&range, &[]);
                }
            }
        });
    }
}

impl Listener for Activity {
    /// The ticks at a fixed rate, so that a record's times turn back into ticks exactly.
    fn now_ns(&self) -> u64 {
        let ticks = self.recording.clock.ticks().saturating_sub(self.start_ticks);
        START_NS + (ticks as f64 / self.ticks_per_ns) as u64
    }

    fn take(&self, records: &mut dyn Iterator<Item = Record<'_>>, dropped: u64) {
        let (_errno, start_ticks) = (KeptErrno::new(), self.recording.clock.ticks());
        let add_all = |writer: &mut Writer| {
            writer.dropped += dropped;
            for Record { event, start_ns, end_ns } in records {
                match start_ns == 0 || end_ns < start_ns {
                    true => writer.dropped += 1,
                    false => writer.add(event, self.ticks(start_ns), self.ticks(end_ns)),
                }
            }
        };
        if self.recording.is_own_process() {
            threads::unrecorded(|| guarded(|| self.write(add_all)));
            self.recording.add_overhead(self.recording.clock.ticks().saturating_sub(start_ticks));
        }
    }
}

impl Writer {
    fn add(&mut self, event: Event, start_ticks: u64, end_ticks: u64) {
        let (track, label, name, bytes) = match event {
            Event::Kernel(queue, name) => (Track::Stream(queue), Label::Kernel, name, None),
            Event::Copy { queue, direction, memory, bytes } => {
                (Track::Stream(queue), Label::Copy(direction, memory), c"", Some(bytes))
            }
            Event::Fill(queue, bytes) => (Track::Stream(queue), Label::Fill, c"", Some(bytes)),
            Event::Wait(what) => (Track::Waits, Label::Wait(what), c"", None),
            Event::RangeBegin { thread, name, .. } => {
                (Track::Ranges { thread }, Label::Range, name, None)
            }
            Event::RangeEnd(id) => return self.pair(id, Half::End { ticks: end_ticks }),
        };
        let site = self.site(track, label, name.to_bytes());
        if let Event::RangeBegin { id, is_instant: false, .. } = event {
            return self.pair(id, Half::Begin { site, ticks: start_ticks });
        }
        let copy = bytes.map(|bytes| RawAction { bytes, ..RawAction::new(ActionKind::Copy) });
        self.lane.push(&RawCall::single(site, start_ticks, end_ticks), copy.as_slice());
    }

    fn pair(&mut self, id: u32, half: Half) {
        match (self.open_ranges.remove(&id), half) {
            (Some(Half::Begin { site, ticks: start_ticks }), Half::End { ticks })
            | (Some(Half::End { ticks }), Half::Begin { site, ticks: start_ticks }) => {
                self.lane.push(&RawCall::single(site, start_ticks, ticks), &[]);
            }
            (_, half) if self.open_ranges.len() < MAX_OPEN_RANGES => {
                self.open_ranges.insert(id, half);
            }
            _ => self.dropped += 1,
        }
    }

    fn site(&mut self, mut track: Track, label: Label, name: &[u8]) -> u32 {
        if self.tracks.len() < MAX_TRACKS {
            self.tracks.insert(track);
        } else if !self.tracks.contains(&track) {
            track = match track {
                Track::Stream(Queue { device, .. }) => Track::FurtherStreams { device },
                Track::Ranges { .. } => Track::FurtherRanges,
                other => other,
            };
        }
        let sites = self.sites.entry((track, label)).or_default();
        let mut name = &name[..name.len().min(MAX_NAME_BYTES)];
        if let Some(&site) = sites.get(name) {
            return site;
        }
        let is_range = label == Label::Range;
        let count = &mut self.name_counts[usize::from(is_range)];
        if *count >= if is_range { MAX_RANGE_NAMES } else { MAX_KERNELS } {
            name = if is_range { b"(further ranges)" } else { b"(further kernels)" };
        }
        *sites.entry(name.into()).or_insert_with(|| {
            (*count, self.site_count) = (*count + 1, self.site_count + 1);
            let work = describe(self.site_count, track, label, String::from_utf8_lossy(name));
            self.lane.recording.store.define(&Definition::GpuWork(work));
            self.site_count
        })
    }
}

fn describe(id: u32, track: Track, label: Label, name: Cow<str>) -> GpuWorkDefinition {
    let (track_kind, track) = match track {
        Track::Stream(Queue { device, stream }) => {
            (ThreadKind::Gpu, format!("GPU {device} stream {stream}"))
        }
        Track::FurtherStreams { device } => {
            (ThreadKind::Gpu, format!("GPU {device} further streams"))
        }
        Track::Waits => (ThreadKind::Other, "waits for the GPU".into()),
        Track::Ranges { thread } => (ThreadKind::Other, format!("NVTX thread {thread}")),
        Track::FurtherRanges => (ThreadKind::Other, "NVTX further threads".into()),
    };
    let (category, name) = match label {
        Label::Kernel => ("kernel", name.into()),
        Label::Copy(direction, [from, to]) => {
            ("gpu_memcpy", format!("Memcpy {direction} ({from} -> {to})"))
        }
        Label::Fill => ("gpu_memset", "Memset (Device)".into()),
        Label::Wait(what) => ("cuda_sync", format!("{what} Sync")),
        Label::Range => ("nvtx", name.into()),
    };
    let name = if String::is_empty(&name) { "(unnamed)".into() } else { name };
    GpuWorkDefinition { id, track, track_kind, name, category: category.into() }
}
