//! Tells the processes of the operating system, which are the ranks, from the GPUs, lanes and
//! words that tracers also give a `pid`.

use std::collections::BTreeMap;

use rankle_trace::{Thread, ThreadKind, Trace};

use super::timeline::{Class, Lane, Process, Timeline};
use crate::import::{NameId, PlaceId, RankLayout, What};
use crate::{Error, Progress, labels};

/// What a `pid` is.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Process,
    Device,
    /// It holds some of a process's calls.
    Calls,
    /// It holds only remarks.
    Remarks,
}

/// The number after a word, as in "MPI Rank 3" or "GPU:0".
pub(crate) fn number_after(word: &str, text: &str) -> Option<u64> {
    text.match_indices(word).find_map(|(at, _)| {
        let rest = text[at + word.len()..].trim_start_matches([' ', ':', '-', '_', '=', '#']);
        rest[..rest.find(|it: char| !it.is_ascii_digit()).unwrap_or(rest.len())].parse().ok()
    })
}

fn role(process: &Process, has_calls: bool) -> Role {
    let Process { pid, name, labels, .. } = process;
    let words = format!("{pid}|{name}|{labels}").to_lowercase();
    // Hosts too have names such as "gpu03".
    let starts_as_gpu =
        |text: &&String| text.starts_with("GPU") && number_after("GPU", text).is_some();
    let is_device = [pid, name, labels].iter().any(starts_as_gpu)
        || words.contains("/device:gpu")
        || name == "COPY"
        || pid == "CUDA functions";
    match pid.as_str() {
        _ if has_calls => Role::Process,
        _ if process.runs_host_code && pid.parse::<u64>().is_ok() => Role::Process,
        _ if is_device && !process.runs_host_code => Role::Device,
        "Spans" | "Traces" | "-1" => Role::Remarks,
        _ if name == "Markers and Ranges" => Role::Remarks,
        _ if name.starts_with("CPU ") && name.ends_with(" API") => Role::Calls,
        _ if !pid.contains(|it: char| it.is_ascii_digit()) => Role::Calls,
        _ => Role::Process,
    }
}

/// A rank in its file: the number that it calls itself by, its `pid`, and its place in the file.
type Key = (usize, Option<u64>, Option<u64>, usize);

/// Whether files with these numbers are a job of which at most a few are lost.
pub(crate) fn are_nearly_all(file_ranks: &[u64]) -> bool {
    let (lowest, highest) = (file_ranks.iter().min(), file_ranks.iter().max());
    lowest
        .zip(highest)
        .is_some_and(|(&lowest, &highest)| lowest <= 1 && highest < 2 * file_ranks.len() as u64)
}

/// The number of the rank from each of those files, and the number of ranks. Where each file is one
/// rank, one that is lost or empty is a missing rank.
fn places(files: Vec<usize>, file_ranks: &[u64]) -> (Vec<usize>, usize) {
    if !are_nearly_all(file_ranks) || files.windows(2).any(|pair| pair[0] == pair[1]) {
        return ((0..files.len()).collect(), files.len());
    }
    let lowest = file_ranks.iter().min().copied().unwrap_or(0);
    let place = |rank: &u64| (rank - lowest) as usize;
    (
        files.iter().map(|&file| place(&file_ranks[file])).collect(),
        file_ranks.iter().map(place).max().unwrap_or(0) + 1,
    )
}

