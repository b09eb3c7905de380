//! Puts delays in the order of time, and keeps only the one that ends each call's wait.

use super::Delay;
use crate::figures::WaitKind;

const MIN_BATCH: usize = 2048;

pub(super) struct Queue {
    delays: Vec<Delay>,
    due_at: usize,
    /// By rank, while going backwards: the ends of the last calls that were seen to be delayed at
    /// all, and by something other than a receiver.
    delayed_ns: Vec<[u64; 2]>,
}

impl Queue {
    pub fn new(ranks: usize) -> Self {
        Self { delays: Vec::new(), due_at: MIN_BATCH + ranks, delayed_ns: vec![[0; 2]; ranks] }
    }

    #[inline]
    pub fn add(&mut self, delay: Option<Delay>) {
        self.delays.extend(delay);
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.delays.len() >= self.due_at
    }

    /// Hands over what is certain, now that all ranks have been read up to `level_ns`.
    ///
    /// A call that waits for several ranks waits for the last. If that is a receiver, only the time
    /// after the last sender is charged to it.
    pub fn release(&mut self, level_ns: u64, mut sink: impl FnMut(&Delay)) {
        let still_open = self.delays.iter().filter(|delay| delay.end_ns >= level_ns);
        let certain_ns = still_open.map(|delay| delay.cause.at_ns).fold(level_ns, u64::min);
        let order = |delay: &Delay| {
            let Delay { kind, waiter, code, from_ns, end_ns, cause } = *delay;
            // The rest makes the order the same, however the delays have come.
            let rest = (waiter, end_ns, from_ns, kind, code, cause.busy_with);
            (kind != WaitKind::LateReceiver, cause.rank, rest)
        };
        self.delays.sort_unstable_by(|a, b| {
            a.cause.at_ns.cmp(&b.cause.at_ns).then_with(|| order(a).cmp(&order(b)))
        });
        self.delayed_ns.fill([0; 2]);
        for delay in self.delays.iter_mut().rev() {
            let [at_all_ns, for_data_ns] = &mut self.delayed_ns[delay.waiter.index()];
            let is_outlasted = match delay.kind {
                WaitKind::LateReceiver => *at_all_ns == delay.end_ns,
                _ => std::mem::replace(for_data_ns, delay.end_ns) == delay.end_ns,
            };
            *at_all_ns = delay.end_ns;
            if is_outlasted {
                delay.from_ns = u64::MAX;
            }
        }
        self.delays.retain(|delay| {
            let (counts, is_certain) = (delay.from_ns != u64::MAX, delay.cause.at_ns < certain_ns);
            if counts && is_certain {
                sink(delay);
            }
            counts && !is_certain
        });
        self.due_at = 3 * self.delays.len() + MIN_BATCH + self.delayed_ns.len();
    }
}
