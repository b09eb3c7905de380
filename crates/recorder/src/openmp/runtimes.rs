//! Finds the OpenMP runtime that a piece of code would have called without the agent.
//!
//! A Python process can hold several, one in each package. The code's other calls, such as
//! `omp_get_thread_num`, go straight to its own, so starting its team in another would change
//! its results.

use std::ffi::{CStr, CString, c_int};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankle_mpi::loaded::{self, Object};

use super::table::FUNCTIONS;
use crate::errno::KeptErrno;
use crate::{Caller, imports, unloading};

/// Every runtime has it, and the agent does not.
const WITNESS: &CStr = c"omp_get_level";

type Question = unsafe extern "C" fn() -> c_int;

pub struct Runtime {
    object: Object,
    functions: Vec<Option<usize>>,
    /// The nesting level, the thread's number and the team's size.
    questions: Option<[Question; 3]>,
}

/// A list that only grows, and is read without a lock.
struct List<T>(OnceLock<Box<(T, List<T>)>>);

impl<T> List<T> {
    fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.get(), |node| node.1.0.get()).map(|node| &node.0)
    }

    fn push(&self, item: T) {
        let (mut list, mut node) = (self, Box::new((item, List(OnceLock::new()))));
        while let Err(refused) = list.0.set(node) {
            (list, node) = (&list.0.wait().1, refused);
        }
    }
}

static RUNTIMES: List<&Runtime> = List(OnceLock::new());
static CALLERS: List<Code> = List(OnceLock::new());

/// Code that has called.
struct Code {
    range: Range<usize>,
    path: CString,
    /// `None` for the agent's own code.
    runtime: Option<&'static Runtime>,
    /// The count of unloaded libraries for which this is known to hold.
    valid_at: AtomicU64,
}

impl Runtime {
    pub fn function(&self, index: usize) -> Option<usize> {
        self.functions[index]
    }

    fn ask(&self, question: usize) -> Option<usize> {
        // SAFETY: These take nothing, and may be called at any time.
        self.questions.map(|questions| unsafe { questions[question]() } as usize)
    }

    pub fn level(&self) -> Option<usize> {
        self.ask(0)
    }

    pub fn thread_number(&self) -> usize {
        self.ask(1).unwrap_or(0)
    }

    pub fn team_size(&self) -> usize {
        self.ask(2).unwrap_or(1)
    }

