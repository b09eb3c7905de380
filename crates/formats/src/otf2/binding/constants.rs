//! The constants of libotf2 that we use, named without their `OTF2_`.

macro_rules! constants {
    ($($type:ty { $($name:ident = $value:expr),* $(,)? })*) => {
        $($(pub(crate) const $name: $type = $value;)*)*

        /// For the test against the headers.
        #[cfg(test)]
        pub(super) const ALL: &[(&str, u64)] = &[$($((stringify!($name), $name as u64),)*)*];
    };
}

constants! {
    u64 {
        UNDEFINED_UINT64 = u64::MAX,
        CHUNK_SIZE_MIN = 256 << 10,
        CHUNK_SIZE_MAX = 16 << 20,
    }
    i64 {
        UNDEFINED_INT64 = i64::MIN,
    }
    u32 {
        UNDEFINED_UINT32 = u32::MAX,
        COLLECTIVE_ROOT_THIS_GROUP = u32::MAX - 2,
        GROUP_FLAG_GLOBAL_MEMBERS = 1,
        IO_OPERATION_FLAG_NON_BLOCKING = 1,
        IO_HANDLE_FLAG_PRE_CREATED = 1,
    }
    u8 {
        FILEMODE_WRITE = 0,
        SUBSTRATE_POSIX = 1,
        COMPRESSION_NONE = 1,
        FLUSH = 1,
        MAPPING_REGION = 3,
        MAPPING_COMM = 6,
        TYPE_UINT64 = 4,
        TYPE_INT64 = 8,
        TYPE_DOUBLE = 10,
        TYPE_SOURCE_CODE_LOCATION = 20,
        TYPE_CALLING_CONTEXT = 21,
        PARADIGM_USER = 1,
        PARADIGM_COMPILER = 2,
        PARADIGM_OPENMP = 3,
        PARADIGM_MPI = 4,
        PARADIGM_SAMPLING = 21,
        PARADIGM_NONE = 22,
        PARADIGM_CLASS_PROCESS = 0,
        SYSTEM_TREE_DOMAIN_SHARED_MEMORY = 1,
        LOCATION_GROUP_TYPE_PROCESS = 1,
        LOCATION_GROUP_TYPE_ACCELERATOR = 2,
        LOCATION_TYPE_CPU_THREAD = 1,
        LOCATION_TYPE_ACCELERATOR_STREAM = 2,
        LOCATION_TYPE_METRIC = 3,
        REGION_ROLE_FUNCTION = 1,
        REGION_ROLE_CODE = 4,
        REGION_ROLE_PARALLEL = 5,
        REGION_ROLE_BARRIER = 15,
        REGION_ROLE_IMPLICIT_BARRIER = 16,
        REGION_ROLE_TASK_WAIT = 22,
        REGION_ROLE_COLL_ONE2ALL = 23,
        REGION_ROLE_COLL_ALL2ONE = 24,
        REGION_ROLE_COLL_ALL2ALL = 25,
        REGION_ROLE_COLL_OTHER = 26,
        REGION_ROLE_FILE_IO = 27,
        REGION_ROLE_POINT2POINT = 28,
        REGION_ROLE_THREAD_WAIT = 33,
        REGION_ROLE_FILE_IO_METADATA = 38,
        GROUP_TYPE_COMM_LOCATIONS = 4,
        GROUP_TYPE_COMM_GROUP = 5,
        GROUP_TYPE_COMM_SELF = 6,
        BASE_BINARY = 0,
        BASE_DECIMAL = 1,
        METRIC_TYPE_OTHER = 0,
        METRIC_ASYNCHRONOUS = 2,
        METRIC_ACCUMULATED_START = 0,
        METRIC_ABSOLUTE_POINT = 17,
        METRIC_ACCUMULATED_POINT = 16,
        METRIC_ACCUMULATED_LAST = 32,
        RECORDER_KIND_CPU = 2,
        INTERRUPT_GENERATOR_MODE_TIME = 0,
        IO_PARADIGM_CLASS_SERIAL = 0,
        IO_ACCESS_MODE_READ_WRITE = 2,
        IO_OPERATION_MODE_READ = 0,
        IO_OPERATION_MODE_WRITE = 1,
        MEASUREMENT_OFF = 2,
        COLLECTIVE_OP_BARRIER = 0,
        COLLECTIVE_OP_BCAST = 1,
        COLLECTIVE_OP_GATHER = 2,
        COLLECTIVE_OP_GATHERV = 3,
        COLLECTIVE_OP_SCATTER = 4,
        COLLECTIVE_OP_SCATTERV = 5,
        COLLECTIVE_OP_ALLGATHER = 6,
        COLLECTIVE_OP_ALLGATHERV = 7,
        COLLECTIVE_OP_ALLTOALL = 8,
        COLLECTIVE_OP_ALLTOALLV = 9,
        COLLECTIVE_OP_ALLTOALLW = 10,
        COLLECTIVE_OP_ALLREDUCE = 11,
        COLLECTIVE_OP_REDUCE = 12,
        COLLECTIVE_OP_REDUCE_SCATTER = 13,
        COLLECTIVE_OP_SCAN = 14,
        COLLECTIVE_OP_EXSCAN = 15,
        COLLECTIVE_OP_REDUCE_SCATTER_BLOCK = 16,
        COLLECTIVE_OP_CREATE_HANDLE = 17,
    }
}
