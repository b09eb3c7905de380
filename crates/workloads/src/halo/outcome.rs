//! What came of a run. This is also its JSON.

use serde::Serialize;

use super::{Axis, Layout, Memory, Method, Mode, Staging};

/// How a time varied over the iterations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[allow(missing_docs)]
pub struct Spread {
    pub median_s: f64,
    pub lower_quartile_s: f64,
    pub upper_quartile_s: f64,
    pub min_s: f64,
    pub max_s: f64,
}

impl Spread {
    /// That of at least one time.
    pub(super) fn of(times_s: impl Iterator<Item = f64>) -> Self {
        let mut times_s = Vec::from_iter(times_s);
        times_s.sort_by(f64::total_cmp);
        let [min_s, lower_quartile_s, median_s, upper_quartile_s, max_s] =
            [0, 1, 2, 3, 4].map(|q| {
                let place = (q * (times_s.len() - 1)) as f64 / 4.0;
                let (below_s, above_s) = (times_s[place as usize], times_s[place.ceil() as usize]);
                below_s + (above_s - below_s) * place.fract()
            });
        Self { median_s, lower_quartile_s, upper_quartile_s, min_s, max_s }
    }
}

/// The host's time in each stage. `None` for one that the method lacks, or that cannot be told.
#[derive(Clone, Copy, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Stages {
    pub pack: Option<Spread>,
    pub to_host: Option<Spread>,
    /// What the other stages leave of the time.
    pub network: Option<Spread>,
    pub to_device: Option<Spread>,
    pub unpack: Option<Spread>,
    pub compute: Option<Spread>,
}

/// One combination of size, memory, face and method.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    /// A rank's cells along x, y and z, without ghosts.
    pub size: [usize; 3],
    /// Where the grid lived.
    pub memory: Memory,
    /// `None` in an exchange.
    pub face: Option<Axis>,
    /// How the faces moved.
    pub method: Method,
    /// Whether all cells were right on all ranks.
    pub verified: bool,
    /// Whether it is the fastest right method for this size, memory and face.
    pub is_best: bool,
    /// What a rank sends in that time.
    pub size_bytes: u64,
    /// The length of a ping-pong face's contiguous pieces.
    pub run_bytes: Option<u64>,
    /// The messages of the largest face that was sent.
    pub chunks: usize,
    /// Half a round trip, or one exchange with its compute, as the mean of the ranks.
    pub time: Spread,
    /// Its parts.
    pub stages: Stages,
    /// The bytes over the median time without compute.
    pub bandwidth_bytes_per_s: f64,
    /// All its timed iterations, on the first rank.
    pub loop_s: f64,
}

/// The GPU's kernels on their own, on the first rank, beside its copy of as many bytes.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Kernels {
    pub size: [usize; 3],
    pub face: Axis,
    pub size_bytes: u64,
    pub run_bytes: u64,
    /// Whether this is the face whose runs are whole planes.
    pub is_contiguous: bool,
    pub copy_bytes_per_s: f64,
    pub pack_bytes_per_s: f64,
    pub unpack_bytes_per_s: f64,
}

/// The method with the least geometric mean of times, over all sizes and faces in one memory.
#[derive(Clone, Debug, Serialize)]
pub struct Best {
    /// The memory.
    pub memory: Memory,
    /// The method.
    pub method: Method,
    /// The others, nearest first, with their times as multiples of its.
    pub others: Vec<(Method, f64)>,
}

/// What came of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// Whether every measurement is.
    pub verified: bool,
    /// The first wrong cell of each that is not.
    pub failures: Vec<String>,
    /// The timed loops together, on the first rank, without set-up, warm-up and checks.
    pub time_s: f64,
    /// What an iteration did.
    pub mode: Mode,
    /// The ranks that ran.
    pub ranks: u32,
    /// Their number along x, y and z, in an exchange.
    pub process_grid: Option<[u32; 3]>,
    /// The library's name and version.
    pub mpi: Option<String>,
    /// Whether it takes device pointers on all ranks, if that is known.
    pub is_gpu_aware: Option<bool>,
    /// The first rank's card, if one was used.
    pub gpu: Option<String>,
    /// The doubles in a cell.
    pub variables: usize,
    /// The ghost layers.
    pub ghost: usize,
    /// The order in memory.
    pub layout: Layout,
    /// The host's buffers for a GPU's face.
    pub staging: Staging,
    /// The stencil's sweeps in an iteration.
    pub compute_sweeps: u32,
    /// The timed iterations of each measurement.
    pub iterations: usize,
    /// By memory, then face, size and method.
    pub results: Vec<Measurement>,
    /// For device memory.
    pub kernels: Vec<Kernels>,
    /// One for each memory that has a right method.
    pub best: Vec<Best>,
    /// That in words.
    pub summary: Vec<String>,
    /// What was left out, and what to distrust.
    pub notes: Vec<String>,
}

#[test]
fn quartiles_lie_between_the_times() {
    let spread = Spread::of([9.0, 1.0, 3.0, 5.0].into_iter());
    let Spread { min_s, lower_quartile_s, median_s, upper_quartile_s, max_s } = spread;
    assert_eq!([min_s, lower_quartile_s, median_s, upper_quartile_s, max_s], [1., 2.5, 4., 6., 9.]);
}
