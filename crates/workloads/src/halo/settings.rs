//! What the user can choose.

use serde::{Serialize, Serializer};

/// A choice among a few words.
pub trait Named: Copy + PartialEq + 'static {
    /// Each one, in the order of its declaration.
    const ALL: &[Self];
    /// Its word, on the command line and in the JSON.
    fn name(self) -> &'static str;
}

macro_rules! named {
    ($(#[$doc:meta])* $choice:ident { $($(#[$case_doc:meta])* $case:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $choice { $($(#[$case_doc])* $case,)* }

        impl Named for $choice {
            const ALL: &[Self] = &[$(Self::$case),*];

            fn name(self) -> &'static str {
                match self { $(Self::$case => $name,)* }
            }
        }

        impl Serialize for $choice {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }
    };
}

named! {
    /// What an iteration does.
    Mode {
        /// Pairs of ranks pass one face back and forth.
        PingPong = "pingpong",
        /// All ranks exchange all six faces, on a periodic grid.
        Exchange = "exchange",
    }
}

named! {
    /// The direction that a face looks in.
    Axis {
        /// The first index.
        X = "x",
        /// The second.
        Y = "y",
        /// The third.
        Z = "z",
    }
}

named! {
    /// Which index of `a(x, y, z, variable)` runs fastest.
    Layout {
        /// The first, as in Fortran.
        Left = "left",
        /// The last, as in C.
        Right = "right",
    }
}

named! {
    /// Where the grid lives. The GPU works on all but the first.
    Memory {
        /// Ordinary memory.
        Host = "host",
        /// Page-locked host memory, which kernels reach over the bus.
        Pinned = "pinned",
        /// The card's.
        Device = "device",
        /// Pages that move to whichever side touches them.
        Managed = "managed",
    }
}

named! {
    /// A way to move a face.
    Method {
        /// MPI is given the grid and a subarray datatype.
        Subarray = "subarray",
        /// MPI is given a packed buffer, in the grid's kind of memory.
        Packed = "packed",
        /// The packed buffer is copied through the host.
        Staged = "staged",
        /// Chunks follow each other, through the host, so that the stages overlap.
        Pipelined = "pipelined",
        /// Chunks pass through memory that the ranks of one host share, without messages.
        Shared = "shared",
    }
}

named! {
    /// The host's buffers that a GPU's face is copied through.
    Staging {
        /// Page-locked.
        Pinned = "pinned",
        /// Ordinary.
        Pageable = "pageable",
    }
}

impl Memory {
    /// Whether only a GPU-aware MPI may be given it.
    pub(super) fn is_on_card(self) -> bool {
        matches!(self, Self::Device | Self::Managed)
    }
}

impl Method {
    /// Whether it copies a face in this memory through the host.
    pub(super) fn is_staged(self, memory: Memory) -> bool {
        memory.is_on_card() && matches!(self, Self::Staged | Self::Pipelined)
    }
}

/// What to do. Every combination of size, memory, face and method is measured.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What an iteration does.
    pub mode: Mode,
    /// A rank's cells along x, y and z, without ghosts.
    pub sizes: Vec<[usize; 3]>,
    /// The doubles in a cell, above 0.
    pub variables: usize,
    /// The ghost layers on each side, 1 to 64.
    pub ghost: usize,
    /// The faces of a ping-pong. None stands for all.
    pub faces: Vec<Axis>,
    /// The order in memory.
    pub layout: Layout,
    /// Where the grid lives.
    pub memories: Vec<Memory>,
    /// None stands for all that can run.
    pub methods: Vec<Method>,
    /// The host's buffers for a GPU's face.
    pub staging: Staging,
    /// A pipeline's chunks, above 0, or `None` to follow the face's size.
    pub chunks: Option<usize>,
    /// The sweeps of a stencil after each exchange.
    pub compute_sweeps: u32,
    /// The timed iterations of each combination, above 0.
    pub iterations: usize,
    /// The ranks along x, y and z in an exchange, or `None` for the nearest to a cube.
    pub process_grid: Option<[u32; 3]>,
    /// Whether an MPI that cannot say so takes device pointers.
    pub assumes_gpu_aware: bool,
}
