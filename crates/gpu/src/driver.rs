//! The functions and constants of `libcuda.so.1` that we use.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use crate::binding::{self, functions};
use crate::{Error, Result};

/// A context, stream, event, module or function: a pointer that only the driver follows.
pub(crate) type Handle = usize;

functions!(Driver {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorString(c_int, *mut *const c_char);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuDevicePrimaryCtxGetState(c_int, *mut c_uint, *mut c_int);
    cuCtxGetCurrent(*mut Handle);
    cuCtxSetCurrent(Handle);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxGetDevice(*mut c_int);
    cuCtxSynchronize();
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamSynchronize(Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventDestroy_v2(Handle);
    cuEventRecord(Handle, Handle);
    cuEventSynchronize(Handle);
    cuPointerGetAttributes(c_uint, *mut c_int, *mut *mut c_void, u64);
    cuMemGetAddressRange_v2(*mut u64, *mut usize, u64);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemAllocManaged(*mut u64, usize, c_uint);
    cuMemFree_v2(u64);
    cuMemAllocHost_v2(*mut *mut c_void, usize);
    cuMemFreeHost(*mut c_void);
    cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Handle);
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuModuleLoadData(*mut Handle, *const c_void);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *mut c_void
    );
});

// These came with CUDA 12.
functions!(Newer {
    cuCtxGetId(Handle, *mut u64);
});

macro_rules! constants {
    ($($name:ident = $value:literal,)*) => {
        $(pub(crate) const $name: c_int = $value;)*
        /// For the test against NVIDIA's headers.
        #[cfg(feature = "testing")]
        pub(crate) const CONSTANTS: &[(&str, c_int)] = &[$((stringify!($name), $value)),*];
    };
}

constants! {
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_DEINITIALIZED = 4,
    CUDA_ERROR_STUB_LIBRARY = 34,
    CUDA_ERROR_NO_DEVICE = 100,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_CONTEXT_IS_DESTROYED = 709,
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    CU_POINTER_ATTRIBUTE_CONTEXT = 1,
    CU_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    CU_POINTER_ATTRIBUTE_IS_MANAGED = 8,
    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
    CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE = 17,
    CU_MEMORYTYPE_DEVICE = 2,
    CU_MEM_ATTACH_GLOBAL = 1,
    CU_STREAM_NON_BLOCKING = 1,
    CU_EVENT_DISABLE_TIMING = 2,
    CU_LAUNCH_PARAM_END_AS_INT = 0,
    CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT = 1,
    CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT = 2,
}

/// Calls a function of the driver, and names it in the error.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        $driver.check(stringify!($name), ($driver.$name)($($argument),*))
    };
}
pub(crate) use call;

const LIBRARY: &str = "libcuda.so.1";
static DRIVER: OnceLock<Driver> = OnceLock::new();

impl Driver {
    /// The driver, if the process has loaded it.
    pub fn loaded() -> Option<&'static Self> {
        DRIVER.get().or_else(|| {
            let driver = Self::bind(binding::loaded(LIBRARY)?).ok()?;
            Some(DRIVER.get_or_init(|| driver))
        })
    }

    /// Loads and initialises the driver.
    pub fn start() -> Result<&'static Self> {
        let library = binding::load(LIBRARY).map_err(Error::NoDevice)?;
        let driver = Self::bind(library)
            .map_err(|cause| Error::NoDevice(format!("{LIBRARY} is too old, as {cause}")))?;
        let driver = DRIVER.get_or_init(|| driver);
        // SAFETY: The flags must be 0, and it may be called again.
        unsafe { call!(driver, cuInit(0)) }.map_err(|error| Error::NoDevice(error.to_string()))?;
        driver.refuse_if_old()?;
        Ok(driver)
    }

    /// The newest CUDA that it runs: 12 for 12.4.
    pub fn major_version(&self) -> Result<u32> {
        let mut version = 0;
        // SAFETY: It writes one integer.
        unsafe { call!(self, cuDriverGetVersion(&mut version)) }?;
        Ok(version as u32 / 1000)
    }

    /// Before CUDA 12 a reset goes unnoticed, and we would then free the program's memory as ours.
    pub fn refuse_if_old(&self) -> Result<()> {
        if self.major_version()? < 12 { Err(Error::OldDriver) } else { Ok(()) }
    }

    /// A number that changes when the context is reset.
    pub fn identity(&self, context: Handle) -> Result<u64> {
        static NEWER: OnceLock<Option<Newer>> = OnceLock::new();
        let newer = NEWER.get_or_init(|| Newer::bind(binding::loaded(LIBRARY)?).ok());
        let (newer, mut identity) = (newer.as_ref().ok_or(Error::OldDriver)?, 0);
        // SAFETY: A destroyed context would be undefined behaviour. We hold a primary one, and the
        // program is told to close its stores before it destroys one of its own.
        self.check("cuCtxGetId", unsafe { (newer.cuCtxGetId)(context, &mut identity) })?;
        Ok(identity)
    }

    /// Does `work` with `context` current, and then puts the thread's own back.
    pub fn within<T>(&self, context: Handle, work: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: The handle came from the driver.
        unsafe { call!(self, cuCtxPushCurrent_v2(context)) }?;
        let result = work();
        // SAFETY: This undoes the push above, and writes one handle.
        let popped = unsafe { call!(self, cuCtxPopCurrent_v2(&mut 0)) };
        result.and_then(|value| popped.map(|()| value))
    }

    pub fn check(&self, function: &'static str, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: It stores a static string, or null.
        let text = unsafe {
            (self.cuGetErrorString)(code, &mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        let function = function.trim_end_matches("_v2");
        Err(Error::Driver { function, code, text: text.to_string_lossy().into() })
    }
}
