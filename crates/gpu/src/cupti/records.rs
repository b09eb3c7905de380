//! CUPTI's activity records. Each release may append to them, so only their beginnings are
//! declared, which a test compares with the headers.

use std::ffi::{CStr, c_char, c_int};

macro_rules! constants {
    ($($name:ident = $value:literal,)*) => {
        $(pub(super) const $name: c_int = $value;)*
        #[cfg(feature = "testing")]
        pub(crate) const CONSTANTS: &[(&str, c_int)] = &[$((stringify!($name), $value)),*];
    };
}

constants! {
    CUPTI_ERROR_MAX_LIMIT_REACHED = 12,
    CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,
    CUPTI_ACTIVITY_FLAG_FLUSH_FORCED = 1,
    CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM = 1,
    CUPTI_ACTIVITY_KIND_MEMCPY = 1,
    CUPTI_ACTIVITY_KIND_MEMSET = 2,
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL = 10,
    CUPTI_ACTIVITY_KIND_MARKER = 12,
    CUPTI_ACTIVITY_KIND_MEMCPY2 = 22,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION = 38,
    CUPTI_ACTIVITY_MEMCPY_KIND_HTOD = 1,
    CUPTI_ACTIVITY_MEMCPY_KIND_DTOH = 2,
    CUPTI_ACTIVITY_MEMCPY_KIND_HTOA = 3,
    CUPTI_ACTIVITY_MEMCPY_KIND_ATOH = 4,
    CUPTI_ACTIVITY_MEMCPY_KIND_HTOH = 9,
    CUPTI_ACTIVITY_MEMCPY_KIND_PTOP = 10,
    CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE = 1,
    CUPTI_ACTIVITY_MEMORY_KIND_PINNED = 2,
    CUPTI_ACTIVITY_MEMORY_KIND_DEVICE = 3,
    CUPTI_ACTIVITY_MEMORY_KIND_ARRAY = 4,
    CUPTI_ACTIVITY_MEMORY_KIND_MANAGED = 5,
    CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC = 6,
    CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC = 7,
    CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE = 1,
    CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE = 3,
    CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE = 4,
    CUPTI_ACTIVITY_FLAG_MARKER_START = 2,
    CUPTI_ACTIVITY_FLAG_MARKER_END = 4,
}

/// Declares the beginnings of structs, with the fields that are read named as in the header.
macro_rules! layouts {
    ($($name:ident [$($header:literal),*] { $($field:ident: $type:ty,)* })*) => {
        $(#[repr(C)]
        #[allow(non_snake_case)]
        struct $name { $($field: $type,)* })*

        /// For each struct, the header's names less their numbers, and its fields' offsets and sizes.
        #[cfg(feature = "testing")]
        pub(crate) const LAYOUTS: &[crate::testing::Layout] = &[$((
            &[$($header),*],
            &[$((stringify!($field), std::mem::offset_of!($name, $field), size_of::<$type>())),*],
        )),*];
    };
}

layouts! {
    Kernel ["CUpti_ActivityKernel"] {
        kind: c_int, _settings: [u32; 3], start: u64, end: u64, _completed: u64,
        deviceId: u32, _context: u32, streamId: u32, _shape: [u32; 13], name: *const c_char,
    }
    Memcpy ["CUpti_ActivityMemcpy", "CUpti_ActivityMemcpyPtoP"] {
        kind: c_int, copyKind: u8, srcKind: u8, dstKind: u8, _flags: u8, bytes: u64,
        start: u64, end: u64, deviceId: u32, _context: u32, streamId: u32,
    }
    Memset ["CUpti_ActivityMemset"] {
        kind: c_int, _value: u32, bytes: u64,
        start: u64, end: u64, deviceId: u32, _context: u32, streamId: u32,
    }
    Synchronization ["CUpti_ActivitySynchronization"] {
        kind: c_int, r#type: c_int, start: u64, end: u64,
    }
    Marker ["CUpti_ActivityMarker"] {
        kind: c_int, flags: c_int, timestamp: u64, id: u32, _object_kind: c_int,
        objectId: [u32; 3], _pad: u32, name: *const c_char,
    }
}

/// Where work runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Queue {
    /// The GPU's number in the process.
    pub device: u32,
    /// CUPTI's number for the stream.
    pub stream: u32,
}

