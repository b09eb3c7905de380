//! What the pass over the threads keeps: instances as counts in a grid, and a bounded choice of the
//! samples. So memory does not grow with the run.

use rankle_trace::{FrameId, Rank};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::compare::{GROUPS, Group, Groups};
use super::gauges::Gain;
use super::thread;
use crate::codes::CodeId;
use crate::steps::Subject;

/// Beyond this, half of them are left out, again and again.
pub(super) const MAX_SAMPLES: usize = 400_000;

/// What instances must share to be folded together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Key {
    Named(CodeId),
    /// The calls before and after it.
    Burst(Option<CodeId>, Option<CodeId>),
}

/// A step on a logarithmic scale, of which 32 make a factor of two.
pub(super) fn level(value: f32) -> i32 {
    (value.max(0.0).to_bits() >> 18) as i32
}

/// Instances that are nearly equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Cell {
    pub key: Key,
    pub duration: i32,
    /// The levels of their instructions, and of those for each cycle.
    pub work: Option<(i32, i32)>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub instances: u64,
    pub time_ns: u64,
    pub samples: u64,
}

impl Tally {
    pub fn merge(&mut self, other: Self) {
        self.instances += other.instances;
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
        self.samples += other.samples;
    }
}

/// A sample within an instance.
#[derive(Serialize, Deserialize)]
pub(super) struct Sample {
    pub cell: Cell,
    pub rank: Rank,
    /// A hash of whose and which it is. It decides whether it is kept.
    pub lot: u64,
    pub place: f32,
    /// The time since its thread's sample before, as a part of the instance.
    pub interval: f32,
    pub duration_s: f32,
    pub stack: u32,
    /// Whether it is of a thread without MPI, and was placed by the main thread's.
    pub is_helper: bool,
    pub gains: Box<[Gain]>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Gathered {
    /// The innermost frame first.
    pub stacks: Vec<Vec<FrameId>>,
    ids: FxHashMap<Vec<FrameId>, u32>,
    /// By stack, the samples outside MPI.
    pub counts: Vec<[u64; GROUPS]>,
    /// The computation in which those were taken. That of [`Group::All`] is the main threads'.
    pub useful_ns: [u64; GROUPS],
    pub cells: FxHashMap<Cell, Tally>,
    pub samples: Vec<Sample>,
    halvings: u32,
    /// The time that a recording's sample stands for.
    pub sample_s: Option<f64>,
    pub has_met_damage: bool,
}

impl Gathered {
    pub fn of(subject: Subject, groups: &Groups, progress: impl FnMut(f64)) -> Self {
        let add = |part: &mut Self, rank| thread::gather_rank(subject, (rank, groups), part);
        let parts = subject.for_each_rank(&subject.ranks(), progress, Self::default, add);
        // Numbers and order must not depend on which worker took which rank.
        let mut stacks = Vec::from_iter(parts.iter().flat_map(|part| &part.stacks));
        stacks.sort_unstable();
        let mut all = Self { sample_s: subject.trace.sampling().sample_s(), ..Self::default() };
        stacks.into_iter().for_each(|stack| _ = all.number_of(stack));
        parts.into_iter().for_each(|part| all.merge(part));
        all.samples.sort_unstable_by(|a, b| a.place.total_cmp(&b.place).then(a.lot.cmp(&b.lot)));
        all
    }

    fn merge(&mut self, part: Self) {
        let numbers = Vec::from_iter(part.stacks.iter().map(|stack| self.number_of(stack)));
        for (&number, counts) in numbers.iter().zip(part.counts) {
            self.counts[number as usize].iter_mut().zip(counts).for_each(|(sum, it)| *sum += it);
        }
        for (sum, time_ns) in self.useful_ns.iter_mut().zip(part.useful_ns) {
            *sum = sum.saturating_add(time_ns);
        }
        for (cell, tally) in part.cells {
            self.cells.entry(cell).or_default().merge(tally);
        }
        let renumbered = |it: Sample| Sample { stack: numbers[it.stack as usize], ..it };
        self.samples.extend(part.samples.into_iter().map(renumbered));
        self.has_met_damage |= part.has_met_damage;
        self.thin(part.halvings);
        while self.samples.len() > MAX_SAMPLES {
            self.halve();
        }
    }

    pub fn number_of(&mut self, stack: &[FrameId]) -> u32 {
        self.ids.get(stack).copied().unwrap_or_else(|| {
            let number = self.stacks.len() as u32;
            self.ids.insert(stack.into(), number);
            self.stacks.push(stack.into());
            self.counts.push([0; GROUPS]);
            number
        })
    }

    pub fn keeps(&self, lot: u64) -> bool {
        lot.leading_zeros() >= self.halvings
    }

    /// For how many samples each kept one stands.
    pub fn thinning(&self) -> f64 {
        f64::from(self.halvings).exp2()
    }

    pub fn halve(&mut self) {
        self.thin(self.halvings + 1);
    }

    fn thin(&mut self, halvings: u32) {
        self.halvings = self.halvings.max(halvings);
        self.samples.retain(|sample| sample.lot.leading_zeros() >= self.halvings);
    }

    pub fn counts_of(&self, group: Group) -> Vec<u64> {
        self.counts.iter().map(|counts| counts[group as usize]).collect()
    }
}
