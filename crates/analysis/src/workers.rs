//! Spreads work, such as a pass that needs one rank at a time, over a few threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use rankle_trace::Rank;

/// Each holds sums of its own, and login nodes are shared.
const MAX_THREADS: usize = 8;

pub(crate) fn threads() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS)
}

/// Hands each rank to `work` once, with the sums of the thread that takes it. Gives all threads'
/// sums. Where no thread can be started, the caller's does everything.
pub(crate) fn for_each_rank<Sums: Send>(
    ranks: &[Rank],
    progress: impl FnMut(f64),
    new: impl Fn() -> Sums + Sync,
    work: impl Fn(&mut Sums, Rank) + Sync,
) -> Vec<Sums> {
    for_each((ranks.len(), MAX_THREADS), progress, new, |sums, at| work(sums, ranks[at]))
}

/// The results of `work`, in the order of the items.
pub(crate) fn map_in_parallel<Item: Sync, T: Send>(
    items: &[Item],
    max_threads: usize,
    work: impl Fn(&Item) -> T + Sync,
) -> Vec<T> {
    let add = |done: &mut Vec<_>, at: usize| done.push((at, work(&items[at])));
    let done = for_each((items.len(), max_threads), |_| {}, Vec::new, add);
    let mut done = Vec::from_iter(done.into_iter().flatten());
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, result)| result).collect()
}

fn for_each<Sums: Send>(
    (count, max_threads): (usize, usize),
    mut progress: impl FnMut(f64),
    new: impl Fn() -> Sums + Sync,
    work: impl Fn(&mut Sums, usize) + Sync,
) -> Vec<Sums> {
    let next = AtomicUsize::new(0);
    let take_turns = |progress: &mut dyn FnMut(f64)| {
        let mut sums = new();
        loop {
            let at = next.fetch_add(1, Relaxed);
            if at >= count {
                return sums;
            }
            progress(at as f64 / count as f64);
            work(&mut sums, at);
        }
    };
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, || take_turns(&mut |_| {})).ok();
        let others: Vec<_> = (1..threads().min(max_threads).min(count)).filter_map(start).collect();
        let own = take_turns(&mut progress);

        [own].into_iter().chain(others.into_iter().map(finish)).collect()
    })
}

pub(crate) fn finish<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
