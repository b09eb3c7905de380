//! The heat map, and the frames of the process grid.

use rankle_trace::{Communicator, Rank, Trace};
use serde::{Deserialize, Serialize};

use super::loads::Group;
use crate::figures::{Grid, HeatMap};
use crate::loops::MainLoop;

const MAX_ROWS: usize = 256;
const MAX_COLUMNS: usize = 500;
const MAX_FRAMES: usize = 50;
/// Over all frames.
const MAX_GRID_CELLS: usize = 100_000;

/// The largest Cartesian communicator.
fn largest_grid(trace: &Trace) -> Option<&Communicator> {
    let grids = trace.communicators().iter().filter(|comm| !comm.grid.is_empty());
    let grids = grids.filter(|comm| (2..=MAX_GRID_CELLS).contains(&comm.groups[0].len()));
    grids.min_by_key(|comm| std::cmp::Reverse((comm.groups[0].len(), comm.grid.len())))
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Pictures {
    ranks_per_row: usize,
    groups_per_column: usize,
    rows_s: Vec<Vec<f32>>,
    groups_per_frame: usize,
    /// By rank and frame.
    frames_s: Vec<Vec<f32>>,
}

impl Pictures {
    pub(super) fn new(trace: &Trace, main_loop: Option<&MainLoop>) -> Self {
        let (ranks, groups) = (trace.processes().len(), main_loop.map_or(1, MainLoop::groups));
        let (ranks_per_row, grid) = (ranks.div_ceil(MAX_ROWS), largest_grid(trace));
        Self {
            ranks_per_row,
            groups_per_column: groups.div_ceil(MAX_COLUMNS),
            rows_s: vec![Vec::new(); ranks.div_ceil(ranks_per_row)],
            groups_per_frame: groups.div_ceil((MAX_GRID_CELLS / ranks).clamp(1, MAX_FRAMES)),
            frames_s: vec![Vec::new(); grid.map_or(0, |_| ranks)],
        }
    }

    pub(super) fn add(&mut self, main_loop: &MainLoop, rank: Rank, groups: &[Group]) {
        let means_s = |groups_per_value: usize| -> Vec<f32> {
            let size = main_loop.group_size() * groups_per_value as u64;
            let firsts = main_loop.shown.clone().step_by(size as usize);
            let values = groups.chunks(groups_per_value).zip(firsts).map(|(groups, first)| {
                let load_ns: u64 = groups.iter().map(|group| group.load_ns).sum();
                (load_ns as f64 / 1e9 / size.min(main_loop.shown.end - first) as f64) as f32
            });
            values.collect()
        };
        raise(&mut self.rows_s[rank.index() / self.ranks_per_row], means_s(self.groups_per_column));
        if let Some(frames_s) = self.frames_s.get_mut(rank.index()) {
            // The median keeps a rare long delay from outshining the shape of the load.
            let loads_s = means_s(1);
            let median_s = |frame_s: &[f32]| {
                *frame_s.to_vec().select_nth_unstable_by(frame_s.len() / 2, f32::total_cmp).1
            };
            *frames_s = loads_s.chunks(self.groups_per_frame).map(median_s).collect();
        }
    }

    pub(super) fn merge(&mut self, other: Self) {
        let own = self.rows_s.iter_mut().chain(&mut self.frames_s);
        own.zip(other.rows_s.into_iter().chain(other.frames_s))
            .for_each(|(own, it)| raise(own, it));
    }

    pub fn figures(
        self,
        trace: &Trace,
        main_loop: Option<&MainLoop>,
    ) -> (Option<HeatMap>, Option<Grid>) {
        let group_size = main_loop.map_or(1, MainLoop::group_size);
        let grid = largest_grid(trace).map(|comm| {
            let frames = self.frames_s.iter().map(Vec::len).max().unwrap_or(0);
            let frame = |frame: usize| {
                let load_s =
                    |rank: &Option<Rank>| self.frames_s[(*rank)?.index()].get(frame).copied();
                comm.groups[0].iter().map(|rank| load_s(rank).unwrap_or(0.0)).collect()
            };
            Grid {
                sides: comm.grid.clone(),
                ranks: comm.groups[0].iter().map(|rank| rank.map(|rank| rank.0)).collect(),
                iterations_per_frame: group_size * self.groups_per_frame as u64,
                load_s: (0..frames).map(frame).collect(),
            }
        });
        let heat_map = main_loop.map(|_| HeatMap {
            ranks_per_row: self.ranks_per_row as u32,
            iterations_per_column: group_size * self.groups_per_column as u64,
            load_s: self.rows_s,
        });
        (heat_map, grid)
    }
}

fn raise(loads_s: &mut Vec<f32>, others_s: Vec<f32>) {
    loads_s.resize(loads_s.len().max(others_s.len()), 0.0);
    loads_s.iter_mut().zip(others_s).for_each(|(load_s, other_s)| *load_s = load_s.max(other_s));
}
