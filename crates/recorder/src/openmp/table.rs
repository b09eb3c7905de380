//! The functions of GCC's OpenMP interface that the agent exports. Its build script reads this
//! file too.
//!
//! Each has had one version only. `omp_set_lock` and its kin have two that differ, and are left out.

/// What a function does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// Runs its first argument on a team, and passes the second.
    Parallel,
    /// The same, and the runtime itself reads the first word behind the second.
    ParallelWithReductions,
    /// Starts the team only, as before GCC 4.9. The program runs its own share.
    Start,
    /// Joins that team.
    End,
    /// Waits for other threads, and may run tasks meanwhile.
    Wait,
    /// Has its first argument run as a task.
    Task,
    /// The same for many tasks, for which it may wait.
    TaskLoop,
}

use Operation::{End, Parallel, ParallelWithReductions, Start, Task, TaskLoop, Wait};

/// The symbol, its number of arguments, and what it does.
pub const FUNCTIONS: &[(&std::ffi::CStr, usize, Operation)] = &[
    (c"GOMP_parallel", 4, Parallel),
    (c"GOMP_parallel_loop_static", 8, Parallel),
    (c"GOMP_parallel_loop_dynamic", 8, Parallel),
    (c"GOMP_parallel_loop_guided", 8, Parallel),
    (c"GOMP_parallel_loop_runtime", 7, Parallel),
    (c"GOMP_parallel_loop_nonmonotonic_dynamic", 8, Parallel),
    (c"GOMP_parallel_loop_nonmonotonic_guided", 8, Parallel),
    (c"GOMP_parallel_loop_nonmonotonic_runtime", 7, Parallel),
    (c"GOMP_parallel_loop_maybe_nonmonotonic_runtime", 7, Parallel),
    (c"GOMP_parallel_sections", 5, Parallel),
    (c"GOMP_parallel_reductions", 4, ParallelWithReductions),
    (c"GOMP_parallel_start", 3, Start),
    (c"GOMP_parallel_loop_static_start", 7, Start),
    (c"GOMP_parallel_loop_dynamic_start", 7, Start),
    (c"GOMP_parallel_loop_guided_start", 7, Start),
    (c"GOMP_parallel_loop_runtime_start", 6, Start),
    (c"GOMP_parallel_sections_start", 4, Start),
    (c"GOMP_parallel_end", 0, End),
    (c"GOMP_barrier", 0, Wait),
    (c"GOMP_barrier_cancel", 0, Wait),
    (c"GOMP_loop_end", 0, Wait),
    (c"GOMP_loop_end_cancel", 0, Wait),
    (c"GOMP_sections_end", 0, Wait),
    (c"GOMP_sections_end_cancel", 0, Wait),
    (c"GOMP_single_copy_start", 0, Wait),
    (c"GOMP_single_copy_end", 1, Wait),
    (c"GOMP_workshare_task_reduction_unregister", 1, Wait),
    (c"GOMP_critical_start", 0, Wait),
    (c"GOMP_critical_name_start", 1, Wait),
    (c"GOMP_ordered_start", 0, Wait),
    (c"GOMP_taskwait", 0, Wait),
    (c"GOMP_taskwait_depend", 1, Wait),
    (c"GOMP_taskgroup_end", 0, Wait),
    (c"GOMP_task", 10, Task),
    (c"GOMP_taskloop", 11, TaskLoop),
    (c"GOMP_taskloop_ull", 11, TaskLoop),
];