impl Timeline {
    /// `file_ranks` is empty, or has a number for each file that puts the files in order.
    pub fn finish(mut self, file_ranks: &[u64], progress: Progress) -> Result<Trace, Error> {
        self.finish_flows()?;
        self.mark_steps()?;
        let mut has_calls = vec![self.is_own; self.processes.len()];
        self.lanes.iter().for_each(|it| has_calls[it.process] |= self.import.has_calls(it.track));
        let roles: Vec<_> =
            self.processes.iter().zip(has_calls).map(|(it, has)| role(it, has)).collect();
        let mut ranks: Vec<_> = self.lanes_by_rank(&roles).into_iter().collect();
        ranks.sort_by_key(|((file, ..), _)| file_ranks.get(*file));
        let note = Self::note_numbers(&ranks).filter(|_| self.import.origin.notes.is_empty());
        let places = places(Vec::from_iter(ranks.iter().map(|it| it.0.0)), file_ranks);
        let mut layouts = vec![RankLayout::default(); places.1];
        for (place, (_, lanes)) in places.0.into_iter().zip(ranks) {
            layouts[place] = self.layout(lanes, &roles);
        }
        self.import.origin.notes.extend(note);
        self.import.finish(layouts, progress)
    }

    /// One step's end must come before the next one's begin, though they share a time.
    fn mark_steps(&mut self) -> Result<(), Error> {
        for lane in &mut self.lanes {
            lane.steps.sort_unstable();
            for &(start_ns, end_ns, position) in &lane.steps {
                for (name, end_ns) in
                    [(NameId::ITERATION_BEGIN, start_ns), (NameId::ITERATION_END, end_ns)]
                {
                    let mark = What::Span { name, place: PlaceId::NONE, end_ns };
                    self.import.add(lane.track, end_ns, mark, position)?;
                }
            }
        }
        Ok(())
    }

    fn lanes_by_rank(&self, roles: &[Role]) -> BTreeMap<Key, Vec<&Lane>> {
        let key_of = |lane: &Lane| {
            let Process { file, pid, name, thread_names, .. } = &self.processes[lane.process];
            // Some scripts give a node the pid, and its ranks the threads.
            let thread = thread_names.get(&lane.tid).unwrap_or(&lane.tid);
            let thread = if self.is_own { "" } else { thread };
            let named = number_after("rank", &format!("{name}|{pid}|{thread}").to_lowercase());
            match lane.owner {
                Some(owner) => (*file, None, Some(owner), 0),
                None => (*file, named, pid.parse().ok(), lane.process),
            }
        };
        let makes_rank = |lane: &&Lane| {
            let is_busy =
                self.is_own || lane.slices > 0 && matches!(lane.class, Class::Plain | Class::Async);
            lane.owner.is_some() || roles[lane.process] == Role::Process && is_busy
        };
        let mut ranks: BTreeMap<_, _> =
            self.lanes.iter().filter(makes_rank).map(|it| (key_of(it), Vec::new())).collect();

        // Any other lane joins the process of its name, or else the first of its file.
        let (mut firsts, mut namesakes) = (BTreeMap::new(), BTreeMap::new());
        for &key @ (file, .., process) in ranks.keys() {
            firsts.entry(file).or_insert(key);
            namesakes.entry((file, &self.processes[process].name)).or_insert(key);
        }
        let is_used = |lane: &&Lane| {
            self.is_own
                || lane.slices > 0
                || lane.class == Class::Counters
                || self.import.has_names(lane.track)
        };
        for lane in self.lanes.iter().filter(is_used) {
            let Process { file, name, .. } = &self.processes[lane.process];
            let key = Some(key_of(lane)).filter(|key| ranks.contains_key(key));
            let key = key.or(namesakes.get(&(*file, name)).or(firsts.get(file)).copied());
            ranks.entry(key.unwrap_or((*file, None, None, 0))).or_default().push(lane);
        }
        ranks
    }

    /// A note, if the processes call themselves by other numbers than they have here.
    fn note_numbers(ranks: &[(Key, Vec<&Lane>)]) -> Option<String> {
        let named: Vec<_> = ranks
            .iter()
            .map(|((_, named, ..), _)| u32::try_from((*named)?).ok())
            .collect::<Option<_>>()?;
        let is_renumbered = named.is_sorted() && named.iter().copied().ne(0..named.len() as u32);
        is_renumbered.then(|| renumbered(&named, None))
    }

