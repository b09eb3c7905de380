//! Shares the computation out evenly.
//!
//! A *cell* is one phase of one iteration, or of the time before or after the loop. A phase runs
//! from one call in which all ranks wait to the next. Each cell is balanced on its own, so work
//! moves between ranks and never between phases.

use std::ops::Range;

use rankle_trace::{Detail, Rank, part_within};
use serde::{Deserialize, Serialize};

use super::edits::Faster;
use crate::codes::{CodeId, Role};
use crate::loops::{Cutter, MainLoop, Survey};
use crate::scaled::turns;
use crate::steps::Subject;

const MAX_PHASES: usize = 8;
/// With more, iterations are grouped.
const MAX_CELLS: u64 = 1 << 23;
const MAX_STRETCHES: usize = 40;
const MIN_STRETCH_SLOTS: usize = 9;
/// On each side.
const NEAREST_SLOTS: usize = 2;
const MIN_LASTING_SHARE: f64 = 0.75;
const MAX_PENDING: usize = 4096;
/// A load is scaled up at most so many times. Beyond that, the work is added to each burst alike.
const MAX_FACTOR: f64 = 20.0;

/// Which part of an imbalance is removed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Share {
    All,
    Lasting,
    Noise,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Cell {
    load_ns: f32,
    bursts: u32,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct RankCells {
    /// When each slot but the first begins.
    starts_ns: Vec<u64>,
    cells: Vec<Cell>,
    /// By cell, the part of its excess that lasts.
    lasting_ns: Vec<f32>,
}

/// Where a rank is.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    slot: usize,
    phase: usize,
    reached_ns: u64,
}

pub(super) struct Balance {
    /// By code, the phase that it begins, or 0.
    phase_after: Vec<u8>,
    phases: usize,
    /// With one before the loop and one after it.
    slots: usize,
    group_size: u64,
    /// In a scaled trace, the iteration with which each slot but the first begins, and whether it
    /// is kept. Only those are balanced, and stand for the others.
    scaled: Option<Vec<(u64, bool)>>,
    ranks: Vec<RankCells>,
    /// By cell, over the ranks that pass through it.
    means_ns: Vec<f64>,
    /// By slot, whether all its imbalance counts as lasting.
    lasts: Vec<bool>,
}

/// The calls in which every rank waits, the costliest first.
pub(super) fn common_waits(subject: Subject, survey: &Survey) -> Vec<CodeId> {
    let waits = |code: &CodeId| match subject.codes.role(*code) {
        Role::Collective(_) | Role::Completion => true,
        _ => ["MPI_Recv", "MPI_Sendrecv"]
            .iter()
            .any(|it| subject.codes.all[code.index()].call.starts_with(it)),
    };
    let is_common = |code: &CodeId| survey.calls[code.index()].ranks == survey.ranks.len() as u64;
    let mut codes = Vec::from_iter(subject.codes.ids().filter(waits).filter(is_common));
    codes.sort_by_key(|code| std::cmp::Reverse(survey.calls[code.index()].time_ns));
    codes
}

