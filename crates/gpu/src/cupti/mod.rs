//! CUPTI, NVIDIA's interface for profilers: it tells a process what its GPUs have done.

pub(crate) mod records;

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ops::RangeInclusive;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};

use crate::binding::{self, functions};
use crate::driver::{Driver, Handle};
use crate::search;
use records::*;
pub use records::{Event, Queue, Record};

/// The versions of CUDA 12.0 to 12.9 and 13.0 to 13.5, whose records begin as `records` says.
const KNOWN_VERSIONS: [RangeInclusive<u32>; 2] = [18..=28, 130_000..=130_599];
/// It holds about 600 kernels. While the GPU always has work queued, only full ones are delivered.
const BUFFER_BYTES: usize = 128 << 10;
/// Beyond this many buffers in CUPTI's hands, records are dropped.
const MAX_BUFFERS: usize = 2048;

const KINDS: [c_int; 6] = [
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
    CUPTI_ACTIVITY_KIND_MEMCPY,
    CUPTI_ACTIVITY_KIND_MEMCPY2,
    CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
    CUPTI_ACTIVITY_KIND_MARKER,
];

functions!(Functions {
    cuptiGetVersion(*mut c_uint);
    cuptiGetResultString(c_int, *mut *const c_char);
    cuptiSubscribe(*mut Handle, *const c_void, *mut c_void);
    cuptiUnsubscribe(Handle);
    cuptiSetThreadIdType(c_int);
    cuptiActivityRegisterTimestampCallback(*const c_void);
    cuptiActivityRegisterCallbacks(*const c_void, *const c_void);
    cuptiActivityEnable(c_int);
    cuptiActivityDisable(c_int);
    cuptiActivityFlushAll(c_uint);
    cuptiActivityGetNextRecord(*mut u8, usize, *mut *mut c_void);
    cuptiActivityGetNumDroppedRecords(Handle, c_uint, *mut usize);
});

/// Why a process's GPU work cannot be recorded. Each reads well after "because".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unavailable {
    /// `libcuda.so.1` cannot be loaded.
    #[error("there is no CUDA driver; check that `nvidia-smi` lists a GPU")]
    NoDriver,
    /// The search found none that loads.
    #[error(
        "{0}; load your CUDA module, run `pip install {1}`, or set RANKLE_CUPTI to the path of \
         libcupti.so"
    )]
    NoLibrary(String, &'static str),
    /// Its records may be laid out otherwise.
    #[error(
        "CUPTI has the unknown version {0}; update Rankle, or set RANKLE_CUPTI to the libcupti.so \
         of CUDA 12.0 to 13.5"
    )]
    UnknownVersion(u32),
    /// It serves one tool at a time.
    #[error("another profiler is using CUPTI; record without that profiler")]
    InUse,
    /// A call failed.
    #[error("CUPTI's {0} failed with {1}; check that CUPTI suits the driver and the GPU")]
    Refused(&'static str, String),
}

/// Hears of the activity. It is called on any thread, and must not panic.
pub trait Listener: Sync {
    /// The clock for all records. It never gives 0.
    fn now_ns(&self) -> u64;
    /// Takes some records, in no order, and the number that CUPTI has dropped since the last.
    fn take(&self, records: &mut dyn Iterator<Item = Record<'_>>, dropped: u64);
}

/// The one CUPTI of the process.
pub struct Cupti {
    functions: Functions,
    initialise_nvtx: Option<unsafe extern "C" fn(*const c_void) -> c_int>,
    /// Newer versions can leave out the queries that find their work unfinished.
    record_all_queries: Option<unsafe extern "C" fn(u8) -> c_int>,
}

/// A subscription, which keeps other tools from taking CUPTI over unnoticed.
pub struct Subscription {
    cupti: &'static Cupti,
    handle: Handle,
}

static CUPTI: OnceLock<Result<Cupti, Unavailable>> = OnceLock::new();
static LISTENER: OnceLock<&'static dyn Listener> = OnceLock::new();
/// The buffers, each with whether CUPTI has it. They are words, since records must be aligned.
static BUFFERS: Mutex<Vec<(Vec<u64>, bool)>> = Mutex::new(Vec::new());

impl Cupti {
    /// Finds and loads it, and the driver too, but initialises neither.
    pub fn get() -> Result<&'static Self, Unavailable> {
        CUPTI.get_or_init(Self::find).as_ref().map_err(Clone::clone)
    }