    fn layout(&self, mut lanes: Vec<&Lane>, roles: &[Role]) -> RankLayout {
        let kind_of = |lane: &Lane| match (lane.class, roles[lane.process]) {
            (Class::Device, _) => ThreadKind::Gpu,
            (Class::Plain, _) if lane.slices == 0 => ThreadKind::Other,
            (Class::Plain, Role::Device) => ThreadKind::Gpu,
            (Class::Plain, Role::Process | Role::Calls) => ThreadKind::Cpu,
            _ => ThreadKind::Other,
        };
        let is_leader = |lane: &Lane| match lane.owner {
            Some(owner) => lane.tid.parse() == Ok(owner),
            None => lane.tid == self.processes[lane.process].pid,
        };
        // The same order whichever way the file lists its events.
        lanes.sort_by_key(|lane| {
            let pid = &self.processes[lane.process].pid;
            let kind = if self.is_own { ThreadKind::Cpu } else { kind_of(lane) };
            (kind as u8, pid.len(), pid, lane.tid.len(), &lane.tid, lane.class)
        });
        let claim = |lane: &Lane| {
            let has_calls = self.import.has_calls(lane.track);
            (kind_of(lane) == ThreadKind::Cpu, has_calls, !lane.steps.is_empty(), is_leader(lane))
        };
        let main = (0..lanes.len()).min_by_key(|&at| std::cmp::Reverse(claim(lanes[at])));
        if let Some(main) = main.filter(|_| !self.is_own) {
            lanes[..=main].rotate_right(1);
        }

        let first = lanes.first().map(|lane| &self.processes[lane.process]);
        let threads = lanes.iter().enumerate().map(|(at, lane)| {
            let process = &self.processes[lane.process];
            let given = process.thread_names.get(&lane.tid).map(|it| it.trim());
            if self.is_own {
                return (lane.track, labels::thread_from(given.unwrap_or("")));
            }
            let (name, kind) =
                (thread_name(lane, given, process, roles[lane.process]), kind_of(lane));
            let works_only_in_regions = at > 0 || kind == ThreadKind::Gpu;
            (lane.track, Thread { name, kind, works_only_in_regions, ..Thread::default() })
        });
        let host = first
            .map(|it| self.hosts.get(&it.file).unwrap_or(&it.host).clone())
            .unwrap_or_default();
        let command = first.map(|it| it.command.clone()).unwrap_or_default();
        RankLayout { host, command, threads: threads.collect() }
    }
}

fn thread_name(lane: &Lane, given: Option<&str>, process: &Process, role: Role) -> String {
    let own = match (lane.class, given) {
        (Class::Async, _) => "asynchronous".into(),
        (Class::Counters, _) => "counters".into(),
        (_, Some(given)) => given.to_owned(),
        _ if lane.tid.parse::<i64>().is_err() => lane.tid.clone(),
        _ if lane.class == Class::Device || role == Role::Device => format!("stream {}", lane.tid),
        _ => format!("thread {}", lane.tid),
    };
    let owners = [&process.labels, &process.name, &process.pid];
    let owner = owners.into_iter().find(|it| !it.is_empty()).filter(|_| role != Role::Process);
    let remark = (lane.class == Class::Remark).then_some("(remarks)");
    let parts = [owner.map(String::as_str), Some(&own), remark].into_iter().flatten();
    Vec::from_iter(parts.filter(|it| !it.is_empty())).join(" ")
}

/// The note for a trace that holds only these ranks of its job.
pub(crate) fn renumbered(ranks: &[u32], job_ranks: Option<u64>) -> String {
    let held = rankle_trace::describe_ranks(ranks, 8);
    let of = job_ranks.map(|it| format!(" of {it}")).unwrap_or_default();
    let numbers = match ranks {
        _ if ranks.iter().copied().eq(0..ranks.len() as u32) => "",
        [_] => ", which is rank 0 here",
        _ => ", which are numbered from 0 here",
    };
    format!("The trace holds only {held}{of}{numbers}.")
}
