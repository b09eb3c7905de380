//! What each site means to a replay, and the sites that overlapping adds.

use rankle_topology::schedule::Collective;
use rankle_trace::{CallKind, Site, SiteId, SiteKind, Trace};

/// When a send is done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    /// By its size.
    #[default]
    Standard,
    /// Not before its receive is posted.
    Synchronous,
    /// At once, and it travels whatever both ranks do, as one of so many parts of a message.
    Unattended { parts: u8 },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Class {
    /// Starts sends or receives.
    Transfer {
        mode: Mode,
        blocks: bool,
    },
    /// Waits or polls for requests.
    Completion,
    Probe,
    Collective(Collective),
    Fence,
    OneSided,
    /// Makes or frees communicators and the like.
    Setup,
    Finalize,
    Io {
        is_collective: bool,
    },
    /// Nothing changes its time.
    Kept,
    #[default]
    Mark,
}

const COLLECTIVES: [(&str, Collective); 17] = [
    ("barrier", Collective::Barrier),
    ("bcast", Collective::Bcast),
    ("reduce_scatter", Collective::ReduceScatter),
    ("reduce", Collective::Reduce),
    ("allreduce", Collective::Allreduce),
    ("scan", Collective::Scan),
    ("exscan", Collective::Scan),
    ("gatherv", Collective::Gatherv),
    ("gather", Collective::Gather),
    ("scatterv", Collective::Scatterv),
    ("scatter", Collective::Scatter),
    ("allgatherv", Collective::Allgatherv),
    ("allgather", Collective::Allgather),
    ("alltoallv", Collective::Alltoallv),
    ("alltoallw", Collective::Alltoallv),
    ("alltoall", Collective::Alltoall),
    ("neighbor_allgather", Collective::NeighbourAllgather),
];

/// Any other call may hold a wait for a partner that the trace does not name, as `MPI_Win_wait` does.
const SETUP: [&str; 12] = [
    "comm_",
    "intercomm_",
    "cart_",
    "graph_",
    "dist_graph_",
    "group_",
    "type_",
    "win_create",
    "win_allocate",
    "win_free",
    "request_free",
    "cancel",
];

fn class_of_mpi(call: &str, hides_posts: bool) -> Class {
    let name = call.trim_start_matches("MPI_").to_ascii_lowercase();
    let (plain, blocks) = name.strip_prefix('i').map_or((&name[..], true), |rest| (rest, false));
    let is = |stems: &[&str]| stems.iter().any(|stem| plain.starts_with(stem));
    let unattended = Mode::Unattended { parts: 1 };
    let transfer =
        |mode| Class::Transfer { mode: if hides_posts { unattended } else { mode }, blocks };
    match CallKind::of(call) {
        CallKind::Lifetime if name == "finalize" => Class::Finalize,
        CallKind::Lifetime => Class::Kept,
        CallKind::Io => Class::Io { is_collective: name.ends_with("_all") },
        _ if is(&["wait", "test", "request_get", "parrived"]) => Class::Completion,
        _ if is(&["probe", "mprobe"]) => Class::Probe,
        _ if is(&["ssend"]) => transfer(Mode::Synchronous),
        _ if is(&["bsend"]) => transfer(unattended),
        _ if is(&["send", "rsend", "recv", "mrecv", "start"]) => transfer(Mode::Standard),
        _ if is(&["win_fence"]) => Class::Fence,
        _ if is(&["put", "get", "rput", "rget", "accumulate", "raccumulate"])
            || is(&["fetch_and_op", "compare_and_swap", "win_unlock", "win_flush"]) =>
        {
            Class::OneSided
        }
        _ if is(&["neighbor_alltoall"]) => Class::Collective(Collective::NeighbourAlltoall),
        _ if is(&["reduce_local"]) => Class::Kept,
        _ if SETUP.iter().any(|stem| name.starts_with(stem)) => Class::Setup,
        _ => (COLLECTIVES.iter().find(|(stem, _)| plain.starts_with(stem)))
            .map_or(Class::Kept, |(_, collective)| Class::Collective(*collective)),
    }
}