    fn find() -> Result<Self, Unavailable> {
        let _driver = binding::load("libcuda.so.1").map_err(|_| Unavailable::NoDriver)?;
        let version = Driver::loaded().and_then(|driver| driver.major_version().ok());
        let version = version.ok_or(Unavailable::NoDriver)?;
        let package = if version > 12 { "nvidia-cuda-cupti" } else { "nvidia-cuda-cupti-cu12" };
        let mut cause = "CUPTI was not found".to_owned();
        for path in search::cupti_candidates(version) {
            match binding::load(&path) {
                Ok(library) => return Self::bind(library, package),
                Err(error) if path.is_absolute() || search::is_cupti_chosen() => {
                    cause = format!("CUPTI cannot be loaded ({error})");
                }
                Err(_) => {}
            }
        }
        Err(Unavailable::NoLibrary(cause, package))
    }

    fn bind(
        library: libloading::os::unix::Library,
        package: &'static str,
    ) -> Result<Self, Unavailable> {
        // SAFETY: NVTX's header gives every injection library this function.
        let initialise_nvtx = unsafe { library.get("InitializeInjectionNvtx2") }.ok().map(|it| *it);
        // SAFETY: This is its type in `cupti_activity.h`.
        let record_all_queries = unsafe { library.get("cuptiActivityEnableAllSyncRecords") };
        let record_all_queries = record_all_queries.ok().map(|it| *it);
        let functions = Functions::bind(library).map_err(|cause| {
            Unavailable::NoLibrary(format!("the CUPTI that was found is too old: {cause}"), package)
        })?;
        let (cupti, mut version) = (Self { functions, initialise_nvtx, record_all_queries }, 0);
        // SAFETY: It writes one integer.
        let code = unsafe { (cupti.functions.cuptiGetVersion)(&mut version) };
        cupti.check("cuptiGetVersion", code)?;
        match KNOWN_VERSIONS.iter().any(|known| known.contains(&version)) {
            true => Ok(cupti),
            false => Err(Unavailable::UnknownVersion(version)),
        }
    }

