//! A trace as slices: a process for each rank, a thread for each lane, and a flow for each message.

use std::io;

use rankle_trace::{Counter, CounterId, Message, Process, Rank, SiteId, Trace};

use super::own;
use crate::export::{Edge, Lane, Sites, lanes, messages, walk};
use crate::{Progress, labels};

/// A thread. Viewers take 0 for the kernel's, and want each thread's number to be unique.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Id {
    pub pid: u32,
    pub tid: u32,
}

/// The number of a rank's process, and of its main thread.
pub(super) fn pid_of(rank: Rank) -> u32 {
    rank.0 + 1
}

/// What a slice or an instant says. Empty texts and a count of 0 are left out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Entry<'a> {
    pub name: &'a str,
    pub category: &'a str,
    pub source: &'a str,
    pub count: u64,
    pub actions: &'a str,
    pub text: &'a str,
}

pub(crate) trait Sink {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()>;
    fn thread(&mut self, id: Id, name: &str) -> io::Result<()>;
    /// A slice with nothing inside.
    fn call(&mut self, id: Id, start_ns: u64, end_ns: u64, entry: Entry) -> io::Result<()>;
    fn begin(&mut self, id: Id, time_ns: u64, entry: Entry) -> io::Result<()>;
    fn end(&mut self, id: Id, time_ns: u64) -> io::Result<()>;
    fn instant(&mut self, id: Id, time_ns: u64, entry: Entry) -> io::Result<()>;
    /// `mode` says what the counter's values are.
    fn counter(
        &mut self,
        id: Id,
        time_ns: u64,
        counter: (CounterId, &Counter, &str),
        value: f64,
    ) -> io::Result<()>;
    /// An arrow from one slice to another.
    fn flow(&mut self, number: u64, category: &str, ends: [(Id, u64); 2]) -> io::Result<()>;
}

fn note<'a>(name: &'a str, text: &'a str) -> Entry<'a> {
    Entry { name, category: own::NOTE, text, ..Entry::default() }
}

pub(crate) fn write(trace: &Trace, sink: &mut impl Sink, progress: Progress) -> io::Result<()> {
    let ranks = trace.processes().len() as u32;
    let (mut next_tid, mut tids_before) = (ranks + 1, Vec::new());
    let id_of = |tids_before: &[u32], rank: Rank, lane: u32| {
        let pid = pid_of(rank);
        Id { pid, tid: if lane == 0 { pid } else { tids_before[rank.index()] + lane - 1 } }
    };
    let sites = Sites::new(trace);
    let sources: Vec<_> = sites.all.iter().map(|site| labels::of_source(&site.source)).collect();
    let frames: Vec<_> = trace.frames().iter().map(labels::of_source).collect();

    for (rank, process) in (0..).map(Rank).zip(trace.processes()) {
        progress(0.7 * f64::from(rank.0) / f64::from(ranks));
        let lanes = lanes(trace, rank);
        tids_before.push(next_tid);
        next_tid += lanes.len().saturating_sub(1) as u32;
        let main = id_of(&tids_before, rank, 0);
        sink.process(main.pid, &format!("rank {}", rank.0))?;
        sink.thread(
            main,
            &lanes.first().map(|it| labels::of_thread(&it.thread)).unwrap_or_default(),
        )?;
        if rank.0 == 0 {
            describe(trace, main, sink)?;
        }
        let Some(process) = process else { continue };
        for lane in &lanes {
            let id = id_of(&tids_before, rank, lane.number);
            if lane.number > 0 {
                sink.thread(id, &labels::of_thread(&lane.thread))?;
            }
            write_slices(trace, (&sites, &sources), (lane, id), process, sink)?;
            if lane.teammate.is_none() {
                write_readings(trace, &frames, (lane, id), sink)?;
            }
        }
    }

    let mut flows = 0;
    let on_message = |sink: &mut &mut _, message: &Message<u32>| {
        let (Some((from, send)), Some((to, receive))) =
            (message.from.zip(message.send), message.to.zip(message.receive))
        else {
            return Ok(());
        };
        let Some(end_ns) = receive.end_ns else { return Ok(()) };
        flows += 1;
        // A slice's last moment is the one before its end.
        let arrival_ns = end_ns.saturating_sub(1).max(send.start_ns.min(end_ns));
        let ends = [
            (id_of(&tids_before, from, send.note), send.start_ns),
            (id_of(&tids_before, to, receive.end_note), arrival_ns),
        ];
        Sink::flow(&mut **sink, flows, own::MESSAGE, ends)
    };
    messages(
        trace,
        &|done| progress(0.7 + 0.3 * done),
        &mut &mut *sink,
        |_, _, _| Ok(()),
        on_message,
    )
}

fn describe(trace: &Trace, id: Id, sink: &mut impl Sink) -> io::Result<()> {
    sink.instant(id, 0, note(own::TRACE, &crate::remark::of(trace, &[])))?;
    for communicator in trace.communicators() {
        sink.instant(id, 0, note(own::COMMUNICATOR, &own::of_communicator(communicator)))?;
    }
    Ok(())
}

fn write_slices(
    trace: &Trace,
    (sites, sources): (&Sites, &[String]),
    (lane, id): (&Lane, Id),
    process: &Process,
    sink: &mut impl Sink,
) -> io::Result<()> {
    if lane.number == 0 {
        let words = [&process.host].into_iter().chain(&process.command);
        let words: Vec<_> = words.map(|word| word.replace('\n', " ")).collect();
        sink.instant(id, process.first_ns, note(own::START, &words.join("\n")))?;
    }
    let entry = |site: SiteId| {
        let (name, category) = (&sites.labels[site.index()], &sites.all[site.index()].category);
        Entry { name, category, source: &sources[site.index()], ..Entry::default() }
    };
    let mut text = String::new();
    walk(trace, sites, lane, |edge| match edge {
        Edge::Begin { site, time_ns } => sink.begin(id, time_ns, entry(site)),
        Edge::End { time_ns, .. } => sink.end(id, time_ns),
        Edge::Call { site, start_ns, end_ns, count, actions } => {
            text.clear();
            own::write_actions(actions, &mut text);
            let count = if count > 1 { count } else { 0 };
            sink.call(id, start_ns, end_ns, Entry { count, actions: &text, ..entry(site) })
        }
    })?;
    if lane.number == 0 {
        sink.instant(id, process.last_ns.max(process.work_end_ns), note(own::END, ""))?;
    }
    Ok(())
}

fn write_readings(
    trace: &Trace,
    frames: &[String],
    (lane, id): (&Lane, Id),
    sink: &mut impl Sink,
) -> io::Result<()> {
    let mut readings = trace.readings(lane.rank, lane.number);
    while let Some(reading) = readings.advance() {
        for &(number, value) in &reading.values {
            let Some(counter) = trace.counters().get(number.0 as usize) else { continue };
            sink.counter(
                id,
                reading.time_ns,
                (number, counter, own::mode_name(counter.mode)),
                value,
            )?;
        }
        let stack: Vec<_> = reading
            .stack
            .iter()
            .filter_map(|it| Some(frames.get(it.0 as usize)?.as_str()))
            .collect();
        if !stack.is_empty() {
            let entry = Entry {
                name: "sample",
                category: own::SAMPLE,
                text: &stack.join("\n"),
                ..Entry::default()
            };
            sink.instant(id, reading.time_ns, entry)?;
        }
    }
    Ok(())
}
