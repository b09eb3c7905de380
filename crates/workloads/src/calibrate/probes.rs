//! Experiments between two ranks. All ranks make each call, and all get its result.

use std::cell::RefCell;
use std::time::Instant;

use rankle_mpi::{Communicator, MpiError};
use rankle_topology::{Level, Progress};

const MAX_BYTES: usize = 4 << 20;
/// No larger size is tried once a message takes this long beyond a small one.
const LONG_NS: f64 = 1.5e8;
/// What one size's repeats take, about.
const BUDGET_NS: f64 = 5e7;
const MIN_REPEATS: usize = 5;
const MAX_REPEATS: usize = 2000;
/// Between hosts, links rest so long before each message, which lets token buckets fill.
const REST_NS: f64 = 1e7;
/// How long a rank stays out of MPI, at least, to see whether the other is held up.
const AWAY_NS: f64 = 3e6;

/// The rank that takes the time, and its partner.
pub(super) type Pair = (u32, u32);

/// What the experiments at one level give.
pub(super) struct Timings {
    /// Sizes, and their times one way. The first is tiny.
    pub messages_ns: Vec<(u64, f64)>,
    /// The time in a tiny send.
    pub send_ns: f64,
    pub rendezvous_bytes: u64,
    pub progress: Progress,
}

pub(super) struct Probes<'a> {
    comm: &'a Communicator,
    buffer: RefCell<Vec<u8>>,
}

/// One rank's side of an experiment.
struct End<'a> {
    comm: &'a Communicator,
    peer: u32,
    leads: bool,
    buffer: &'a mut [u8],
}

type Timed = Result<f64, MpiError>;

fn since_ns(start: Instant) -> f64 {
    start.elapsed().as_nanos() as f64
}

/// Stays busy, since a processor that sleeps is slow for a while after.
fn stay_away(time_ns: f64) {
    let start = Instant::now();
    while since_ns(start) < time_ns {
        std::thread::yield_now();
    }
}

impl End<'_> {
    /// Sends or receives, and does something else between the start and the wait.
    fn pass(&mut self, sends: bool, size_bytes: usize, meanwhile: impl FnOnce()) -> Timed {
        let (start, data) = (Instant::now(), &mut self.buffer[..size_bytes]);
        match sends {
            true => self.comm.exchange_around(&[(self.peer, data)], &mut [], meanwhile)?,
            false => self.comm.exchange_around(&[], &mut [(self.peer, data)], meanwhile)?,
        }
        Ok(since_ns(start))
    }

    fn round_trip(&mut self, there_bytes: usize, back_bytes: usize) -> Timed {
        Ok(self.pass(self.leads, there_bytes, || {})?
            + self.pass(!self.leads, back_bytes, || {})?)
    }
}

impl<'a> Probes<'a> {
    pub fn new(comm: &'a Communicator) -> Self {
        Self { comm, buffer: RefCell::new(vec![1; MAX_BYTES]) }
    }

    /// All pairs repeat an experiment at once. Gives the slowest leader's time at a quantile.
    fn among(
        &self,
        pairs: &[Pair],
        repeats: usize,
        quantile: f64,
        mut experiment: impl FnMut(&mut End) -> Timed,
    ) -> Timed {
        let (me, mut times_ns) = (self.comm.rank(), Vec::new());
        if let Some(&(leader, other)) = pairs.iter().find(|pair| pair.0 == me || pair.1 == me) {
            let (buffer, leads) = (&mut self.buffer.borrow_mut()[..], leader == me);
            let mut end =
                End { comm: self.comm, peer: if leads { other } else { leader }, leads, buffer };
            // The first message may open the connection.
            end.round_trip(1, 1)?;
            times_ns = (0..repeats).map(|_| experiment(&mut end)).collect::<Result<_, _>>()?;
            times_ns.retain(|_| leads);
        }
        times_ns.sort_by(f64::total_cmp);
        let own_ns =
            times_ns.get((quantile * (repeats - 1) as f64) as usize).copied().unwrap_or(0.0);
        let all = self.comm.all_gather(&own_ns.to_le_bytes())?;
        Ok(all
            .iter()
            .filter_map(|it| Some(f64::from_le_bytes(*it.first_chunk()?)))
            .fold(0.0, f64::max))
    }

    pub fn least_round_trip_ns(&self, pair: Pair) -> Timed {
        self.among(&[pair], 15, 0.0, |end| end.round_trip(1, 1))
    }

    fn one_way_ns(&self, pair: Pair, size_bytes: usize, rest_ns: f64, expected_ns: f64) -> Timed {
        let repeats =
            ((BUDGET_NS / (rest_ns + 2.0 * expected_ns)) as usize).clamp(MIN_REPEATS, MAX_REPEATS);
        let both_ways_ns = self.among(&[pair], repeats, 0.5, |end| {
            if end.leads {
                stay_away(rest_ns);
                // A program sends what it has just written.
                end.buffer[..size_bytes].iter_mut().for_each(|byte| *byte ^= 1);
            }
            end.round_trip(size_bytes, size_bytes)
        })?;
        Ok(both_ways_ns / 2.0)
    }