    fn check(&self, function: &'static str, code: c_int) -> Result<(), Unavailable> {
        if code == 0 {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: It stores a static string, or nothing.
        let text = unsafe {
            (self.functions.cuptiGetResultString)(code, &mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        Err(Unavailable::Refused(function, text.unwrap_or_else(|| format!("error {code}"))))
    }

    /// Lets CUPTI see the NVTX calls of one of the program's modules. Gives 0 if it will not.
    ///
    /// # Safety
    /// The argument must be the one that NVTX passes to an injection library.
    pub unsafe fn inject_nvtx(&self, get_export_table: *const c_void) -> c_int {
        // SAFETY: The caller vouches for the argument.
        self.initialise_nvtx.map_or(0, |initialise| unsafe { initialise(get_export_table) })
    }

    /// Starts recording. A process has one listener for good.
    pub fn subscribe(
        &'static self,
        listener: &'static dyn Listener,
    ) -> Result<Subscription, Unavailable> {
        let (functions, mut handle) = (&self.functions, 0);
        LISTENER.set(listener).map_err(|_| Unavailable::InUse)?;
        // SAFETY: It writes one handle. No callback is enabled, so `never_called` is not called.
        match unsafe { (functions.cuptiSubscribe)(&mut handle, never_called as _, null_mut()) } {
            CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED | CUPTI_ERROR_MAX_LIMIT_REACHED => {
                return Err(Unavailable::InUse);
            }
            code => self.check("cuptiSubscribe", code)?,
        }
        let subscription = Subscription { cupti: self, handle };
        // SAFETY: The callbacks have the header's types. The clock is set before any kind is enabled.
        unsafe {
            // Without this, threads only have other numbers.
            (functions.cuptiSetThreadIdType)(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
            let code = (functions.cuptiActivityRegisterTimestampCallback)(now_ns as _);
            self.check("cuptiActivityRegisterTimestampCallback", code)?;
            let code = (functions.cuptiActivityRegisterCallbacks)(lend as _, take_back as _);
            self.check("cuptiActivityRegisterCallbacks", code)?;
            // MPI and NCCL spin on such queries.
            if let Some(record_all_queries) = self.record_all_queries {
                record_all_queries(0);
            }
            for kind in KINDS {
                self.check("cuptiActivityEnable", (functions.cuptiActivityEnable)(kind))?;
            }
        }
        Ok(subscription)
    }

    fn dropped(&self) -> u64 {
        let mut dropped = 0;
        // SAFETY: It writes one count, and starts that again from 0.
        unsafe { (self.functions.cuptiActivityGetNumDroppedRecords)(0, 0, &mut dropped) };
        dropped as u64
    }
}

impl Subscription {
    /// Has the buffers delivered whose work is all done. It does not wait for the GPU.
    pub fn deliver(&self) {
        // SAFETY: Any thread may flush.
        unsafe { (self.cupti.functions.cuptiActivityFlushAll)(0) };
    }
}

impl Drop for Subscription {
    /// Delivers everything. Work that is not done yet comes without its times.
    fn drop(&mut self) {
        let functions = &self.cupti.functions;
        // SAFETY: These undo `subscribe`.
        unsafe {
            let flush =
                || (functions.cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED as c_uint);
            flush();
            for kind in KINDS {
                (functions.cuptiActivityDisable)(kind);
            }
            // Another thread may have launched something meanwhile.
            flush();
            (functions.cuptiUnsubscribe)(self.handle);
        }
        // A buffer that has not come back went to a tool which registered its callbacks later.
        let buffers = BUFFERS.lock().unwrap_or_else(PoisonError::into_inner);
        let kept = buffers.iter().filter(|(_, is_lent)| *is_lent).count() as u64;
        drop(buffers);
        LISTENER.get().inspect(|it| it.take(&mut std::iter::empty(), self.cupti.dropped() + kept));
    }
}

extern "C" fn never_called(_: *mut c_void, _: c_int, _: c_uint, _: *const c_void) {}

extern "C" fn now_ns() -> u64 {
    LISTENER.get().map_or(0, |listener| listener.now_ns())
}

unsafe extern "C" fn lend(buffer: *mut *mut u8, size_bytes: *mut usize, max_records: *mut usize) {
    let mut buffers = BUFFERS.lock().unwrap_or_else(PoisonError::into_inner);
    if buffers.len() < MAX_BUFFERS && buffers.iter().all(|(_, is_lent)| *is_lent) {
        let mut words = Vec::new();
        if words.try_reserve_exact(BUFFER_BYTES / 8).is_ok() {
            buffers.push((words, false));
        }
    }
    let free = buffers.iter_mut().find(|(_, is_lent)| !is_lent).map(|(words, is_lent)| {
        *is_lent = true;
        (words.as_mut_ptr().cast(), BUFFER_BYTES)
    });
    // SAFETY: CUPTI passes three places to write to. A null buffer declines.
    unsafe { ((*buffer, *size_bytes), *max_records) = (free.unwrap_or((null_mut(), 0)), 0) };
}

unsafe extern "C" fn take_back(
    _: Handle,
    _: c_uint,
    buffer: *mut u8,
    _: usize,
    filled_bytes: usize,
) {
    let (Some(Ok(cupti)), Some(listener)) = (CUPTI.get(), LISTENER.get()) else { return };
    let mut raw = null_mut();
    // SAFETY: CUPTI has filled so much of the buffer, which lives until it is marked free below.
    let raws = std::iter::from_fn(|| unsafe {
        let code = (cupti.functions.cuptiActivityGetNextRecord)(buffer, filled_bytes, &mut raw);
        (code == 0).then(|| Record::read(raw.cast()))
    });
    listener.take(&mut raws.flatten(), cupti.dropped());
    // It may be a buffer of a tool that had CUPTI before.
    let mut buffers = BUFFERS.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(own) = buffers.iter_mut().find(|own| own.0.as_ptr().cast() == buffer.cast_const()) {
        own.1 = false;
    }
}
