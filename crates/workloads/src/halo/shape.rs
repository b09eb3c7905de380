//! Where a block's values lie in memory.

use super::{Axis, Layout};

/// One rank's block.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The cells along x, y and z, without ghosts.
    pub size: [usize; 3],
    pub variables: usize,
    pub ghost: usize,
    pub layout: Layout,
}

/// A face's values: `count` of them, in runs of `run` whose starts lie `stride` apart.
#[derive(Clone, Copy, Debug)]
pub struct Face {
    pub start: usize,
    pub run: usize,
    pub stride: usize,
    pub count: usize,
}

/// The place of the variable among the four indices. An axis has its own number.
pub const VARIABLE: usize = 3;

impl Shape {
    /// Along x, y and z with the ghosts, and then the variables.
    pub fn extents(&self) -> [usize; 4] {
        let [x, y, z] = self.size.map(|cells| cells + 2 * self.ghost);
        [x, y, z, self.variables]
    }

    /// The four indices, slowest first.
    pub fn order(&self) -> [usize; 4] {
        match self.layout {
            Layout::Left => [VARIABLE, 2, 1, 0],
            Layout::Right => [0, 1, 2, VARIABLE],
        }
    }

    /// How far a step of each index goes.
    pub fn steps(&self) -> [usize; 4] {
        let (mut steps, mut step) = ([0; 4], 1);
        for index in self.order().into_iter().rev() {
            steps[index] = step;
            step *= self.extents()[index];
        }
        steps
    }

    /// All its values.
    pub fn count(&self) -> usize {
        self.extents().iter().product()
    }

    pub fn face_count(&self, axis: Axis) -> usize {
        self.count() / self.extents()[axis as usize] * self.ghost
    }

    /// The layers from `layer` on, as thick as the ghosts.
    pub fn face(&self, axis: Axis, layer: usize) -> Face {
        let step = self.steps()[axis as usize];
        Face {
            start: layer * step,
            run: self.ghost * step,
            stride: self.extents()[axis as usize] * step,
            count: self.face_count(axis),
        }
    }

    /// The same as MPI wants it: the array's extents, the face's, and its start, slowest first.
    pub fn subarray(&self, axis: Axis, layer: usize) -> [[usize; 4]; 3] {
        let (whole, mut part, mut start) = (self.extents(), self.extents(), [0; 4]);
        (part[axis as usize], start[axis as usize]) = (self.ghost, layer);
        [whole, part, start].map(|list| self.order().map(|index| list[index]))
    }

    /// The first layer that is sent upwards or downwards, and the first that it fills there.
    pub fn layers(&self, axis: Axis, is_upwards: bool) -> [usize; 2] {
        let (cells, ghost) = (self.size[axis as usize], self.ghost);
        if is_upwards { [cells, 0] } else { [ghost, cells + ghost] }
    }

    /// The values that are no ghosts: where they start, and each index's count and step, slowest
    /// first.
    pub fn interior(&self) -> (usize, [(usize, usize); 4]) {
        let ([x, y, z], steps) = (self.size, self.steps());
        let start = self.ghost * (steps[0] + steps[1] + steps[2]);
        (start, self.order().map(|index| ([x, y, z, self.variables][index], steps[index])))
    }

    /// The interior as rows that are whole in memory: their starts and their length.
    pub fn rows(&self) -> (impl Iterator<Item = usize>, usize) {
        let (start, [a, b, mut c, (mut length, _)]) = self.interior();
        if self.layout == Layout::Right {
            (length, c.0) = (length * c.0, 1);
        }
        let along =
            |(count, step): (usize, usize), from| (0..count).map(move |at| from + at * step);
        (along(a, start).flat_map(move |at| along(b, at)).flat_map(move |at| along(c, at)), length)
    }
}
