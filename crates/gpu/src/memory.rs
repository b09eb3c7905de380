//! Device memory, pinned host memory, and copies.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;

use crate::driver::{self, Driver, call};
use crate::{Device, Error, Result};

/// Memory on the device, aligned to 256 bytes, and freed on drop.
#[derive(Debug)]
pub struct Buffer {
    device: Device,
    address: u64,
    size_bytes: u64,
}

/// Host memory that the device copies to and from at full speed, aligned to 256 bytes.
///
/// It dies with its context, so touch it only after another call on the device has succeeded.
#[derive(Debug)]
pub struct Pinned {
    device: Device,
    address: usize,
    size_bytes: usize,
}

impl Device {
    /// How much of the card's memory is free.
    pub fn free_bytes(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: It writes two sizes.
        self.0.enter(|driver| unsafe { call!(driver, cuMemGetInfo_v2(&mut free, &mut total)) })?;
        Ok(free as u64)
    }

    /// The size of all its living buffers.
    pub fn allocated_bytes(&self) -> u64 {
        self.0.allocated_bytes.load(Relaxed)
    }

    /// Does `work`, which may need more of the card's memory than is free.
    pub(crate) fn take_memory(
        &self,
        wanted_bytes: Option<u64>,
        work: impl FnOnce(&Driver) -> Result<()>,
    ) -> Result<()> {
        match self.0.enter(work) {
            Err(Error::Driver { code: driver::CUDA_ERROR_OUT_OF_MEMORY, .. }) => {
                Err(Error::OutOfMemory { wanted_bytes, free_bytes: self.free_bytes()? })
            }
            other => other,
        }
    }

    /// A buffer with undefined contents.
    pub fn allocate(&self, size_bytes: u64) -> Result<Buffer> {
        // SAFETY: It writes one address.
        self.buffer(size_bytes, |driver, address, size_bytes| unsafe {
            call!(driver, cuMemAlloc_v2(address, size_bytes))
        })
    }

    /// A buffer with undefined contents, whose pages move to whichever side touches them.
    pub fn allocate_managed(&self, size_bytes: u64) -> Result<Buffer> {
        let flags = driver::CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: It writes one address.
        self.buffer(size_bytes, |driver, address, size_bytes| unsafe {
            call!(driver, cuMemAllocManaged(address, size_bytes, flags))
        })
    }

    fn buffer(
        &self,
        size_bytes: u64,
        allocate: impl FnOnce(&Driver, &mut u64, usize) -> Result<()>,
    ) -> Result<Buffer> {
        let mut address = 0;
        self.take_memory(Some(size_bytes), |driver| {
            allocate(driver, &mut address, size_bytes.max(1) as usize)
        })?;
        self.0.allocated_bytes.fetch_add(size_bytes, Relaxed);
        Ok(Buffer { device: self.clone(), address, size_bytes })
    }

    /// A buffer of zeros.
    pub fn allocate_zeroed(&self, size_bytes: u64) -> Result<Buffer> {
        let buffer = self.allocate(size_bytes)?;
        self.zero(buffer.address, size_bytes)?;
        Ok(buffer)
    }

    /// Pinned zeros.
    pub fn allocate_pinned(&self, size_bytes: usize) -> Result<Pinned> {
        let mut start = std::ptr::null_mut();
        // SAFETY: It writes one pointer, to memory of that size.
        self.0.enter(|driver| unsafe {
            call!(driver, cuMemAllocHost_v2(&mut start, size_bytes.max(1)))?;
            start.cast::<u8>().write_bytes(0, size_bytes);
            Ok(())
        })?;
        Ok(Pinned { device: self.clone(), address: start as usize, size_bytes })
    }

    /// Queues the zeroing of device memory.
    pub fn zero(&self, address: u64, size_bytes: u64) -> Result<()> {
        if size_bytes == 0 {
            return Ok(());
        }
        // SAFETY: The driver refuses addresses that are not its own.
        self.0.enter(|driver| unsafe {
            call!(driver, cuMemsetD8Async(address, 0, size_bytes as usize, self.0.stream))
        })
    }

    /// Queues a copy between two ranges of device memory that do not overlap.
    pub fn copy(&self, to: u64, from: u64, size_bytes: u64) -> Result<()> {
        if size_bytes == 0 {
            return Ok(());
        }
        // SAFETY: The driver refuses addresses that are not its own.
        self.0.enter(|driver| unsafe {
            call!(driver, cuMemcpyDtoDAsync_v2(to, from, size_bytes as usize, self.0.stream))
        })
    }

    /// Copies to the device after the queued work, and waits for it.
    pub fn upload(&self, to: u64, from: &[u8]) -> Result<()> {
        if !from.is_empty() {
            let (start, stream) = (from.as_ptr().cast(), self.0.stream);
            // SAFETY: The slice outlives the wait below.
            self.0.enter(|driver| unsafe {
                call!(driver, cuMemcpyHtoDAsync_v2(to, start, from.len(), stream))
            })?;
            self.0.uploaded_bytes.fetch_add(from.len() as u64, Relaxed);
        }
        self.wait()
    }

    /// Copies to the host after the queued work, and waits for it.
    pub fn download(&self, to: &mut [u8], from: u64) -> Result<()> {
        if !to.is_empty() {
            let (start, stream) = (to.as_mut_ptr().cast(), self.0.stream);
            // SAFETY: The slice outlives the wait below.
            self.0.enter(|driver| unsafe {
                call!(driver, cuMemcpyDtoHAsync_v2(start, from, to.len(), stream))
            })?;
            self.0.downloaded_bytes.fetch_add(to.len() as u64, Relaxed);
        }
        self.wait()
    }
}

impl Buffer {
    /// Where it starts on the device.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The device that it is on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The size that was asked for.
    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // A queued kernel may still use it, and CUDA does not promise that freeing waits.
        _ = self.device.wait();
        // SAFETY: The allocation is ours alone.
        _ = self.device.0.enter(|driver| unsafe { call!(driver, cuMemFree_v2(self.address)) });
        self.device.0.allocated_bytes.fetch_sub(self.size_bytes, Relaxed);
    }
}

impl Pinned {
    /// Where it starts, for the host and for kernels alike.
    pub fn address(&self) -> u64 {
        self.address as u64
    }
}

impl Deref for Pinned {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: The memory is initialised and ours. Whoever queues work on it keeps off that part.
        unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size_bytes) }
    }
}

impl DerefMut for Pinned {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: As for `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.size_bytes) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        _ = self.device.wait();
        // SAFETY: The allocation is ours alone.
        _ = self
            .device
            .0
            .enter(|driver| unsafe { call!(driver, cuMemFreeHost(self.address as _)) });
    }
}
