//! Which partners a call needs, and when it ends.

use rankle_topology::schedule::{Collective, Schedule};
use rankle_trace::Rank;

use super::scenario::NEVER;
use super::{Engine, each, later};
use crate::meaning::Mode;
use crate::program::{Meeting, MessageId, Seat, Sending, Start, Wait};
use crate::{Guide, Saving};

/// From this size on a send is taken to need its receive, unless it ended before that was posted.
const RENDEZVOUS_BYTES: u64 = 32 << 10;
/// A shorter call has waited for nobody, even if a partner came just then.
const SHORT_NS: u64 = 2_000;
/// A partner that is back in MPI sooner than this has held no transfer up.
const AWAY_NS: u64 = 100_000;

#[derive(Default)]
pub(super) struct Ends {
    pub is_receive_overdue: bool,
    /// The rank that has long been waiting for it.
    waiter: Option<Rank>,
}

pub(super) struct Gathering<const N: usize> {
    /// The latest entry so far.
    last_ns: [f64; N],
    /// The root's entry: as recorded, and by lane.
    root: Option<(u64, [f64; N])>,
    /// The crossings of the network on its longest way, and the bytes sent there.
    way: Option<(f64, f64)>,
    saving: Option<Saving>,
    pub overdue: Vec<Rank>,
}

impl<const N: usize> Default for Gathering<N> {
    fn default() -> Self {
        Self { last_ns: [NEVER; N], root: None, way: None, saving: None, overdue: Vec::new() }
    }
}

/// Whether no member can leave before all have come. Others show by their times whom they needed.
fn needs_everyone<State>(meeting: &Meeting<State>, size_bytes: u64) -> bool {
    use Collective::*;
    match meeting.collective {
        Some(Barrier) => true,
        Some(Allreduce | Allgather | Alltoall) => size_bytes > 0,
        _ => false,
    }
}

fn has_handshake(sending: Sending) -> bool {
    sending.mode == Mode::Synchronous || sending.size_bytes >= RENDEZVOUS_BYTES
}

fn longest_way(schedule: Schedule) -> (f64, f64) {
    let (mut rounds, mut way) = (Vec::new(), (0.0_f64, 0.0_f64));
    for member in [schedule.root, (schedule.root + 1) % schedule.size, schedule.size - 1] {
        schedule.rounds_of(member, &mut rounds);
        let (mut crossings, mut size_bytes) = (0.0, 0.0);
        for (index, round) in rounds.iter().enumerate() {
            let (sent_bytes, repeats) = (round.send.map_or(0, |it| it.1), f64::from(round.repeats));
            let each_time = if sent_bytes >= RENDEZVOUS_BYTES { 3.0 } else { 1.0 };
            let is_last = index + 1 == rounds.len();
            crossings += each_time * if round.waits { repeats } else { f64::from(is_last) };
            size_bytes += repeats * sent_bytes as f64;
        }
        way = (way.0.max(crossings), way.1.max(size_bytes));
    }
    way
}

/// A partner's arrival, and what follows it.
struct Need<'a, const N: usize> {
    recorded_ns: u64,
    by_lane_ns: &'a [f64; N],
    mask: &'a [f64; N],
    crossings: f64,
    /// What is sent before `by_lane_ns`, and what after.
    bytes: (f64, f64),
}

impl<const N: usize, G: Guide> Engine<'_, '_, N, G> {
    /// Whether others must not see this call's beginning before its time.
    #[inline(always)]
    pub(super) fn enters_in_order(&self, rank: Rank) -> bool {
        let step = &self.program.lines[rank.index()].step;
        let is_loose = |(start, _): &(Start, u64)| match *start {
            Start::Enter(seat, size_bytes) => {
                !needs_everyone(&self.program.meetings[seat.meeting], size_bytes)
            }
            _ => false,
        };
        step.starts.iter().any(is_loose) || self.large_messages(rank).next().is_some()
    }

