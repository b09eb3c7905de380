//! What the user can choose.

use rankle_mpi::settings;
use rankle_topology::multilevel::{Algorithm, UnknownAlgorithm};

/// The names in the environment.
pub mod variables {
    /// Turns boosting on in the agent.
    pub const BOOST: &str = "RANKLE_BOOST";
    /// [`super::Settings::algorithm`].
    pub const ALGORITHM: &str = "RANKLE_BOOST_ALGORITHM";
    /// [`super::Settings::keeps_order`].
    pub const KEEP_ORDER: &str = "RANKLE_BOOST_KEEP_ORDER";
    /// [`super::Settings::shares_memory`].
    pub const SHARED_MEMORY: &str = "RANKLE_BOOST_SHARED_MEMORY";
    /// [`super::Settings::is_verbose`].
    pub const VERBOSE: &str = "RANKLE_BOOST_VERBOSE";
    /// The topology file.
    pub const TOPOLOGY: &str = "RANKLE_TOPOLOGY";
    /// The folder in which ranks show that they have the agent, or "off".
    pub const ROLL_CALL: &str = "RANKLE_BOOST_ROLL_CALL";
}

/// The settings of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// Which algorithms are used.
    pub algorithm: Algorithm,
    /// Leaves floating-point sums and products to the MPI.
    pub keeps_order: bool,
    /// Whether the ranks of a node may use shared memory.
    pub shares_memory: bool,
    /// Whether rank 0 tells what was found and done.
    pub is_verbose: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            algorithm: Algorithm::Auto,
            keeps_order: false,
            shares_memory: true,
            is_verbose: false,
        }
    }
}

impl Settings {
    /// Those in the environment.
    pub fn of_process() -> Result<Self, UnknownAlgorithm> {
        let algorithm = settings::get(variables::ALGORITHM);
        Ok(Self {
            algorithm: algorithm.map_or(Ok(Algorithm::Auto), |it| it.to_string_lossy().parse())?,
            keeps_order: settings::is_turned_on(variables::KEEP_ORDER),
            shares_memory: !settings::is_turned_off(variables::SHARED_MEMORY),
            is_verbose: settings::is_turned_on(variables::VERBOSE),
        })
    }

    pub(crate) fn to_bytes(self) -> [u8; 4] {
        [
            self.algorithm as u8,
            self.keeps_order.into(),
            self.shares_memory.into(),
            self.is_verbose.into(),
        ]
    }

    pub(crate) fn from_bytes([algorithm, flags @ ..]: [u8; 4]) -> Self {
        let [keeps_order, shares_memory, is_verbose] = flags.map(|it| it != 0);
        Self {
            algorithm: Algorithm::NAMES[usize::from(algorithm)].0,
            keeps_order,
            shares_memory,
            is_verbose,
        }
    }
}
