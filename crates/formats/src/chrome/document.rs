//! The outside of a file: an object around the events, a bare array of them, or one to a line.

use super::events::{Events, Fields};
use super::json::{self, Fault, Stream};
use crate::input::Input;
use crate::limits::MAX_TIME_NS;
use crate::slices::Timeline;
use crate::{Error, Options, TimeUnit};

const MAX_TITLE_LINES: usize = 20;

/// What PyTorch says of a file besides its events.
#[derive(Default)]
pub(super) struct Header {
    pub rank: Option<u64>,
    pub job_ranks: Option<u64>,
    /// What its times count from.
    pub base_ns: i64,
}

/// How a list ends.
#[derive(PartialEq)]
enum End {
    Closed,
    /// The file ends between two elements.
    Open,
    Cut,
}

/// Where the JSON begins, after a title or a few lines of a job's output.
pub(super) fn start_of(head: &[u8]) -> usize {
    let lines = head.split_inclusive(|byte| matches!(byte, b'\n' | b'\r'));
    let is_title = |line: &&[u8]| match line.trim_ascii_start() {
        [b'{', ..] => false,
        [b'[', rest @ ..] => !matches!(rest.trim_ascii_start(), [] | [b'{', ..]),
        _ => true,
    };
    let start = lines.take(MAX_TITLE_LINES).take_while(is_title).map(<[u8]>::len).sum();
    head.len() - head[start..].trim_ascii_start().len()
}

pub(super) fn read(
    input: &mut Input,
    options: Options,
    shift_ns: i64,
    timeline: &mut Timeline,
) -> Result<Header, Error> {
    let (mut has_phase, start) = (false, start_of(input.head()));
    let _ = json::members(&input.head()[start..], |key, _| has_phase |= key == b"ph");
    let unit = options.time_unit.unwrap_or(TimeUnit::Microseconds);
    let (mut stream, mut events) = (Stream::new(input), Events::new(timeline, unit, shift_ns));
    let mut header = Header::default();

    while stream.offset() < start as u64 && stream.seek(|_| true)?.is_some() {
        stream.step();
    }
    let is_object = stream.peek()? == Some(b'{') && !has_phase;
    if !has_phase {
        stream.step();
    }
    // Only a bare array may be left open.
    let is_whole = match is_object {
        true => read_object(&mut stream, &mut events, &mut header)?,
        false => read_events(&mut stream, &mut events)? != End::Cut,
    };
    let offset = stream.offset();
    if is_whole && stream.seek(|byte| byte == b'{')?.is_some() {
        events.timeline.import.damage("More follows after the end of the JSON, and is left out. Put each rank's file into one folder instead", offset);
    }
    events.finish()?;
    if !is_whole {
        timeline.import.is_truncated = true;
        timeline.import.damage("The file ends before its events do", offset);
    }
    timeline.import.end_file(input);
    Ok(header)
}

/// Gives whether its events are whole.
fn read_object(
    stream: &mut Stream,
    events: &mut Events,
    header: &mut Header,
) -> Result<bool, Error> {
    let mut is_whole = false;
    while stream.peek()?.is_some_and(|byte| byte != b'}') {
        let Ok(key) = stream.key()? else {
            // The events may yet follow.
            if !is_whole && stream.seek(|byte| byte == b'{')?.is_some() {
                events.timeline.import.damage(UNREADABLE, stream.offset());
                return Ok(resume_events(stream, events, true)? == End::Closed);
            }
            break;
        };
        match (&key[..], stream.peek()?) {
            (b"traceEvents", Some(b'[')) => {
                stream.step();
                is_whole = read_events(stream, events)? == End::Closed;
            }
            (b"samples", Some(b'[')) => {
                stream.step();
                while stream.peek()? == Some(b'{')
                    && let Ok(sample) = stream.value()?
                {
                    events.sample(&Fields::of(sample));
                }
                leave(stream)?;
            }
            (b"stackFrames", Some(b'{')) => {
                stream.step();
                while stream.peek()? == Some(b'"')
                    && let Ok(id) = stream.key()?
                    && let Ok(frame) = stream.value()?
                {
                    events.samples.define(&id, frame, &mut events.timeline.import.names);
                }
                leave(stream)?;
            }
            (b"distributedInfo" | b"baseTimeNanoseconds" | b"host_name", _) => {
                let Ok(value) = stream.value()? else { break };
                match &key[..] {
                    b"distributedInfo" => {
                        (header.rank, header.job_ranks) =
                            (value.get("rank").number(), value.get("world_size").number());
                    }
                    b"host_name" => events.timeline.name_host(value.text()),
                    _ => header.base_ns = value.number().unwrap_or(0).clamp(0, MAX_TIME_NS),
                }
            }
            (key, _) => {
                if key == b"deviceProperties" || key == b"schemaVersion" {
                    events.timeline.import.origin.producer = Some("PyTorch".into());
                }
                stream.skip_value()?;
            }
        }
    }
    Ok(is_whole)
}

/// Passes the bracket that closes a list, if it is next.
fn leave(stream: &mut Stream) -> Result<(), Error> {
    if matches!(stream.peek()?, Some(b']' | b'}')) {
        stream.step();
    }
    Ok(())
}

const UNREADABLE: &str = "Events cannot be read, and are left out";

fn read_events(stream: &mut Stream, events: &mut Events) -> Result<End, Error> {
    resume_events(stream, events, false)
}

/// While it `is_lost`, brackets mean nothing, and it looks for the next object that is an event.
fn resume_events(
    stream: &mut Stream,
    events: &mut Events,
    mut is_lost: bool,
) -> Result<End, Error> {
    loop {
        let next = if is_lost { stream.seek(|byte| byte == b'{')? } else { stream.peek()? };
        match next {
            // The damage has been told, and may have hidden the bracket.
            None if is_lost => return Ok(End::Closed),
            None => return Ok(End::Open),
            Some(b']') => {
                stream.step();
                return Ok(End::Closed);
            }
            _ => {}
        }
        let (position, mut result) = (stream.offset(), Ok(()));
        let taken = stream.take(|bytes| {
            let mut fields = Fields::default();
            let length = json::members(bytes, |key, value| fields.set(key, value))?;
            if fields.has_phase() {
                (is_lost, result) = (false, events.take(&fields, position));
            }
            Ok(length)
        })?;
        result?;
        match taken {
            Ok(()) => {}
            Err(Fault::Cut) if !is_lost && stream.is_last_object() => return Ok(End::Cut),
            Err(_) => {
                if !std::mem::replace(&mut is_lost, true) {
                    events.timeline.import.damage(UNREADABLE, position);
                }
                stream.step();
            }
        }
    }
}
