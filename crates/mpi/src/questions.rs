//! The local MPI functions that are called on the program's behalf.
//!
//! All are looked up before the first is needed. A look-up takes the loader's lock, which another
//! thread may hold while a library's constructor is in MPI.

use std::ffi::{CStr, c_int};

use crate::loaded::Object;

/// Each of these functions takes at most five integers or pointers.
pub(crate) type Query = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> c_int;

pub(crate) fn query(library: &Object, name: &CStr) -> Option<Query> {
    // SAFETY: Only functions of that kind are asked for.
    library.symbol(name).map(|address| unsafe { std::mem::transmute::<usize, Query>(address) })
}

macro_rules! questions {
    ($($question:ident $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Ask { $($question,)* }

        /// Each one's function, by its number, if the library has it.
        pub(crate) fn look_up_all(library: &Object) -> Vec<Option<Query>> {
            vec![$(query(library, $name),)*]
        }
    };
}

questions! {
    CartGet c"PMPI_Cart_get",
    CartShift c"PMPI_Cart_shift",
    CartdimGet c"PMPI_Cartdim_get",
    CommGroup c"PMPI_Comm_group",
    CommRank c"PMPI_Comm_rank",
    CommRemoteGroup c"PMPI_Comm_remote_group",
    CommRemoteSize c"PMPI_Comm_remote_size",
    CommSize c"PMPI_Comm_size",
    CommTestInter c"PMPI_Comm_test_inter",
    DistGraphNeighborsCount c"PMPI_Dist_graph_neighbors_count",
    ErrorClass c"PMPI_Error_class",
    GetLibraryVersion c"PMPI_Get_library_version",
    GraphNeighborsCount c"PMPI_Graph_neighbors_count",
    GroupFree c"PMPI_Group_free",
    GroupFromSessionPset c"PMPI_Group_from_session_pset",
    GroupRank c"PMPI_Group_rank",
    GroupSize c"PMPI_Group_size",
    GroupTranslateRanks c"PMPI_Group_translate_ranks",
    TestCancelled c"PMPI_Test_cancelled",
    TopoTest c"PMPI_Topo_test",
    TypeGetExtent c"PMPI_Type_get_extent",
    TypeGetTrueExtent c"PMPI_Type_get_true_extent",
}
