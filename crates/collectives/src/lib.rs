//! Finds a job's topology, and runs collectives that fit it on MPI and shared memory.

mod discovery;

pub use discovery::{
    DiscoveryError, Found, Source, discover, discover_alone, topology_file_setting,
};
