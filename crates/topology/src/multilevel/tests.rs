//! Runs the plans of all members on symbolic data, and compares with each collective's definition.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::*;
use crate::Topology;
use crate::schedule::Collective::{self, *};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: u32) -> u32 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as u32 % bound
    }
}

fn topology(paths: impl IntoIterator<Item = [u32; 3]>) -> Topology {
    Topology::new(["site", "rack", "node"].map(String::from).into(), paths)
}

/// What a member holds at first in a byte.
fn input(member: u32, offset: u64) -> u64 {
    (u64::from(member) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(offset as u32) ^ offset
}

/// Runs one segment. Gives the messages, each with its sender, receiver and size.
fn run_segment(
    plans: &[Plan],
    buffers: &mut [Vec<u64>],
    segment: &Range<u64>,
) -> Vec<(u32, u32, u64)> {
    let mut queues: HashMap<(u32, u32), VecDeque<Vec<u64>>> = HashMap::new();
    let mut rounds = Vec::from_iter(
        plans.iter().map(|plan| plan.steps.split_inclusive(|it| it.waits).peekable()),
    );
    let (mut has_sent, mut messages) = (vec![false; plans.len()], Vec::new());
    let mut ready = VecDeque::from_iter(0..plans.len() as u32);
    while let Some(me) = ready.pop_front() {
        let (buffer, has_sent) = (&mut buffers[me as usize], &mut has_sent[me as usize]);
        while let Some(round) = rounds[me as usize].peek() {
            let parts = round.iter().filter_map(|step| Some((step, step.part_in(segment)?)));
            let parts = parts.map(|(step, part)| (step, part.start as usize..part.end as usize));
            let (sends, receives): (Vec<_>, Vec<_>) =
                parts.partition(|it| it.0.action == Action::Send);
            for (step, part) in sends.iter().filter(|_| !*has_sent) {
                let overlaps = |it: &Range<usize>| it.start < part.end && part.start < it.end;
                assert!(
                    !receives.iter().any(|it| it.0.action == Action::Receive && overlaps(&it.1))
                );
                queues.entry((me, step.peer)).or_default().push_back(buffer[part.clone()].into());
                messages.push((me, step.peer, part.len() as u64));
                ready.push_back(step.peer);
            }
            *has_sent = true;
            let needed = |peer| receives.iter().filter(|it| it.0.peer == peer).count();
            let queued = |peer| queues.get(&(peer, me)).map_or(0, VecDeque::len);
            if receives.iter().any(|it| queued(it.0.peer) < needed(it.0.peer)) {
                break;
            }
            for (step, part) in receives {
                let data = queues.get_mut(&(step.peer, me)).unwrap().pop_front().unwrap();
                assert_eq!(data.len(), part.len());
                for (own, theirs) in buffer[part].iter_mut().zip(data) {
                    *own =
                        theirs.wrapping_add(if step.action == Action::Receive { 0 } else { *own });
                }
            }
            rounds[me as usize].next();
            *has_sent = false;
        }
    }
    assert!(rounds.iter_mut().all(|it| it.peek().is_none()), "a member waits for ever");
    assert!(queues.values().all(VecDeque::is_empty), "a message is not received");
    messages
}

/// Checks a call's result, and gives the bytes that went between sites.
fn check(topology: &Topology, ranks: &[u32], call: &Call, method: &Method) -> u64 {
    let (hierarchy, size) = (Hierarchy::of(topology, ranks), ranks.len() as u32);
    let whole = call.blocks.bytes_of(0..size);
    let plans = Vec::from_iter((0..size).map(|member| {
        let mut plan = Plan::default();
        hierarchy.plan(call, method, member, &mut plan);
        plan
    }));
    let mut buffers =
        Vec::from_iter((0..size).map(|it| whole.clone().map(|at| input(it, at)).collect()));
    let segments = (0..plans[0].lanes()).filter_map(|lane| plans[0].segment(lane));
    let messages = Vec::from_iter(segments.flat_map(|it| run_segment(&plans, &mut buffers, &it)));

    let block = |member| {
        let position = hierarchy.position_of(member);
        call.blocks.bytes_of(position..position + 1)
    };
    let expected = Vec::from_iter(whole.clone().map(|at| match call.collective {
        Bcast | Scatterv => input(call.root, at),
        Gatherv | Allgatherv => input((0..size).find(|&it| block(it).contains(&at)).unwrap(), at),
        _ => (0..size).fold(0_u64, |sum, member| sum.wrapping_add(input(member, at))),
    }));
    for member in (0..size).filter(|&it| it == call.root || !call.collective.ends_at_root()) {
        let kept = if matches!(call.collective, Scatterv | ReduceScatter) {
            block(member)
        } else {
            whole.clone()
        };
        let kept = kept.start as usize..kept.end as usize;
        assert_eq!(buffers[member as usize][kept.clone()], expected[kept], "{call:?} {method:?}");
    }
    let site = |member: u32| topology.colours(ranks[member as usize])[0];
    messages.iter().filter(|it| site(it.0) != site(it.1)).map(|it| it.2).sum()
}

#[test]
fn random_calls_give_their_results_and_cross_between_sites_as_little_as_possible() {
    let random = &mut Random(7);
    let mut checked = 0;
    for _ in 0..3000 {
        let sites = 1 + random.below(6);
        let count = 2 + random.below(30);
        let topology = topology((0..count).map(|_| [sites, 2, 4].map(|it| random.below(it))));
        let mut ranks = Vec::from_iter((0..count).filter(|&rank| rank == 0 || random.below(5) > 0));
        ranks.sort_by_cached_key(|_| random.below(100));
        let (hierarchy, size) = (Hierarchy::of(&topology, &ranks), ranks.len() as u32);
        let mut offsets = vec![0];
        for _ in 0..size {
            offsets.push(offsets[offsets.len() - 1] + u64::from(random.below(4)));
        }
        let total_bytes = offsets[size as usize];
        if hierarchy.is_one_node() || total_bytes == 0 {
            continue;
        }
        let all = [Bcast, Reduce, Allreduce, Gatherv, Scatterv, Allgatherv, ReduceScatter];
        let which = random.below(7) as usize;
        let (collective, is_whole) = (all[which], which < 3);
        let tops = match collective {
            Allreduce => 3,
            _ => 1 + u32::from(!collective.has_root()),
        };
        let top = [Top::Tree, Top::Direct, Top::Doubling][random.below(tops) as usize];
        let shapes = [Shape::Flat, Shape::Binomial, Shape::Binary, Shape::Chain];
        let shape = |_| shapes[random.below(if is_whole { 4 } else { 2 }) as usize];
        let shapes = Vec::from_iter(hierarchy.tiers.iter().map(shape));
        let method =
            Method { inside: None, top, shapes, segment_bytes: 1 + u64::from(random.below(40)) };
        let blocks = if is_whole { Blocks::Whole(total_bytes) } else { Blocks::Uneven(&offsets) };
        let call = Call { collective, root: random.below(size), blocks, element_bytes: 1 };
        check(&topology, &ranks, &call, &method);

        // With the model's choice for a large call, each byte enters a site that needs it once.
        let model = Model::new(&topology, &hierarchy, &topology.typical_links(), false);
        let method = model.choose(collective, 1 << 20, Algorithm::Multilevel).unwrap();
        let site = |member: u32| topology.colours(ranks[member as usize])[0];
        let others = (0..size).map(site).collect::<std::collections::HashSet<_>>().len() as u64 - 1;
        let away = (0..size).filter(|&at| site(hierarchy.member_at(at)) != site(call.root));
        let least_bytes = match collective {
            Allreduce => 2 * others * total_bytes,
            Gatherv | Scatterv => {
                away.map(|at| offsets[at as usize + 1] - offsets[at as usize]).sum()
            }
            _ => others * total_bytes,
        };
        assert_eq!(check(&topology, &ranks, &call, &method), least_bytes, "{call:?} {method:?}");
        checked += 1;
    }
    assert!(checked > 2000);
}

#[test]
fn a_hundred_thousand_ranks_dealt_over_five_sites() {
    let topology = topology((0..100_000).map(|rank| [rank % 5, rank % 50, rank % 2000]));
    let ranks = Vec::from_iter(0..100_000);
    let hierarchy = Hierarchy::of(&topology, &ranks);
    let model = Model::new(&topology, &hierarchy, &topology.typical_links(), false);
    for (collective, crossings) in [(Bcast, 4), (Allreduce, 8)] {
        let method = model.choose(collective, 1 << 20, Algorithm::Auto).unwrap();
        let call = Call { collective, root: 77_777, blocks: Blocks::Whole(2), element_bytes: 1 };
        assert_eq!(check(&topology, &ranks, &call, &method), 2 * crossings);
    }
}

#[test]
fn the_mpi_keeps_what_ours_cannot_do_better() {
    let chooses_ours = |paths: Vec<[u32; 3]>, collective: Collective, total_bytes| {
        let (ranks, topology) = (Vec::from_iter(0..paths.len() as u32), topology(paths));
        let model = Model::new(
            &topology,
            &Hierarchy::of(&topology, &ranks),
            &topology.typical_links(),
            true,
        );
        model.choose(collective, total_bytes, Algorithm::Auto).is_some()
    };
    let two_sites = || Vec::from_iter((0..8).map(|rank| [rank % 2, 0, rank % 4]));
    assert!(chooses_ours(two_sites(), Allreduce, 1 << 20));
    assert!(!chooses_ours(two_sites(), Alltoall, 1 << 20));
    assert!(!chooses_ours(two_sites(), Scan, 8));
    assert!(chooses_ours(vec![[0; 3]; 2], Allreduce, 8));
    assert!(!chooses_ours(vec![[0, 0, 0], [0, 0, 1]], Bcast, 8));
}

#[test]
fn algorithms_are_named_as_people_write_them() {
    for (algorithm, name) in Algorithm::NAMES {
        assert_eq!(algorithm.to_string(), name);
        assert_eq!(name.to_uppercase().replace('-', "_").parse::<Algorithm>().unwrap(), algorithm);
    }
    assert!("ring".parse::<Algorithm>().unwrap_err().to_string().contains("two-level"));
}
