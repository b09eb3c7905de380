//! Dataflow tasks.

use std::ffi::{CString, c_char, c_int, c_void};

use ::rankle_tasks::raw::{Access, Direction, Span};
use ::rankle_tasks::{Body, Kernel, Runtime, Task};

use crate::errors::{Result, guard, list, null, text, usage};
use crate::task_graphs::{self, keep};

/// The task reads the datum.
pub const RANKLE_IN: c_int = 1;
/// It writes all of it, and reads nothing that was there.
pub const RANKLE_OUT: c_int = 2;
/// It reads and writes it.
pub const RANKLE_INOUT: c_int = 3;

/// An `extern "C" __global__` function that NVRTC accepts.
pub const RANKLE_KERNEL_CUDA: c_int = 1;
/// A `kernel` function in OpenCL C.
pub const RANKLE_KERNEL_OPENCL: c_int = 2;

/// Tasks that depend on each other through their data. Only the thread that opened them uses the handle.
#[allow(non_camel_case_types)]
pub struct rankle_tasks;

/// Host memory that a task uses. Between two calls of `rankle_tasks_wait`, any two data are the same
/// bytes or have none in common.
#[repr(C)]
#[allow(non_camel_case_types)]
pub struct rankle_task_datum {
    pub start: *const c_void,
    pub size_bytes: usize,
    /// RANKLE_IN, RANKLE_OUT or RANKLE_INOUT.
    pub direction: c_int,
}

/// A task's version for a device, launched as `groups` blocks of `group_size` threads. Its parameters
/// are a pointer for each datum, and then the `values`, of 8 bytes each.
#[repr(C)]
#[allow(non_camel_case_types)]
pub struct rankle_task_kernel {
    /// RANKLE_KERNEL_CUDA or RANKLE_KERNEL_OPENCL.
    pub language: c_int,
    pub source: *const c_char,
    pub name: *const c_char,
    pub groups: u32,
    pub group_size: u32,
    pub values: *const c_void,
    pub value_count: usize,
    /// Must be zero. Later releases may give it a meaning.
    pub reserved: [u64; 4],
}

/// A task. Members that are left zero have their defaults, and all that it points to but the data is copied.
#[repr(C)]
#[allow(non_camel_case_types)]
pub struct rankle_task {
    /// Tasks of one name and size are taken to last equally long.
    pub name: *const c_char,
    /// It gets the start of each datum, and the copy of `argument`. Any result but 0 fails the task.
    /// Replication may call it again, and expects the same bits. It may be null if there are kernels.
    pub body:
        Option<unsafe extern "C" fn(data: *const *mut c_void, argument: *const c_void) -> c_int>,
    pub argument: *const c_void,
    pub argument_bytes: usize,
    pub data: *const rankle_task_datum,
    pub data_count: usize,
    pub kernels: *const rankle_task_kernel,
    pub kernel_count: usize,
    /// Of the tasks that are ready, higher ones start first.
    pub priority: c_int,
    /// Unless it is 0, the task is never replicated.
    pub once: c_int,
    /// Must be zero. Later releases may give it a meaning.
    pub reserved: [u64; 4],
}

struct Function {
    body: Option<unsafe extern "C" fn(*const *mut c_void, *const c_void) -> c_int>,
    /// Aligned as `malloc` would.
    argument: Box<[u128]>,
}

impl Body for Function {
    unsafe fn run(&self, spans: &[Span]) -> std::result::Result<(), String> {
        let (body, starts) =
            (self.body.ok_or("it has no body")?, spans.iter().map(|it| it.start.cast()));
        let (starts, argument): (Vec<_>, _) = (starts.collect(), self.argument.first());
        let argument = argument.map_or(std::ptr::null(), |_| self.argument.as_ptr().cast());
        // SAFETY: The program vouches for its body.
        let call = || match unsafe { body(starts.as_ptr(), argument) } {
            0 => Ok(()),
            code => Err(usage(format!("its body returned {code}"))),
        };
        task_graphs::around_body(call).map_err(|failure| failure.message)
    }
}

/// # Safety
/// `place` is null or valid.
unsafe fn open(
    place: *mut *mut rankle_tasks,
    runtime: impl FnOnce() -> Result<Option<Runtime>>,
) -> c_int {
    guard(|| {
        // SAFETY: The caller vouches for it.
        let place = unsafe { place.as_mut() }.ok_or_else(|| null("the place for the tasks"))?;
        *place = std::ptr::null_mut();
        *place = std::ptr::without_provenance_mut(task_graphs::open(runtime()?)?);
        Ok(())
    })
}

/// Starts a runtime. The options are "key=value,..." or null, and those in `RANKLE_TASKS` overrule them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_tasks_open(
    options: *const c_char,
    tasks: *mut *mut rankle_tasks,
) -> c_int {
    // SAFETY: The program vouches for the pointers.
    unsafe {
        open(tasks, || {
            Ok(Some(Runtime::new(if options.is_null() {
                ""
            } else {
                text(options, "the options")?
            })?))
        })
    }
}

/// Within a task's body, opens tasks of its own on the same threads. Their data may be parts of the
/// task's, or its local variables. Close them before those go.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_tasks_open_nested(tasks: *mut *mut rankle_tasks) -> c_int {
    // SAFETY: The program vouches for the pointer.
    unsafe { open(tasks, || Ok(None)) }
}