impl Balance {
    /// `min_group_size` is the least number of iterations that are balanced together.
    pub fn new(
        subject: Subject,
        (survey, main_loop): (&Survey, Option<&MainLoop>),
        min_group_size: u64,
        faster: &[Faster],
    ) -> Self {
        let mut phase_after = vec![0; subject.codes.all.len()];
        let separators = common_waits(subject, survey).into_iter().zip(1..MAX_PHASES as u8);
        let phases = 1 + separators.map(|(code, phase)| phase_after[code.index()] = phase).count();
        // Iterations that are too long to be kept whole cannot be balanced one by one.
        let main_loop = main_loop
            .filter(|it| subject.trace.scaling().is_none() || turns::are_kept_whole(subject, it));
        let kept = subject
            .trace
            .scaling()
            .and(main_loop)
            .map(|it| turns::kept(subject, it, Detail::is_whole));
        let iterations = match &kept {
            Some(kept) => kept.iter().map(|it| it.end - it.start).sum(),
            None => main_loop.map_or(0, |it| it.shown.end - it.shown.start),
        };
        let max_groups = (MAX_CELLS / (survey.ranks.len() * phases) as u64).max(1);
        let group_size = iterations.div_ceil(max_groups).max(min_group_size);
        let scaled = kept.zip(main_loop).map(|(kept, main_loop)| {
            let slots = kept.into_iter().flat_map(|it| {
                it.clone()
                    .step_by(group_size as usize)
                    .map(|it| (it, true))
                    .chain([(it.end, false)])
            });
            let Range { start, end } = main_loop.shown;
            Vec::from_iter([(start, false)].into_iter().chain(slots).chain([(end, true)]))
        });
        let groups =
            scaled.as_ref().map_or(iterations.div_ceil(group_size) as usize, |it| it.len() - 1);
        let mut balance = Self {
            phase_after,
            phases,
            slots: groups + 2,
            group_size,
            scaled,
            ranks: vec![RankCells::default(); subject.trace.processes().len()],
            means_ns: Vec::new(),
            lasts: Vec::from_iter((0..groups + 2).map(|slot| slot == 0 || slot > groups)),
        };
        // A rank on which the loop does not show is cut where another's iterations begin.
        let has_rule = |rank: &Rank| main_loop.is_some_and(|it| it.rules[rank.index()].is_some());
        let (ruled, others): (Vec<_>, Vec<_>) = subject.ranks().into_iter().partition(has_rule);
        let mut starts_ns = Vec::new();
        for ranks in [ruled, others] {
            let read = |all: &mut Vec<_>, rank| {
                all.push((rank, balance.read(subject, rank, main_loop, &starts_ns, faster)))
            };
            for (rank, cells) in
                subject.for_each_rank(&ranks, |_| {}, Vec::new, read).into_iter().flatten()
            {
                balance.ranks[rank.index()] = cells;
            }
            starts_ns =
                ranks.first().map_or(Vec::new(), |it| balance.ranks[it.index()].starts_ns.clone());
        }
        balance.means_ns = balance.over_ranks(|rank, at| rank.cells[at].load_ns.into()).0;
        balance
    }

