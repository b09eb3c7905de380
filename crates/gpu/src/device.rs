//! A context on one GPU, with a stream of our own, and how a pointer leads to it.

use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::allocation::Allocation;
use crate::driver::{self, Driver, Handle, call};
use crate::{Error, Result};

/// A CUDA context. Work given to it runs in order, on a stream that is not the program's.
///
/// Clones share that stream, and so do all devices found for the same context.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<Context>);

pub(crate) struct Context {
    pub driver: &'static Driver,
    pub stream: Handle,
    pub uploaded_bytes: AtomicU64,
    pub downloaded_bytes: AtomicU64,
    pub allocated_bytes: AtomicU64,
    handle: Handle,
    identity: u64,
    card: c_int,
    _hold: Option<PrimaryHold>,
}

/// Keeps the handle of a card's primary context valid, through a reset or the program's release.
struct PrimaryHold {
    driver: &'static Driver,
    card: c_int,
    context: Handle,
}

/// The bytes that a [`Device`] has copied between the host and the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traffic {
    /// To the GPU.
    pub uploaded_bytes: u64,
    /// To the host.
    pub downloaded_bytes: u64,
}

impl Device {
    /// The primary context of a card, which CUDA's runtime uses too. Loads and starts the driver.
    pub fn open(ordinal: u32) -> Result<Self> {
        Self::primary(Driver::start()?, ordinal as c_int)
    }

    /// How many cards this process sees. Loads and starts the driver.
    pub fn count() -> Result<u32> {
        let (driver, mut count) = (Driver::start()?, 0);
        // SAFETY: It writes one integer.
        unsafe { call!(driver, cuDeviceGetCount(&mut count)) }?;
        Ok(count as u32)
    }

    /// Makes this the thread's current context, where a GPU-aware MPI looks for one.
    pub fn make_current(&self) -> Result<()> {
        // SAFETY: The handle came from the driver.
        unsafe { call!(self.0.driver, cuCtxSetCurrent(self.0.handle)) }
    }

    /// The context that owns this memory, or `None` for host memory, pinned or not.
    ///
    /// Managed memory counts as the device's. CUDA is neither loaded nor initialised. If the
    /// context is not a primary one, drop the device and all that it made before `cuCtxDestroy`.
    pub fn owning(address: usize, size_bytes: usize) -> Result<Option<Self>> {
        let (address, size_bytes) = (address as u64, size_bytes as u64);
        let Some(driver) = Driver::loaded() else { return Ok(None) };
        let Some(allocation) = Allocation::at(driver, address)? else { return Ok(None) };
        driver.refuse_if_old()?;
        // Memory from pools and from virtual memory management belongs to a card, not a context.
        let device = match allocation.context {
            0 => Self::current_or_primary(driver, allocation.ordinal)?,
            context => Self::shared(driver, context)?,
        };
        match device.0.enter(|driver| allocation.holds(driver, size_bytes))? {
            true => Ok(Some(device)),
            false => Err(Error::PastAllocation { address, size_bytes }),
        }
    }

    /// Where the program works on this card, as far as this thread can tell.
    fn current_or_primary(driver: &'static Driver, ordinal: c_int) -> Result<Self> {
        let (mut card, mut current, mut current_card) = (0, 0, 0);
        // SAFETY: Each writes one value. The last fails if the thread has no living context.
        let has_context = unsafe {
            call!(driver, cuDeviceGet(&mut card, ordinal))?;
            call!(driver, cuCtxGetCurrent(&mut current))?;
            call!(driver, cuCtxGetDevice(&mut current_card)).is_ok()
        };
        match has_context && current_card == card {
            true => Self::shared(driver, current),
            false => Self::primary(driver, ordinal),
        }
    }

    fn primary(driver: &'static Driver, ordinal: c_int) -> Result<Self> {
        let mut card = 0;
        // SAFETY: It writes one value.
        unsafe { call!(driver, cuDeviceGet(&mut card, ordinal)) }?;
        let hold = PrimaryHold::new(driver, card)?;
        Self::shared(driver, hold.context)
    }