/// What has happened.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event<'a> {
    /// A kernel, by its linker name.
    Kernel(Queue, &'a CStr),
    /// A copy. The words are those of NVIDIA's profilers.
    Copy {
        /// Where.
        queue: Queue,
        /// Such as "HtoD".
        direction: &'static str,
        /// The kinds of memory at its source and its destination, such as "Pinned".
        memory: [&'static str; 2],
        /// How much.
        bytes: u64,
    },
    /// Memory is filled.
    Fill(Queue, u64),
    /// The host waits for a "Stream", an "Event" or a "Context".
    Wait(&'static str),
    /// An NVTX range begins. An instant is one that also ends.
    RangeBegin {
        /// Shared with its end.
        id: u32,
        /// The kernel's number for the thread.
        thread: u32,
        /// Its text.
        name: &'a CStr,
        /// Whether no end follows.
        is_instant: bool,
    },
    /// The NVTX range with this id ends.
    RangeEnd(u32),
}

/// One record. A time of 0 could not be measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record<'a> {
    /// What.
    pub event: Event<'a>,
    /// Its start, by the listener's clock.
    pub start_ns: u64,
    /// Its end.
    pub end_ns: u64,
}

fn direction(copy_kind: u8) -> &'static str {
    match c_int::from(copy_kind) {
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOD | CUPTI_ACTIVITY_MEMCPY_KIND_HTOA => "HtoD",
        CUPTI_ACTIVITY_MEMCPY_KIND_DTOH | CUPTI_ACTIVITY_MEMCPY_KIND_ATOH => "DtoH",
        CUPTI_ACTIVITY_MEMCPY_KIND_HTOH => "HtoH",
        CUPTI_ACTIVITY_MEMCPY_KIND_PTOP => "PtoP",
        _ => "DtoD",
    }
}

fn memory(memory_kind: u8) -> &'static str {
    match c_int::from(memory_kind) {
        CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE => "Pageable",
        CUPTI_ACTIVITY_MEMORY_KIND_PINNED => "Pinned",
        CUPTI_ACTIVITY_MEMORY_KIND_DEVICE | CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC => "Device",
        CUPTI_ACTIVITY_MEMORY_KIND_ARRAY => "Array",
        CUPTI_ACTIVITY_MEMORY_KIND_MANAGED | CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC => "Managed",
        _ => "Unknown",
    }
}

/// A shorter one is a query, which has the same record, or has found nothing to wait for.
const SHORTEST_WAIT_NS: u64 = 2000;

impl Record<'_> {
    /// `None` for a record that is of no interest.
    ///
    /// # Safety
    /// `raw` must be a record from CUPTI, and outlive the result.
    pub(super) unsafe fn read(raw: *const u8) -> Option<Self> {
        // SAFETY: Every record starts with its kind, which says what follows. Records are aligned
        // to 8 bytes, and names are null or end in 0.
        let (event, start_ns, end_ns) = unsafe {
            let text = |at: *const c_char| if at.is_null() { c"" } else { CStr::from_ptr(at) };
            match *raw.cast::<c_int>() {
                CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL => {
                    let it = &*raw.cast::<Kernel>();
                    let queue = Queue { device: it.deviceId, stream: it.streamId };
                    (Event::Kernel(queue, text(it.name)), it.start, it.end)
                }
                CUPTI_ACTIVITY_KIND_MEMCPY | CUPTI_ACTIVITY_KIND_MEMCPY2 => {
                    let it = &*raw.cast::<Memcpy>();
                    let copy = Event::Copy {
                        queue: Queue { device: it.deviceId, stream: it.streamId },
                        direction: direction(it.copyKind),
                        memory: [it.srcKind, it.dstKind].map(memory),
                        bytes: it.bytes,
                    };
                    (copy, it.start, it.end)
                }
                CUPTI_ACTIVITY_KIND_MEMSET => {
                    let it = &*raw.cast::<Memset>();
                    let queue = Queue { device: it.deviceId, stream: it.streamId };
                    (Event::Fill(queue, it.bytes), it.start, it.end)
                }
                CUPTI_ACTIVITY_KIND_SYNCHRONIZATION => {
                    let it = &*raw.cast::<Synchronization>();
                    if it.end.saturating_sub(it.start) < SHORTEST_WAIT_NS {
                        return None;
                    }
                    let what = match it.r#type {
                        CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE => "Event",
                        CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE => "Stream",
                        CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE => "Context",
                        // A stream that waits for an event does not hold the host up.
                        _ => return None,
                    };
                    (Event::Wait(what), it.start, it.end)
                }
                CUPTI_ACTIVITY_KIND_MARKER => {
                    let it = &*raw.cast::<Marker>();
                    let event = match it.flags & CUPTI_ACTIVITY_FLAG_MARKER_END {
                        0 => Event::RangeBegin {
                            id: it.id,
                            thread: it.objectId[1],
                            name: text(it.name),
                            is_instant: it.flags & CUPTI_ACTIVITY_FLAG_MARKER_START == 0,
                        },
                        _ => Event::RangeEnd(it.id),
                    };
                    (event, it.timestamp, it.timestamp)
                }
                _ => return None,
            }
        };
        Some(Self { event, start_ns, end_ns })
    }
}
