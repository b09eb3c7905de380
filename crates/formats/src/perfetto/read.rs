//! Reads track events. What else Perfetto records, such as the kernel's events, is passed over.

use std::io::{self, BufRead, BufReader, Read};

use prost::Message;
use rankle_trace::Trace;
use rustc_hash::FxHashMap;

use super::messages::*;
use super::sequence::{Clocks, Sequence};
use crate::Error;
use crate::import::{Import, Positions};
use crate::input::Input;
use crate::limits::{MAX_LINE_BYTES, MAX_TRACKS};
use crate::slices::{Arguments, FlowEnd, Phase, Slice, Timeline};

const UNREADABLE: &str = "Packets cannot be read, and are left out";

/// Reads the next packet into `bytes`, and gives its size with its key. `None` at the end.
fn next_packet(from: &mut impl BufRead, bytes: &mut Vec<u8>) -> io::Result<Option<u64>> {
    let mut start = from.bytes();
    match start.next().transpose()? {
        None => return Ok(None),
        Some(PACKET_KEY) => {}
        Some(_) => return Err(io::ErrorKind::InvalidData.into()),
    }
    let mut length = 0;
    for at in 0..5 {
        let byte = start.next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))?;
        length |= u64::from(byte & 0x7f) << (7 * at);
        if byte < 0x80 && length <= MAX_LINE_BYTES as u64 {
            bytes.clear();
            let is_whole = from.take(length).read_to_end(bytes)? as u64 == length;
            return if is_whole {
                Ok(Some(2 + at + length))
            } else {
                Err(io::ErrorKind::UnexpectedEof.into())
            };
        }
    }
    Err(io::ErrorKind::InvalidData.into())
}

/// There is no magic number, so the first packets must decode, and one must hold what we know.
pub(crate) fn is_it(input: &Input) -> bool {
    let (mut head, mut bytes) = (input.head(), Vec::new());
    let packets = std::iter::from_fn(|| {
        next_packet(&mut head, &mut bytes).ok()??;
        TracePacket::decode(&bytes[..]).ok()
    });
    let is_text = !input.head().iter().take(4096).any(|byte| matches!(byte, 0..=8));
    !is_text
        && packets.take(16).any(|it| {
            it.trusted_packet_sequence_id != 0
                || it.track_descriptor.is_some()
                || it.clock_snapshot.is_some()
                || !it.compressed_packets.is_empty()
        })
}

struct Track {
    pid: Vec<u8>,
    tid: Vec<u8>,
    name: String,
    counter: Option<CounterDescriptor>,
}

struct Reader {
    timeline: Timeline,
    sequences: FxHashMap<u32, Sequence>,
    clocks: Clocks,
    tracks: FxHashMap<u64, Track>,
}

pub(crate) fn read(mut input: Input) -> Result<Trace, Error> {
    let timeline = Timeline::new(Import::new("perfetto", &input.name, Positions::Bytes));
    let (sequences, clocks, tracks) = Default::default();
    let mut reader = Reader { timeline, sequences, clocks, tracks };
    let (mut from, mut bytes, mut offset) =
        (BufReader::with_capacity(256 << 10, &mut input), Vec::new(), 0);
    let fault = loop {
        match next_packet(&mut from, &mut bytes) {
            Ok(Some(size_bytes)) => {
                reader.packet(&bytes, offset, true)?;
                offset += size_bytes;
            }
            Ok(None) => break None,
            Err(error) => break Some(error),
        }
    };
    let import = &mut reader.timeline.import;
    import.is_truncated |= fault.is_some();
    match fault.map(|error| (error.kind(), error)) {
        Some((io::ErrorKind::UnexpectedEof, _)) => {
            import.damage("The file ends in the middle of a packet", offset)
        }
        Some((io::ErrorKind::InvalidData, _)) => {
            import.damage("The file is damaged, and the rest is left out", offset)
        }
        Some((_, error)) => return Err(input.explain(error)),
        None => {}
    }
    import.end_file(&input);
    reader.timeline.finish(&[], input.progress)
}

impl Reader {
    fn packet(&mut self, bytes: &[u8], position: u64, is_outermost: bool) -> Result<(), Error> {
        let Ok(mut packet) = TracePacket::decode(bytes) else {
            self.timeline.import.damage(UNREADABLE, position);
            return Ok(());
        };
        if is_outermost && !packet.compressed_packets.is_empty() {
            return self
                .unpack(flate2::read::ZlibDecoder::new(&packet.compressed_packets[..]), position);
        }
        if is_outermost
            && !packet.zstd_compressed_packets.is_empty()
            && let Ok(packed) = zstd::Decoder::new(&packet.zstd_compressed_packets[..])
        {
            return self.unpack(packed, position);
        }
        if self.sequences.len().max(self.tracks.len()) >= MAX_TRACKS {
            return Err(self.timeline.import.beyond_limit(&format!("{MAX_TRACKS} tracks")));
        }
        let sequence = packet.trusted_packet_sequence_id;
        let time_ns =
            self.sequences.entry(sequence).or_default().update(&mut packet, &mut self.clocks);
        if let Some(track) = packet.track_descriptor {
            self.describe(*track)?;
        }
        match (packet.track_event, time_ns) {
            (Some(event), Some(time_ns)) => self.event(&event, sequence, time_ns, position)?,
            (Some(_), None) => {
                self.timeline.import.damage("Events have no time, and are left out", position)
            }
            _ => {}
        }
        Ok(())
    }