    fn shared(driver: &'static Driver, handle: Handle) -> Result<Self> {
        static KNOWN: Mutex<Vec<Weak<Context>>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|context| context.strong_count() > 0);
        let identity = driver.identity(handle)?;
        let is_same = |it: &Arc<Context>| (it.handle, it.identity) == (handle, identity);
        if let Some(same) = known.iter().filter_map(Weak::upgrade).find(is_same) {
            return Ok(Self(same));
        }
        let (mut card, mut stream, flags) = (0, 0, driver::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: It writes one value.
        driver.within(handle, || unsafe { call!(driver, cuCtxGetDevice(&mut card)) })?;
        let hold = PrimaryHold::if_active(driver, card)?.filter(|hold| hold.context == handle);
        // SAFETY: It writes one handle.
        driver.within(handle, || unsafe { call!(driver, cuStreamCreate(&mut stream, flags)) })?;
        let context = Arc::new(Context {
            driver,
            stream,
            uploaded_bytes: AtomicU64::new(0),
            downloaded_bytes: AtomicU64::new(0),
            allocated_bytes: AtomicU64::new(0),
            handle,
            identity,
            card,
            _hold: hold,
        });
        known.push(Arc::downgrade(&context));
        Ok(Self(context))
    }

    /// The card's name, such as "NVIDIA H100 80GB HBM3".
    pub fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        let Context { driver, card, .. } = *self.0;
        // SAFETY: It writes at most the length given.
        unsafe { call!(driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, card)) }?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into())
    }

    /// The compute capability: 90 for 9.0.
    pub fn architecture(&self) -> Result<u32> {
        Ok(self.attribute(driver::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
            + self.attribute(driver::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
    }

    fn attribute(&self, attribute: c_int) -> Result<u32> {
        let mut value = 0;
        // SAFETY: It writes one integer.
        unsafe { call!(self.0.driver, cuDeviceGetAttribute(&mut value, attribute, self.0.card)) }?;
        Ok(value as u32)
    }

    /// Waits for all earlier work in the context, on the program's streams too.
    pub fn wait_for_program(&self) -> Result<()> {
        // SAFETY: It takes no arguments.
        self.0.enter(|driver| unsafe { call!(driver, cuCtxSynchronize()) })
    }

    /// Waits for the work given to this device, and reports a kernel's failure.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: The stream lives as long as `self`.
        self.0.enter(|driver| unsafe { call!(driver, cuStreamSynchronize(self.0.stream)) })
    }

    /// What has been copied so far.
    pub fn traffic(&self) -> Traffic {
        Traffic {
            uploaded_bytes: self.0.uploaded_bytes.load(Relaxed),
            downloaded_bytes: self.0.downloaded_bytes.load(Relaxed),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Device {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "GPU {} (context {:#x})", self.0.card, self.0.handle)
    }
}

impl Context {
    /// Does `work` with this context current.
    pub fn enter<T>(&self, work: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // After cudaDeviceReset our stream is gone, and our addresses may be the program's.
        const GONE: [c_int; 2] =
            [driver::CUDA_ERROR_CONTEXT_IS_DESTROYED, driver::CUDA_ERROR_INVALID_CONTEXT];
        match self.driver.identity(self.handle) {
            Ok(identity) if identity == self.identity => {
                self.driver.within(self.handle, || work(self.driver))
            }
            Ok(_) => Err(Error::ContextGone),
            Err(Error::Driver { code, .. }) if GONE.contains(&code) => Err(Error::ContextGone),
            Err(error) => Err(error),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: Nothing else has the stream. At exit the driver may be gone, and says so.
        _ = self.enter(|driver| unsafe { call!(driver, cuStreamDestroy_v2(self.stream)) });
    }
}

impl PrimaryHold {
    /// Creates the context if need be, which takes hundreds of megabytes of the card.
    fn new(driver: &'static Driver, card: c_int) -> Result<Self> {
        let mut context = 0;
        // SAFETY: It writes one handle.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut context, card)) }?;
        Ok(Self { driver, card, context })
    }

    fn if_active(driver: &'static Driver, card: c_int) -> Result<Option<Self>> {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: It writes two integers.
        unsafe { call!(driver, cuDevicePrimaryCtxGetState(card, &mut flags, &mut active)) }?;
        (active != 0).then(|| Self::new(driver, card)).transpose()
    }
}

impl Drop for PrimaryHold {
    fn drop(&mut self) {
        // SAFETY: This undoes one retain.
        unsafe { (self.driver.cuDevicePrimaryCtxRelease_v2)(self.card) };
    }
}
