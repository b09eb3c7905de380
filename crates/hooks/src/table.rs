//! What the agent exports for linked code to find. Programs outlive versions of the agent, so a
//! later version only adds functions at the table's end, and kinds of mark. The Python package
//! repeats these layouts.

use std::ffi::CStr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

/// The name of the agent's [`Table`].
pub const SYMBOL: &CStr = c"rankle_agent_hooks";
/// The version of the table described here.
pub const VERSION: usize = 2;

/// The agent's functions.
#[repr(C)]
pub struct Table {
    /// [`VERSION`], as the agent knows it.
    pub version: usize,
    /// Records a mark on the calling thread. The texts need to last only as long as the call.
    pub mark: unsafe extern "C" fn(*const Mark),
    /// From version 2 on. Use [`counter_add`].
    pub counter_add: unsafe extern "C" fn(name: *const u8, name_bytes: usize, amount: f64),
}

/// What a mark says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Kind {
    /// An iteration begins.
    IterationBegin = 1,
    /// It ends.
    IterationEnd = 2,
    /// A named region begins.
    RegionBegin = 3,
    /// It ends.
    RegionEnd = 4,
}

/// Borrowed bytes, which should be UTF-8.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Text {
    /// The first, or null.
    pub start: *const u8,
    /// How many.
    pub size_bytes: usize,
}

impl Text {
    /// Borrows `bytes`.
    #[inline]
    pub fn of(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr(), size_bytes: bytes.len() }
    }
}

/// A mark, with its place if the caller knows that.
#[repr(C)]
pub struct Mark {
    /// A [`Kind`]. The agent passes over one that it does not know.
    pub kind: u32,
    /// The source line, or 0.
    pub line: u32,
    /// A region's name.
    pub name: Text,
    /// The source file. If it is empty, the place is the first caller outside librankle.
    pub file: Text,
    /// The function around the line, or nothing.
    pub function: Text,
}

impl Mark {
    /// A mark whose place the agent is to find.
    #[inline]
    pub fn new(kind: Kind, name: &[u8]) -> Self {
        let nothing = Text::of(&[]);
        Self { kind: kind as u32, line: 0, name: Text::of(name), file: nothing, function: nothing }
    }
}

const NOT_LOOKED_FOR: *mut Table = std::ptr::dangling_mut();

static FOUND: AtomicPtr<Table> = AtomicPtr::new(NOT_LOOKED_FOR);

/// At the first mark, the look-up could clear the message that `dlerror` is about to give, or wait
/// for a thread that is loading a library. The number puts this before the user's constructors.
#[used]
#[unsafe(link_section = ".init_array.00099")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn find_early() {
        find();
    }
    find_early
};

/// The table, if the agent is in this process.
#[inline]
pub fn find() -> Option<&'static Table> {
    let found = FOUND.load(Relaxed);
    if found.is_null() {
        return None;
    }
    // SAFETY: It is null or a constant of the agent, which is preloaded and so never unloaded.
    unsafe { if found == NOT_LOOKED_FOR { look_up() } else { found }.as_ref() }
}

/// Adds an amount to the calling thread's counter of this name, if there is an agent that can.
#[inline]
pub fn counter_add(name: &[u8], amount: f64) {
    if let Some(table) = find().filter(|table| table.version >= 2) {
        // SAFETY: The name outlives the call.
        unsafe { (table.counter_add)(name.as_ptr(), name.len(), amount) };
    }
}

#[cold]
fn look_up() -> *mut Table {
    // SAFETY: The name ends in a zero. A failure's message is not left for the program to find.
    let found = unsafe {
        let found = libc::dlsym(libc::RTLD_DEFAULT, SYMBOL.as_ptr());
        if found.is_null() {
            libc::dlerror();
        }
        found.cast()
    };
    FOUND.store(found, Relaxed);
    found
}