    fn bind(object: Object, own: &Object, caller: usize) -> &'static Self {
        // Other preloaded tools stand before the runtime that the whole process shares.
        let is_shared = loaded::global_symbol(WITNESS).is_some_and(|at| object.contains(at));
        let find = |name: &CStr| {
            let in_object = || object.symbol(name).filter(|at| !own.contains(*at));
            (if is_shared { None } else { in_object() })
                .or_else(|| loaded::next_global_symbol(name))
                .or_else(|| (!is_shared).then(|| loaded::next_symbol(name, caller))?)
        };
        // SAFETY: OpenMP gives all three this signature.
        let question = |name| Some(unsafe { std::mem::transmute::<usize, Question>(find(name)?) });
        let questions = (|| {
            let [level, number, size] = [WITNESS, c"omp_get_thread_num", c"omp_get_num_threads"];
            Some([question(level)?, question(number)?, question(size)?])
        })();
        let functions = FUNCTIONS.iter().map(|row| find(row.0)).collect();
        // SAFETY: This runs no code. The handle stays open, so that the addresses stay valid.
        unsafe { libc::dlopen(object.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        let runtime = Box::leak(Box::new(Self { object, functions, questions }));
        RUNTIMES.push(runtime);
        runtime
    }
}

/// Where a call came from. The portable agent has to unwind for that.
#[inline]
pub fn address_of(caller: &Caller) -> usize {
    static OWN: OnceLock<Option<Object>> = OnceLock::new();
    if caller.stack_pointer != 0 {
        return caller.return_address;
    }
    let mut frames = [std::ptr::null_mut(); 8];
    // SAFETY: It fills at most the length given.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), frames.len() as i32) };
    let own = OWN.get_or_init(Object::own).as_ref();
    let mut addresses = frames.iter().take(count as usize).map(|frame| *frame as usize);
    addresses.find(|at| own.is_some_and(|own| !own.contains(*at))).unwrap_or(caller.return_address)
}

/// The runtime of the code at `address`. `current` is the one whose region the thread is in.
#[inline]
pub fn of_code(address: usize, current: Option<&'static Runtime>) -> Option<&'static Runtime> {
    let unloaded = unloading::count();
    let holds = |it: &&Code| it.range.contains(&address) && it.valid_at.load(Relaxed) == unloaded;
    // A body that ends in a jump to the runtime seems to be the agent.
    let known = CALLERS.iter().find(holds).and_then(|code| code.runtime.or(current));
    known.or_else(|| learn(address, current, unloaded))
}

#[cold]
fn learn(
    address: usize,
    current: Option<&'static Runtime>,
    unloaded: u64,
) -> Option<&'static Runtime> {
    let _errno = KeptErrno::new();
    let (own, object) = (Object::own()?, Object::containing(address));
    let is_own = own.contains(address);
    let runtime = current.filter(|_| is_own).or_else(|| resolve(address, object.as_ref(), &own))?;

    let range = object.as_ref().and_then(|it| segment_at(it, address));
    // Code that was compiled at run time lies in no object.
    let range = range.unwrap_or(address..address + 1);
    let (path, kept) = (object.map(|it| it.path).unwrap_or_default(), (!is_own).then_some(runtime));
    let identity = |runtime: Option<&Runtime>| runtime.map(std::ptr::from_ref);
    let is_same =
        |it: &&Code| it.range == range && it.path == path && identity(it.runtime) == identity(kept);
    match CALLERS.iter().find(is_same) {
        Some(code) => code.valid_at.store(unloaded, Relaxed),
        None => CALLERS.push(Code { range, path, runtime: kept, valid_at: unloaded.into() }),
    }
    Some(runtime)
}

fn segment_at(object: &Object, address: usize) -> Option<Range<usize>> {
    object.ranges(libc::PT_LOAD).find(|it| it.contains(&address))
}

/// `dlsym` comes last, since a worker would wait in it for a leader that is loading a library.
fn resolve(address: usize, code: Option<&Object>, own: &Object) -> Option<&'static Runtime> {
    let known = |at: usize| RUNTIMES.iter().copied().find(|it| it.object.contains(at));
    let inside = match code.and_then(|code| bound_function(code, own)) {
        Some(bound) => bound,
        None => match known(address).or_else(|| still_running(address, code?)).or_else(only_one) {
            Some(runtime) => return Some(runtime),
            None => loaded::next_symbol(WITNESS, address)
                .or_else(|| loaded::next_symbol(FUNCTIONS[0].0, address))?,
        },
    };
    known(inside).or_else(|| Some(Runtime::bind(Object::containing(inside)?, own, address)))
}

/// What this same code was bound to before another library left, if the thread is in its region.
fn still_running(address: usize, code: &Object) -> Option<&'static Runtime> {
    let earlier = CALLERS.iter().filter(|it| it.range.contains(&address) && it.path == code.path);
    earlier.filter_map(|it| it.runtime).find(|it| it.level().is_some_and(|level| level > 0))
}

/// The known runtime, if the process has no other.
fn only_one() -> Option<&'static Runtime> {
    let runtime = *RUNTIMES.iter().next()?;
    let mut has_rival = false;
    unloading::while_held_off(&mut |_| {
        // SAFETY: Nothing is unloaded meanwhile.
        let may_be_one = |it: &Object| unsafe { imports::may_define(it, WITNESS) };
        has_rival = Object::all().iter().any(|it| it.path != runtime.object.path && may_be_one(it));
    });
    (!has_rival).then_some(runtime)
}

/// An OpenMP function to which the loader has already bound this code.
fn bound_function(code: &Object, own: &Object) -> Option<usize> {
    // SAFETY: The code is running, so it is loaded.
    let imports = unsafe { imports::of(code) };
    let is_openmp =
        |name: &[u8]| [&b"GOMP_"[..], b"omp_get_"].iter().any(|it| name.starts_with(it));
    let mut bound = imports.iter().filter(|it| is_openmp(it.name.to_bytes())).map(|it| it.target);
    bound.find(|&at| at != 0 && !code.contains(at) && !own.contains(at))
}
