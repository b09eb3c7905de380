//! What each site means to the analyses. Sites at one place in the source share one *code*, since
//! inlining and unrolling give a line several addresses.

use rankle_trace::{CallKind, SiteId, SiteKind, Trace};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::figures::Code;
use crate::place;

/// An index into [`Codes::all`].
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct CodeId(pub u32);

impl CodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Whose entry a member of a collective needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Needs {
    Everyone,
    /// Broadcasts and scatters.
    Root,
    /// Reductions and gathers to a root.
    EveryoneAtRoot,
    Neighbours,
    /// It depends on the arguments or the algorithm.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// Starts a send or a receive.
    Transfer,
    Collective(Needs),
    /// Waits or polls for requests.
    Completion,
    Probe,
    MpiIo,
    OtherMpi,
    FileIo,
    Idle,
    /// Marks a moment, and takes no time.
    Mark(SiteKind),
}

impl Role {
    fn of_mpi(call: &str) -> Self {
        if CallKind::of(call) == CallKind::Io {
            return Self::MpiIo;
        }
        let name = call.trim_start_matches("MPI_").to_ascii_lowercase();
        // Non-blocking forms differ by their first letter.
        let is = |stems: &[&str]| {
            let plain = name.strip_prefix('i').unwrap_or(&name);
            stems.iter().any(|stem| plain.starts_with(stem))
        };
        match () {
            _ if is(&["wait", "test", "request_get", "parrived", "win_test"]) => Self::Completion,
            _ if is(&["probe", "mprobe"]) => Self::Probe,
            _ if is(&["send", "bsend", "rsend", "ssend", "recv", "mrecv", "start"]) => {
                Self::Transfer
            }
            _ if is(&["barrier", "allreduce", "allgather"]) => Self::Collective(Needs::Everyone),
            _ if is(&["alltoall", "reduce_scatter", "scan", "exscan", "win_fence"]) => {
                Self::Collective(Needs::Unknown)
            }
            _ if is(&["bcast", "scatter"]) => Self::Collective(Needs::Root),
            _ if is(&["reduce", "gather"]) => Self::Collective(Needs::EveryoneAtRoot),
            _ if is(&["neighbor_"]) => Self::Collective(Needs::Neighbours),
            _ => Self::OtherMpi,
        }
    }

    pub fn is_io(self) -> bool {
        matches!(self, Self::FileIo | Self::MpiIo)
    }

    /// Whether its calls follow the program's control flow. How many waits and polls there are
    /// depends on timing.
    pub fn is_landmark(self) -> bool {
        !matches!(self, Self::Completion | Self::Probe | Self::Idle | Self::Mark(_))
    }

    /// The same where only counts are left. The recorder merges small file calls by the clock.
    pub fn is_counted_landmark(self) -> bool {
        self.is_landmark() && self != Self::FileIo
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Meaning {
    pub role: Role,
    /// All begins and ends of a named region share the code of its first begin.
    pub code: CodeId,
}

pub(crate) struct Codes {
    by_site: Vec<Meaning>,
    pub all: Vec<Code>,
    pub roles: Vec<Role>,
}

impl Codes {
    pub fn new(trace: &Trace) -> Self {
        let mut codes = Self { by_site: Vec::new(), all: Vec::new(), roles: Vec::new() };
        let mut ids = FxHashMap::default();
        for site in trace.sites() {
            let role = match site.kind {
                SiteKind::Mpi => Role::of_mpi(&site.call),
                SiteKind::FileIo => Role::FileIo,
                SiteKind::Idle => Role::Idle,
                kind => Role::Mark(kind),
            };
            let code = Code { call: site.call.clone(), place: place::of(site) };
            let key = match site.kind {
                SiteKind::RegionBegin | SiteKind::RegionEnd => {
                    (SiteKind::RegionBegin, Code { call: site.call.clone(), ..Code::default() })
                }
                kind => (kind, code.clone()),
            };
            let code = *ids.entry(key).or_insert_with(|| {
                codes.all.push(code);
                codes.roles.push(role);
                CodeId(codes.all.len() as u32 - 1)
            });
            codes.by_site.push(Meaning { role, code });
        }
        codes
    }

    #[inline]
    pub fn of(&self, site: SiteId) -> Meaning {
        self.by_site[site.index()]
    }

    /// `None` for a site that the trace does not have.
    #[inline]
    pub fn get(&self, site: SiteId) -> Option<Meaning> {
        self.by_site.get(site.index()).copied()
    }

    pub fn code(&self, id: CodeId) -> Code {
        self.all[id.index()].clone()
    }

    pub fn role(&self, id: CodeId) -> Role {
        self.roles[id.index()]
    }

    pub fn is_region(&self, id: CodeId) -> bool {
        matches!(self.role(id), Role::Mark(SiteKind::RegionBegin | SiteKind::RegionEnd))
    }

    pub fn ids(&self) -> impl Iterator<Item = CodeId> {
        (0..self.all.len() as u32).map(CodeId)
    }
}
