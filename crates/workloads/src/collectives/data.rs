//! The calls to make, what goes into them, and what must come out.

use rankle_topology::Topology;
use rankle_topology::schedule::Collective::{self, *};

use super::Settings;
use crate::{Problem, host};

pub(super) const ROOT: u32 = 0;
/// Stands where a call has written nothing.
const UNWRITTEN: f64 = -1.0;

/// One collective of one size.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Case {
    pub name: &'static str,
    pub collective: Collective,
    /// Those of the whole buffer.
    doubles: usize,
    ranks: usize,
}

impl Case {
    /// Each once, where rounding makes sizes alike.
    pub fn all(settings: &Settings, ranks: u32) -> Vec<Self> {
        let (ranks, mut cases) = (ranks as usize, Vec::new());
        for &(name, collective) in &settings.collectives {
            for size_bytes in &settings.sizes_bytes {
                let doubles = match (collective, size_bytes.div_ceil(8) as usize) {
                    (Barrier, _) => 0,
                    (Bcast | Reduce | Allreduce, doubles) => doubles,
                    (_, doubles) => doubles.next_multiple_of(ranks),
                };
                let case = Self { name, collective, doubles, ranks };
                cases.extend((!cases.contains(&case)).then_some(case));
            }
        }
        cases
    }

    pub fn size_bytes(&self) -> u64 {
        8 * self.doubles as u64
    }

    /// A rank's input and output before a call. They differ from one `round` to the next.
    pub fn buffers(&self, rank: u32, round: usize) -> (Vec<f64>, Vec<f64>) {
        let (whole, block) = (self.doubles, self.doubles / self.ranks);
        let at_root = if rank == ROOT { whole } else { 0 };
        let (inputs, outputs) = match self.collective {
            Bcast => (0, whole),
            Reduce => (whole, at_root),
            Gather => (block, at_root),
            Allgather => (block, whole),
            Scatter => (at_root, block),
            ReduceScatter => (whole, block),
            _ => (whole, whole),
        };
        let own = |count| Vec::from_iter((0..count).map(|at| self.value(rank as usize, at, round)));
        let sends_output = self.collective == Bcast && rank == ROOT;
        (own(inputs), if sends_output { own(outputs) } else { vec![UNWRITTEN; outputs] })
    }

    /// No two are alike in a round. They are whole numbers, so any order of adding gives one sum.
    fn value(&self, rank: usize, at: usize, round: usize) -> f64 {
        (at * self.ranks + rank + round) as f64
    }

    pub fn is_right(&self, rank: u32, round: usize, output: &[f64]) -> bool {
        let (block, ranks) = (self.doubles / self.ranks, self.ranks as f64);
        let own_start = rank as usize * block;
        let sum = |at| ranks * self.value(0, at, round) + ranks * (ranks - 1.0) / 2.0;
        let expected = |at: usize| match self.collective {
            Reduce | Allreduce => sum(at),
            ReduceScatter => sum(own_start + at),
            Gather | Allgather => self.value(at / block, at % block, round),
            Alltoall => self.value(at / block, own_start + at % block, round),
            Scatter => self.value(ROOT as usize, own_start + at, round),
            _ => self.value(ROOT as usize, at, round),
        };
        output.iter().enumerate().all(|(at, &value)| value == expected(at))
    }
}

/// Refuses sizes that would fill a host, or whose sums would round.
pub(super) fn check_memory(cases: &[Case], topology: &Topology) -> Result<(), Problem> {
    let node = topology.node_level();
    let mut members = vec![0_u32; topology.ranks() as usize];
    for rank in 0..topology.ranks() {
        members[topology.colours(rank)[node].unwrap_or(0) as usize] += 1;
    }
    let ranks_per_host = f64::from(members.into_iter().max().unwrap_or(1));
    let largest_bytes = cases.iter().map(Case::size_bytes).max().unwrap_or(0);
    // Input, output, and as much again inside the collective.
    let needed_gib = 4.0 * ranks_per_host * largest_bytes as f64 / (1 << 30) as f64;
    let largest_sum = (largest_bytes / 8 + 2) as f64 * f64::from(topology.ranks()).powi(2);
    let what = match () {
        _ if needed_gib > host::memory_gib() => format!("needs {needed_gib:.1} GiB on a host"),
        _ if largest_sum > 2_f64.powi(53) => "cannot be checked exactly on so many ranks".into(),
        _ => return Ok(()),
    };
    Err(Problem::new(format!("a size of {largest_bytes} bytes {what}"), "give a smaller --size"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_that_is_missing_stale_or_misplaced_is_wrong() {
        let case = Case { name: "", collective: Allgather, doubles: 6, ranks: 3 };
        let gathered = |order: [u32; 3], round| order.map(|it| case.buffers(it, round).0).concat();
        assert!(case.is_right(1, 0, &gathered([0, 1, 2], 0)));
        assert!(!case.is_right(1, 0, &case.buffers(1, 0).1));
        assert!(!case.is_right(1, 1, &gathered([0, 1, 2], 0)));
        assert!(!case.is_right(1, 0, &gathered([0, 2, 1], 0)));
    }
}
