//! Runs the schedules with sets of members for data, and with sends that wait for their receives.

use std::collections::{BTreeSet, HashMap, VecDeque};

use rankle_topology::schedule::Collective::{self, *};
use rankle_topology::schedule::{Round, Schedule};

fn rounds(collective: Collective, size: u32, root: u32, block_bytes: u64) -> Vec<Vec<Round>> {
    let schedule = Schedule { collective, size, root, block_bytes, grid: &[] };
    let of_member = |member| {
        let mut rounds = Vec::new();
        schedule.rounds_of(member, &mut rounds);
        rounds
    };
    (0..size).map(of_member).collect()
}

/// Whom each member has heard from in the end, at first or second hand.
fn heard(all: &[Vec<Round>]) -> Vec<BTreeSet<u32>> {
    let mut known = Vec::from_iter((0..all.len() as u32).map(|me| BTreeSet::from([me])));
    let mut sent: HashMap<(u32, u32), VecDeque<BTreeSet<u32>>> = HashMap::new();
    let mut open: Vec<(Vec<u32>, Vec<u32>)> = vec![Default::default(); all.len()];
    let mut next = vec![0; all.len()];
    let mut has_moved = true;
    while std::mem::take(&mut has_moved) {
        for (me, rounds) in (0..).zip(all) {
            let (at, (sends, receives)) = (&mut next[me as usize], &mut open[me as usize]);
            receives.retain(|&from| match sent.entry((from, me)).or_default().pop_front() {
                Some(news) => {
                    known[me as usize].extend(news);
                    has_moved = true;
                    false
                }
                None => true,
            });
            sends.retain(|&to| !sent[&(me, to)].is_empty());
            let is_free = (sends.is_empty() && receives.is_empty()) || !rounds[*at - 1].waits;
            if let Some(round) = rounds.get(*at).filter(|_| is_free) {
                for (to, _) in round.send.into_iter() {
                    sent.entry((me, to)).or_default().push_back(known[me as usize].clone());
                    sends.push(to);
                }
                receives.extend(round.receive);
                (*at, has_moved) = (*at + 1, true);
            }
        }
    }
    assert!(next.iter().zip(all).all(|(at, rounds)| *at == rounds.len()), "a deadlock");
    assert!(sent.values().all(VecDeque::is_empty) && open.iter().all(|it| it.1.is_empty()));
    known
}

#[test]
fn every_member_hears_from_all_that_it_needs() {
    let everywhere = [Barrier, Allreduce, Allgather, Alltoall, Alltoallv, ReduceScatter];
    let rooted = [Bcast, Scatter, Scatterv, Reduce, Gather, Gatherv, Scan];
    for collective in everywhere.into_iter().chain(rooted) {
        for (size, block_bytes) in
            (1..=19).flat_map(|size| [8, 20_000, 4 << 20].map(|it| (size, it)))
        {
            let root = size * 2 / 3;
            for (me, known) in (0..).zip(heard(&rounds(collective, size, root, block_bytes))) {
                let needed = match collective {
                    Scan => 0..me,
                    _ if collective.starts_at_root() => root..root + 1,
                    _ if collective.ends_at_root() && me != root => 0..0,
                    _ => 0..size,
                };
                let case = (collective, size, block_bytes, me);
                assert!(needed.into_iter().all(|it| known.contains(&it)), "{case:?}");
            }
        }
    }
}

#[test]
fn the_volumes_are_those_of_the_textbook() {
    let sent_bytes = |rounds: &[Round]| -> u64 {
        rounds.iter().filter_map(|it| Some(it.send?.1 * u64::from(it.repeats))).sum()
    };
    let block = 1 << 20;
    for size in [16, 1024] {
        let others = u64::from(size) - 1;
        let part = block / u64::from(size);
        for (collective, expected) in [
            (Allreduce, 2 * others * part),
            (Bcast, 2 * others * part),
            (Allgather, others * block),
            (Scatter, others * block),
            (Alltoall, others * part),
            (ReduceScatter, others * part),
        ] {
            let of_root = &rounds(collective, size, 0, block)[0];
            assert_eq!(sent_bytes(of_root), expected, "{collective:?} on {size}");
            assert!(of_root.len() <= 80);
        }
    }
    assert_eq!(rounds(Allreduce, 1024, 0, 8)[5].len(), 10);
}
