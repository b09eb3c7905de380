//! Tells all ranks which nodes there are, and where on them each rank sits.

use std::collections::HashMap;

use rankle_mpi::{Communicator, MpiError};

use super::{confinement, slurm, wire};

/// Ranks that can share memory.
pub struct Node {
    /// The first of them.
    pub leader: u32,
    pub host: String,
    /// What Slurm has told the leader: its address and that one's pattern, or empty texts.
    pub slurm: [String; 2],
}

pub struct Seat {
    pub node: usize,
    /// Its socket and then its cache, as far as it cannot leave them.
    pub inner: Vec<usize>,
}

pub struct Members {
    /// In the order of their leaders.
    pub nodes: Vec<Node>,
    /// By rank.
    pub seats: Vec<Seat>,
}

impl Members {
    /// Collective.
    pub fn gather(comm: &Communicator) -> Result<Self, MpiError> {
        let node = comm.of_node()?;
        let leader = node.all_gather(comm.rank().to_string().as_bytes())?.swap_remove(0);
        let mut words = vec![String::from_utf8_lossy(&leader).into_owned()];
        if node.rank() == 0 {
            words.push(rankle_mpi::launcher::host_name());
            words.extend(slurm::variables());
        }
        node.free()?;
        words.extend(confinement::of_process().iter().map(usize::to_string));

        let (mut nodes, mut seats, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        for (rank, told) in (0..).zip(comm.all_gather(&wire::pack(words))?) {
            let mut words = wire::unpack(&told);
            let mut word = || words.next().unwrap_or_default();
            let node = *numbers.entry(word()).or_insert_with(|| {
                nodes.push(Node { leader: rank, host: word(), slurm: [word(), word()] });
                nodes.len() - 1
            });
            seats.push(Seat { node, inner: words.filter_map(|it| it.parse().ok()).collect() });
        }
        Ok(Self { nodes, seats })
    }

    /// This process as the only rank.
    pub fn alone() -> Self {
        Self {
            nodes: vec![Node {
                leader: 0,
                host: rankle_mpi::launcher::host_name(),
                slurm: slurm::variables(),
            }],
            seats: vec![Seat { node: 0, inner: confinement::of_process() }],
        }
    }
}
