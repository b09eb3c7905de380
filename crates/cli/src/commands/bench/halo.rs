use std::path::PathBuf;

use clap::value_parser;
use rankle_workloads::halo::{self, Axis, Layout, Memory, Method, Mode, Settings, Staging};
use rankle_workloads::{Error, Observer, Problem, Team};

use super::values::{named, numbers, size, up_to};
use super::{Results, as_json, check_folder};
use crate::{messages, reading};

/// Find the fastest way to exchange a grid's ghost cells, on the host or on a GPU
///
/// Every combination of size, memory, face and method is timed stage by stage, and every cell is
/// checked.
#[derive(clap::Args)]
pub struct Halo {
    /// Pass one face back and forth in pairs, or exchange all six on a periodic grid of ranks
    #[arg(long, default_value = "pingpong", value_parser = named::<Mode>())]
    mode: Mode,
    /// A rank's cells without ghosts, each as N for a cube or as XxYxZ
    #[arg(long, value_name = "SIZE,...", default_value = "16,32,64,128", value_delimiter = ',', value_parser = size)]
    size: Vec<[usize; 3]>,
    /// The doubles in a cell
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = up_to(4096))]
    variables: usize,
    /// The ghost layers on each side
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = up_to(64))]
    ghost: usize,
    /// The faces of a ping-pong [default: all]
    #[arg(long, value_name = "AXIS,...", value_delimiter = ',', value_parser = named::<Axis>())]
    face: Vec<Axis>,
    /// Which index of a(x, y, z, variable) runs fastest: left as in Fortran, right as in C
    #[arg(long, default_value = "left", value_parser = named::<Layout>())]
    layout: Layout,
    /// Where the grid lives; all but host need a GPU
    #[arg(long, value_name = "KIND,...", default_value = "host", value_delimiter = ',', value_parser = named::<Memory>())]
    memory: Vec<Memory>,
    /// An MPI datatype; packed; packed and copied through the host; in overlapping chunks; or
    /// through a host's shared memory. On device and managed memory the first two need a GPU-aware
    /// MPI [default: all that can run]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', value_parser = named::<Method>())]
    method: Vec<Method>,
    /// The host's buffers that a GPU's face is copied through
    #[arg(long, value_name = "KIND", default_value = "pinned", value_parser = named::<Staging>())]
    staging: Staging,
    /// The chunks of a pipelined face [default: 2 to 32, by its size]
    #[arg(long, value_name = "N", value_parser = up_to(1024))]
    chunks: Option<usize>,
    /// Sweep a stencil over the grid so many times after each exchange
    #[arg(long, value_name = "SWEEPS", num_args = 0..=1, default_missing_value = "1", value_parser = value_parser!(u32).range(..=10_000))]
    compute: Option<u32>,
    /// The timed iterations of each combination
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = up_to(1_000_000))]
    iterations: usize,
    /// The ranks along x, y and z in an exchange [default: the nearest to a cube]
    #[arg(long, value_name = "XxYxZ", value_parser = numbers::<u32, 3, 'x'>)]
    process_grid: Option<[u32; 3]>,
    /// Give device pointers to an MPI that has no way to say whether it takes them
    #[arg(long)]
    assume_gpu_aware: bool,
    /// Write a page with the plots to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Halo {
    pub(super) fn run(
        self,
        json: bool,
        team: Team,
        observer: &mut dyn Observer,
    ) -> Result<Results, Error> {
        let settings = Settings {
            mode: self.mode,
            sizes: self.size,
            variables: self.variables,
            ghost: self.ghost,
            faces: self.face,
            layout: self.layout,
            memories: self.memory,
            methods: self.method,
            staging: self.staging,
            chunks: self.chunks,
            compute_sweeps: self.compute.unwrap_or(0),
            iterations: self.iterations,
            process_grid: self.process_grid,
            assumes_gpu_aware: self.assume_gpu_aware,
        };
        let page = self.html.filter(|_| team.is_first());
        // Before the sweep, which may be long.
        team.agree(page.as_deref().map_or(Ok(()), |it| check_folder("--html", it)))?;
        let outcome = halo::run(&settings, team, observer)?;
        let text = match json {
            true => as_json(&outcome) + "\n",
            false => rankle_report::halo_terminal(&outcome, messages::columns()),
        };
        if json {
            outcome.notes.iter().for_each(|note| observer.note(note));
        } else if page.is_none() {
            observer.note("for a page with the plots, add --html FILE");
        }
        let written =
            page.map(|path| reading::write_file(&rankle_report::halo_html(&outcome), &path));
        team.agree(written.transpose().map_err(|error| {
            // The measurements are not lost with the page.
            _ = messages::print(&text);
            Problem { what: format!("{error:#}"), help: "give another --html".into() }
        }))?;
        Ok(Results { text, verified: outcome.verified })
    }
}
