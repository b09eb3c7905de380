//! The agent as a tool of OpenMP 5's OMPT interface, which LLVM's runtime offers. The numbers and
//! signatures are those of omp-tools.h.

use std::ffi::{c_char, c_int, c_uint};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rankle_mpi::loaded;
use rankle_mpi::settings;

use super::{Member, SETTING, Team};
use crate::trouble;

const THREAD_BEGIN: c_int = 1;
const PARALLEL_BEGIN: c_int = 3;
const PARALLEL_END: c_int = 4;
const TASK_SCHEDULE: c_int = 6;
const IMPLICIT_TASK: c_int = 7;
const SYNC_REGION_WAIT: c_int = 16;
const MUTEX_ACQUIRE: c_int = 26;
const MUTEX_ACQUIRED: c_int = 27;

const THREAD_WORKER: c_int = 2;
const SCOPE_BEGIN: c_int = 1;
const PARALLEL_LEAGUE: c_int = 0x4000_0000;
const TASK_IMPLICIT: c_int = 2;
/// Critical and ordered sections. A lock that is only tested is never reported as acquired.
const WAITED_MUTEXES: [c_int; 2] = [5, 7];

/// The word that the runtime keeps for the tool with each region and task. It starts as 0.
type Data = Option<&'static AtomicUsize>;
type Lookup = unsafe extern "C" fn(*const c_char) -> Option<SetCallback>;
type SetCallback = unsafe extern "C" fn(c_int, *const ()) -> c_int;
type StartTool = unsafe extern "C" fn(c_uint, *const c_char) -> usize;

#[repr(C)]
struct Tool {
    initialize: unsafe extern "C" fn(Lookup, c_int, Data) -> c_int,
    finalize: extern "C" fn(Data),
    data: AtomicUsize,
}

static TOOL: Tool = Tool { initialize, finalize, data: AtomicUsize::new(0) };
static IS_LEFT: AtomicBool = AtomicBool::new(false);

/// Whether a runtime has asked for a tool, and got the user's.
pub fn is_left_to_another_tool() -> bool {
    IS_LEFT.load(Relaxed)
}

/// `ompt_start_tool`. A runtime takes one tool, so any other that the user has goes first.
///
/// # Safety
/// The arguments must be the runtime's.
pub unsafe fn start_tool(openmp_version: c_uint, runtime_version: *const c_char) -> usize {
    let other = loaded::next_global_symbol(c"ompt_start_tool").map_or(0, |next| {
        // SAFETY: It is the next definition of this function.
        unsafe { std::mem::transmute::<usize, StartTool>(next)(openmp_version, runtime_version) }
    });
    // Without a tool the runtime goes on to those libraries, and then to ThreadSanitizer's tool.
    let names_others = std::env::var_os("OMP_TOOL_LIBRARIES").is_some_and(|it| !it.is_empty());
    if other != 0 || names_others || loaded::global_symbol(c"__tsan_init").is_some() {
        IS_LEFT.store(true, Relaxed);
        return other;
    }
    let is_wanted = trouble::run_folder().is_some() && !settings::is_turned_off(SETTING);
    if is_wanted { &raw const TOOL as usize } else { 0 }
}

unsafe extern "C" fn initialize(lookup: Lookup, _device: c_int, _tool: Data) -> c_int {
    // SAFETY: Each callback has the signature of its event, less the last arguments.
    unsafe {
        let Some(set_callback) = lookup(c"ompt_set_callback".as_ptr()) else { return 0 };
        set_callback(THREAD_BEGIN, thread_begin as _);
        set_callback(PARALLEL_BEGIN, parallel_begin as _);
        set_callback(PARALLEL_END, parallel_end as _);
        set_callback(TASK_SCHEDULE, task_schedule as _);
        set_callback(IMPLICIT_TASK, implicit_task as _);
        set_callback(SYNC_REGION_WAIT, sync_region_wait as _);
        set_callback(MUTEX_ACQUIRE, mutex_acquire as _);
        set_callback(MUTEX_ACQUIRED, mutex_acquired as _);
    }
    1
}

extern "C" fn finalize(_tool: Data) {}

extern "C" fn thread_begin(kind: c_int) {
    if kind == THREAD_WORKER {
        Member::current().depth.set(1);
    }
}

extern "C" fn parallel_begin(
    _task: Data,
    _frame: usize,
    region: Data,
    _requested_size: c_uint,
    flags: c_int,
    return_address: usize,
) {
    let member = Member::current();
    member.level.set(member.level.get() + 1);
    let is_outermost = member.depth.replace(member.depth.get() + 1) == 0;
    let is_wanted = is_outermost && flags & PARALLEL_LEAGUE == 0;
    let team = if is_wanted { member.begin_region(return_address) } else { None };
    region.inspect(|it| it.store(team.map_or(0, |it| std::ptr::from_ref(it) as usize), Relaxed));
}

extern "C" fn parallel_end() {
    let member = Member::current();
    member.leave_level();
    member.depth.set(member.depth.get().saturating_sub(1));
    if member.depth.get() == 0 {
        member.end_region();
    }
}

/// A worker hears of a task's end only when its next region begins, so the end is of no use.
extern "C" fn implicit_task(
    endpoint: c_int,
    region: Data,
    _task: Data,
    size: c_uint,
    number: c_uint,
    flags: c_int,
) {
    let region = region.filter(|_| endpoint == SCOPE_BEGIN && flags & TASK_IMPLICIT != 0);
    // SAFETY: `parallel_begin` has stored null or a team, and teams are never freed.
    if let Some(team) = region.and_then(|it| unsafe { (it.load(Relaxed) as *const Team).as_ref() })
    {
        Member::current().join(team, number as usize, size as usize);
    }
}

extern "C" fn sync_region_wait(_kind: c_int, endpoint: c_int) {
    Member::current().set_working(endpoint != SCOPE_BEGIN);
}

/// A task that is set aside remembers whether it was waiting.
extern "C" fn task_schedule(prior: Data, _status: c_int, next: Data) {
    if let Some((prior, next)) = prior.zip(next) {
        let was_working = Member::current().set_working(next.load(Relaxed) == 0);
        prior.store(usize::from(!was_working), Relaxed);
    }
}

extern "C" fn mutex_acquire(kind: c_int) {
    if WAITED_MUTEXES.contains(&kind) {
        Member::current().set_working(false);
    }
}

extern "C" fn mutex_acquired(kind: c_int) {
    if WAITED_MUTEXES.contains(&kind) {
        Member::current().set_working(true);
    }
}
