//! Writes a `.prv` in the order of time, with its `.pcf` and `.row`.

use std::io::{self, Write};
use std::path::Path;

use rankle_trace::{Action, ActionKind, SiteKind, ThreadKind, Trace};
use serde::{Deserialize, Serialize};

use super::extrae::*;
use super::side_files::{main_file_of, stem, with_ending};
use super::write_labels::{Numbering, Numbers, counter_type, one_line};
use crate::export::{self, Edge, Lane, Output, Sites, Transfer, Written};
use crate::sorter::Sorter;
use crate::{Error, Progress, labels};

/// A rank and its lane.
type Object = (u32, u32);

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Record {
    State {
        object: Object,
        end_ns: u64,
        state: u64,
    },
    Event {
        object: Object,
        kind: u64,
        value: u64,
    },
    /// More for the line of the event before.
    More {
        kind: u64,
        value: u64,
    },
    Message(Transfer),
}

struct Writer<'a> {
    trace: &'a Trace,
    sites: &'a Sites,
    numbering: Numbering,
    records: Sorter<Record>,
    end_ns: u64,
    has_rounded: bool,
}

pub(crate) fn write(trace: &Trace, path: &Path, progress: Progress) -> io::Result<Written> {
    let [pcf, row_path] = [".pcf", ".row"].map(|ending| with_ending(&stem(path, &["prv"]), ending));
    if let Some(other) = main_file_of(&pcf).filter(|other| other != path) {
        let what = format!("{} would lose its .pcf and .row", other.display());
        return Err(Error::new(what, "give -o another name").into());
    }
    if path.is_dir() || rankle_output::is_written_directly(path) {
        let what = format!("Paraver needs three files, and {} is no file", path.display());
        return Err(Error::new(what, "give -o a name such as run.prv").into());
    }
    let mut output = Output::create(path)?;
    let (sites, ranks) = (&Sites::new(trace), trace.processes().len());
    let numbering = Numbering::new(trace, sites);
    let mut writer = Writer {
        trace,
        sites,
        numbering,
        records: Sorter::default(),
        end_ns: 0,
        has_rounded: false,
    };
    let mut lanes = Vec::new();
    for rank in (0..ranks as u32).map(rankle_trace::Rank) {
        progress(0.4 * f64::from(rank.0) / ranks as f64);
        lanes.push(export::lanes(trace, rank));
        lanes[rank.index()].iter().try_for_each(|lane| writer.add_lane(lane))?;
    }
    let add = |transfer: Transfer| writer.push(transfer.sent_ns, Record::Message(transfer));
    let mut notes = export::transfers(trace, &|done| progress(0.4 + 0.2 * done), add)?;
    notes.extend(
        writer
            .has_rounded
            .then(|| "Paraver holds whole numbers, so some counters are rounded.".into()),
    );

    let (hosts, nodes) = export::hosts(trace);
    output.write_all(header(trace, writer.end_ns, &lanes, (hosts.len(), &nodes)).as_bytes())?;
    write!(output, "#{}", crate::remark::of(trace, &notes))?;
    write_records(writer.records, &mut output, |time_ns| {
        progress(0.6 + 0.4 * time_ns as f64 / writer.end_ns.max(1) as f64)
    })?;
    let mut paths = Vec::new();
    for (path, text) in [(pcf, writer.numbering.pcf(trace)), (row_path, row(&hosts, &lanes))] {
        let mut side = Output::create(&path)?;
        side.write_all(text.as_bytes())?;
        paths.push(side.finish()?);
    }
    paths.insert(0, output.finish()?);
    Ok(Written { paths, notes })
}

