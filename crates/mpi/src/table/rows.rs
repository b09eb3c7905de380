//! The rows of the table: names, what they do, and the role of each parameter.
//!
//! Names are without `MPI_`, and `+` marks one with a large-count twin.

use super::Lineage::*;
use super::Operation::*;
use super::Share::*;
use super::{Form, Function, Operation, Share};

type Row = (&'static str, Operation, &'static str);

#[rustfmt::skip]
const BLOCKING: &[Row] = &[
    ("Init", Init, "_ _"),
    ("Init_thread", Init, "_ _ _ _"),
    ("Session_init", Init, "_ _ *session"),
    ("Finalize", Finalize, ""),
    ("Session_finalize", Finalize, "*session"),
    ("Abort", Abort, "comm _"),
    // Other tools read further arguments, so all that registers can hold are passed on.
    ("Pcontrol", Control, "level _ _ _ _ _"),

    ("Send+ Bsend+ Rsend+ Ssend+", Transfer, "_ count type peer tag comm"),
    ("Recv+", Transfer, "_ _ _ source rtag comm *status"),
    ("Sendrecv+", Transfer, "_ count type peer tag _ _ _ source rtag comm *status"),
    ("Sendrecv_replace+", Transfer, "_ count type peer tag source rtag comm *status"),
    ("Probe", Probe, "source rtag comm *status"),
    ("Iprobe", Probe, "source rtag comm *flag *status"),
    ("Mprobe", Probe, "source rtag comm *message *status"),
    ("Improbe", Probe, "source rtag comm *flag *message *status"),
    ("Mrecv+", ReceiveProbed, "_ _ _ *message *status"),
    ("Buffer_flush", Plain, ""),
    ("Buffer_detach+", Plain, "_ _"),
    ("Comm_flush_buffer", Plain, "comm"),
    ("Comm_detach_buffer+", Plain, "comm _ _"),
    ("Session_flush_buffer", Plain, "_"),
    ("Session_detach_buffer+", Plain, "_ _ _"),
    ("Pready", Plain, "_ _"),
    ("Pready_list Pready_range", Plain, "_ _ _"),

    ("Start", Start, "*request"),
    ("Startall", Start, "requests *request"),
    ("Wait", Complete, "*request *status"),
    ("Test", Complete, "*request *flag *status"),
    ("Waitall", Complete, "requests *request *statuses"),
    ("Testall", Complete, "requests *request *flag *statuses"),
    ("Waitany", Complete, "requests *request *index *status"),
    ("Testany", Complete, "requests *request *index *flag *status"),
    ("Waitsome Testsome", Complete, "requests *request *indices *index *statuses"),
    ("Cancel", Cancel, "*request"),
    ("Request_free", FreeRequest, "*request"),
    ("Parrived Request_get_status", Poll, "_ _ _"),
    ("Request_get_status_all", Poll, "_ _ _ _"),
    ("Request_get_status_any Request_get_status_some", Poll, "_ _ _ _ _"),

    ("Comm_dup", Create(Copy), "comm *comm"),
    ("Comm_dup_with_info", Create(Copy), "comm _ *comm"),
    ("Comm_create Cart_sub Intercomm_merge", Create(Part), "comm _ *comm"),
    ("Comm_split", Create(Part), "comm _ _ *comm"),
    ("Comm_split_type", Create(Part), "comm _ _ _ *comm"),
    ("Cart_create Graph_create", Create(Part), "comm _ _ _ _ *comm"),
    ("Dist_graph_create", Create(Part), "comm _ _ _ _ _ _ _ *comm"),
    ("Dist_graph_create_adjacent", Create(Part), "comm _ _ _ _ _ _ _ _ *comm"),
    ("Comm_create_group", Create(Members), "comm _ tag *comm"),
    ("Comm_create_from_group", Create(Members), "_ _ _ _ *comm"),
    ("Intercomm_create", Create(Members), "comm _ _ _ _ *comm"),
    ("Intercomm_create_from_groups", Create(Members), "_ _ _ _ _ _ _ *comm"),
    ("Comm_accept Comm_connect", Create(Members), "_ _ _ comm *comm"),
    ("Comm_join", Create(Members), "_ *comm"),
    ("Comm_spawn", Create(Members), "_ _ _ _ _ comm *comm _"),
    ("Comm_spawn_multiple", Create(Members), "_ _ _ _ _ _ comm *comm _"),
    ("Comm_free Comm_disconnect", Free, "*comm"),
    ("Comm_set_info", Plain, "comm _"),
    ("Publish_name Unpublish_name Lookup_name", Plain, "_ _ _"),

    ("Win_create+", Create(Copy), "_ _ _ _ comm *win"),
    ("Win_allocate+ Win_allocate_shared+", Create(Copy), "_ _ _ comm _ *win"),
    ("Win_create_dynamic", Create(Copy), "_ comm *win"),
    ("Win_free", Free, "*win"),
    ("Put+ Get+", OneSided, "_ count type peer _ _ _ win"),
    ("Accumulate+", OneSided, "_ count type peer _ _ _ _ win"),
    // Its origin buffer means nothing with MPI_NO_OP, and its result buffer is as large.
    ("Get_accumulate+", OneSided, "_ _ _ _ count type peer _ _ _ _ win"),
    ("Fetch_and_op", OneSided, "_ _ type peer _ _ win"),
    ("Compare_and_swap", OneSided, "_ _ _ type peer _ win"),
    ("Win_lock", OneSided, "_ peer _ win"),
    ("Win_unlock Win_flush Win_flush_local", OneSided, "peer win"),
    ("Win_fence", Collective(Count), "_ win"),
    ("Win_post Win_start", Plain, "_ _ win"),
    ("Win_lock_all", Plain, "_ win"),
    ("Win_complete Win_wait Win_sync", Plain, "win"),
    ("Win_unlock_all Win_flush_all Win_flush_local_all", Plain, "win"),
    ("Win_set_info", Plain, "win _"),
    ("Win_test", Poll, "win _"),

    ("File_open", Create(Copy), "comm _ _ _ *file"),
    ("File_close", Free, "*file"),
    ("File_read+ File_read_all+", Read, "file _ _ _ *status"),
    ("File_read_shared+ File_read_ordered+", Read, "file _ _ _ *status"),
    ("File_read_at+ File_read_at_all+", Read, "file _ _ _ _ *status"),
    ("File_read_all_begin+ File_read_ordered_begin+", Plain, "file _ _ _"),
    ("File_read_at_all_begin+", Plain, "file _ _ _ _"),
    ("File_read_all_end File_read_at_all_end File_read_ordered_end", Read, "file _ *status"),
    ("File_write+ File_write_all+", Write, "file _ count type _"),
    ("File_write_shared+ File_write_ordered+", Write, "file _ count type _"),
    ("File_write_at+ File_write_at_all+", Write, "file _ _ count type _"),
    ("File_write_all_begin+ File_write_ordered_begin+", Write, "file _ count type"),
    ("File_write_at_all_begin+", Write, "file _ _ count type"),
    ("File_write_all_end File_write_at_all_end File_write_ordered_end", Plain, "file _ _"),
    ("File_sync", Plain, "file"),
    ("File_delete", Plain, "_ _"),
    ("File_get_size File_set_size File_preallocate", Plain, "file _"),
    ("File_set_info File_set_atomicity File_get_position_shared", Plain, "file _"),
    ("File_seek File_seek_shared", Plain, "file _ _"),
    ("File_set_view", Plain, "file _ _ _ _ _"),
];

