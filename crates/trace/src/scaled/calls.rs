//! Follows one thread's calls, and has them kept or summed.

use rustc_hash::FxHashSet;

use super::nesting::{Nesting, Role, Roles};
use super::pauses::Pauses;
use super::periods::{Periods, Visit};
use super::pieces::{Calls, Noted, NotedAction, Piece, sweep, write_kept};
use super::posts::Posts;
use super::samples::Placer;
use super::scaler::Keeping;
use super::steady::{Limits, Template};
use super::sums::Sums;
use super::windows::Windows;
use crate::ActionKind;
use crate::format::calls::{Decoder, Encoder, RawAction, RawCall};

/// So few calls stay in the processor's nearest cache until they are summed.
const CALLS_PER_SWEEP: u64 = 128;
/// The calls of windows that were given up are summed once there are so many of those.
const WINDOWS_PER_SWEEP: usize = 16;

/// What all threads of a process share.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub roles: &'a Roles,
    pub pauses: &'a Pauses,
    pub keeping: Keeping,
}

#[derive(Default)]
pub(super) struct CallDigest {
    periods: Periods,
    windows: Windows,
    nesting: Nesting,
    posts: Posts,
    pub placer: Placer,
    /// The sites seen so far that are no landmarks.
    other_sites: Vec<bool>,
    reached_ticks: Option<u64>,
    pieces: Vec<Piece>,
    /// Those that a window may still reach.
    recent: Calls,
}

/// How many waits, polls and file calls there are depends on timing.
#[inline]
fn is_landmark(role: Role, first: Option<&RawAction>) -> bool {
    use ActionKind::{Collective, OneSided, PostReceive, Receive, Send};
    match (role, first) {
        (Role::Mpi, Some(RawAction { kind: Send | PostReceive | Collective | OneSided, .. })) => {
            true
        }
        (Role::Mpi, Some(RawAction { kind: Receive, request, .. })) => *request == 0,
        (Role::Mpi | Role::File, _) => false,
        _ => true,
    }
}

impl CallDigest {
    /// The calls so far.
    pub fn count(&self) -> u64 {
        self.recent.end()
    }

    pub fn reached_ticks(&self) -> u64 {
        self.reached_ticks.unwrap_or(0)
    }

    /// How many calls from `first` on it has to keep for good.
    pub fn lasting_calls(&self, first: u64) -> u64 {
        self.windows.lasting_calls(first)
    }

    /// Only counts the visits in a block that is stored as it is. It must have been cleared.
    pub fn skim(&mut self, block: Vec<u8>, roles: &Roles) {
        let (mut decoder, mut first) = (Decoder::<RawAction>::new(block), None);
        while let Ok(Some(call)) = decoder.next_as(
            |site, action| (site, action),
            |&raw, request| _ = first.get_or_insert(RawAction { request, ..raw }),
        ) {
            let (role, first) = (roles.of(call.site), first.take());
            if is_landmark(role, first.as_ref()) {
                self.periods.count(call.site, first.map_or(0, |it| it.peer));
            }
            self.follow_regions(&call, role, roles);
            self.recent.first += 1;
            self.reached_ticks = self.reached_ticks.max(Some(call.end_ticks));
        }
        self.posts = Posts::default();
    }

    /// Reads a block. Without `seeks_periods` it keeps all calls, and only counts the visits.
    pub fn read(&mut self, block: Vec<u8>, rules: Rules, seeks_periods: bool) {
        let (mut decoder, first) = (Decoder::<RawAction>::new(block), self.count());
        let (mut is_all_paused, mut swept) = (true, first);
        loop {
            let actions = &mut self.recent.actions;
            let before = actions.len();
            let next = decoder.next_as(
                |site, action| (site, action),
                #[inline(always)]
                |&raw, request| {
                    actions.push(NotedAction {
                        raw: RawAction { request, ..raw },
                        site: 0,
                        index: 0,
                    })
                },
            );
            let Ok(Some(call)) = next else { break actions.truncate(before) };
            let pause = rules.pauses.number_at(call.start_ticks);
            is_all_paused &= pause > 0;
            self.note((call, pause), before, rules, seeks_periods);
            if seeks_periods && self.count() - swept >= CALLS_PER_SWEEP {
                self.pass_repeats(&mut decoder, rules);
                self.sum_up();
                swept = self.count();
            }
        }
        if !seeks_periods && !is_all_paused {
            self.windows.add_lasting(first..self.count());
        }
    }

