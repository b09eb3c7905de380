//! The numbers that Extrae gives to event types, states and MPI functions, on which Paraver's
//! configurations depend, and those that Rankle adds.

use std::ops::RangeInclusive;

pub const SAMPLED_FUNCTION: u64 = 30_000_000;
pub const SAMPLED_LINE: u64 = 30_000_100;
/// Those two types count up with the frame's depth.
pub const SAMPLED_DEPTHS: u64 = 100;
pub const APPLICATION: u64 = 40_000_001;
pub const FILE_IO: u64 = 40_000_004;
pub const HARDWARE_COUNTERS: RangeInclusive<u64> = 42_000_000..=49_999_999;
pub const POINT_TO_POINT: u64 = 50_000_001;
pub const COLLECTIVE: u64 = 50_000_002;
pub const OTHER_MPI: u64 = 50_000_003;
pub const ONE_SIDED: u64 = 50_000_004;
pub const MPI_IO: u64 = 50_000_005;
pub const SENT_BYTES: u64 = 50_100_001;
pub const RECEIVED_BYTES: u64 = 50_100_002;
pub const IS_ROOT: u64 = 50_100_003;
pub const COMMUNICATOR: u64 = 50_100_004;
pub const PARALLEL: u64 = 60_000_001;
pub const LOCK: u64 = 60_000_006;
pub const PARALLEL_FUNCTION: u64 = 60_000_018;
pub const USER_FUNCTION: u64 = 60_000_019;
/// Of those functions, and of tasks.
pub const FUNCTION_LINES: RangeInclusive<u64> = 60_000_100..=60_000_199;
pub const CALLER: u64 = 70_000_001;
pub const CALLER_LINE: u64 = 80_000_001;

/// Rankle's regions, counting up with their depth.
pub const OWN_REGION: u64 = 90_000_000;
/// Its idle time, file I/O and marks.
pub const OWN_CALL: u64 = 90_100_000;
pub const OWN_COUNT: u64 = 90_100_001;
pub const OWN_READ_BYTES: u64 = 90_100_002;
pub const OWN_WRITTEN_BYTES: u64 = 90_100_003;
pub const OWN_ONE_SIDED_BYTES: u64 = 90_100_004;
/// Its counters, counting up with their number.
pub const OWN_COUNTER: u64 = 47_000_000;
pub const OWN_LEVEL: u64 = 92_000_000;

pub const RUNNING: u64 = 1;

#[rustfmt::skip]
pub const STATES: [&str; 21] = [
    "Idle", "Running", "Not created", "Waiting a message", "Blocking Send", "Synchronization",
    "Test/Probe", "Scheduling and Fork/Join", "Wait/WaitAll", "Blocked", "Immediate Send",
    "Immediate Receive", "I/O", "Group Communication", "Tracing Disabled", "Others", "Send Receive",
    "Memory transfer", "Profiling", "On-line analysis", "Remote memory access",
];

/// From value 1 on, without `MPI_`.
const FUNCTIONS: &str = "\
    Send Recv Isend Irecv Wait Waitall Bcast Barrier Reduce Allreduce Alltoall Alltoallv Gather \
    Gatherv Scatter Scatterv Allgather Allgatherv Comm_rank Comm_size Comm_create Comm_dup \
    Comm_split Comm_group Comm_free Comm_remote_group Comm_remote_size Comm_test_inter Comm_compare \
    Scan Init Finalize Bsend Ssend Rsend Ibsend Issend Irsend Test Cancel Sendrecv Sendrecv_replace \
    Cart_create Cart_shift Cart_coords Cart_get Cart_map Cart_rank Cart_sub Cartdim_get Dims_create \
    Graph_get Graph_map Graph_create Graph_neighbors Graphdims_get Graph_neighbors_count Topo_test \
    Waitany Waitsome Probe Iprobe Win_create Win_free Put Get Accumulate Win_fence Win_start \
    Win_complete Win_post Win_wait Win_test Win_lock Win_unlock Pack Unpack Op_create Op_free \
    Reduce_scatter Attr_delete Attr_get Attr_put Group_difference Group_excl Group_free Group_incl \
    Group_intersection Group_rank Group_range_excl Group_range_incl Group_size \
    Group_translate_ranks Group_union Group_compare Intercomm_create Intercomm_merge Keyval_free \
    Keyval_create Abort Error_class Errhandler_create Errhandler_free Errhandler_get Error_string \
    Errhandler_set Get_processor_name Initialized Wtick Wtime Address Bsend_init Buffer_attach \
    Buffer_detach Request_free Recv_init Send_init Get_count Get_elements Pack_size Rsend_init \
    Ssend_init Start Startall Testall Testany Test_cancelled Testsome Type_commit Type_contiguous \
    Type_extent Type_free Type_hindexed Type_hvector Type_indexed Type_lb Type_size Type_struct \
    Type_ub Type_vector File_open File_close File_read File_read_all File_write File_write_all \
    File_read_at File_read_at_all File_write_at File_write_at_all Comm_spawn Comm_spawn_multiple \
    Request_get_status Ireduce Iallreduce Ibarrier Ibcast Ialltoall Ialltoallv Iallgather \
    Iallgatherv Igather Igatherv Iscatter Iscatterv Ireduce_scatter Iscan";

pub fn function_name(value: u64) -> Option<String> {
    let name = FUNCTIONS.split(' ').nth(usize::try_from(value).ok()?.checked_sub(1)?)?;
    Some(format!("MPI_{name}"))
}

pub fn function_value(name: &str) -> Option<u64> {
    let name = name.strip_prefix("MPI_")?;
    FUNCTIONS.split(' ').position(|it| it == name).map(|at| at as u64 + 1)
}
