//! Protects the pages of watched buffers, and notes the faults on them.
//!
//! All that the fault handler touches is atomic. Only whole pages within a buffer are protected, so
//! nothing beside it is affected.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use crate::errno::KeptErrno;
use crate::recording;

pub const MAX_CHUNKS: usize = 8;
/// A fault may reach the handler just after its watch has ended. So many are tried again.
const RETRIES: u32 = 1024;
/// `si_code` for a page that is mapped but protected.
const SEGV_ACCERR: c_int = 2;
const OPEN: c_int = libc::PROT_READ | libc::PROT_WRITE;

pub struct Chunk {
    start: AtomicUsize,
    /// 0 while it is not watched.
    end: AtomicUsize,
    is_open: AtomicBool,
    /// In work ticks: when it was first opened, or last closed.
    stamp: AtomicU64,
}

pub type Chunks = [Chunk; MAX_CHUNKS];

pub const MAX_WATCHES: usize = 64;
// SAFETY: Atomic integers may be all zeros.
pub static WATCHES: [Chunks; MAX_WATCHES] = unsafe { std::mem::zeroed() };
/// Whether anything has opened all pages, which leaves the watches without meaning.
pub static IS_SPOILED: AtomicBool = AtomicBool::new(false);
static WATCHED_CHUNKS: AtomicUsize = AtomicUsize::new(0);
static IS_CLOSING: AtomicBool = AtomicBool::new(false);
static RETRIES_LEFT: AtomicU32 = AtomicU32::new(0);
static OTHER_HANDLER: AtomicPtr<libc::sigaction> = AtomicPtr::new(std::ptr::null_mut());

fn protect(pages: Range<usize>, access: c_int) -> bool {
    // SAFETY: The pages lie within a buffer of the program's, and a fault on them is handled.
    unsafe { libc::mprotect(pages.start as *mut c_void, pages.len(), access) == 0 }
}

impl Chunk {
    pub fn pages(&self) -> Range<usize> {
        self.start.load(SeqCst)..self.end.load(SeqCst)
    }

    pub fn is_open(&self) -> bool {
        self.is_open.load(SeqCst)
    }

    pub fn stamp(&self) -> u64 {
        self.stamp.load(SeqCst)
    }

    pub fn watch(&self, pages: Range<usize>, access: c_int, now_ticks: u64) -> bool {
        self.stamp.store(now_ticks, SeqCst);
        self.is_open.store(false, SeqCst);
        self.start.store(pages.start, SeqCst);
        self.end.store(pages.end, SeqCst);
        WATCHED_CHUNKS.fetch_add(1, SeqCst);
        protect(pages, access)
    }

    fn open(&self) -> bool {
        protect(self.pages(), OPEN)
    }

    /// Protects it from writing again, if it has been written.
    pub fn close(&self, now_ticks: u64) {
        IS_CLOSING.store(true, SeqCst);
        if !IS_SPOILED.load(SeqCst) && !self.pages().is_empty() && self.is_open.swap(false, SeqCst)
        {
            protect(self.pages(), libc::PROT_READ);
            self.stamp.store(now_ticks, SeqCst);
        }
        IS_CLOSING.store(false, SeqCst);
    }

    /// With `mapped`, it touches only the pages that are still protected memory.
    pub fn release(&self, mapped: Option<&Memory>) {
        RETRIES_LEFT.store(RETRIES, SeqCst);
        match mapped {
            _ if self.pages().is_empty() => {}
            Some(mapped) => mapped.protected_in(self.pages()).for_each(|it| _ = protect(it, OPEN)),
            None => _ = self.open(),
        }
        if self.end.swap(0, SeqCst) != 0 {
            WATCHED_CHUNKS.fetch_sub(1, SeqCst);
        }
    }
}

pub fn has_watches() -> bool {
    WATCHED_CHUNKS.load(SeqCst) > 0
}

fn watched() -> impl Iterator<Item = &'static Chunk> {
    WATCHES.iter().flatten().filter(|chunk| !chunk.pages().is_empty())
}

