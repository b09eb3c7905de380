//! What can be chosen about a collective, by the user and by the model.

use std::fmt;
use std::str::FromStr;

use super::Shape;

/// The user's choice. All but the first two use ours wherever it applies, however slow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    /// The model chooses among ours and the MPI's own.
    #[default]
    Auto,
    /// The MPI's own.
    Native,
    /// Knows nodes, and no level outside them.
    TwoLevel,
    /// Knows all levels.
    Multilevel,
    /// The same with [`Top::Tree`].
    Tree,
    /// The same with [`Top::Direct`].
    Direct,
    /// The same with [`Inside::SingleLeader`].
    SingleLeader,
    /// The same with [`Inside::SeveralLeaders`].
    SeveralLeaders,
    /// The same with [`Inside::Partitioned`].
    Partitioned,
}

impl Algorithm {
    /// Each one, and its name.
    pub const NAMES: [(Self, &str); 9] = [
        (Self::Auto, "auto"),
        (Self::Native, "native"),
        (Self::TwoLevel, "two-level"),
        (Self::Multilevel, "multilevel"),
        (Self::Tree, "tree"),
        (Self::Direct, "direct"),
        (Self::SingleLeader, "single-leader"),
        (Self::SeveralLeaders, "several-leaders"),
        (Self::Partitioned, "partitioned"),
    ];
}

impl fmt::Display for Algorithm {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(Self::NAMES[*self as usize].1)
    }
}

/// A name that is none of [`Algorithm::NAMES`].
#[derive(Debug, thiserror::Error)]
#[error("there is no algorithm {0:?}; choose one of {names}", names = Algorithm::NAMES.map(|it| it.1).join(", "))]
pub struct UnknownAlgorithm(String);

impl FromStr for Algorithm {
    type Err = UnknownAlgorithm;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let name = text.trim().replace('_', "-");
        let found = Self::NAMES.iter().find(|it| it.1.eq_ignore_ascii_case(&name));
        found.map(|it| it.0).ok_or_else(|| UnknownAlgorithm(text.into()))
    }
}

/// How the members on one node work together in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inside {
    /// One member combines or hands out everything.
    SingleLeader,
    /// One member of each socket or cache does so for its group, and those meet.
    SeveralLeaders,
    /// Each member combines its own part of everybody's data.
    Partitioned,
}

/// How the leaders of the outermost groups meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Top {
    /// In a tree, like those inside the groups.
    Tree,
    /// In pairs at doubling distances, which halves the latencies of an Allreduce or a Barrier.
    Doubling,
    /// Each with each, so that all links are busy at once.
    Direct,
}

/// All choices for one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Method {
    /// `None` if nodes have no shared memory, and use messages too.
    pub inside: Option<Inside>,
    /// At the outermost tier.
    pub top: Top,
    /// For each tier that uses messages, outermost first.
    pub shapes: Vec<Shape>,
    /// The most that one message holds.
    pub segment_bytes: u64,
}
