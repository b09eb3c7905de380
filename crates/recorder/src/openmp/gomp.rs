//! The path of one call that GCC's code makes to its OpenMP runtime.

use std::cell::Cell;

use rankle_mpi::Words;

use super::runtimes::{self, Runtime};
use super::table::{FUNCTIONS, Operation};
use super::{Member, Team, tasks};
use crate::{Caller, unloading};

/// A region's or a task's code.
pub type Body = unsafe extern "C-unwind" fn(usize);

type Arguments = [usize; 11];

/// What each thread of a team gets in place of the program's data.
#[derive(Clone, Copy)]
#[repr(C)]
struct Region {
    /// A copy of the data's first word, where the runtime looks for reductions.
    reductions: usize,
    body: Body,
    data: usize,
    team: &'static Team,
    runtime: &'static Runtime,
}

thread_local! {
    /// The region that this thread has begun with a `Start` call.
    static STARTED: Cell<Option<Region>> = const { Cell::new(None) };
}

unsafe fn call(next: usize, [a, b, c, d, e, f, g, h, i, j, k]: Arguments) -> usize {
    type W = usize;
    type Next = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W) -> W;
    // SAFETY: The caller vouches for both. A function does not see the arguments beyond its own.
    unsafe { std::mem::transmute::<usize, Next>(next)(a, b, c, d, e, f, g, h, i, j, k) }
}

unsafe extern "C-unwind" fn run_share(region: *const Region) {
    // SAFETY: The region lasts until all threads have finished.
    let Region { body, data, team, runtime, .. } = unsafe { *region };
    let member = Member::current();
    member.join(team, runtime.thread_number(), runtime.team_size());
    // SAFETY: This is the call that the runtime would have made.
    member.run(Some(runtime), || unsafe { body(data) });
    member.set_working(false);
}

/// `None` if the region is not to be recorded.
unsafe fn begin(arguments: &Arguments, runtime: &'static Runtime) -> Option<Region> {
    let member = Member::current();
    (member.depth.get() == 0 && runtime.level() == Some(0)).then_some(())?;
    // GCC gives the call itself the line of some statement nearby, but the body that of the
    // directive. One is added since a site is a return address.
    let team = member.begin_region(arguments[0] + 1)?;
    // SAFETY: The caller vouches for the arguments.
    let body = unsafe { std::mem::transmute::<usize, Body>(arguments[0]) };
    Some(Region { reductions: 0, body, data: arguments[1], team, runtime })
}

fn through(region: *const Region, mut arguments: Arguments) -> Arguments {
    (arguments[0], arguments[1]) = (run_share as *const () as usize, region as usize);
    arguments
}

/// Makes an OpenMP call for the program, and times it if it belongs to a recorded region.
///
/// # Safety
/// The words must be those that the program passed to the function with this index.
pub unsafe fn gomp_call(function: usize, words: &Words, caller: &Caller) -> usize {
    let (_, arity, operation) = FUNCTIONS[function];
    let mut arguments: Arguments = std::array::from_fn(|at| if at < arity { words[at] } else { 0 });
    let member = Member::current();
    // The body tells whose call this is even if the compiler has made it a jump.
    let has_body = !matches!(operation, Operation::Wait | Operation::End);
    let address = if has_body { arguments[0] } else { runtimes::address_of(caller) };
    // The other calls come from whole teams at once, which would queue for the loader's lock.
    if matches!(
        operation,
        Operation::Parallel | Operation::ParallelWithReductions | Operation::Start
    ) {
        unloading::recount();
    }
    let runtime = runtimes::of_code(address, member.runtime.get());
    // SAFETY: The caller vouches for the arguments. A body and its data are replaced only by
    // ones that call that body with that data.
    unsafe {
        let Some((runtime, next)) = runtime.and_then(|it| Some((it, it.function(function)?)))
        else {
            return without_runtime(operation, &arguments);
        };
        match operation {
            Operation::Parallel | Operation::ParallelWithReductions => {
                let mut region = begin(&arguments, runtime);
                if let Some(region) = &mut region {
                    if operation == Operation::ParallelWithReductions {
                        region.reductions = *(region.data as *const usize);
                    }
                    arguments = through(region, arguments);
                }
                let mut result = 0;
                let level = member.level.replace(member.level.get() + 1);
                member.run(Some(runtime), || result = call(next, arguments));
                member.level.set(level);
                region.and_then(|_| member.end_region());
                result
            }
            Operation::Start => {
                member.level.set(member.level.get() + 1);
                let Some(region) = begin(&arguments, runtime) else { return call(next, arguments) };
                STARTED.set(Some(region));
                member.depth.set(1);
                let kept = STARTED.with(|it| (*it.as_ptr()).as_ref().map(std::ptr::from_ref));
                call(next, kept.map_or(arguments, |kept| through(kept, arguments)));
                member.join(region.team, 0, runtime.team_size());
                0
            }
            Operation::End => {
                let is_started = STARTED.get().is_some_and(|it| std::ptr::eq(it.runtime, runtime));
                if !is_started || runtime.level() != Some(1) {
                    call(next, arguments);
                    member.leave_level();
                    return 0;
                }
                member.set_working(false);
                call(next, arguments);
                STARTED.set(None);
                member.depth.set(0);
                member.level.set(0);
                member.end_region();
                0
            }
            Operation::Wait => waiting(member, || call(next, arguments)),
            Operation::Task | Operation::TaskLoop => {
                let timed = member.share().and_then(|_| tasks::timed(arguments[0], runtime));
                arguments[0] = timed.unwrap_or(arguments[0]);
                match timed {
                    Some(_) if operation == Operation::TaskLoop => {
                        waiting(member, || call(next, arguments))
                    }
                    _ => call(next, arguments),
                }
            }
        }
    }
}

#[inline]
fn waiting(member: &Member, wait: impl FnOnce() -> usize) -> usize {
    let was_working = member.set_working(false);
    let result = wait();
    member.set_working(was_working);
    result
}

/// A program without a runtime has found the agent's function. It gets a team of one.
#[cold]
unsafe fn without_runtime(operation: Operation, arguments: &Arguments) -> usize {
    if matches!(operation, Operation::Parallel | Operation::Task) {
        // SAFETY: The caller vouches for the body and its data.
        unsafe { std::mem::transmute::<usize, Body>(arguments[0])(arguments[1]) };
    }
    0
}