/// Releases the pages that are about to be freed, or used by the kernel, which would refuse them.
/// It takes no lock, so a signal handler may call it.
pub fn spoil(memory: Range<usize>) {
    if !has_watches() {
        return;
    }
    let _errno = KeptErrno::new();
    let overlaps =
        |chunk: &&Chunk| chunk.pages().start < memory.end && memory.start < chunk.pages().end;
    for chunk in watched().filter(overlaps) {
        IS_SPOILED.store(true, SeqCst);
        while IS_CLOSING.load(SeqCst) {
            std::thread::yield_now();
        }
        chunk.release(None);
    }
}

/// A forked child has the protected pages, and nobody to end their watches.
pub extern "C" fn open_all_in_child() {
    let _errno = KeptErrno::new();
    watched().for_each(|chunk| chunk.release(None));
}

/// Takes the faults. False if the program has taken them back.
pub fn take_faults() -> bool {
    let own = on_fault as *const () as usize;
    // SAFETY: Both actions are filled before use. The other one is never freed, since a handler may
    // be reading it.
    unsafe {
        let [mut action, mut other] = [std::mem::zeroed::<libc::sigaction>(); 2];
        libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut other);
        if other.sa_sigaction == own {
            return true;
        }
        // One that was installed after this one may pass faults back to it, in a circle.
        if !OTHER_HANDLER.load(SeqCst).is_null() {
            return false;
        }
        OTHER_HANDLER.store(Box::into_raw(Box::new(other)), SeqCst);
        (action.sa_sigaction, action.sa_mask) = (own, other.sa_mask);
        action.sa_flags = libc::SA_SIGINFO
            | libc::SA_ONSTACK
            | libc::SA_RESTART
            | (other.sa_flags & libc::SA_NODEFER);
        libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut()) == 0
    }
}

unsafe extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let _errno = KeptErrno::new();
    // SAFETY: The kernel has filled it.
    let (code, address) = unsafe { ((*info).si_code, (*info).si_addr() as usize) };
    if code == SEGV_ACCERR {
        if let Some(chunk) =
            watched().find(|chunk| chunk.pages().contains(&address)).filter(|it| it.open())
        {
            if !chunk.is_open.swap(true, SeqCst) {
                chunk.stamp.store(recording::get().map_or(0, super::work_ticks), SeqCst);
            }
            return;
        }
        if RETRIES_LEFT.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok() {
            return;
        }
    }
    // SAFETY: It was stored before this handler was installed, and its flags say how to call it.
    unsafe {
        let other = &*OTHER_HANDLER.load(SeqCst);
        let is_function = ![libc::SIG_DFL, libc::SIG_IGN].contains(&other.sa_sigaction);
        if is_function && other.sa_flags & libc::SA_RESETHAND == 0 {
            type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
            return std::mem::transmute::<usize, Handler>(other.sa_sigaction)(
                signal, info, context,
            );
        }
        // A real fault comes again by itself, and then goes there.
        libc::sigaction(signal, other, std::ptr::null_mut());
        if code <= 0 {
            libc::raise(signal);
        }
    }
}

/// The process's private memory that holds no code and no stack of its main thread.
pub struct Memory(Vec<(Range<usize>, bool)>);

impl Memory {
    pub fn now() -> Self {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let mapping = |line: &str| {
            let fields = Vec::from_iter(line.split_whitespace());
            let [range, access @ ("rw-p" | "r--p" | "---p"), _, _, _, ref name @ ..] = fields[..]
            else {
                return None;
            };
            let (start, end) = range.split_once('-')?;
            let [start, end] = [start, end].map(|it| usize::from_str_radix(it, 16).ok());
            matches!(name, [] | ["[heap]"]).then_some((start?..end?, access == "rw-p"))
        };
        Self(String::from_utf8_lossy(&maps).lines().filter_map(mapping).collect())
    }

    pub fn is_writable(&self, range: &Range<usize>) -> bool {
        let writable = self.0.iter().filter(|it| it.1);
        writable.fold(
            range.start,
            |reached, (it, _)| if it.contains(&reached) { it.end } else { reached },
        ) >= range.end
    }

    fn protected_in(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let protected = self.0.iter().filter(|it| !it.1);
        protected
            .map(move |(it, _)| it.start.max(range.start)..it.end.min(range.end))
            .filter(|it| !it.is_empty())
    }
}