impl Writer<'_> {
    fn push(&mut self, time_ns: u64, record: Record) -> io::Result<()> {
        self.end_ns = self.end_ns.max(time_ns);
        Ok(self.records.push(0, time_ns as i64, record)?)
    }

    /// One line.
    fn events(
        &mut self,
        object: Object,
        time_ns: u64,
        events: impl IntoIterator<Item = (u64, u64)>,
    ) -> io::Result<()> {
        events.into_iter().enumerate().try_for_each(|(at, (kind, value))| {
            self.push(
                time_ns,
                if at == 0 {
                    Record::Event { object, kind, value }
                } else {
                    Record::More { kind, value }
                },
            )
        })
    }

    fn state(&mut self, object: Object, start_ns: u64, end_ns: u64, state: u64) -> io::Result<()> {
        if start_ns < end_ns {
            self.push(start_ns, Record::State { object, end_ns, state })
        } else {
            Ok(())
        }
    }

    fn add_lane(&mut self, lane: &Lane) -> io::Result<()> {
        let (object, is_main) = ((lane.rank.0, lane.number), lane.number == 0);
        let Some(process) = &self.trace.processes()[lane.rank.index()] else { return Ok(()) };
        let works = |depth: u64| {
            lane.thread.kind != ThreadKind::Other
                && (depth > 0 || !lane.thread.works_only_in_regions)
        };
        // Since when it has run without a break.
        let (mut since_ns, mut reached_ns, mut depth) = (is_main.then_some(process.first_ns), 0, 0);
        if is_main {
            self.events(object, process.first_ns, [(APPLICATION, 1)])?;
        }
        export::walk(self.trace, self.sites, lane, |edge| {
            let (Edge::Call { site, start_ns: time_ns, .. }
            | Edge::Begin { site, time_ns }
            | Edge::End { site, time_ns }) = edge;
            let Numbers { kind, value, state, place } = self.numbering.sites[site.index()];
            let places =
                [(CALLER, place.0), (CALLER_LINE, place.1)].into_iter().filter(|it| it.1 != 0);
            reached_ns = time_ns;
            depth -= u64::from(matches!(edge, Edge::End { .. }));
            let kind = if kind == OWN_REGION { kind + depth } else { kind };
            match edge {
                Edge::Call { end_ns, count, actions, .. } => {
                    self.state(object, since_ns.take().unwrap_or(time_ns), time_ns, RUNNING)?;
                    self.state(object, time_ns, end_ns, state)?;
                    let details = details(lane.rank.0, count, actions, self.sites.kind(site));
                    self.events(
                        object,
                        time_ns,
                        [(kind, value)].into_iter().chain(places).chain(details),
                    )?;
                    self.events(object, end_ns, [(kind, 0)])?;
                    reached_ns = end_ns;
                }
                Edge::Begin { .. } => {
                    depth += 1;
                    self.numbering.region_depths = self.numbering.region_depths.max(depth);
                    self.events(object, time_ns, [(kind, value)].into_iter().chain(places))?;
                }
                Edge::End { .. } => self.events(object, time_ns, [(kind, 0)])?,
            }
            if works(depth) {
                since_ns.get_or_insert(reached_ns);
            } else if let Some(since_ns) = since_ns.take() {
                self.state(object, since_ns, reached_ns, RUNNING)?;
            }
            Ok(())
        })?;
        let end_ns = if is_main { reached_ns.max(process.last_ns) } else { reached_ns };
        self.state(object, since_ns.unwrap_or(end_ns), end_ns, RUNNING)?;
        if is_main {
            self.events(object, end_ns, [(APPLICATION, 0)])?;
        }
        self.add_readings(lane)
    }

    fn add_readings(&mut self, lane: &Lane) -> io::Result<()> {
        let (mut readings, mut events) = (self.trace.readings(lane.rank, lane.number), Vec::new());
        while let Some(reading) = readings.advance() {
            for (depth, frame) in (0..SAMPLED_DEPTHS).zip(&reading.stack) {
                let (function, line) = self.numbering.frames[frame.0 as usize];
                events.extend([(SAMPLED_FUNCTION + depth, function), (SAMPLED_LINE + depth, line)]);
                self.numbering.sample_depths = self.numbering.sample_depths.max(depth + 1);
            }
            for &(id, value) in &reading.values {
                self.has_rounded |= value.fract() != 0.0;
                events.push((
                    counter_type(id, &self.trace.counters()[id.0 as usize]),
                    value.round() as i64 as u64,
                ));
            }
            self.events((lane.rank.0, lane.number), reading.time_ns, events.drain(..))?;
        }
        Ok(())
    }
}