    /// Those that a call completes and that may move only while both ranks are in MPI.
    #[inline(always)]
    fn large_messages(&self, rank: Rank) -> impl Iterator<Item = MessageId> {
        let waits = self.program.lines[rank.index()].step.waits.iter();
        waits.filter_map(|wait| match *wait {
            Wait::Sent(id) | Wait::Received(id) => {
                self.program.messages[id].sending.is_some_and(has_handshake).then_some(id)
            }
            _ => None,
        })
    }

    #[inline(always)]
    pub(super) fn enter(&mut self, rank: Rank) {
        for index in 0..self.program.lines[rank.index()].step.starts.len() {
            if let (Start::Enter(seat, size_bytes), at_ns) =
                self.program.lines[rank.index()].step.starts[index]
            {
                self.take_seat(rank, seat, size_bytes, at_ns);
            }
        }
        if self.program.lines[rank.index()].step.completes() || self.waited_ns(rank) > AWAY_NS {
            self.serve_waiters(rank);
        }
    }

    #[inline(always)]
    fn waited_ns(&self, rank: Rank) -> u64 {
        let busy_ns = self.program.lines[rank.index()].step.busy_ns;
        busy_ns.saturating_add(self.runners[rank.index()].polled_ns)
    }

    fn take_seat(&mut self, rank: Rank, seat: Seat, size_bytes: u64, at_ns: u64) {
        let offset_ns = at_ns as f64 - self.program.lines[rank.index()].step.start_ns as f64;
        let entry_ns = self.runners[rank.index()].clock_ns.map(|clock_ns| clock_ns + offset_ns);
        let meeting = &mut self.program.meetings[seat.meeting];
        meeting.enter(at_ns, size_bytes);
        each(&mut meeting.state.last_ns, |lane, last_ns| later(last_ns, entry_ns[lane]));
        if meeting.root == Some(seat.member) {
            meeting.state.root = Some((at_ns, entry_ns));
        }
        if meeting.entered == 1 || meeting.is_full() {
            let schedule = meeting.schedule(self.program.subject.trace);
            meeting.state.way = Some(longest_way(schedule));
            if let Some(savings) = self.savings.as_mut().filter(|_| meeting.is_blocking) {
                meeting.state.saving =
                    savings.in_call(meeting.comm, schedule.collective, schedule.block_bytes);
            }
        }
        if meeting.is_full() {
            std::mem::take(&mut meeting.state.overdue).into_iter().for_each(|it| self.wake(it));
        }
    }

    /// Many MPIs move a large message only while both ranks are in a call. That shows in a wait
    /// which lasts until the partner is back, and then ends soon.
    #[inline(always)]
    fn serve_waiters(&mut self, rank: Rank) {
        let (at_ns, is_long) =
            (self.program.lines[rank.index()].step.start_ns, self.waited_ns(rank) > AWAY_NS);
        for index in 0..self.program.lines[rank.index()].step.waits.len() {
            let (Wait::Sent(id) | Wait::Received(id)) =
                self.program.lines[rank.index()].step.waits[index]
            else {
                continue;
            };
            let message = &mut self.program.messages[id];
            if !message.sending.is_some_and(has_handshake) {
                continue;
            }
            let waiter = std::mem::replace(&mut message.state.waiter, is_long.then_some(rank));
            let Some(waiter) = waiter.filter(|&waiter| waiter != rank) else { continue };
            let theirs = &self.program.lines[waiter.index()].step;
            let is_same =
                |wait: &Wait| matches!(*wait, Wait::Sent(it) | Wait::Received(it) if it == id);
            let (before_ns, after_ns) =
                (at_ns.saturating_sub(theirs.start_ns), theirs.end_ns.checked_sub(at_ns));
            if before_ns > AWAY_NS
                && after_ns.is_some_and(|it| it <= before_ns / 4)
                && theirs.waits.iter().any(is_same)
            {
                let polled_ns = self.runners[rank.index()].polled_ns as f64;
                let back_ns = self.runners[rank.index()].clock_ns.map(|it| it + polled_ns);
                self.runners[waiter.index()].served = Some(Box::new((at_ns, back_ns)));
            }
        }
    }

