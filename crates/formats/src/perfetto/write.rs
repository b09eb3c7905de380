//! Writes track events, in one sequence with interned names.

use std::io::{self, Write};
use std::path::Path;

use rankle_trace::{Counter, CounterId, Trace};
use rustc_hash::FxHashMap;

use super::messages::*;
use crate::Progress;
use crate::export::{Output, Written};
use crate::slices::{self, Entry, Id, Sink};

const SEQUENCE: u32 = 1;
/// The arguments, whose interned numbers count from 1 in this order.
const ARGUMENTS: [&str; 4] = ["source", "count", "actions", "text"];

/// The strings of one kind that have been interned.
#[derive(Default)]
struct Strings(FxHashMap<Box<str>, u64>);

impl Strings {
    /// A new one is added to `fresh`.
    fn iid(&mut self, text: &str, fresh: &mut Vec<Interned>) -> u64 {
        self.0.get(text).copied().unwrap_or_else(|| {
            let iid = self.0.len() as u64 + 1;
            self.0.insert(text.into(), iid);
            fresh.push(Interned { iid, name: text.into() });
            iid
        })
    }
}

struct Protobuf {
    output: Output,
    bytes: Vec<u8>,
    names: Strings,
    categories: Strings,
    sources: Strings,
    counter_tracks: FxHashMap<(Id, CounterId), u64>,
}

pub(super) fn write(trace: &Trace, path: &Path, progress: Progress) -> io::Result<Written> {
    let (bytes, names, categories, sources, counter_tracks) = Default::default();
    let mut sink = Protobuf {
        output: Output::create(path)?,
        bytes,
        names,
        categories,
        sources,
        counter_tracks,
    };
    let arguments = (1..).zip(ARGUMENTS).map(|(iid, name)| Interned { iid, name: name.into() });
    sink.packet(TracePacket {
        sequence_flags: SEQ_INCREMENTAL_STATE_CLEARED,
        interned_data: Some(InternedData {
            debug_annotation_names: arguments.collect(),
            ..Default::default()
        }),
        ..Default::default()
    })?;
    slices::write(trace, &mut sink, progress)?;
    Ok(Written { paths: vec![sink.output.finish()?], notes: Vec::new() })
}

/// Threads have the odd numbers, and processes and counters the even ones, far apart.
fn thread_track(id: Id) -> u64 {
    2 * u64::from(id.tid) + 1
}

fn process_track(pid: u32) -> u64 {
    2 * u64::from(pid)
}

const FIRST_COUNTER_TRACK: u64 = 1 << 24;

impl Protobuf {
    fn packet(&mut self, packet: TracePacket) -> io::Result<()> {
        self.bytes.clear();
        let packet = TracePacket { trusted_packet_sequence_id: SEQUENCE, ..packet };
        self.bytes.push(PACKET_KEY);
        prost::Message::encode_length_delimited(&packet, &mut self.bytes)
            .map_err(io::Error::other)?;
        self.output.write_all(&self.bytes)
    }

    fn track(&mut self, track: TrackDescriptor) -> io::Result<()> {
        self.packet(TracePacket { track_descriptor: Some(track.into()), ..Default::default() })
    }

    /// Writes an event, with what the entry says added.
    fn event(
        &mut self,
        time_ns: u64,
        mut event: TrackEvent,
        entry: Option<Entry>,
    ) -> io::Result<()> {
        let mut fresh = InternedData::default();
        if let Some(Entry { name, category, source, count, actions, text }) = entry {
            event.name_iid = self.names.iid(name, &mut fresh.event_names);
            if !category.is_empty() {
                event
                    .category_iids
                    .push(self.categories.iid(category, &mut fresh.event_categories));
            }
            let fresh_sources = &mut fresh.debug_annotation_string_values;
            let string =
                |it: &str| DebugAnnotation { string_value: Some(it.into()), ..Default::default() };
            let values = [
                (!source.is_empty()).then(|| DebugAnnotation {
                    string_value_iid: Some(self.sources.iid(source, fresh_sources)),
                    ..Default::default()
                }),
                (count > 0)
                    .then(|| DebugAnnotation { uint_value: Some(count), ..Default::default() }),
                (!actions.is_empty()).then(|| string(actions)),
                (!text.is_empty()).then(|| string(text)),
            ];
            let named = (1..)
                .zip(values)
                .filter_map(|(name_iid, it)| Some(DebugAnnotation { name_iid, ..it? }));
            event.debug_annotations = named.collect();
        }
        self.packet(TracePacket {
            timestamp: Some(time_ns),
            sequence_flags: SEQ_NEEDS_INCREMENTAL_STATE,
            interned_data: (prost::Message::encoded_len(&fresh) > 0).then_some(fresh),
            track_event: Some(event),
            ..Default::default()
        })
    }
}

