//! The library's threads, which live inside someone else's process.

use std::thread::{self, JoinHandle};

use rayon::prelude::*;

use crate::error::{Error, ErrorKind, Result};

/// Threads for scanning, hashing and compressing. With one, the caller does the work itself.
pub struct Workers {
    pool: Option<rayon::ThreadPool>,
}

impl Workers {
    pub fn new(threads: usize) -> Result<Self> {
        let builder = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|index| format!("rankle-work-{index}"))
            .start_handler(|_| block_signals());
        Ok(Self { pool: (threads > 1).then(|| builder.build()).transpose().map_err(no_thread)? })
    }

    /// As many as this process may use, where `ranks_on_host` share the processors.
    pub fn usual_count(ranks_on_host: usize) -> usize {
        // More than this adds nothing, since memory is then the limit.
        const MOST: usize = 16;
        rankle_mpi::launcher::cores_per_rank(ranks_on_host as u32).min(MOST)
    }

    pub fn count(&self) -> usize {
        self.pool.as_ref().map_or(1, rayon::ThreadPool::current_num_threads)
    }

    /// The results, in the order of the items.
    pub fn map<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let items: Vec<T> = items.into_iter().collect();
        match self.pool.as_ref().filter(|_| items.len() > 1) {
            Some(pool) => {
                pool.install(|| items.into_par_iter().with_max_len(1).map(&work).collect())
            }
            None => items.into_iter().map(work).collect(),
        }
    }

    /// Hands each result to `take`, in order, holding at most `per_thread` for each thread.
    pub fn pipe<T: Send, R: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        per_thread: usize,
        work: impl Fn(T) -> R + Sync,
        mut take: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let mut items = items.into_iter().peekable();
        while items.peek().is_some() {
            let batch = items.by_ref().take(per_thread * self.count());
            self.map(batch, &work).into_iter().try_for_each(&mut take)?;
        }
        Ok(())
    }
}

pub fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<JoinHandle<T>> {
    let started = thread::Builder::new().name(name.into()).spawn(|| {
        block_signals();
        work()
    });
    started.map_err(no_thread)
}

fn no_thread(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::System, format!("cannot start a thread: {cause}"))
        .with_help("raise the limit on processes, or give the option threads=1")
}

/// Leaves the program's signals to its own threads, and turns SIGXFSZ into a failed write.
fn block_signals() {
    // SAFETY: The set is initialised before it is used, and only this thread's mask changes.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigfillset(&mut set);
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGPROF] {
            libc::sigdelset(&mut set, fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
    }
}
