//! Writes a Pajé file in the order of time, in seconds.

use std::io::{self, Write};
use std::path::Path;

use rankle_trace::{Action, Rank, ThreadKind, Trace};
use serde::{Deserialize, Serialize};

use super::{COMMUNICATOR_COMMENT, EFFECTS, MESSAGE_LINK};
use crate::export::{self, Edge, Lane, Output, Sites, Transfer, Written};
use crate::sorter::Sorter;
use crate::{Progress, TimeUnit, labels};

/// Each event's number is its place here. A field is a string unless it says otherwise.
const EVENTS: [(&str, &str); 14] = [
    ("DefineContainerType", "Alias Type Name"),
    ("DefineStateType", "Alias Type Name"),
    ("DefineLinkType", "Alias Type StartContainerType EndContainerType Name"),
    ("DefineVariableType", "Alias Type Name Color:color"),
    ("DefineEntityValue", "Alias Type Name Color:color"),
    ("CreateContainer", "Time:date Alias Type Container Name RankleAlive"),
    ("DestroyContainer", "Time:date Type Name RankleAlive"),
    ("PushState", "Time:date Container Type Value"),
    ("PushState", "Time:date Container Type Value RanklePlace"),
    (
        "PushState",
        "Time:date Container Type Value RanklePlace RankleCount RankleEffect RankleBytes RankleCommunicator RankleRoot",
    ),
    ("PopState", "Time:date Container Type"),
    ("StartLink", "Time:date Container Type StartContainer Value Key Size Tag RankleCompleted"),
    ("EndLink", "Time:date Container Type EndContainer Value Key RanklePosted"),
    ("SetVariable", "Time:date Container Type Value:double"),
];