    fn read(
        &self,
        subject: Subject,
        rank: Rank,
        main_loop: Option<&MainLoop>,
        starts_ns: &[u64],
        faster: &[Faster],
    ) -> RankCells {
        let (span, work) =
            (&subject.spans.by_rank[rank.index()], subject.spans.work(subject.trace, rank));
        let rule = main_loop.and_then(|it| Some((it, it.rules[rank.index()].as_ref()?)));
        let cutter = rule.filter(|_| self.scaled.is_none());
        let mut cutter = cutter.map(|(it, rule)| (it, Cutter::new(rule, it.count, work.start)));
        let cells = vec![Cell::default(); self.slots * self.phases];
        let starts_ns =
            self.scaled.as_ref().zip(rule).map_or(starts_ns.to_vec(), |(slots, (_, rule))| {
                turns::starts_ns(
                    subject,
                    (rank, rule),
                    &Vec::from_iter(slots.iter().map(|it| it.0)),
                )
            });
        let mut own = RankCells { starts_ns, cells, lasting_ns: Vec::new() };
        let mut at = Position { reached_ns: work.start, ..Position::default() };
        let (mut depths, mut iteration) = (vec![0; faster.len()], 0);
        // A cut can lie before the call that shows it, so bursts wait for the next landmark.
        let mut pending: Vec<(Option<CodeId>, u64, Option<f64>)> = Vec::new();
        let add = |own: &mut RankCells,
                   at: &mut Position,
                   (code, end_ns, load_ns): (_, _, Option<f64>)| {
            let cell = self.pass(at, &own.starts_ns, code, end_ns);
            let slot =
                self.scaled.as_ref().zip(at.slot.checked_sub(1)).map(|(slots, at)| slots[at]);
            let (cell, load_ns) =
                (&mut own.cells[cell], load_ns.filter(|_| slot.is_none_or(|it| it.1)));
            cell.load_ns += load_ns.unwrap_or(0.0) as f32;
            cell.bursts = cell.bursts.saturating_add(load_ns.is_some().into());
        };
        let mut reached_ns = work.start;
        subject.walk(rank, |step| {
            if let Some((main_loop, cutter)) = &mut cutter
                && let Some(cut) = cutter.observe(step)
            {
                let ends_loop = iteration + 1 >= main_loop.shown.end;
                iteration = cut.next.unwrap_or(if ends_loop { u64::MAX - 1 } else { iteration });
                let slot = match iteration.checked_sub(main_loop.shown.start) {
                    Some(_) if iteration >= main_loop.shown.end => self.slots - 1,
                    shown => shown.map_or(0, |it| 1 + (it / self.group_size) as usize),
                };
                own.starts_ns.resize(slot.max(own.starts_ns.len()), cut.at_ns.max(at.reached_ns));
            }
            let load_ns = part_within(step.burst_ns, &step.burst_time(), span) as f64;
            let factors = faster
                .iter()
                .zip(&mut depths)
                .map(|(it, depth)| it.pass(depth, Some(step.meaning)));
            // Without a loop, only the totals are balanced, and those need the sums.
            let is_left_out = self.scaled.is_some() && step.call.detail.stretch().is_some();
            let load_ns = (!is_left_out && super::is_within(span, step.call, load_ns))
                .then_some(load_ns * factors.product::<f64>());
            pending.push((Some(step.meaning.code), step.call.end_ns, load_ns));
            if step.meaning.role.is_landmark() || pending.len() == MAX_PENDING {
                pending.drain(..).for_each(|burst| add(&mut own, &mut at, burst));
            }
            reached_ns = reached_ns.max(step.call.end_ns);
        });
        let last = reached_ns..work.end.max(reached_ns);
        let last_ns = part_within(last.end - last.start, &last, span) as f64;
        pending.extend((last_ns > 0.0).then_some((None, last.end, Some(last_ns))));
        pending.into_iter().for_each(|burst| add(&mut own, &mut at, burst));
        own
    }

    /// Gives the cell of the burst before a call, and moves past that call.
    #[inline]
    fn pass(
        &self,
        at: &mut Position,
        starts_ns: &[u64],
        code: Option<CodeId>,
        end_ns: u64,
    ) -> usize {
        while starts_ns.get(at.slot).is_some_and(|&start_ns| start_ns <= at.reached_ns) {
            at.slot += 1;
        }
        let cell = at.slot * self.phases + at.phase;
        if let Some(phase @ 1..) = code.map(|code| self.phase_after[code.index()]) {
            at.phase = phase.into();
        }
        at.reached_ns = at.reached_ns.max(end_ns);
        cell
    }

    /// By cell, the mean of a value over the ranks that pass through it, and its largest above 0.
    fn over_ranks(&self, value_ns: impl Fn(&RankCells, usize) -> f64) -> (Vec<f64>, Vec<f64>) {
        let mut sums = vec![[0.0_f64; 3]; self.slots * self.phases];
        for rank in &self.ranks {
            for (at, _) in rank.cells.iter().enumerate().filter(|(_, cell)| cell.bursts > 0) {
                let ([sum_ns, ranks, most_ns], value_ns) = (sums[at], value_ns(rank, at));
                sums[at] = [sum_ns + value_ns, ranks + 1.0, most_ns.max(value_ns)];
            }
        }
        sums.into_iter().map(|[sum_ns, ranks, most_ns]| (sum_ns / ranks.max(1.0), most_ns)).unzip()
    }