    #[inline(always)]
    fn note(
        &mut self,
        (call, pause): (RawCall, u32),
        first_action: usize,
        rules: Rules,
        seeks_periods: bool,
    ) {
        let (index, site, role) = (self.count(), call.site, rules.roles.of(call.site));
        let actions = &mut self.recent.actions[first_action..];
        let first = actions.first().map(|it| &it.raw);
        let (is_landmark, peer) = (is_landmark(role, first), first.map_or(0, |it| it.peer));
        for action in &mut *actions {
            let post = self.posts.pass(&mut action.raw, site, index);
            (action.site, action.index) = post.map_or((site, index), |it| (it.site, it.index));
        }
        let actions = actions.len() as u32;
        let visit = Visit { site, peer, index, start_ticks: call.start_ticks };
        let keeps_breaks = rules.keeping != Keeping::Least;
        let landmark = is_landmark.then(|| match seeks_periods {
            true => self.periods.observe(visit, keeps_breaks, &mut self.windows) as u32,
            false => self.periods.count(site, peer) as u32,
        });
        if !is_landmark && self.other_sites.get(site as u16 as usize) != Some(&true) {
            self.meet_other_site(site, index);
        }

        let context = self.nesting.context();
        self.follow_regions(&call, role, rules.roles);
        let from_ticks = self.reached_ticks.unwrap_or(call.start_ticks);
        let ticks = from_ticks..from_ticks.max(call.end_ticks);
        let lead_ticks = (ticks.end - ticks.start).checked_sub(call.busy_ticks);
        if lead_ticks.is_none() {
            self.take_from_leads(call.busy_ticks - (ticks.end - ticks.start));
        }
        self.reached_ticks = Some(ticks.end);
        self.recent.calls.push(Noted {
            call,
            ticks,
            lead_ticks: lead_ticks.unwrap_or(0),
            contexts: (context, self.nesting.context()),
            pause,
            actions,
            landmark,
        });
    }

    #[inline(always)]
    fn follow_regions(&mut self, call: &RawCall, role: Role, roles: &Roles) {
        match role {
            Role::Mpi => self.placer.pass_call(call),
            Role::Begin(_) => self.nesting.begin(call.site, call.start_ticks),
            Role::End(_) => {
                let ended = self.nesting.end(call.site, roles);
                let named = ended.filter(|it| !roles.is_parallel(it.site));
                named.into_iter().for_each(|open| self.placer.pass_region(open, call));
            }
            Role::File | Role::Mark => {}
        }
    }

    /// Sums the iterations that follow, as long as they only repeat the last.
    #[inline(never)]
    fn pass_repeats(&mut self, decoder: &mut Decoder, rules: Rules) -> Option<()> {
        let (end, from_ticks) = (self.count(), self.reached_ticks?);
        let template = Template::find(&self.recent.calls, &self.recent.actions, end)?;
        let (period, landmarks) = (template.calls.len() as u64, template.landmarks());
        (self.windows.end() <= end - period).then_some(())?;
        let next_pause =
            rules.pauses.all().iter().rev().take_while(|it| it.end > from_ticks).last();
        let limits = Limits {
            iterations: self.periods.turns_without_window(&landmarks, self.windows.cutoff)?,
            until_ticks: next_pause.map_or(u64::MAX, |it| it.start).min(self.placer.next_ticks()),
            most_ticks: self.windows.longest_ticks_to_pass(template.usual_ticks),
        };
        let repeats =
            Some(template.follow(decoder, from_ticks, &limits)).filter(|it| it.count > 0)?;

        let (sums, calls) =
            (Sums::of_repeats(&template, from_ticks, &repeats), period * repeats.count);
        self.posts.shift(end - period, calls, template.requests.wrapping_mul(repeats.count));
        self.periods.skip(&landmarks, repeats.count, period);
        self.placer.skip(repeats.end_ticks - from_ticks);
        self.sweep_recent(self.recent.calls.len());
        match self.pieces.last_mut() {
            Some(Piece::Summed(last)) if last.pause == 0 => last.append(&sums),
            _ => self.pieces.push(Piece::Summed(Box::new(sums))),
        }
        (self.recent.first, self.reached_ticks) = (end + calls, Some(repeats.end_ticks));
        Some(())
    }