/// Each has `*request` after these parameters.
#[rustfmt::skip]
const NON_BLOCKING: &[Row] = &[
    ("Isend+ Ibsend+ Irsend+ Issend+", Transfer, "_ count type peer tag comm"),
    ("Irecv+", Transfer, "_ _ _ source rtag comm"),
    ("Isendrecv+", Transfer, "_ count type peer tag _ _ _ source rtag comm"),
    ("Isendrecv_replace+", Transfer, "_ count type peer tag source rtag comm"),
    ("Imrecv+", ReceiveProbed, "_ _ _ *message"),
    ("Buffer_iflush", Plain, ""),
    ("Comm_iflush_buffer", Plain, "comm"),
    ("Session_iflush_buffer", Plain, "_"),
    ("Comm_idup", Create(Copy), "comm *comm"),
    ("Comm_idup_with_info", Create(Copy), "comm _ *comm"),
    ("Rput+ Rget+", OneSided, "_ count type peer _ _ _ win"),
    ("Raccumulate+", OneSided, "_ count type peer _ _ _ _ win"),
    ("Rget_accumulate+", OneSided, "_ _ _ _ count type peer _ _ _ _ win"),
    ("File_iread+ File_iread_all+ File_iread_shared+", Read, "file _ _ _"),
    ("File_iread_at+ File_iread_at_all+", Read, "file _ _ _ _"),
    ("File_iwrite+ File_iwrite_all+ File_iwrite_shared+", Write, "file _ count type"),
    ("File_iwrite_at+ File_iwrite_at_all+", Write, "file _ _ count type"),
];