    pub fn measure(&self, pair: Pair, is_between_hosts: bool) -> Result<Timings, MpiError> {
        let tiny_ns = self.one_way_ns(pair, 8, 0.0, self.least_round_trip_ns(pair)?)?;
        let (mut messages_ns, rest_ns) =
            (vec![(8, tiny_ns)], if is_between_hosts { REST_NS } else { 0.0 });
        for size_bytes in (10..=MAX_BYTES.ilog2()).map(|power| 1 << power) {
            let before_ns = messages_ns[messages_ns.len() - 1].1;
            if before_ns - 3.0 * tiny_ns < LONG_NS {
                messages_ns.push((
                    size_bytes as u64,
                    self.one_way_ns(pair, size_bytes, rest_ns, before_ns)?,
                ));
            }
        }
        let repeats = ((BUDGET_NS / tiny_ns) as usize).clamp(MIN_REPEATS, 200);
        let send_ns = self.among(&[pair], repeats, 0.5, |end| {
            let send_ns = end.pass(end.leads, 8, || {})?;
            end.pass(!end.leads, 8, || {}).map(|_| send_ns)
        })?;
        let time_of = |size_bytes: usize| {
            let next = messages_ns.iter().find(|it| it.0 >= size_bytes as u64);
            next.unwrap_or(&messages_ns[messages_ns.len() - 1]).1
        };
        let largest_bytes = messages_ns[messages_ns.len() - 1].0 as usize;
        let waiting_bytes = self.least_waiting_size(pair, largest_bytes, time_of)?;
        let progress = match waiting_bytes.map(|it| (2 * it).max(128 << 10).min(largest_bytes)) {
            Some(size_bytes) => {
                self.progress(pair, size_bytes, AWAY_NS + 4.0 * time_of(size_bytes))?
            }
            None => Progress::Background,
        };
        let rendezvous_bytes = waiting_bytes.map_or(u64::MAX, |it| it as u64);
        Ok(Timings { messages_ns, send_ns, rendezvous_bytes, progress })
    }

    /// The least size, to a sixteenth, at which a send lasts until its late receive.
    fn least_waiting_size(
        &self,
        pair: Pair,
        largest_bytes: usize,
        time_of: impl Fn(usize) -> f64,
    ) -> Result<Option<usize>, MpiError> {
        let waits = |size_bytes: usize| {
            let late_ns = AWAY_NS + (2.0 * time_of(size_bytes)).min(AWAY_NS * 4.0);
            let send_ns = self.among(&[pair], 3, 0.0, |end| {
                end.pass(end.leads, 1, || {})?;
                stay_away(if end.leads { 0.0 } else { late_ns });
                let send_ns = end.pass(end.leads, size_bytes, || {})?;
                end.pass(!end.leads, 1, || {}).map(|_| send_ns)
            })?;
            Ok::<_, MpiError>(send_ns > 0.7 * late_ns)
        };
        let mut high = 64;
        while !waits(high)? {
            high *= 4;
            if high > largest_bytes {
                return Ok(None);
            }
        }
        let mut low = high / 4;
        while high - low > high / 16 {
            let middle = (low + high) / 2;
            *if waits(middle)? { &mut high } else { &mut low } = middle;
        }
        Ok(Some(high))
    }

    /// The partner starts its end of a large message, and then stays out of MPI.
    fn progress(&self, pair: Pair, size_bytes: usize, away_ns: f64) -> Result<Progress, MpiError> {
        let is_held_up = |leader_sends: bool| {
            let time_ns = self.among(&[pair], 3, 0.0, |end| {
                end.pass(!end.leads, 1, || {})?;
                let (leads, pause_ns) = (end.leads, away_ns / 8.0);
                stay_away(if leads { pause_ns } else { 0.0 });
                let time_ns = end.pass(leads == leader_sends, size_bytes, || {
                    stay_away(if leads { 0.0 } else { away_ns })
                })?;
                end.pass(leads, 1, || {}).map(|_| time_ns)
            })?;
            Ok::<_, MpiError>(time_ns > 0.6 * away_ns)
        };
        Ok(match (is_held_up(true)?, is_held_up(false)?) {
            (_, true) => Progress::Both,
            (true, false) => Progress::Receiver,
            (false, false) => Progress::Background,
        })
    }

    /// How many times the data of one pair all pairs move in the same time.
    pub fn speed_up(&self, pairs: &[Pair], level: &Level) -> Timed {
        let size_bytes = ((level.bytes_per_s * LONG_NS / 1e9) as usize).clamp(1, MAX_BYTES);
        let repeats = ((BUDGET_NS / level.message_ns(size_bytes as u64)) as usize).clamp(3, 50);
        let wire_ns = |pairs| {
            let time_ns = self.among(pairs, repeats, 0.5, |end| end.round_trip(size_bytes, 1))?;
            Ok::<_, MpiError>((time_ns - 4.0 * level.latency_ns).max(time_ns / 10.0))
        };
        Ok(pairs.len() as f64 * wire_ns(&pairs[..1])? / wire_ns(pairs)?)
    }
}
