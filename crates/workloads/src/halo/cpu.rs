//! Packing, unpacking and the stencil, on the processor.

use std::ops::Range;

use super::shape::{Face, Shape};

/// Runs are asked for so far ahead. Each is a miss, and the processor alone keeps too few in flight.
const PREFETCH_RUNS: usize = 64;

/// Copies a part of a face's values from the grid into `packed`, which has just that length.
pub fn pack(grid: &[f64], face: Face, part: Range<usize>, packed: &mut [f64]) {
    walk(face, part, Pack { grid, packed });
}

/// The reverse.
pub fn unpack(grid: &mut [f64], face: Face, part: Range<usize>, packed: &[f64]) {
    walk(face, part, Unpack { grid, packed });
}

trait Copier {
    fn copy(&mut self, in_grid: usize, in_packed: usize, count: usize);
    /// One run from the start of each `stride` values of the range.
    fn copy_runs<const RUN: usize>(
        &mut self,
        in_grid: Range<usize>,
        in_packed: usize,
        stride: usize,
    );
}

struct Pack<'a> {
    grid: &'a [f64],
    packed: &'a mut [f64],
}

struct Unpack<'a> {
    grid: &'a mut [f64],
    packed: &'a [f64],
}

impl Copier for Pack<'_> {
    fn copy(&mut self, in_grid: usize, in_packed: usize, count: usize) {
        self.packed[in_packed..][..count].copy_from_slice(&self.grid[in_grid..][..count]);
    }

    fn copy_runs<const RUN: usize>(
        &mut self,
        in_grid: Range<usize>,
        in_packed: usize,
        stride: usize,
    ) {
        let packed = self.packed[in_packed..].as_chunks_mut::<RUN>().0;
        for (row, packed) in self.grid[in_grid].chunks_exact(stride).zip(packed) {
            prefetch::<RUN>(row);
            claim(packed.as_ptr().wrapping_add(PREFETCH_RUNS * RUN));
            *packed = *row.first_chunk().expect("a stride holds a run");
        }
    }
}

impl Copier for Unpack<'_> {
    fn copy(&mut self, in_grid: usize, in_packed: usize, count: usize) {
        self.grid[in_grid..][..count].copy_from_slice(&self.packed[in_packed..][..count]);
    }

    fn copy_runs<const RUN: usize>(
        &mut self,
        in_grid: Range<usize>,
        in_packed: usize,
        stride: usize,
    ) {
        let packed = self.packed[in_packed..].as_chunks::<RUN>().0;
        for (row, packed) in self.grid[in_grid].chunks_exact_mut(stride).zip(packed) {
            prefetch::<RUN>(row);
            *row.first_chunk_mut().expect("a stride holds a run") = *packed;
        }
    }
}

/// Asks for the lines of a later row's run.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn prefetch<const RUN: usize>(row: &[f64]) {
    let later = row.as_ptr().wrapping_add(PREFETCH_RUNS * row.len());
    #[cfg(target_arch = "x86_64")]
    for (at, is_needed) in [(0, true), (8, RUN > 9), (RUN - 1, RUN > 1)] {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        if is_needed {
            // SAFETY: It is a hint, which never faults.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(later.wrapping_add(at).cast()) };
        }
    }
}

/// Asks for a line that will be written, which the core that read the last message may still hold.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn claim(place: *const f64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: It is a hint, which never faults.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) place, options(nostack, readonly, preserves_flags))
    };
}

/// A part may begin and end within a run.
fn walk(Face { start, run, stride, .. }: Face, part: Range<usize>, mut copier: impl Copier) {
    if part.is_empty() {
        return;
    }
    let in_grid = |at: usize| start + at / run * stride + at % run;
    // The last run goes on its own, since no whole stride need follow it.
    let last = ((part.end - 1) / run * run).max(part.start);
    let first = part.start.next_multiple_of(run).min(last);
    copier.copy(in_grid(part.start), 0, first - part.start);
    let (rows, in_packed) = (in_grid(first)..in_grid(last), first - part.start);
    // A length that the compiler knows takes a few moves, where any other takes a call.
    macro_rules! by_length {
        ($($length:literal)*) => {
            match run {
                $($length => copier.copy_runs::<$length>(rows, in_packed, stride),)*
                _ => rows.step_by(stride).enumerate().for_each(|(index, row)| {
                    copier.copy(row, in_packed + index * run, run);
                }),
            }
        };
    }
    by_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    copier.copy(in_grid(last), last - part.start, part.end - last);
}

/// Gives each value of the interior the sum of its star, whose arms are as long as the ghosts.
pub fn stencil(shape: &Shape, values: &[f64], sums: &mut [f64]) {
    let ((starts, length), [x, y, z, _]) = (shape.rows(), shape.steps());
    for start in starts {
        let (sums, row) = (&mut sums[start..][..length], |at: usize| &values[at..][..length]);
        sums.copy_from_slice(row(start));
        for by in 1..=shape.ghost {
            let [a, b, c] = [x, y, z].map(|step| row(start - by * step));
            let [d, e, f] = [x, y, z].map(|step| row(start + by * step));
            for (at, sum) in sums.iter_mut().enumerate() {
                *sum += a[at] + b[at] + c[at] + d[at] + e[at] + f[at];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_any_face_is_copied_and_nothing_else() {
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..2000 {
            let (run, runs, start) = (random.usize(1..20), random.usize(1..40), random.usize(..5));
            let face = Face { start, run, stride: run + random.usize(..9), count: run * runs };
            let first = random.usize(..face.count);
            let part = first..random.usize(first..=face.count);
            let places =
                (0..runs).flat_map(|it| (0..run).map(move |at| start + it * face.stride + at));
            let places = &Vec::from_iter(places)[part.clone()];

            let grid = Vec::from_iter((0..start + runs * face.stride).map(|at| at as f64));
            let (mut packed, mut other) = (vec![-1.0; part.len()], vec![-1.0; grid.len()]);
            pack(&grid, face, part.clone(), &mut packed);
            assert_eq!(packed, Vec::from_iter(places.iter().map(|&at| at as f64)));
            unpack(&mut other, face, part, &packed);
            let expected = |at: usize| if places.contains(&at) { at as f64 } else { -1.0 };
            assert_eq!(other, Vec::from_iter((0..grid.len()).map(expected)));
        }
    }
}
