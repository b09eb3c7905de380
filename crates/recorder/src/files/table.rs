//! The functions of the C library that the agent exports. Its build script reads this file too.

/// What a function does, and how it tells the amount.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Returns the file.
    Open,
    Close,
    /// Returns the bytes or, for a stream, the items whose size comes two words before it.
    Read,
    Write,
    /// Only its time matters.
    Sync,
    /// Ends what the descriptor stood for. It is not recorded.
    Replace,
}

/// Which argument names the file. For `Open` the result does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handle {
    Descriptor(usize),
    Stream(usize),
}

use Handle::{Descriptor, Stream};
use Operation::{Close, Open, Read, Replace, Sync, Write};

/// The symbol, its plain name, its number of arguments, what it does, and to what.
pub type Row = (&'static std::ffi::CStr, &'static str, usize, Operation, Handle);

/// Every glibc since 2.26 has all of these, each in one version on 64-bit machines.
pub const FUNCTIONS: &[Row] = &[
    (c"open", "open", 3, Open, Descriptor(0)),
    (c"open64", "open", 3, Open, Descriptor(0)),
    (c"__open_2", "open", 2, Open, Descriptor(0)),
    (c"__open64_2", "open", 2, Open, Descriptor(0)),
    (c"openat", "openat", 4, Open, Descriptor(0)),
    (c"openat64", "openat", 4, Open, Descriptor(0)),
    (c"__openat_2", "openat", 3, Open, Descriptor(0)),
    (c"__openat64_2", "openat", 3, Open, Descriptor(0)),
    (c"creat", "creat", 2, Open, Descriptor(0)),
    (c"creat64", "creat", 2, Open, Descriptor(0)),
    (c"close", "close", 1, Close, Descriptor(0)),
    (c"read", "read", 3, Read, Descriptor(0)),
    (c"__read_chk", "read", 4, Read, Descriptor(0)),
    (c"pread", "pread", 4, Read, Descriptor(0)),
    (c"pread64", "pread", 4, Read, Descriptor(0)),
    (c"__pread_chk", "pread", 5, Read, Descriptor(0)),
    (c"__pread64_chk", "pread", 5, Read, Descriptor(0)),
    (c"readv", "readv", 3, Read, Descriptor(0)),
    (c"preadv", "preadv", 4, Read, Descriptor(0)),
    (c"preadv64", "preadv", 4, Read, Descriptor(0)),
    (c"preadv2", "preadv2", 5, Read, Descriptor(0)),
    (c"preadv64v2", "preadv2", 5, Read, Descriptor(0)),
    (c"write", "write", 3, Write, Descriptor(0)),
    (c"pwrite", "pwrite", 4, Write, Descriptor(0)),
    (c"pwrite64", "pwrite", 4, Write, Descriptor(0)),
    (c"writev", "writev", 3, Write, Descriptor(0)),
    (c"pwritev", "pwritev", 4, Write, Descriptor(0)),
    (c"pwritev64", "pwritev", 4, Write, Descriptor(0)),
    (c"pwritev2", "pwritev2", 5, Write, Descriptor(0)),
    (c"pwritev64v2", "pwritev2", 5, Write, Descriptor(0)),
    (c"fsync", "fsync", 1, Sync, Descriptor(0)),
    (c"fdatasync", "fdatasync", 1, Sync, Descriptor(0)),
    (c"dup2", "dup2", 2, Replace, Descriptor(1)),
    (c"dup3", "dup3", 3, Replace, Descriptor(1)),
    (c"fopen", "fopen", 2, Open, Stream(0)),
    (c"fopen64", "fopen", 2, Open, Stream(0)),
    (c"fclose", "fclose", 1, Close, Stream(0)),
    (c"fread", "fread", 4, Read, Stream(3)),
    (c"__fread_chk", "fread", 5, Read, Stream(4)),
    (c"fwrite", "fwrite", 4, Write, Stream(3)),
    (c"fflush", "fflush", 1, Sync, Stream(0)),
    (c"pclose", "pclose", 1, Replace, Stream(0)),
];
