//! What every cell must hold. It is worked out cell by cell, and knows nothing of faces.

use super::neighbours::Neighbours;
use super::shape::{Shape, VARIABLE};

/// Sums of 512 such whole numbers are exact in any order.
const VALUE_BITS: u32 = 44;

/// The contents of all ranks' blocks. Each `round` has others, so that stale data is wrong data.
pub struct Truth {
    pub shape: Shape,
    pub neighbours: Neighbours,
    pub round: u64,
}

impl Truth {
    /// What a rank's values count up from.
    fn first(&self, rank: u32) -> u64 {
        (self.round << 32 | u64::from(rank)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20
    }

    fn value(first: u64, index: usize) -> f64 {
        // Not a straight line, on which a stencil with the wrong reach would be right.
        let index = index as u64;
        ((first + (index ^ index >> 3).wrapping_mul(0x2545_f491)) % (1 << VALUE_BITS)) as i64 as f64
    }

    /// The block before an exchange. Its ghosts are its own, and so differ from what is to come.
    pub fn fill(&self, values: &mut [f64]) {
        let first = self.first(self.neighbours.rank());
        values.iter_mut().enumerate().for_each(|(index, it)| *it = Self::value(first, index));
    }

    /// Checks the block after an exchange: every ghost, and that nothing else has changed.
    pub fn check(&self, values: &[f64]) -> Result<(), String> {
        let (Shape { size, ghost, .. }, steps) = (self.shape, self.shape.steps());
        let offsets = |owner: usize| [owner / 9, owner / 3 % 3, owner % 3].map(|it| it as i32 - 1);
        let firsts: [u64; 27] =
            std::array::from_fn(|owner| self.first(self.neighbours.at(offsets(owner))));
        // What each place along an index adds to the number of the owner, and to the index there.
        let [slowest, second, third, fastest] = self.shape.order().map(|index| {
            let source = |at: usize| {
                let (side, from) = match index {
                    VARIABLE => (1, at),
                    _ if at < ghost && self.neighbours.fills(index, -1) => (0, at + size[index]),
                    _ if at >= ghost + size[index] && self.neighbours.fills(index, 1) => {
                        (2, at - size[index])
                    }
                    _ => (1, at),
                };
                (side * [9, 3, 1, 0][index], from * steps[index])
            };
            Vec::from_iter((0..self.shape.extents()[index]).map(source))
        });
        let mut rows = values.chunks_exact(fastest.len()).enumerate();
        for a in &slowest {
            for (b, c) in second.iter().flat_map(|b| third.iter().map(move |c| (b, c))) {
                let (owner, index) = (a.0 + b.0 + c.0, a.1 + b.1 + c.1);
                let expected =
                    fastest.iter().map(|d| Self::value(firsts[owner + d.0], index + d.1));
                let (number, row) = rows.next().expect("the block has the shape's size");
                if let Some(at) = expected.zip(row).position(|(expected, it)| expected != *it) {
                    return Err(format!("{} is wrong", self.name(number * row.len() + at)));
                }
            }
        }
        Ok(())
    }

    /// Checks the stencil's sums, given values that have passed [`Self::check`].
    pub fn check_sums(&self, values: &[f64], sums: &[f64]) -> Result<(), String> {
        let ((starts, length), steps) = (self.shape.rows(), self.shape.steps());
        let is_wrong = |&at: &usize| {
            let distances =
                (1..=self.shape.ghost).flat_map(|by| [0, 1, 2].map(|it| by * steps[it]));
            sums[at]
                != distances.fold(values[at], |sum, by| sum + values[at - by] + values[at + by])
        };
        match starts.flat_map(|start| start..start + length).find(is_wrong) {
            Some(at) => Err(format!("the stencil's sum for {} is wrong", self.name(at))),
            None => Ok(()),
        }
    }

    fn name(&self, index: usize) -> String {
        let (Shape { size, ghost, .. }, steps) = (self.shape, self.shape.steps());
        let at = |axis: usize| index / steps[axis] % self.shape.extents()[axis];
        let is_ghost = (0..3).any(|axis| !(ghost..ghost + size[axis]).contains(&at(axis)));
        let [x, y, z] = [0, 1, 2].map(|axis| at(axis) as i64 - ghost as i64);
        let (kind, rank) = (if is_ghost { "ghost cell" } else { "cell" }, self.neighbours.rank());
        format!("variable {} of {kind} {x},{y},{z} on rank {rank}", at(VARIABLE))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Layout;
    use super::*;

    #[test]
    fn any_one_wrong_value_is_found() {
        let shape = Shape { size: [2, 3, 4], variables: 2, ghost: 1, layout: Layout::Left };
        let neighbours = Neighbours::Grid { sides: [1; 3], rank: 0 };
        let (truth, mut before) = (Truth { shape, neighbours, round: 1 }, vec![0.0; shape.count()]);
        truth.fill(&mut before);
        let error = truth.check(&before).unwrap_err();
        assert_eq!(error, "variable 0 of ghost cell -1,-1,-1 on rank 0 is wrong");

        let wrap = |at: usize, cells: usize| (at + cells - 1) % cells + 1;
        let source = |at: usize| {
            wrap(at % 4, 2) + 4 * wrap(at / 4 % 5, 3) + 20 * wrap(at / 20 % 6, 4) + at / 120 * 120
        };
        let after = Vec::from_iter((0..240).map(|at| before[source(at)]));
        assert_eq!(truth.check(&after), Ok(()));
        assert!(Truth { round: 2, ..truth }.check(&after).is_err());
        for at in 0..240 {
            let mut spoilt = after.clone();
            spoilt[at] += 1.0;
            assert!(truth.check(&spoilt).is_err());
        }
    }
}