    /// A partner that the call must have and that has not been seen, and whether another may yet
    /// turn out to have come in time.
    #[inline(always)]
    pub(super) fn still_needs(&self, rank: Rank) -> (Option<Wait>, bool) {
        let waited_ns = self.waited_ns(rank);
        let mut may_need_more = waited_ns > AWAY_NS && self.large_messages(rank).next().is_some();
        for &wait in &self.program.lines[rank.index()].step.waits {
            match wait {
                Wait::Received(id) | Wait::Probed(id)
                    if self.program.messages[id].sending.is_none() =>
                {
                    return (Some(wait), true);
                }
                Wait::Sent(id) => {
                    let message = &self.program.messages[id];
                    may_need_more |= message.posted_ns.is_none()
                        && (waited_ns > SHORT_NS || message.sending.is_some_and(has_handshake));
                }
                Wait::Met(seat) => {
                    let meeting = &self.program.meetings[seat.meeting];
                    if !meeting.is_full() && needs_everyone(meeting, meeting.entered_bytes) {
                        return (Some(wait), true);
                    }
                    may_need_more |= !meeting.is_full();
                }
                _ => {}
            }
        }
        (None, may_need_more)
    }

    /// Hands over what a call needed that waited from `from_ns` to `end_ns`.
    #[inline(always)]
    fn needs(&self, rank: Rank, (from_ns, end_ns): (u64, u64), mut visit: impl FnMut(Need<N>)) {
        let (lanes, runner) = (&self.lanes, &self.runners[rank.index()]);
        let came_meanwhile =
            |at_ns| from_ns < at_ns && at_ns <= end_ns && end_ns - from_ns > SHORT_NS;
        let need = |recorded_ns, by_lane_ns, mask, crossings, bytes| Need {
            recorded_ns,
            by_lane_ns,
            mask,
            crossings,
            bytes,
        };
        for &wait in &self.program.lines[rank.index()].step.waits {
            let id = match wait {
                Wait::Sent(id) | Wait::Received(id) | Wait::Probed(id) => id,
                Wait::Met(seat) => {
                    let meeting = &self.program.meetings[seat.meeting];
                    let Gathering { last_ns, root, way, .. } = &meeting.state;
                    let (crossings, size) = way.unwrap_or_default();
                    let mask = if runner.skips_meeting { &lanes.meetings } else { &[0.0; N] };
                    let (collective, is_root) =
                        (meeting.collective, meeting.root == Some(seat.member));
                    let from_root = collective.is_some_and(Collective::starts_at_root);
                    let only_gives = !is_root && collective.is_some_and(Collective::ends_at_root);
                    let root = root.as_ref().filter(|(at_ns, _)| from_root && *at_ns <= end_ns);
                    if let Some((at_ns, root_ns)) = root {
                        let crossings = if is_root { 0.0 } else { crossings };
                        visit(need(*at_ns, root_ns, mask, crossings, (0.0, size)));
                    }
                    if root.is_some() || only_gives {
                        if came_meanwhile(meeting.last_ns) {
                            visit(need(meeting.last_ns, last_ns, mask, 0.0, (0.0, 0.0)));
                        }
                    } else if meeting.last_ns <= end_ns
                        || needs_everyone(meeting, meeting.entered_bytes)
                    {
                        visit(need(meeting.last_ns, last_ns, mask, crossings, (0.0, size)));
                    }
                    continue;
                }
            };
            let (message, [sent_ns, posted_ns]) =
                (&self.program.messages[id], &self.times_ns[id.index()]);
            let Some(sending) = message.sending else { continue };
            let remote = f64::from(message.to != message.channel.from);
            let (size, shakes) = (remote * sending.size_bytes as f64, has_handshake(sending));
            let is_attended = !matches!(sending.mode, Mode::Unattended { .. });
            let posted_at_ns = message.posted_ns.filter(|&at_ns| at_ns <= end_ns && is_attended);
            match (wait, posted_at_ns) {
                (Wait::Sent(_), Some(at_ns)) if shakes => {
                    visit(need(
                        sending.at_ns,
                        sent_ns,
                        &lanes.receivers,
                        2.0 * remote,
                        (size, 0.0),
                    ));
                    visit(need(at_ns, posted_ns, &lanes.receivers, remote, (0.0, size)));
                }
                (Wait::Sent(_), Some(at_ns)) if came_meanwhile(at_ns) => {
                    visit(need(at_ns, posted_ns, &lanes.receivers, 0.0, (0.0, 0.0)));
                }
                (Wait::Sent(_), _) => {}
                (Wait::Received(_), _) if shakes => {
                    visit(need(sending.at_ns, sent_ns, &lanes.senders, 3.0 * remote, (size, 0.0)));
                    if let Some(at_ns) = posted_at_ns {
                        visit(need(at_ns, posted_ns, &lanes.senders, 2.0 * remote, (0.0, size)));
                    }
                }
                _ => visit(need(sending.at_ns, sent_ns, &lanes.senders, remote, (size, 0.0))),
            }
        }
        if let Some((at_ns, back_ns)) = runner.served.as_deref() {
            visit(need(*at_ns, back_ns, &lanes.progress, 0.0, (0.0, 0.0)));
        }
    }

