//! MPI's functions, however a tool spells them, and what each can do with a message.

use std::sync::LazyLock;

use rankle_mpi::table::{Form, Function, Operation, functions};
use rustc_hash::FxHashMap;

/// Queries that tools trace and Rankle's recorder does not.
const QUERIES: [&str; 12] = [
    "MPI_Comm_rank",
    "MPI_Comm_size",
    "MPI_Wtime",
    "MPI_Initialized",
    "MPI_Get_count",
    "MPI_Get_processor_name",
    "MPI_Type_commit",
    "MPI_Type_free",
    "MPI_Type_size",
    "MPI_Cart_shift",
    "MPI_Cart_coords",
    "MPI_Cart_rank",
];

/// The first words of the other such functions. Programs have timers like `MPI_Total` too.
const FAMILIES: &str = "Abi Abort Add Address Aint Alloc Attr Buffer Cancel Cart Cartdim Close Comm Dims Dist \
    Errhandler Error File Finalized Free Get Graph Graphdims Grequest Group Info Intercomm Is Keyval Lookup \
    Message Op Open Pack Pcontrol Publish Query Reduce Register Remove Request Session Status T Test Topo \
    Type Unpack Unpublish Win Wtick";

fn function(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<FxHashMap<&str, &Function>> =
        LazyLock::new(|| functions().iter().map(|it| (it.name.as_str(), it)).collect());
    BY_NAME.get(name).copied()
}

/// The C spelling, if it names an MPI function. In small letters it must be a known one, since
/// programs call their own routines `mpi_exchange`.
pub(crate) fn mpi_spelling(name: &str) -> Option<String> {
    // A buffer of fixed width is padded with spaces or zeros.
    let name = name.replace('\0', " ");
    // TAU writes "MPI_Send() C", and others the whole signature.
    let name = name.split('(').next()?.trim();
    let name = name.strip_prefix("int ").unwrap_or(name);
    let name = name.strip_prefix(['P', 'p']).unwrap_or(name);
    let (prefix, rest) = name.split_at_checked(4).filter(|it| it.0.eq_ignore_ascii_case("MPI_"))?;
    if !rest.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return None;
    }
    let lower = rest.trim_end_matches('_').to_ascii_lowercase();
    let stem = ["_f08ts", "_f08", "_fts", "_f"].iter().find_map(|it| lower.strip_suffix(it));
    let stem = stem.unwrap_or(&lower);
    let (first, others) = stem.strip_suffix("_c").unwrap_or(stem).split_at_checked(1)?;
    let spelt = format!("MPI_{}{others}", first.to_ascii_uppercase());
    let is_known = function(&spelt).is_some() || QUERIES.contains(&spelt.as_str());
    let family = spelt[4..].split('_').next();
    let is_likely = prefix == "MPI_" && FAMILIES.split(' ').any(|it| Some(it) == family);
    (is_known || is_likely).then_some(spelt)
}

/// What the calls of one function may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Ability {
    pub sends: bool,
    pub posts: bool,
    pub receives: bool,
    /// It waits or tests for requests.
    pub completes: bool,
    /// It starts what a later call completes.
    pub starts: bool,
    /// One call may hold several messages in one direction.
    pub many: bool,
    pub is_collective: bool,
    pub is_init: bool,
    pub is_finalize: bool,
}

impl Ability {
    pub fn of(name: &str) -> Self {
        let function = function(name).filter(|it| it.form != Form::Persistent);
        let Some(&Function { operation, form, .. }) = function else { return Self::default() };
        let has = |part: &str| name.to_ascii_lowercase().contains(part);
        let is_transfer = matches!(operation, Operation::Transfer | Operation::ReceiveProbed);
        let (is_start, completes) =
            (operation == Operation::Start, operation == Operation::Complete);
        let starts = form == Form::NonBlocking || is_start;
        Self {
            sends: is_start || is_transfer && has("send"),
            posts: is_start || is_transfer && has("recv"),
            receives: completes || is_transfer && has("recv") && !starts,
            completes,
            starts,
            many: (is_start || completes) && (has("all") || has("some")),
            is_collective: matches!(operation, Operation::Collective(_)) && !has("fence"),
            is_init: operation == Operation::Init,
            is_finalize: operation == Operation::Finalize,
        }
    }
}

#[test]
fn spellings() {
    for name in [
        "MPI_Send",
        "PMPI_Send",
        "mpi_send_",
        "MPI_SEND",
        "MPI_Send_c",
        "pmpi_send_f08_",
        "MPI_Send() C",
        "MPI_Send\0\0",
        "int MPI_Send(void *, int)",
    ] {
        assert_eq!(mpi_spelling(name).as_deref(), Some("MPI_Send"), "{name}");
    }
    assert_eq!(mpi_spelling("MPI_Type_dup").as_deref(), Some("MPI_Type_dup"));
    for name in ["mpi_exchange_halo", "MPI_", "MPI_Solver", "MPI_Send and more", "MPIé_", "send"] {
        assert_eq!(mpi_spelling(name), None, "{name}");
    }
}