    fn unpack(&mut self, packed: impl Read, position: u64) -> Result<(), Error> {
        let (mut from, mut bytes) =
            (BufReader::new(packed.take(MAX_LINE_BYTES as u64)), Vec::new());
        loop {
            match next_packet(&mut from, &mut bytes) {
                Ok(Some(_)) => self.packet(&bytes, position, false)?,
                Ok(None) => return Ok(()),
                Err(_) => {
                    self.timeline.import.damage(UNREADABLE, position);
                    return Ok(());
                }
            }
        }
    }

    fn describe(&mut self, track: TrackDescriptor) -> Result<(), Error> {
        let TrackDescriptor { uuid, name, static_name, process, thread, parent_uuid, counter } =
            track;
        let name = if name.is_empty() { static_name } else { name };
        let parent = self.tracks.get(&parent_uuid).filter(|_| parent_uuid != 0);
        let (pid, tid) = match (&thread, &process, parent) {
            (Some(thread), ..) => (thread.pid.to_string().into(), thread.tid.to_string().into()),
            (_, Some(process), _) => (process.pid.to_string().into(), Vec::new()),
            (.., Some(parent)) if counter.is_some() => (parent.pid.clone(), parent.tid.clone()),
            (.., Some(parent)) => (parent.pid.clone(), format!("track {uuid}").into()),
            // Scripts often give each rank a plain track at the top.
            _ if crate::slices::number_after("rank", &name.to_lowercase()).is_some() => {
                (name.clone().into(), Vec::new())
            }
            _ => (Vec::new(), format!("track {uuid}").into()),
        };
        if let Some(ProcessDescriptor { cmdline, process_name, process_labels, .. }) = process {
            let known = self.timeline.process(&pid)?;
            (known.name, known.labels, known.command) =
                (process_name, process_labels.join(", "), cmdline);
        }
        let thread_name = thread.map(|it| it.thread_name).filter(|it| !it.is_empty());
        if let Some(name) =
            thread_name.as_ref().or(Some(&name).filter(|it| !it.is_empty() && counter.is_none()))
        {
            self.timeline.name_thread(&pid, &tid, name)?;
        }
        self.tracks.insert(uuid, Track { pid, tid, name, counter });
        Ok(())
    }

    fn event(
        &mut self,
        event: &TrackEvent,
        sequence: u32,
        time_ns: i64,
        position: u64,
    ) -> Result<(), Error> {
        let Some(sequence) = self.sequences.get(&sequence) else { return Ok(()) };
        let uuid = event.track_uuid.unwrap_or(sequence.default_track);
        let undescribed = || Track {
            pid: Vec::new(),
            tid: format!("track {uuid}").into(),
            name: String::new(),
            counter: None,
        };
        let Track { pid, tid, name, counter } =
            &*self.tracks.entry(uuid).or_insert_with(undescribed);
        let phase = match (event.r#type, counter) {
            (TYPE_SLICE_BEGIN, _) => Phase::Begin,
            (TYPE_SLICE_END, _) => Phase::End,
            (TYPE_INSTANT, _) => Phase::Instant,
            (TYPE_COUNTER, Some(counter)) => {
                let value = event.double_counter_value.or(event.counter_value.map(|it| it as f64));
                let value = value.unwrap_or(0.0) * counter.unit_multiplier.max(1) as f64;
                let mode = counter.categories.first().map_or(&[][..], String::as_bytes);
                let meaning = (name.as_bytes(), counter.unit_name.as_bytes(), mode);
                return self.timeline.counter(
                    (pid, tid),
                    meaning,
                    (time_ns, value, counter.is_incremental),
                    position,
                );
            }
            _ => {
                self.timeline.import.touch(time_ns);
                return Ok(());
            }
        };

        let (mut arguments, mut bytes, mut tag) = (Arguments::default(), None, None);
        for argument in &event.debug_annotations {
            let interned = argument.string_value_iid.map(|it| sequence.argument_values.get(it));
            let text = argument.string_value.as_deref().or(interned).unwrap_or_default().into();
            let number =
                argument.uint_value.or(argument.int_value.and_then(|it| it.try_into().ok()));
            let interned_name = sequence.argument_names.get(argument.name_iid);
            match if argument.name.is_empty() { interned_name } else { argument.name.as_bytes() } {
                b"source" => arguments.source = text,
                b"actions" => arguments.actions = text,
                b"text" => arguments.text = text,
                b"count" => arguments.count = number.unwrap_or(0),
                b"bytes" | b"size" => bytes = number,
                b"tag" => tag = number.map(|it| it as i32),
                _ => {}
            }
        }
        let name =
            if event.name.is_empty() { sequence.names.get(event.name_iid) } else { &event.name };
        let interned = event.category_iids.first().map(|&it| sequence.categories.get(it));
        let category =
            event.categories.first().map(String::as_bytes).or(interned).unwrap_or_default();
        self.timeline.slice(&Slice {
            pid,
            tid,
            name,
            category,
            time_ns,
            phase,
            arguments,
            position,
        })?;

        for (ids, is_start) in [(&event.flow_ids, true), (&event.terminating_flow_ids, false)] {
            for id in ids.iter().map(|id| id.to_le_bytes()) {
                // A flow may simply be named at both its ends.
                let is_start = is_start && !self.timeline.is_flowing(b"", &id);
                let end = FlowEnd {
                    pid,
                    tid,
                    category: b"",
                    id: &id,
                    time_ns,
                    is_start,
                    bytes,
                    tag,
                    position,
                };
                self.timeline.flow(end)?;
            }
        }
        Ok(())
    }
}