/// The collective of a site, unless its call only starts or prepares one.
pub(crate) fn blocking_collective(site: &Site) -> Option<Collective> {
    let blocks = !site.call.starts_with("MPI_I") && !site.call.ends_with("_init");
    match class_of_mpi(&site.call, false) {
        Class::Collective(collective) if blocks && site.kind == SiteKind::Mpi => Some(collective),
        _ => None,
    }
}

pub(crate) struct Meanings {
    classes: Vec<Class>,
    blocking_collectives: Vec<bool>,
    /// What a collective is taken for if its call does not say, as `MPI_Start` does not.
    pub unnamed_collective: Collective,
    pub has_cancels: bool,
    /// Whether one request can stand for a send and a receive.
    pub has_twins: bool,
}

impl Meanings {
    pub fn new(trace: &Trace) -> Self {
        let has = |name: &str| trace.sites().iter().any(|site| site.call == name);
        // A receive would seem to be posted only when it is waited for.
        let hides_posts = trace.lacks().requests && (has("MPI_Irecv") || has("MPI_Recv_init"));
        let class = |site: &Site| match site.kind {
            SiteKind::Mpi => class_of_mpi(&site.call, hides_posts),
            SiteKind::Message => {
                Class::Transfer { mode: Mode::Unattended { parts: 1 }, blocks: false }
            }
            SiteKind::FileIo => Class::Io { is_collective: false },
            SiteKind::Idle => Class::Kept,
            _ => Class::Mark,
        };
        let classes = Vec::from_iter(trace.sites().iter().map(class));
        let mut persistent = trace.sites().iter().zip(&classes).filter_map(|it| match it {
            (site, Class::Collective(collective)) if site.call.ends_with("_init") => {
                Some(*collective)
            }
            _ => None,
        });
        let only = persistent.next().filter(|first| persistent.all(|it| it == *first));
        let unnamed_collective = only.unwrap_or(Collective::Alltoallv);
        Self {
            classes,
            blocking_collectives: Vec::from_iter(
                trace.sites().iter().map(|site| blocking_collective(site).is_some()),
            ),
            unnamed_collective,
            has_cancels: has("MPI_Cancel"),
            has_twins: has("MPI_Isendrecv") || has("MPI_Isendrecv_replace"),
        }
    }

    #[inline]
    pub fn is_blocking_collective(&self, site: SiteId) -> bool {
        self.blocking_collectives.get(site.index()) == Some(&true)
    }

    #[inline]
    pub fn class(&self, site: SiteId) -> Class {
        match self.classes.get(site.index()) {
            Some(&class) => class,
            None => match (site.index() / self.classes.len()) as u8 {
                WAIT => Class::Completion,
                parts => Class::Transfer { mode: Mode::Unattended { parts }, blocks: false },
            },
        }
    }
}

/// The sites of chunks follow the trace's own: a copy of them all for waits, and one for the sends
/// of messages with each number of chunks.
const WAIT: u8 = 1;

pub(crate) fn chunk_wait_site(trace: &Trace, original: SiteId) -> SiteId {
    chunk_send_site(trace, original, WAIT.into())
}

pub(crate) fn chunk_send_site(trace: &Trace, original: SiteId, chunks: u64) -> SiteId {
    SiteId(original.0 + trace.sites().len() as u32 * chunks as u32)
}

/// What a replayed call's site stands for, also where overlapping has added the call.
pub fn site_of(trace: &Trace, site: SiteId) -> Site {
    let count = trace.sites().len();
    let original = trace.sites()[site.index() % count].clone();
    match (site.index() / count) as u8 {
        0 => original,
        WAIT => Site { kind: SiteKind::Mpi, call: "MPI_Wait".into(), ..original },
        _ => Site { kind: SiteKind::Mpi, call: "MPI_Ibsend".into(), ..original },
    }
}
