//! The rows that other tools show for a rank: its threads, and the members of its OpenMP teams.

use rankle_trace::{Rank, SiteKind, Thread, Trace};

#[derive(Clone, Debug)]
pub(crate) struct Lane {
    pub rank: Rank,
    /// Its place among its rank's lanes. The trace's threads come first, under their own numbers.
    pub number: u32,
    /// [`labels::of_thread`](crate::labels::of_thread) gives the name to write.
    pub thread: Thread,
    /// For a thread of which a recording knows only its work in each parallel region: its number
    /// in the team.
    pub teammate: Option<usize>,
}

/// None for a rank that was not recorded.
pub(crate) fn lanes(trace: &Trace, rank: Rank) -> Vec<Lane> {
    let Some(process) = &trace.processes()[rank.index()] else { return Vec::new() };
    let own = (0..trace.threads(rank)).map(|number| {
        let mut thread = process.threads.get(number as usize).cloned().unwrap_or_default();
        if thread.name.is_empty() {
            thread.name =
                if number == 0 { "main thread".into() } else { format!("thread {number}") };
        }
        // Its gaps are calls.
        thread.works_only_in_regions &= number > 0;
        (thread, None)
    });
    let teammates =
        (1..if trace.origin().is_none() { largest_team(trace, rank) } else { 0 }).map(|number| {
            let name = format!("OpenMP thread {number}");
            (
                Thread { name, in_teams: true, works_only_in_regions: true, ..Thread::default() },
                Some(number),
            )
        });
    let all = (0..).zip(own.chain(teammates));
    all.map(|(number, (thread, teammate))| Lane { rank, number, thread, teammate }).collect()
}

fn largest_team(trace: &Trace, rank: Rank) -> usize {
    let mut largest = 0;
    if trace.sites().iter().any(|site| site.kind == SiteKind::ParallelEnd) {
        let mut cursor = trace.calls_of_thread(rank, 0);
        while let Some(call) = cursor.advance() {
            largest = largest.max(call.team_ns.len());
        }
    }
    largest
}

/// The hosts in the order of their first ranks, and by rank the place of its host among them.
pub(crate) fn hosts(trace: &Trace) -> (Vec<&str>, Vec<usize>) {
    let (mut hosts, mut numbers) = (Vec::new(), rustc_hash::FxHashMap::default());
    let by_rank = trace.processes().iter().map(|process| {
        let host = process.as_ref().map(|it| it.host.as_str()).filter(|it| !it.trim().is_empty());
        *numbers.entry(host.unwrap_or("unknown host")).or_insert_with_key(|host| {
            hosts.push(*host);
            hosts.len() - 1
        })
    });
    let by_rank = by_rank.collect();
    (hosts, by_rank)
}
