//! Shares work among threads. Each starts on a stretch of its own, so that from call to call a core
//! finds its part in its own cache, and then helps the others from their ends.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use std::thread;

/// So many items for each thread are held at a time.
const MOST_HELD: usize = 4096;

pub fn for_each<Item: Send>(
    mut items: impl Iterator<Item = Item>,
    threads: usize,
    work: impl Fn(&mut dyn Iterator<Item = Item>) + Sync,
) {
    if threads == 1 {
        return work(&mut items);
    }
    let mut held = Vec::new();
    loop {
        held.extend(items.by_ref().take(threads * MOST_HELD));
        let (count, threads) = (held.len(), threads.min(held.len()));
        let share = |own: usize| Mutex::new(VecDeque::from(held.split_off(count * own / threads)));
        let shares = Vec::from_iter((0..threads).rev().map(share));
        if shares.is_empty() {
            return;
        }
        let run = |own: usize| {
            let lock =
                |at: usize| shares[at % threads].lock().unwrap_or_else(PoisonError::into_inner);
            let of_others = || (own + 1..own + threads).find_map(|at| lock(at).pop_back());
            work(&mut std::iter::from_fn(|| {
                let next = lock(own).pop_front();
                next.or_else(of_others)
            }));
        };
        thread::scope(|scope| {
            // If a thread cannot be started, the others take its share.
            for own in 1..threads {
                let named = thread::Builder::new().name("rankle-conv".into());
                _ = named.spawn_scoped(scope, move || run(own));
            }
            run(0);
        });
    }
}
