//! Further streams, for copies that overlap other work, and events that tell how far one has come.

use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use crate::driver::{self, Handle, call};
use crate::{Device, Result};

/// A queue of copies that run in order, beside the device's own work. Dropping it waits for them.
#[derive(Debug)]
pub struct Stream {
    device: Device,
    handle: Handle,
}

/// A place in a queue, which the host can wait for.
#[derive(Debug)]
pub struct Event {
    device: Device,
    handle: Handle,
}

impl Device {
    /// A new stream.
    pub fn stream(&self) -> Result<Stream> {
        let (mut handle, flags) = (0, driver::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: It writes one handle.
        self.0.enter(|driver| unsafe { call!(driver, cuStreamCreate(&mut handle, flags)) })?;
        Ok(Stream { device: self.clone(), handle })
    }

    /// A new event, which has no place yet.
    pub fn event(&self) -> Result<Event> {
        let (mut handle, flags) = (0, driver::CU_EVENT_DISABLE_TIMING as u32);
        // SAFETY: It writes one handle.
        self.0.enter(|driver| unsafe { call!(driver, cuEventCreate(&mut handle, flags)) })?;
        Ok(Event { device: self.clone(), handle })
    }

    /// Places an event after the device's own work so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        event.place_in(self.0.stream)
    }
}

impl Stream {
    /// Queues a copy from the host's address `from`. From pageable memory CUDA may wait for it.
    ///
    /// # Safety
    /// Those bytes must live and stay as they are until the copy has been waited for.
    pub unsafe fn upload(&self, to: u64, from: u64, size_bytes: usize) -> Result<()> {
        // SAFETY: The caller vouches for the host's side, and the driver checks its own.
        self.device.0.enter(|driver| unsafe {
            call!(driver, cuMemcpyHtoDAsync_v2(to, from as *const c_void, size_bytes, self.handle))
        })?;
        self.device.0.uploaded_bytes.fetch_add(size_bytes as u64, Relaxed);
        Ok(())
    }

    /// Queues a copy to the host's address `to`. Into pageable memory CUDA waits for it.
    ///
    /// # Safety
    /// Those bytes must live, and nothing else touch them, until the copy has been waited for.
    pub unsafe fn download(&self, to: u64, from: u64, size_bytes: usize) -> Result<()> {
        // SAFETY: The caller vouches for the host's side, and the driver checks its own.
        self.device.0.enter(|driver| unsafe {
            call!(driver, cuMemcpyDtoHAsync_v2(to as *mut c_void, from, size_bytes, self.handle))
        })?;
        self.device.0.downloaded_bytes.fetch_add(size_bytes as u64, Relaxed);
        Ok(())
    }

    /// Places an event after the copies so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        event.place_in(self.handle)
    }

    /// Waits for all its copies.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: The stream lives as long as `self`.
        self.device.0.enter(|driver| unsafe { call!(driver, cuStreamSynchronize(self.handle)) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        _ = self.wait();
        // SAFETY: Nothing else has the stream.
        _ = self.device.0.enter(|driver| unsafe { call!(driver, cuStreamDestroy_v2(self.handle)) });
    }
}

impl Event {
    fn place_in(&self, stream: Handle) -> Result<()> {
        // SAFETY: Both are alive, and the driver refuses a stream of another context.
        self.device.0.enter(|driver| unsafe { call!(driver, cuEventRecord(self.handle, stream)) })
    }

    /// Waits for the work before its latest place.
    pub fn wait(&self) -> Result<()> {
        // SAFETY: The event lives as long as `self`.
        self.device.0.enter(|driver| unsafe { call!(driver, cuEventSynchronize(self.handle)) })
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: Nothing else has the event, and it may go before its place is reached.
        _ = self.device.0.enter(|driver| unsafe { call!(driver, cuEventDestroy_v2(self.handle)) });
    }
}