/// A rank and its lane. Lane 0 is the rank's own container, and the others lie in it.
type Object = (u32, u32);

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Effect {
    /// Its place in [`EFFECTS`].
    kind: usize,
    bytes: u64,
    comm: Option<u32>,
    root: Option<u32>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Record {
    /// A rank's container must also hold its remarks and meters, so these two say when it ran.
    Create(Object, u64),
    Destroy(Object, u64),
    Push {
        object: Object,
        site: u32,
        count: u64,
        effect: Option<Effect>,
    },
    Pop(Object),
    Start {
        from: Object,
        to: Object,
        key: u64,
        bytes: u64,
        tag: i32,
        completed_ns: u64,
    },
    End {
        from: Object,
        to: Object,
        key: u64,
        posted_ns: u64,
    },
    Set {
        object: Object,
        counter: u32,
        value: f64,
    },
}

/// The format has no way to escape a quote or a line end.
fn quoted(text: &str) -> String {
    let text = text.replace('"', "'").replace(char::is_control, " ");
    format!("\"{}\"", if text.is_empty() { " " } else { &text })
}

/// `T` for a thread's types, and `R` for a rank's.
fn level((_, lane): Object) -> char {
    if lane == 0 { 'R' } else { 'T' }
}

fn alias((rank, lane): Object) -> String {
    if lane == 0 { format!("r{rank}") } else { format!("r{rank}t{lane}") }
}

pub(crate) fn write(trace: &Trace, path: &Path, progress: Progress) -> io::Result<Written> {
    let (mut output, sites, ranks) =
        (Output::create(path)?, Sites::new(trace), trace.processes().len());
    let lanes = Vec::from_iter((0..ranks as u32).map(|rank| export::lanes(trace, Rank(rank))));
    let (mut records, mut ends_ns, mut has_samples) = (Sorter::default(), vec![0; ranks], false);
    for (lane, process) in lanes
        .iter()
        .flatten()
        .filter_map(|it| Some((it, trace.processes()[it.rank.index()].as_ref()?)))
    {
        progress(0.4 * f64::from(lane.rank.0) / ranks as f64);
        let end_ns = &mut ends_ns[lane.rank.index()];
        *end_ns = process.last_ns.max(*end_ns);

        has_samples |= add_lane(trace, &sites, lane, process.first_ns, |time_ns, record| {
            *end_ns = time_ns.max(*end_ns);
            Ok(records.push(0, time_ns as i64, record)?)
        })?;
    }
    let mut key = 0;
    let mut notes = export::transfers(trace, &|done| progress(0.4 + 0.2 * done), |transfer| {
        let Transfer { from, to, bytes, tag, completed_ns, posted_ns, .. } = transfer;
        key += 1;
        records.push(
            0,
            transfer.sent_ns as i64,
            Record::Start { from, to, key, bytes, tag, completed_ns },
        )?;
        Ok(records.push(
            0,
            transfer.received_ns as i64,
            Record::End { from, to, key, posted_ns },
        )?)
    })?;
    for lane in lanes.iter().flat_map(|lanes| lanes.iter().rev()) {
        let (end_ns, process) = (ends_ns[lane.rank.index()], &trace.processes()[lane.rank.index()]);
        let worker = process
            .as_ref()
            .filter(|_| trace.origin().is_some() && lane.thread.kind != ThreadKind::Other);
        let alive_ns = worker.map_or(end_ns, |it| it.last_ns);
        records.push(0, end_ns as i64, Record::Destroy((lane.rank.0, lane.number), alive_ns))?;
    }

    let (hosts, host_of_rank) = export::hosts(trace);
    // A value's name must be unique, so sites of one name share the value of the first.
    let mut firsts = rustc_hash::FxHashMap::default();
    let values = Vec::from_iter(
        (0..).zip(&sites.labels).map(|(at, it)| *firsts.entry(quoted(it)).or_insert(at)),
    );
    writeln!(output, "# {}", crate::remark::of(trace, &notes))?;
    let mut text = header(trace, &sites, &values, &hosts).into_bytes();
    let places =
        Vec::from_iter(sites.all.iter().map(|site| quoted(&labels::of_source(&site.source))));
    let lines = Lines {
        lanes: &lanes,
        host_of_rank,
        places,
        values,
        has_sizes: !trace.lacks().message_sizes,
    };
    let end_ns = ends_ns.into_iter().max().unwrap_or(0).max(1);
    records.finish().merge([0], |_, time_ns, record| {
        lines.write(time_ns as u64, record, &mut text)?;
        if text.len() >= export::TEXT_BYTES {
            progress(0.6 + 0.4 * time_ns as f64 / end_ns as f64);
            output.write_all(&text)?;
            text.clear();
        }
        Ok::<_, io::Error>(())
    })?;
    output.write_all(&text)?;
    notes.extend(has_samples.then(|| "Pajé holds no samples, so they are left out.".into()));
    Ok(Written { paths: vec![output.finish()?], notes })
}

/// Says whether it has samples.
fn add_lane(
    trace: &Trace,
    sites: &Sites,
    lane: &Lane,
    first_ns: u64,
    mut push: impl FnMut(u64, Record) -> io::Result<()>,
) -> io::Result<bool> {
    let object = (lane.rank.0, lane.number);
    push(0, Record::Create(object, first_ns))?;
    export::walk(trace, sites, lane, |edge| match edge {
        Edge::Call { site, start_ns, end_ns, count, actions } => {
            push(start_ns, Record::Push { object, site: site.0, count, effect: effect(actions) })?;
            push(end_ns, Record::Pop(object))
        }
        Edge::Begin { site, time_ns } => {
            push(time_ns, Record::Push { object, site: site.0, count: 1, effect: None })
        }
        Edge::End { time_ns, .. } => push(time_ns, Record::Pop(object)),
    })?;
    let (mut readings, mut has_samples) = (trace.readings(lane.rank, lane.number), false);
    while let Some(reading) = readings.advance() {
        has_samples |= !reading.stack.is_empty();
        for &(counter, value) in &reading.values {
            push(reading.time_ns, Record::Set { object, counter: counter.0, value })?;
        }
    }
    Ok(has_samples)
}

/// The first kind of effect, with the data of all of that kind.
fn effect(actions: &[Action]) -> Option<Effect> {
    let (kind, first) =
        actions.iter().find_map(|it| Some((EFFECTS.iter().position(|e| e.0 == it.kind)?, it)))?;
    let alike = actions.iter().filter(|it| it.kind == first.kind);
    let bytes = alike.fold(0, |sum, it| it.bytes.saturating_add(sum));
    Some(Effect {
        kind,
        bytes,
        comm: first.comm.map(|it| it.0),
        root: first.peer.rank().map(|it| it.0),
    })
}

fn header(trace: &Trace, sites: &Sites, values: &[usize], hosts: &[&str]) -> String {
    let mut text = String::from("# Times are seconds.\n");
    for (number, (name, fields)) in EVENTS.iter().enumerate() {
        text += &format!("%EventDef Paje{name} {number}\n");
        for (field, kind) in
            fields.split(' ').map(|it| it.split_once(':').unwrap_or((it, "string")))
        {
            text += &format!("%  {field} {kind}\n");
        }
        text += "%EndEventDef\n";
    }
    text += "0 H 0 Host\n0 R H Rank\n0 T R Thread\n1 SR R STATE\n1 ST T THREAD_STATE\n";
    for [from, to] in [['R', 'R'], ['R', 'T'], ['T', 'R'], ['T', 'T']] {
        let name =
            if [from, to] == ['R', 'R'] { "LINK".into() } else { format!("LINK_{from}{to}") };
        text += &format!("2 L{from}{to} 0 {from} {to} {name}\n");
    }
    for level in ['R', 'T'] {
        for (number, counter) in trace.counters().iter().enumerate() {
            text +=
                &format!("3 C{level}{number} {level} {} \"0.3 0.5 0.8\"\n", quoted(&counter.name));
        }
        for (number, label) in sites.labels.iter().enumerate().filter(|(at, _)| values[*at] == *at)
        {
            let hash = label
                .bytes()
                .fold(7_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
            let [red, green, blue, _] =
                hash.wrapping_mul(0x9e37_79b1).to_be_bytes().map(|it| f32::from(it) / 255.0);
            text += &format!(
                "4 v{number} S{level} {} \"{red:.2} {green:.2} {blue:.2}\"\n",
                quoted(label)
            );
        }
    }
    for (number, host) in hosts.iter().enumerate() {
        text += &format!("5 0 h{number} H 0 {} 0\n", quoted(host));
    }
    for (number, comm) in trace.communicators().iter().enumerate() {
        let members = comm.groups.iter().flatten().flatten().map(|rank| format!(" r{}", rank.0));
        text += &format!("{COMMUNICATOR_COMMENT}{number}{}\n", String::from_iter(members));
    }
    text
}

struct Lines<'a> {
    lanes: &'a [Vec<Lane>],
    host_of_rank: Vec<usize>,
    /// By site.
    places: Vec<String>,
    values: Vec<usize>,
    has_sizes: bool,
}

impl Lines<'_> {
    fn write(&self, time_ns: u64, record: Record, text: &mut Vec<u8>) -> io::Result<()> {
        let time = |time_ns| {
            let mut text = Vec::new();
            TimeUnit::Seconds.write(time_ns, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        };
        let now = time(time_ns);
        match record {
            Record::Create((rank, 0), alive_ns) => {
                writeln!(
                    text,
                    "5 {now} r{rank} R h{} rank{rank} {}",
                    self.host_of_rank[rank as usize],
                    time(alive_ns)
                )
            }
            Record::Create(object @ (rank, lane), alive_ns) => {
                let thread = labels::of_thread(&self.lanes[rank as usize][lane as usize].thread);
                writeln!(
                    text,
                    "5 {now} {} T r{rank} {} {}",
                    alias(object),
                    quoted(&format!("rank{rank} {thread}")),
                    time(alive_ns)
                )
            }
            Record::Destroy(object, alive_ns) => {
                writeln!(text, "6 {now} {} {} {}", level(object), alias(object), time(alive_ns))
            }
            Record::Push { object, site, count, effect } => {
                let (place, value) = (&self.places[site as usize], self.values[site as usize]);
                let start = format!("{now} {} S{} v{value}", alias(object), level(object));
                let or_none = |it: Option<String>| it.unwrap_or_else(|| "-".into());
                match effect {
                    Some(Effect { kind, bytes, comm, root }) => {
                        let (comm, root) =
                            (comm.map(|it| it.to_string()), root.map(|it| alias((it, 0))));
                        let (kind, comm, root) = (EFFECTS[kind].1, or_none(comm), or_none(root));
                        writeln!(text, "9 {start} {place} {count} {kind} {bytes} {comm} {root}")
                    }
                    None if count > 1 => writeln!(text, "9 {start} {place} {count} - - - -"),
                    None if *place == quoted("") => writeln!(text, "7 {start}"),
                    None => writeln!(text, "8 {start} {place}"),
                }
            }
            Record::Pop(object) => writeln!(text, "10 {now} {} S{}", alias(object), level(object)),
            Record::Start { from, to, key, bytes, tag, completed_ns } => {
                let size = if self.has_sizes { bytes.to_string() } else { "-".into() };
                let (link, from) = (format!("L{}{}", level(from), level(to)), alias(from));
                writeln!(
                    text,
                    "11 {now} 0 {link} {from} {MESSAGE_LINK} {key} {size} {tag} {}",
                    time(completed_ns)
                )
            }
            Record::End { from, to, key, posted_ns } => {
                let (link, to) = (format!("L{}{}", level(from), level(to)), alias(to));
                writeln!(text, "12 {now} 0 {link} {to} {MESSAGE_LINK} {key} {}", time(posted_ns))
            }
            Record::Set { object, counter, value } => {
                writeln!(text, "13 {now} {} C{}{counter} {value}", alias(object), level(object))
            }
        }
    }
}