    /// What is left of `share` if the call is a collective that boost takes.
    #[inline(always)]
    fn boosted_share(&self, rank: Rank, own_ns: f64, share: &[f64; N]) -> Option<[f64; N]> {
        self.savings.as_ref()?;
        let [Wait::Met(seat)] = self.program.lines[rank.index()].step.waits[..] else {
            return None;
        };
        let saved = self.program.meetings[seat.meeting].state.saving?.share_of(own_ns);
        Some(std::array::from_fn(|lane| share[lane] * (1.0 - saved * self.lanes.boost[lane])))
    }

    #[inline(always)]
    pub(super) fn end(&mut self, rank: Rank) {
        let (line, lanes) = (&self.program.lines[rank.index()], &self.lanes);
        let (step, waited_ns) = (&line.step, self.waited_ns(rank));
        let time = (step.end_ns.saturating_sub(waited_ns), step.end_ns);
        let mut ready_ns = time.0;
        self.needs(rank, time, |need| ready_ns = ready_ns.max(need.recorded_ns.min(time.1)));

        let own_ns = (waited_ns - (ready_ns - time.0)) as f64;
        let started = step.starts.iter().filter_map(|(start, _)| match start {
            Start::Send(id) => Some(id),
            _ => None,
        });
        let ended = step.waits.iter().filter_map(|wait| match wait {
            Wait::Sent(id) | Wait::Received(id) => Some(id),
            _ => None,
        });
        let sizes = started.chain(ended).filter_map(|&id| self.program.messages[id].sending);
        let share = lanes.share_of(step.class, sizes.map(|it| it.size_bytes).max().unwrap_or(0));
        let boosted = self.boosted_share(rank, own_ns, share);
        let share = boosted.as_ref().unwrap_or(share);
        let start_ns = self.runners[rank.index()].clock_ns;
        let mut end_ns = start_ns;
        each(&mut end_ns, |lane, start_ns| start_ns + own_ns * share[lane]);
        self.needs(rank, time, |need| {
            // A partner that seems to come after the call's end has a clock that is ahead.
            let skew_ns = need.recorded_ns.saturating_sub(time.1) as f64;
            each(&mut end_ns, |lane, end_ns| {
                let byte_ns = lanes.byte_ns[lane];
                let rest_ns =
                    later(own_ns * share[lane] - need.bytes.0 * byte_ns, need.bytes.1 * byte_ns);
                let from_ns = need.by_lane_ns[lane] + need.mask[lane] - skew_ns;
                later(end_ns, from_ns + need.crossings * lanes.latency_ns[lane] + rest_ns)
            });
        });
        self.guide.passed(rank, line.passage(&start_ns, &end_ns));
        let runner = &mut self.runners[rank.index()];
        (runner.clock_ns, runner.polled_ns, runner.served) = (end_ns, 0, None);
    }
}