fn on_thread(id: Id, r#type: i32) -> TrackEvent {
    TrackEvent { r#type, track_uuid: Some(thread_track(id)), ..Default::default() }
}

impl Sink for Protobuf {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        let process =
            ProcessDescriptor { pid: pid as i32, process_name: name.into(), ..Default::default() };
        self.track(TrackDescriptor {
            uuid: process_track(pid),
            process: Some(process),
            ..Default::default()
        })
    }

    fn thread(&mut self, id: Id, name: &str) -> io::Result<()> {
        let thread =
            ThreadDescriptor { pid: id.pid as i32, tid: id.tid.into(), thread_name: name.into() };
        let (uuid, parent_uuid) = (thread_track(id), process_track(id.pid));
        self.track(TrackDescriptor {
            uuid,
            parent_uuid,
            thread: Some(thread),
            ..Default::default()
        })
    }

    fn call(&mut self, id: Id, start_ns: u64, end_ns: u64, entry: Entry) -> io::Result<()> {
        self.begin(id, start_ns, entry)?;
        self.end(id, end_ns)
    }

    fn begin(&mut self, id: Id, time_ns: u64, entry: Entry) -> io::Result<()> {
        self.event(time_ns, on_thread(id, TYPE_SLICE_BEGIN), Some(entry))
    }

    fn end(&mut self, id: Id, time_ns: u64) -> io::Result<()> {
        self.event(time_ns, on_thread(id, TYPE_SLICE_END), None)
    }

    fn instant(&mut self, id: Id, time_ns: u64, entry: Entry) -> io::Result<()> {
        self.event(time_ns, on_thread(id, TYPE_INSTANT), Some(entry))
    }

    fn counter(
        &mut self,
        id: Id,
        time_ns: u64,
        (number, counter, mode): (CounterId, &Counter, &str),
        value: f64,
    ) -> io::Result<()> {
        let next = FIRST_COUNTER_TRACK + 2 * self.counter_tracks.len() as u64;
        let uuid = *self.counter_tracks.entry((id, number)).or_insert(next);
        if uuid == next {
            let (categories, unit_name) = (vec![mode.into()], counter.unit.clone());
            self.track(TrackDescriptor {
                uuid,
                parent_uuid: thread_track(id),
                name: counter.name.clone(),
                counter: Some(CounterDescriptor { categories, unit_name, ..Default::default() }),
                ..Default::default()
            })?;
        }
        let (track_uuid, double_counter_value) = (Some(uuid), Some(value));
        let event = TrackEvent {
            r#type: TYPE_COUNTER,
            track_uuid,
            double_counter_value,
            ..Default::default()
        };
        self.event(time_ns, event, None)
    }

    /// A flow needs events to hang on, and the calls were written before their messages were matched.
    fn flow(
        &mut self,
        number: u64,
        category: &str,
        [start, end]: [(Id, u64); 2],
    ) -> io::Result<()> {
        let entry = |name| Some(Entry { name, category, ..Entry::default() });
        let sent = TrackEvent { flow_ids: vec![number], ..on_thread(start.0, TYPE_INSTANT) };
        self.event(start.1, sent, entry("sent"))?;
        let arrived =
            TrackEvent { terminating_flow_ids: vec![number], ..on_thread(end.0, TYPE_INSTANT) };
        self.event(end.1, arrived, entry("arrived"))
    }
}
