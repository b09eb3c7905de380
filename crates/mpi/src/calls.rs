//! The process's MPI, bound for Rankle's own calls, which the recorder never makes.

use std::ffi::{CStr, CString, c_int};
use std::mem::transmute;
use std::sync::OnceLock;

use crate::abi::Predefined;
use crate::direct::Reduction;
use crate::functions::{Addresses, Function};
use crate::library::{handle_in, out};
use crate::loaded::{self, Object};
use crate::{Handle, Mpi, MpiError, abi};

/// Whether `rankle record` and other tools see the calls.
#[derive(Clone, Copy)]
enum Sight {
    Seen,
    Unseen,
}

pub(crate) struct Calls {
    pub mpi: Mpi,
    pub errors_return: Handle,
    pub double: Handle,
    pub sum: Handle,
    pub info_null: Handle,
    pub comm_type_shared: usize,
    /// `MPI_Comm_f2c` or its like. MPICH needs none.
    from_integer: Option<usize>,
    /// Its inverse.
    to_integer: Option<usize>,
    pub addresses: Addresses,
}

impl Calls {
    /// The functions as the program would call them.
    pub fn of_process() -> Result<&'static Self, MpiError> {
        Self::with(Sight::Seen)
    }

    /// The library's own `PMPI_` functions, past the agent and every other tool.
    pub fn unseen() -> Result<&'static Self, MpiError> {
        Self::with(Sight::Unseen)
    }

    /// A failure is not remembered, since the program may yet load its MPI.
    fn with(sight: Sight) -> Result<&'static Self, MpiError> {
        static CALLS: [OnceLock<Calls>; 2] = [const { OnceLock::new() }; 2];
        if let Some(calls) = CALLS[sight as usize].get() {
            return Ok(calls);
        }
        let library = Self::library()?;
        let calls = Self::bind(&library, sight)
            .ok_or_else(|| MpiError::Unknown { library: library.path.to_string_lossy().into() })?;
        Ok(CALLS[sight as usize].get_or_init(|| calls))
    }

    pub fn library() -> Result<Object, MpiError> {
        // No tool wraps this name. Interpreters load their MPI outside the global scope.
        let name = c"PMPI_Comm_rank";
        loaded::global_symbol(name)
            .or_else(|| Object::all().iter().find_map(|object| object.symbol(name)))
            .and_then(Object::containing)
            .ok_or(MpiError::NotLoaded)
    }

    fn bind(library: &Object, sight: Sight) -> Option<Self> {
        let mpi = Mpi::bind(library.clone())?;
        let address = |name: &str| match sight {
            Sight::Seen => {
                let name = CString::new(name).ok()?;
                loaded::global_symbol(&name).or_else(|| library.symbol(&name))
            }
            Sight::Unseen => library.symbol(&CString::new(format!("P{name}")).ok()?),
        };
        let both = |from, to| Some((library.symbol(from)?, library.symbol(to)?));
        let (conversions, info_null, comm_type_shared) = match mpi.abi {
            abi::MPICH => (None, Predefined::Value(0x1c00_0000), 1),
            abi::STANDARD => {
                let conversions = both(c"PMPI_Comm_fromint", c"PMPI_Comm_toint")?;
                (Some(conversions), Predefined::Value(0x130), 221)
            }
            _ => {
                let conversions = both(c"PMPI_Comm_f2c", c"PMPI_Comm_c2f")?;
                (Some(conversions), Predefined::Symbol("ompi_mpi_info_null"), 0)
            }
        };
        let (from_integer, to_integer) = conversions.unzip();
        Some(Self {
            errors_return: handle_in(library, mpi.abi.errors_return)?,
            double: handle_in(library, mpi.abi.double)?,
            sum: handle_in(library, Reduction::Sum.handle(&mpi.abi))?,
            addresses: Addresses::find(address)?,
            info_null: handle_in(library, info_null)?,
            comm_type_shared,
            from_integer,
            to_integer,
            mpi,
        })
    }

    /// # Safety
    /// The arguments must be those of the function.
    #[inline(always)]
    pub unsafe fn call<const N: usize>(
        &self,
        function: Function,
        arguments: [usize; N],
    ) -> Result<(), MpiError> {
        // SAFETY: The caller vouches for the arguments.
        match unsafe { self.addresses.call(function, arguments) } {
            0 => Ok(()),
            code => Err(self.explain(function, code)),
        }
    }

    #[cold]
    pub fn explain(&self, function: Function, code: c_int) -> MpiError {
        MpiError::Failed { function: function.name(), reason: self.error_text(code) }
    }

    fn error_text(&self, code: c_int) -> String {
        // Twice the largest MPI_MAX_ERROR_STRING.
        let (mut text, mut length) = ([0_u8; 2048], 0 as c_int);
        let arguments = [code as usize, out(&mut text), out(&mut length)];
        // SAFETY: MPI returned the code, and the buffer is large enough.
        unsafe { self.addresses.call(Function::ErrorString, arguments) };
        match CStr::from_bytes_until_nul(&text).map(CStr::to_string_lossy) {
            Ok(text) if !text.is_empty() => text.split_whitespace().collect::<Vec<_>>().join(" "),
            _ => format!("error {code}"),
        }
    }

    /// Almost any call outside `MPI_Init` and `MPI_Finalize` would end the process.
    pub fn check_running(&self) -> Result<(), MpiError> {
        let (mut initialised, mut finalized): (c_int, c_int) = (0, 0);
        // SAFETY: Each fills one int, and may be called at any time.
        unsafe {
            self.call(Function::Initialized, [out(&mut initialised)])?;
            self.call(Function::Finalized, [out(&mut finalized)])?;
        }
        match (initialised, finalized) {
            (0, 0) => Err(MpiError::NotInitialised),
            (_, 0) => Ok(()),
            _ => Err(MpiError::Finalized),
        }
    }

    /// The communicator behind a Fortran handle. `None` if it plainly is none.
    ///
    /// # Safety
    /// MPI must be running.
    pub unsafe fn comm_from_integer(&self, handle: i32) -> Option<Handle> {
        let Some(address) = self.from_integer else {
            // Four bits of an MPICH handle tell its kind, which MPI_COMM_NULL shares.
            let handle = Handle(handle as u32 as usize);
            return (handle.0 & 0x3c00_0000 == self.mpi.comm_null.0).then_some(handle);
        };
        // SAFETY: That is the type of both conversions.
        let word =
            unsafe { transmute::<usize, unsafe extern "C" fn(c_int) -> usize>(address)(handle) };
        (word != 0).then_some(Handle(word))
    }

    /// The Fortran handle of a communicator.
    ///
    /// # Safety
    /// MPI must be running, and the handle valid or null.
    pub unsafe fn comm_to_integer(&self, handle: Handle) -> i32 {
        self.to_integer.map_or(handle.0 as i32, |address| {
            // SAFETY: That is the type of both conversions, and the caller vouches for the handle.
            unsafe { transmute::<usize, unsafe extern "C" fn(usize) -> c_int>(address)(handle.0) }
        })
    }
}