/// Adds a task behind those that it depends on. Leave its data alone until they have been waited for.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_tasks_submit(
    tasks: *mut rankle_tasks,
    task: *const rankle_task,
) -> c_int {
    // SAFETY: The program vouches for the task and all that it points to, throughout.
    guard(|| unsafe {
        let given = task.as_ref().ok_or_else(|| null("the task"))?;
        let name =
            if given.name.is_null() { "task" } else { keep(text(given.name, "the task's name")?)? };
        let kernels = list(given.kernels, given.kernel_count, "the list of kernels")?;
        if given.reserved != [0; 4] || kernels.iter().any(|it| it.reserved != [0; 4]) {
            return Err(usage(format!(
                "the task {name:?} has a member that this release does not know; \
                 start its structs as zeros, or use a later librankle"
            )));
        }
        if given.body.is_none() && kernels.is_empty() {
            return Err(usage(format!("the task {name:?} has neither a body nor a kernel")));
        }
        let bytes = list(given.argument.cast::<u8>(), given.argument_bytes, "the argument")?;
        let mut argument = vec![0u128; bytes.len().div_ceil(size_of::<u128>())].into_boxed_slice();
        argument.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        let data = list(given.data, given.data_count, "the list of data")?;
        task_graphs::with(tasks.addr(), |open| {
            let accesses = data.iter().map(|it| access(it, open)).collect::<Result<Vec<_>>>()?;
            let body = Function { body: given.body, argument };
            let mut task =
                Task::untyped(name, &accesses, given.body.is_some(), body).priority(given.priority);
            for it in kernels {
                let values =
                    list(it.values.cast::<[u8; 8]>(), it.value_count, "a kernel's list of values")?;
                let values: Vec<_> = values.iter().copied().map(u64::from_ne_bytes).collect();
                task = task.kernel(kernel(it)?, it.groups, it.group_size, &values);
            }
            open.graph.submit(if given.once == 0 { task } else { task.once() });
            Ok(())
        })
    })
}

fn access(given: &rankle_task_datum, open: &mut task_graphs::Open) -> Result<Access> {
    let direction = match given.direction {
        RANKLE_IN => Direction::In,
        RANKLE_OUT => Direction::Out,
        RANKLE_INOUT => Direction::InOut,
        other => {
            Err(usage(format!("there is no direction {other}; give RANKLE_IN, _OUT or _INOUT")))?
        }
    };
    let span = Span { start: given.start.cast_mut().cast(), size_bytes: given.size_bytes };
    let datum = match span.size_bytes {
        0 => open.graph.declare(Span { start: std::ptr::dangling_mut(), ..span }, false),
        _ if span.start.is_null() => return Err(null("a datum")),
        _ => open.datum(span)?,
    };
    // SAFETY: The datum lasts until its graph has finished all its tasks.
    Ok(unsafe { Access::new(datum, direction) })
}

/// # Safety
/// Its texts are null or strings.
unsafe fn kernel(given: &rankle_task_kernel) -> Result<Kernel> {
    // SAFETY: The caller vouches for them.
    let (source, name) =
        unsafe { (text(given.source, "a kernel's source")?, text(given.name, "a kernel's name")?) };
    match given.language {
        RANKLE_KERNEL_CUDA => Ok(Kernel::cuda(keep(source)?, keep(name)?)),
        RANKLE_KERNEL_OPENCL => Ok(Kernel::opencl(keep(source)?, keep(name)?)),
        other => {
            Err(usage(format!("there is no language {other}; give RANKLE_KERNEL_CUDA or _OPENCL")))
        }
    }
}

/// Waits for all tasks, and gives all data back to the program. It fails if a task has.
#[unsafe(no_mangle)]
pub extern "C" fn rankle_tasks_wait(tasks: *mut rankle_tasks) -> c_int {
    guard(|| task_graphs::with(tasks.addr(), task_graphs::Open::finish))
}

/// Waits only for the tasks that use the datum around this address. The program may then read and
/// write it. Other data stay where they are.
#[unsafe(no_mangle)]
pub extern "C" fn rankle_tasks_wait_on(tasks: *mut rankle_tasks, address: *const c_void) -> c_int {
    guard(|| {
        task_graphs::with(tasks.addr(), |open| match open.datum_around(address.addr()) {
            // SAFETY: The datum is this graph's.
            Some(datum) => Ok(unsafe { open.graph.wait_on(Access::new(datum, Direction::InOut)) }?),
            None => Ok(()),
        })
    })
}

/// Gives what the devices and replication have done, as JSON that lasts until the next such call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_tasks_report(
    tasks: *mut rankle_tasks,
    json: *mut *const c_char,
) -> c_int {
    guard(|| {
        // SAFETY: The program vouches for the pointer.
        let json = unsafe { json.as_mut() }.ok_or_else(|| null("the place for the report"))?;
        task_graphs::with(tasks.addr(), |open| {
            let runtime = open
                .runtime
                .as_ref()
                .ok_or_else(|| usage("nested tasks have no report of their own"))?;
            open.report =
                CString::new(serde_json::to_string(&runtime.report()).unwrap_or_default())
                    .unwrap_or_default();
            *json = open.report.as_ptr();
            Ok(())
        })
    })
}

/// Waits as `rankle_tasks_wait` does, and frees the handle even if that fails. A null one is left alone.
#[unsafe(no_mangle)]
pub extern "C" fn rankle_tasks_close(tasks: *mut rankle_tasks) -> c_int {
    guard(|| if tasks.is_null() { Ok(()) } else { task_graphs::close(tasks.addr()) })
}
