//! What the driver knows of an address: whose it is, and where its memory ends.

use std::ffi::{c_int, c_void};

use crate::driver::{self, Driver, Handle, call};
use crate::{Error, Result};

/// Whether the process has loaded CUDA's driver. Until it has, asking takes some microseconds.
pub fn is_driver_loaded() -> bool {
    Driver::loaded().is_some()
}

/// Whether an address lies in device or managed memory. It need not be valid.
pub fn is_device_memory(address: usize) -> bool {
    Driver::loaded()
        .is_some_and(|driver| matches!(Allocation::at(driver, address as u64), Ok(Some(_))))
}

/// An address in device or managed memory.
pub(crate) struct Allocation {
    /// 0 for memory from a pool or from virtual memory management.
    pub context: Handle,
    pub ordinal: c_int,
    address: u64,
}

impl Allocation {
    /// `None` for any other address. Needs no context.
    pub fn at(driver: &Driver, address: u64) -> Result<Option<Self>> {
        let (mut context, mut ordinal, mut memory_type): (Handle, c_int, c_int) = (0, 0, 0);
        // The header calls `managed` a boolean and gives no width, so it has room for any.
        let mut managed = 0u64;
        let questions: [(c_int, *mut c_void); 4] = [
            (driver::CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut context).cast()),
            (driver::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut ordinal).cast()),
            (driver::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut memory_type).cast()),
            (driver::CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut managed).cast()),
        ];
        let (mut names, mut answers) = (questions.map(|q| q.0), questions.map(|q| q.1));
        // SAFETY: Each answer has room for its attribute's type.
        let code = unsafe {
            (driver.cuPointerGetAttributes)(4, names.as_mut_ptr(), answers.as_mut_ptr(), address)
        };
        // A driver that is not running has no memory.
        let not_its_own = [
            driver::CUDA_ERROR_INVALID_VALUE,
            driver::CUDA_ERROR_INVALID_CONTEXT,
            driver::CUDA_ERROR_NOT_INITIALIZED,
            driver::CUDA_ERROR_DEINITIALIZED,
            driver::CUDA_ERROR_STUB_LIBRARY,
            driver::CUDA_ERROR_NO_DEVICE,
            driver::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH,
        ];
        if not_its_own.contains(&code) {
            return Ok(None);
        }
        driver.check("cuPointerGetAttributes", code)?;
        let on_device = memory_type == driver::CU_MEMORYTYPE_DEVICE || managed != 0;
        Ok(on_device.then_some(Self { context, ordinal, address }))
    }

    /// Whether so many bytes from the address on are all its own. Needs its context to be current.
    pub fn holds(&self, driver: &Driver, size_bytes: u64) -> Result<bool> {
        let Some(end) = self.address.checked_add(size_bytes) else { return Ok(false) };
        let mut covered = self.end(driver)?;
        // Other allocations lie back to back too, but only mappings can make up one array.
        if covered < end && !self.is_mapping(driver)? {
            return Ok(false);
        }
        while covered < end {
            let next = match Self::at(driver, covered)? {
                Some(next) if next.is_mapping(driver)? => next,
                _ => return Ok(false),
            };
            match next.end(driver) {
                Ok(next_end) if next_end > covered => covered = next_end,
                // The address is reserved, with nothing mapped to it.
                Ok(_)
                | Err(Error::Driver {
                    code: driver::CUDA_ERROR_NOT_FOUND | driver::CUDA_ERROR_INVALID_VALUE,
                    ..
                }) => return Ok(false),
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// The pointer's `RANGE_SIZE` would count addresses that are reserved and not mapped.
    fn end(&self, driver: &Driver) -> Result<u64> {
        let (mut start, mut size_bytes) = (0, 0);
        // SAFETY: It writes an address and a size.
        unsafe {
            call!(driver, cuMemGetAddressRange_v2(&mut start, &mut size_bytes, self.address))
        }?;
        Ok(start.saturating_add(size_bytes as u64))
    }

    /// Whether it comes from virtual memory management.
    fn is_mapping(&self, driver: &Driver) -> Result<bool> {
        if self.context != 0 {
            return Ok(false);
        }
        let (mut name, mut pool): (_, Handle) = (driver::CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 0);
        let mut answer = (&raw mut pool).cast();
        // SAFETY: It writes one handle.
        unsafe { call!(driver, cuPointerGetAttributes(1, &mut name, &mut answer, self.address)) }?;
        Ok(pool == 0)
    }
}