/// Each has `*request` after these parameters.
#[rustfmt::skip]
const PERSISTENT: &[Row] = &[
    ("Send_init+ Bsend_init+ Rsend_init+ Ssend_init+", Transfer, "_ count type peer tag comm"),
    ("Recv_init+", Transfer, "_ _ _ source rtag comm"),
    ("Psend_init+", Transfer, "_ partitions count type peer tag comm _"),
    ("Precv_init+", Transfer, "_ partitions _ _ source rtag comm _"),
];

/// Each comes in all three forms: `Bcast`, `Ibcast` and `Bcast_init`.
#[rustfmt::skip]
const COLLECTIVES: &[(&str, Share, &str)] = &[
    ("Barrier", Count, "comm"),
    ("Bcast+", Count, "_ count type peer comm"),
    ("Reduce+", Count, "_ _ count type _ peer comm"),
    ("Allreduce+ Scan+ Exscan+", Count, "_ _ count type _ comm"),
    ("Reduce_scatter_block+", WholeInput, "_ _ count type _ comm"),
    ("Reduce_scatter+", WholeInput, "_ _ counts type _ comm"),
    ("Gather+", SendBlock, "buf count type _ rcount rtype peer comm"),
    ("Gatherv+", SendBlock, "buf count type _ rcounts _ rtype peer comm"),
    ("Allgather+ Neighbor_allgather+", SendBlock, "buf count type _ rcount rtype comm"),
    ("Allgatherv+ Neighbor_allgatherv+", SendBlock, "buf count type _ rcounts _ rtype comm"),
    ("Scatter+", ReceiveBlock, "_ count type rbuf rcount rtype peer comm"),
    ("Scatterv+", ReceiveBlock, "_ counts _ type rbuf rcount rtype peer comm"),
    ("Alltoall+", ToAll, "buf count type _ rcount rtype comm"),
    ("Alltoallv+", ToAll, "buf counts _ type _ rcounts _ rtype comm"),
    ("Alltoallw+", ToAll, "buf counts _ types _ rcounts _ rtypes comm"),
    ("Neighbor_alltoall+", ToNeighbours, "_ count type _ _ _ comm"),
    ("Neighbor_alltoallv+", ToNeighbours, "_ counts _ type _ _ _ _ comm"),
    ("Neighbor_alltoallw+", ToNeighbours, "_ counts _ types _ _ _ _ comm"),
];

pub(super) fn functions() -> Vec<Function> {
    let mut functions = Vec::new();
    let mut add = |(names, operation, parameters): Row, form, spell: fn(&str) -> String, more| {
        for name in names.split_whitespace() {
            let full_name = format!("MPI_{}", spell(name.trim_end_matches('+')));
            let parameters = format!("{parameters} {more}");
            functions.push(Function::new(
                full_name,
                operation,
                form,
                &parameters,
                name.ends_with('+'),
            ));
        }
    };
    BLOCKING.iter().for_each(|row| add(*row, Form::Blocking, str::to_owned, ""));
    NON_BLOCKING.iter().for_each(|row| add(*row, Form::NonBlocking, str::to_owned, "*request"));
    PERSISTENT.iter().for_each(|row| add(*row, Form::Persistent, str::to_owned, "*request"));
    for &(names, share, parameters) in COLLECTIVES {
        let row = (names, Collective(share), parameters);
        add(row, Form::Blocking, str::to_owned, "");
        add(row, Form::NonBlocking, |name| format!("I{}", name.to_lowercase()), "*request");
        add(row, Form::Persistent, |name| format!("{name}_init"), "_ *request");
    }
    functions
}