fn details(rank: u32, count: u64, actions: &[Action], site: SiteKind) -> Vec<(u64, u64)> {
    let mut events = Vec::from_iter((count > 1).then_some((OWN_COUNT, count)));
    for action in actions.iter().filter(|_| site != SiteKind::Message) {
        match action.kind {
            ActionKind::Collective => {
                events.push((SENT_BYTES, action.bytes));
                events.extend(action.comm.map(|comm| (COMMUNICATOR, u64::from(comm.0) + 1)));
                events
                    .extend(action.peer.rank().filter(|root| root.0 == rank).map(|_| (IS_ROOT, 1)));
            }
            ActionKind::Read => events.push((OWN_READ_BYTES, action.bytes)),
            ActionKind::Write => events.push((OWN_WRITTEN_BYTES, action.bytes)),
            ActionKind::OneSided => events.push((OWN_ONE_SIDED_BYTES, action.bytes)),
            _ => {}
        }
    }
    events
}

/// Every node is given one processor, and records name none.
fn header(
    trace: &Trace,
    end_ns: u64,
    lanes: &[Vec<Lane>],
    (hosts, nodes): (usize, &[usize]),
) -> String {
    let tasks =
        lanes.iter().zip(nodes).map(|(lanes, node)| format!("{}:{}", lanes.len().max(1), node + 1));
    let mut text = format!(
        "#Paraver (01/01/1970 at 00:00):{end_ns}_ns:{hosts}({}):1:{}({}),{}\n",
        vec!["1"; hosts].join(","),
        lanes.len(),
        Vec::from_iter(tasks).join(","),
        trace.communicators().len(),
    );
    for (id, comm) in (1..).zip(trace.communicators()) {
        let tasks = Vec::from_iter(
            comm.groups.iter().flatten().flatten().map(|it| format!(":{}", it.0 + 1)),
        );
        text += &format!("c:1:{id}:{}{}\n", tasks.len(), tasks.concat());
    }
    text
}

fn row(hosts: &[&str], lanes: &[Vec<Lane>]) -> String {
    let mut threads = Vec::new();
    for (rank, lanes) in lanes.iter().enumerate() {
        threads.extend(lanes.is_empty().then(|| format!("rank {rank}")));
        threads.extend(
            lanes
                .iter()
                .map(|lane| format!("rank {rank} {}", one_line(&labels::of_thread(&lane.thread)))),
        );
    }
    let nodes = Vec::from_iter(hosts.iter().map(|host| one_line(host)));
    let level = |(level, names): (&str, &Vec<String>)| {
        format!("LEVEL {level} SIZE {}\n{}\n", names.len(), names.join("\n"))
    };
    [("CPU", &nodes), ("NODE", &nodes), ("THREAD", &threads)].map(level).join("\n")
}

/// Each line is ended by the next, since more may join it.
fn write_records(
    records: Sorter<Record>,
    output: &mut Output,
    progress: impl Fn(i64),
) -> io::Result<()> {
    let (mut text, mut digits) = (Vec::new(), itoa::Buffer::new());
    records.finish().merge([0], |_, time_ns, record| {
        let mut put = |start: &[u8], numbers: &[u64]| {
            text.extend(start);
            for &number in numbers {
                text.push(b':');
                text.extend(digits.format(number as i64).as_bytes());
            }
        };
        let at = |(rank, lane): Object, time_ns: u64| {
            [0, 1, u64::from(rank) + 1, u64::from(lane) + 1, time_ns]
        };
        match record {
            Record::State { object, end_ns, state } => {
                put(b"\n1", &at(object, time_ns as u64));
                put(b"", &[end_ns, state]);
            }
            Record::Event { object, kind, value } => {
                put(b"\n2", &at(object, time_ns as u64));
                put(b"", &[kind, value]);
            }
            Record::More { kind, value } => put(b"", &[kind, value]),
            Record::Message(it) => {
                put(b"\n3", &at(it.from, it.sent_ns));
                put(b"", &[it.completed_ns]);
                put(b"", &at(it.to, it.posted_ns));
                put(b"", &[it.received_ns, it.bytes, it.tag as u64]);
            }
        }
        if text.len() >= export::TEXT_BYTES {
            progress(time_ns);
            output.write_all(&text)?;
            text.clear();
        }
        Ok::<_, io::Error>(())
    })?;
    text.push(b'\n');
    output.write_all(&text)
}