    /// Tells the lasting imbalance from noise, by each rank's median excess over some iterations:
    /// a long stretch if there is much noise, and else the nearest few. All of it lasts in the
    /// iterations that `lasts` names.
    pub fn find_lasting(&mut self, is_noisy: bool, lasts: impl Fn(u64) -> bool) {
        let (groups, phases) = (self.slots - 2, self.phases);
        for group in 0..groups {
            let first = self.scaled.as_ref().map(|slots| slots[group].0 - slots[0].0);
            self.lasts[1 + group] = lasts(first.unwrap_or(group as u64 * self.group_size));
        }
        let stretches =
            if is_noisy { (groups / MIN_STRETCH_SLOTS).clamp(1, MAX_STRETCHES) } else { groups };
        let (mut excesses_ns, reach) = (Vec::new(), if is_noisy { 0 } else { NEAREST_SLOTS });
        for rank in self.ranks.iter_mut().filter(|rank| !rank.cells.is_empty()) {
            rank.lasting_ns = vec![0.0; rank.cells.len()];
            for (stretch, phase) in
                (0..stretches).flat_map(|it| (0..phases).map(move |phase| (it, phase)))
            {
                let [first, end] = [stretch, stretch + 1].map(|it| it * groups / stretches);
                let cell = |group| (1 + group) * phases + phase;
                let around = (first.saturating_sub(reach)..groups.min(end + reach)).map(cell);
                excesses_ns.clear();
                let passed = around.filter(|&at| rank.cells[at].bursts > 0);
                excesses_ns
                    .extend(passed.map(|at| rank.cells[at].load_ns - self.means_ns[at] as f32));
                let Some(last) = excesses_ns.len().checked_sub(1) else { continue };
                excesses_ns.sort_unstable_by(f32::total_cmp);
                let median_ns = (excesses_ns[last / 2] + excesses_ns[last.div_ceil(2)]) / 2.0;
                (first..end).for_each(|group| rank.lasting_ns[cell(group)] = median_ns);
            }
        }
        // The medians need not add up to 0, and work must not vanish.
        let means_ns = self.over_ranks(|rank, at| rank.lasting_ns[at].into()).0;
        for rank in &mut self.ranks {
            rank.lasting_ns
                .iter_mut()
                .zip(&means_ns)
                .for_each(|(it, mean_ns)| *it -= *mean_ns as f32);
        }
        // Without much noise, what the medians miss is a load that moves with every iteration.
        let lost_ns = |value_ns: &dyn Fn(&RankCells, usize) -> f64| {
            self.over_ranks(value_ns).1[phases..(1 + groups) * phases].iter().sum::<f64>()
        };
        let all_ns = lost_ns(&|rank, at| f64::from(rank.cells[at].load_ns) - self.means_ns[at]);
        if !is_noisy && lost_ns(&|rank, at| rank.lasting_ns[at].into()) < MIN_LASTING_SHARE * all_ns
        {
            self.lasts.fill(true);
        }
    }

    /// As [`Self::pass`], in a replay.
    #[inline]
    pub fn cell_of(
        &self,
        rank: Rank,
        at: &mut Position,
        code: Option<CodeId>,
        end_ns: u64,
    ) -> usize {
        self.pass(at, &self.ranks[rank.index()].starts_ns, code, end_ns)
    }

    /// The new length of a burst in a cell.
    #[inline]
    pub fn burst_ns(&self, rank: Rank, cell: usize, share: Share, work_ns: f64) -> f64 {
        let own = &self.ranks[rank.index()];
        let Cell { load_ns, bursts: bursts @ 1.. } = own.cells[cell] else { return work_ns };
        let (load_ns, mean_ns) = (f64::from(load_ns), self.means_ns[cell]);
        let lasting_ns = || match cell / self.phases {
            slot if self.lasts[slot] => load_ns - mean_ns,
            _ => own.lasting_ns[cell].into(),
        };
        let target_ns = match share {
            Share::All => mean_ns,
            Share::Lasting => (load_ns - lasting_ns()).max(0.0),
            Share::Noise => (mean_ns + lasting_ns()).max(0.0),
        };
        match target_ns < MAX_FACTOR * load_ns {
            true => work_ns * target_ns / load_ns,
            false => work_ns + (target_ns - load_ns) / f64::from(bursts),
        }
    }
}