    #[cold]
    fn meet_other_site(&mut self, site: u32, index: u64) {
        let at = site as u16 as usize;
        self.other_sites.resize(self.other_sites.len().max(at + 1), false);
        self.other_sites[at] = true;
        self.windows.add_lasting(index..index + 1);
    }

    /// Merged calls lie within each other, so this one's time has passed for computation.
    #[cold]
    fn take_from_leads(&mut self, mut ticks: u64) {
        for earlier in self.recent.calls.iter_mut().rev().take(crate::format::live::POLL_SITES) {
            let taken = ticks.min(earlier.lead_ticks);
            (earlier.lead_ticks, ticks) = (earlier.lead_ticks - taken, ticks - taken);
        }
    }

    /// Sums what no window holds or can still reach.
    pub fn sum_up(&mut self) {
        self.windows.thin(|landmark| self.periods.visits(landmark));
        if self.windows.given_up >= WINDOWS_PER_SWEEP {
            self.sweep_again();
        }
        let reach = self.periods.reach(self.count()) as usize;
        self.sweep_recent(self.recent.calls.len().saturating_sub(reach));
    }

    fn sweep_recent(&mut self, count: usize) {
        let mut kept = self.windows.kept(self.recent.first);
        let actions = sweep(self.recent.iter().take(count), &mut kept, &mut self.pieces);
        self.recent.calls.drain(..count);
        self.recent.actions.drain(..actions);
        self.recent.first += count as u64;
    }

    fn sweep_again(&mut self) {
        let mut kept = self.windows.kept(0);
        self.windows.given_up = 0;
        for piece in std::mem::take(&mut self.pieces) {
            match (piece, self.pieces.last_mut()) {
                (Piece::Kept(calls), _) => _ = sweep(calls.iter(), &mut kept, &mut self.pieces),
                (Piece::Summed(sums), Some(Piece::Summed(last))) if last.pause == sums.pause => {
                    last.append(&sums);
                }
                (piece, _) => self.pieces.push(piece),
            }
        }
    }

    /// Sums all but the last few calls, since no more will come.
    pub fn close(&mut self) {
        const LAST_CALLS: u64 = 16;
        self.windows.add_lasting(self.count().saturating_sub(LAST_CALLS)..self.count());
        self.sweep_recent(self.recent.calls.len());
    }

    /// Drops its calls and sums, and keeps what it has learnt.
    pub fn clear(&mut self) {
        self.pieces.clear();
        self.recent.first = self.recent.end();
        self.recent.calls.clear();
        self.recent.actions.clear();
        self.windows = Windows::default();
    }

    /// The times at which a reading of the counters is, or may become, an instance's edge.
    pub fn add_edges(&self, edges_ticks: &mut FxHashSet<u64>) {
        self.placer.add_edges(edges_ticks);
        edges_ticks.extend(self.nesting.open.iter().map(|it| it.start_ticks));
    }

    /// All as one block.
    pub fn write(&mut self, roles: &Roles) -> Vec<u8> {
        self.sweep_again();
        let (mut encoder, mut block) = (Encoder::default(), Vec::new());
        let mut output =
            |call: &RawCall, actions: &[RawAction]| encoder.encode(call, actions, &mut block);
        let mut covers = self.windows.sampled_and_unusual();
        for piece in &self.pieces {
            match piece {
                Piece::Kept(calls) => write_kept(calls, &mut covers, &mut output),
                Piece::Summed(sums) => {
                    let instances = self.placer.within(&sums.ticks);
                    sums.lay_out((&self.nesting, roles), &instances, &mut output);
                }
            }
        }
        write_kept(&self.recent, &mut covers, &mut output);
        block
    }
}
