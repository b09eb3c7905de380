//! The layouts and constants in which the MPI families differ.

/// `MPI_UNDEFINED`, the same in every family.
pub const UNDEFINED: i32 = -32766;

/// The size of the largest `MPI_Status`.
pub const MAX_STATUS_BYTES: usize = 32;

/// A predefined handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Predefined {
    /// A fixed number.
    Value(usize),
    /// The address of this symbol.
    Symbol(&'static str),
}

/// One family's binary interface. Each field is the `MPI_` constant of its name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Abi {
    pub name: &'static str,
    /// The size of every handle but `MPI_File`, which is a pointer everywhere.
    pub handle_bytes: usize,
    pub status_bytes: usize,
    /// Where `MPI_SOURCE` lies in a status. `MPI_TAG` follows it.
    pub status_source_offset: usize,
    /// Also `MPI_STATUSES_IGNORE`.
    pub status_ignore: usize,
    pub in_place: usize,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub err_truncate: i32,
    pub err_other: i32,
    pub cart: i32,
    pub graph: i32,
    pub dist_graph: i32,
    pub thread_funneled: i32,
    pub order_c: i32,
    /// Whether completing an `MPI_Isendrecv` tells what was received.
    pub fills_isendrecv_status: bool,
    pub comm_world: Predefined,
    pub comm_self: Predefined,
    pub comm_null: Predefined,
    pub request_null: Predefined,
    pub datatype_null: Predefined,
    pub byte: Predefined,
    pub double: Predefined,
    pub packed: Predefined,
    pub errors_return: Predefined,
}

/// Open MPI and its derivatives.
pub const OPEN_MPI: Abi = Abi {
    name: "Open MPI",
    handle_bytes: 8,
    status_bytes: 24,
    status_source_offset: 0,
    status_ignore: 0,
    in_place: 1,
    any_source: -1,
    any_tag: -1,
    proc_null: -2,
    err_truncate: 15,
    err_other: 16,
    cart: 1,
    graph: 2,
    dist_graph: 3,
    thread_funneled: 1,
    order_c: 0,
    fills_isendrecv_status: true,
    comm_world: Predefined::Symbol("ompi_mpi_comm_world"),
    comm_self: Predefined::Symbol("ompi_mpi_comm_self"),
    comm_null: Predefined::Symbol("ompi_mpi_comm_null"),
    request_null: Predefined::Symbol("ompi_request_null"),
    datatype_null: Predefined::Symbol("ompi_mpi_datatype_null"),
    byte: Predefined::Symbol("ompi_mpi_byte"),
    double: Predefined::Symbol("ompi_mpi_double"),
    packed: Predefined::Symbol("ompi_mpi_packed"),
    errors_return: Predefined::Symbol("ompi_mpi_errors_return"),
};

/// MPICH and those that keep its ABI: Intel MPI, MVAPICH, Cray MPICH, ParaStation MPI.
pub const MPICH: Abi = Abi {
    name: "MPICH",
    handle_bytes: 4,
    status_bytes: 20,
    status_source_offset: 8,
    status_ignore: 1,
    in_place: usize::MAX,
    any_source: -2,
    any_tag: -1,
    proc_null: -1,
    err_truncate: 14,
    err_other: 15,
    cart: 2,
    graph: 1,
    dist_graph: 3,
    thread_funneled: 1,
    order_c: 56,
    fills_isendrecv_status: false,
    comm_world: Predefined::Value(0x4400_0000),
    comm_self: Predefined::Value(0x4400_0001),
    comm_null: Predefined::Value(0x0400_0000),
    request_null: Predefined::Value(0x2c00_0000),
    datatype_null: Predefined::Value(0x0c00_0000),
    byte: Predefined::Value(0x4c00_010d),
    double: Predefined::Value(0x4c00_080b),
    packed: Predefined::Value(0x4c00_010f),
    errors_return: Predefined::Value(0x5400_0001),
};

/// The standard ABI of MPI 5.
pub const STANDARD: Abi = Abi {
    name: "standard ABI",
    handle_bytes: 8,
    status_bytes: 32,
    status_source_offset: 0,
    status_ignore: 0,
    in_place: 1,
    any_source: -1,
    any_tag: -2,
    proc_null: -3,
    err_truncate: 15,
    err_other: 16,
    cart: 211,
    graph: 212,
    dist_graph: 213,
    thread_funneled: 1024,
    order_c: 12,
    fills_isendrecv_status: false,
    comm_world: Predefined::Value(0x101),
    comm_self: Predefined::Value(0x102),
    comm_null: Predefined::Value(0x100),
    request_null: Predefined::Value(0x180),
    datatype_null: Predefined::Value(0x200),
    byte: Predefined::Value(0x247),
    double: Predefined::Value(0x214),
    packed: Predefined::Value(0x207),
    errors_return: Predefined::Value(0x143),
};
