//! Collectives as rounds of messages, one member at a time.
//!
//! These are the usual flat algorithms, and the sizes at which one gives way to another follow
//! Thakur, Rabenseifner and Gropp, "Optimization of Collective Communication Operations in MPICH"
//! (2005), but for the simpler choices among a few members. Members are numbered as in their communicator.

mod doubling;
mod rings;
mod trees;

/// What a collective does. A *block* is one member's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collective {
    /// Moves no data.
    Barrier,
    /// The root's block goes to all.
    Bcast,
    /// All blocks are combined at the root.
    Reduce,
    /// All blocks are combined everywhere.
    Allreduce,
    /// Each block is combined with those before it.
    Scan,
    /// All blocks go to the root.
    Gather,
    /// The same, with blocks of any sizes.
    Gatherv,
    /// The root sends each member its block.
    Scatter,
    /// The same, with blocks of any sizes.
    Scatterv,
    /// All blocks go to all.
    Allgather,
    /// The same, with blocks of any sizes.
    Allgatherv,
    /// A block holds an equal part for each member.
    Alltoall,
    /// The same, with parts of any sizes.
    Alltoallv,
    /// All blocks are combined, and each member gets an equal part.
    ReduceScatter,
    /// A block goes to each neighbour.
    NeighbourAllgather,
    /// A block holds a part for each neighbour.
    NeighbourAlltoall,
}

/// One step of one member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round {
    /// To whom it sends, and how many bytes.
    pub send: Option<(u32, u64)>,
    /// From whom it receives.
    pub receive: Option<u32>,
    /// Whether it then waits for all that it has started. It always does after its last round.
    pub waits: bool,
    /// How many like rounds this one stands for, in a schedule that would be too long.
    pub repeats: u32,
}

/// One call of a collective.
#[derive(Clone, Copy, Debug)]
pub struct Schedule<'a> {
    /// What it does.
    pub collective: Collective,
    /// The number of members.
    pub size: u32,
    /// The root, or 0.
    pub root: u32,
    /// The size of a block.
    pub block_bytes: u64,
    /// The sides of the communicator's grid, whose edges are taken to be open.
    pub grid: &'a [u32],
}

/// Collects the rounds of one member. In here the root is member 0.
struct Member<'a> {
    me: u32,
    size: u32,
    root: u32,
    rounds: &'a mut Vec<Round>,
}

impl Member<'_> {
    fn round(&mut self, send: Option<(u32, u64)>, receive: Option<u32>) -> &mut Round {
        let real = |member: u32| (member + self.root) % self.size;
        let (send, receive) = (send.map(|(to, bytes)| (real(to), bytes)), receive.map(real));
        let at = self.rounds.len();
        self.rounds.push(Round { send, receive, waits: true, repeats: 1 });
        &mut self.rounds[at]
    }

    fn send(&mut self, to: u32, size_bytes: u64) -> &mut Round {
        self.round(Some((to, size_bytes)), None)
    }

    fn receive(&mut self, from: u32) -> &mut Round {
        self.round(None, Some(from))
    }

    /// Sends so far ahead, and receives from as far behind.
    fn shift(&mut self, distance: u32, size_bytes: u64) -> &mut Round {
        let (me, size) = (self.me, self.size);
        self.round(Some(((me + distance) % size, size_bytes)), Some((me + size - distance) % size))
    }
}

/// 1, 2, 4 and so on, below `size`.
fn distances(size: u32) -> impl DoubleEndedIterator<Item = u32> {
    (0..size.next_power_of_two().ilog2()).map(|power| 1 << power)
}

impl Schedule<'_> {
    /// Replaces `rounds` by those of one member.
    pub fn rounds_of(&self, member: u32, rounds: &mut Vec<Round>) {
        use Collective::*;
        /// No sum of blocks overflows with this.
        const MAX_BLOCK_BYTES: u64 = 1 << 39;
        rounds.clear();
        let (size, block_bytes) = (self.size, self.block_bytes.min(MAX_BLOCK_BYTES));
        let root = if self.collective.has_root() { self.root } else { 0 };
        let it = &mut Member { me: (member + size - root) % size, size, root, rounds };
        let part_bytes = block_bytes.div_ceil(size.into());
        match self.collective {
            Barrier => doubling::disseminate(it, |_| 0),
            Bcast if block_bytes < 12 << 10 || size < 8 => trees::down(it, |_| block_bytes),
            Bcast => {
                trees::down(it, |members| members * part_bytes);
                allgather(it, part_bytes);
            }
            Reduce if block_bytes <= 2 << 10 || size < 4 => trees::up(it, |_| block_bytes),
            Reduce => {
                doubling::halve_and_scatter(it, block_bytes);
                trees::up(it, |members| members * part_bytes);
            }
            Allreduce if block_bytes <= 2 << 10 => doubling::exchange_whole(it, block_bytes),
            Allreduce => doubling::halve_and_double(it, block_bytes),
            Scan => doubling::scan(it, block_bytes),
            Gather => trees::up(it, |members| members * block_bytes),
            Gatherv => trees::straight_up(it, block_bytes),
            Scatter => trees::down(it, |members| members * block_bytes),
            Scatterv => trees::straight_down(it, block_bytes),
            Allgather | Allgatherv => allgather(it, block_bytes),
            Alltoall if part_bytes <= 256 && size >= 8 => {
                doubling::disseminate(it, |_| block_bytes / 2)
            }
            Alltoall if part_bytes > 32 << 10 && size >= 8 => rings::pairwise(it, part_bytes, true),
            Alltoall | Alltoallv => rings::pairwise(it, part_bytes, false),
            ReduceScatter if block_bytes < 512 << 10 => {
                doubling::halve_and_scatter(it, block_bytes)
            }
            ReduceScatter => rings::pairwise(it, part_bytes, true),
            NeighbourAllgather => rings::neighbours(it, self.grid, |_| block_bytes),
            NeighbourAlltoall => rings::neighbours(it, self.grid, |count| block_bytes / count),
        }
    }
}

fn allgather(member: &mut Member, block_bytes: u64) {
    let size = member.size;
    match block_bytes * u64::from(size) < 512 << 10 {
        true => doubling::disseminate(member, |far| u64::from(far.min(size - far)) * block_bytes),
        false => rings::ring(member, block_bytes),
    }
}

impl Collective {
    /// Whether one member has a part of its own.
    pub fn has_root(self) -> bool {
        self.starts_at_root() || self.ends_at_root()
    }

    /// Whether the data comes from the root.
    pub fn starts_at_root(self) -> bool {
        matches!(self, Self::Bcast | Self::Scatter | Self::Scatterv)
    }

    /// Whether the data goes to the root.
    pub fn ends_at_root(self) -> bool {
        matches!(self, Self::Reduce | Self::Gather | Self::Gatherv)
    }
}
