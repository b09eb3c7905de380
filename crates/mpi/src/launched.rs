//! Starts MPI for Rankle's own commands.

use std::env;
use std::ffi::{CStr, CString, c_int};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::calls::Calls;
use crate::functions::Function;
use crate::library::out;
use crate::{Communicator, MpiError, installation, launcher};

/// The launcher's MPI, initialised for calls from this thread alone.
///
/// Dropping it does not finalize: a rank that fails alone should exit, so that the launcher ends
/// the job, and not wait for the others.
pub struct Launched {
    calls: &'static Calls,
    world: Communicator,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl Launched {
    /// Loads `RANKLE_MPI`, or else the launcher's library, and joins the job. Call it once.
    /// `None`, with nothing loaded, if this process runs alone.
    pub fn start() -> Result<Option<Self>, MpiError> {
        let Some(placement) = launcher::placement() else { return Ok(None) };
        let setting = env::var_os("RANKLE_MPI").filter(|it| !it.is_empty()).map(PathBuf::from);
        let library = match &setting {
            Some(setting) => load_first(installation::libraries_named(setting)),
            None => load_first(installation::libraries_of_launcher()),
        };
        let library = match (library, setting) {
            (Ok(library), _) => library.display().to_string(),
            (Err(_), None) if placement.size == Some(1) => return Ok(None),
            (Err(reason), setting) => {
                let wanted = setting.map(|it| format!("RANKLE_MPI={}", it.display()));
                let wanted = wanted.unwrap_or("the launcher's MPI".into());
                return Err(MpiError::CannotLoad { wanted, reason });
            }
        };
        let calls = Calls::of_process().map_err(|error| match error {
            MpiError::NotLoaded => MpiError::Unknown { library: library.clone() },
            error => error,
        })?;
        let (level, mut provided) = (calls.mpi.abi.thread_funneled as usize, 0 as c_int);
        // SAFETY: The program's arguments may be null, and the world exists once MPI has started.
        let world = unsafe {
            calls.call(Function::InitThread, [0, 0, level, out(&mut provided)])?;
            Communicator::duplicate_of(calls, calls.mpi.comm_world)?
        };
        let (rank, size) = (world.rank(), world.size());
        let launched = Self { calls, world, stays_on_its_thread: PhantomData };
        // Under another MPI's launcher, each process believes itself alone.
        if rank != placement.rank || placement.size.is_some_and(|started| started != size) {
            launched.finalize()?;
            let of_size = placement.size.map(|size| format!(" of {size}")).unwrap_or_default();
            let started = format!("this process as rank {}{of_size}", placement.rank);
            return Err(MpiError::WrongWorld { library, started, rank, size });
        }
        Ok(Some(launched))
    }

    /// All ranks of the job.
    pub fn world(&self) -> &Communicator {
        &self.world
    }

    /// Ends MPI. Collective.
    pub fn finalize(self) -> Result<(), MpiError> {
        self.world.free()?;
        // SAFETY: This thread started MPI, and every communicator checks that it still runs.
        unsafe { self.calls.call(Function::Finalize, []) }
    }
}

/// Gives the library that loaded, or what was wrong with the first.
fn load_first(libraries: Vec<PathBuf>) -> Result<PathBuf, String> {
    let mut first_reason = None;
    for library in libraries {
        match load(&library) {
            Ok(()) => return Ok(library),
            Err(reason) => first_reason.get_or_insert(reason),
        };
    }
    Err(first_reason.unwrap_or("there is no MPI library in it".into()))
}

/// Globally, because Open MPI's plug-ins look for their library's symbols there.
fn load(library: &Path) -> Result<(), String> {
    let name = CString::new(library.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
    // SAFETY: The library is the user's MPI, and is never closed. A failure leaves a message.
    unsafe {
        match libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_GLOBAL).is_null() {
            true => Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into()),
            false => Ok(()),
        }
    }
}
