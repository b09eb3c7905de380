//! A task before it is submitted.

use std::fmt::Display;
use std::marker::PhantomData;
use std::panic::Location;

use crate::access::{Accesses, Brand, Sealed, Shape};
use crate::datum::{Access, Span};
use crate::devices::{Kernel, Launch};
use crate::node::{AccessList, Plan};

/// Work on declared data, for [`Scope::submit`](crate::Scope::submit).
#[must_use = "a task runs only once it is submitted"]
pub struct Task<'s, B> {
    pub(crate) plan: Plan,
    pub(crate) body: B,
    scope: Brand<'s>,
}

/// What a task does on the CPU.
///
/// Only Rankle implements it, and it may gain items.
pub trait Body: Send + Sync {
    /// # Safety
    /// The spans are the task's data on the host, in the order declared, and it may use them.
    #[doc(hidden)]
    unsafe fn run(&self, spans: &[Span]) -> Result<(), String>;
}

/// What a task's body may return: nothing, or a `Result` whose error fails the task.
pub trait Outcome: Sealed {
    #[doc(hidden)]
    fn into_result(self) -> Result<(), String>;
}

impl Outcome for () {
    fn into_result(self) -> Result<(), String> {
        Ok(())
    }
}

impl<E> Sealed for Result<(), E> {}

impl<E: Display> Outcome for Result<(), E> {
    fn into_result(self) -> Result<(), String> {
        self.map_err(|error| error.to_string())
    }
}

/// A closure, and the shape of its argument.
pub struct Typed<S, F>(S, F);

impl<S: Shape, F, R: Outcome> Body for Typed<S, F>
where
    F: Fn(S::Slices<'_>) -> R + Send + Sync,
{
    unsafe fn run(&self, spans: &[Span]) -> Result<(), String> {
        // SAFETY: The caller vouches for the spans, and the slices cannot leave the closure.
        (self.1)(unsafe { self.0.slices(&mut spans.iter()) }).into_result()
    }
}

/// The body of a task that has only kernels.
pub struct NoBody;

impl Body for NoBody {
    unsafe fn run(&self, _: &[Span]) -> Result<(), String> {
        Err("it has no body for the CPU, and no kernel".into())
    }
}

impl<'s, S: Shape, F> Task<'s, Typed<S, F>> {
    /// A task whose `body` gets a slice for each datum, arranged as `accesses` is.
    ///
    /// Replication may call the body again, and expects the same bits each time.
    #[track_caller]
    pub fn new<R: Outcome>(
        name: &'static str,
        accesses: impl Accesses<'s, Shape = S>,
        body: F,
    ) -> Self
    where
        F: Fn(S::Slices<'_>) -> R + Send + Sync,
    {
        let mut plan = Plan::new(name, Some(Location::caller()));
        let shape = accesses.declare(&mut plan.accesses);
        Self { plan, body: Typed(shape, body), scope: PhantomData }
    }
}

impl<'s> Task<'s, NoBody> {
    /// A task that only its [kernels](Task::kernel) can do.
    #[track_caller]
    pub fn on_device(name: &'static str, accesses: impl Accesses<'s>) -> Self {
        let mut plan = Plan { has_body: false, ..Plan::new(name, Some(Location::caller())) };
        accesses.declare(&mut plan.accesses);
        Self { plan, body: NoBody, scope: PhantomData }
    }
}

impl<B: Body> Task<'_, B> {
    /// A task of the C interface.
    ///
    /// # Safety
    /// The body suits the accesses, whose data belong to the graph that it will be submitted to.
    #[doc(hidden)]
    pub unsafe fn untyped(
        name: &'static str,
        accesses: &[Access],
        has_body: bool,
        body: B,
    ) -> Self {
        let accesses = AccessList::from_slice(accesses);
        Self {
            plan: Plan { accesses, has_body, ..Plan::new(name, None) },
            body,
            scope: PhantomData,
        }
    }

    /// Of the tasks that are ready, those with a higher priority start first. The default is 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.plan.priority = priority;
        self
    }

    /// Never replicates it. That suits a task with side effects, or whose result may vary.
    /// A task in which it is nested must be marked so too.
    pub fn once(mut self) -> Self {
        self.plan.is_once = true;
        self
    }

    /// Adds a version for a device, launched as `groups` blocks of `group_size` threads.
    ///
    /// The kernel's parameters are a pointer for each datum, in the order declared, and then
    /// `values`, of 8 bytes each: give a `double` as `f64::to_bits`.
    ///
    /// # Safety
    /// The kernel has those parameters, stays within the data, and writes none that is `in`.
    pub unsafe fn kernel(
        mut self,
        kernel: Kernel,
        groups: u32,
        group_size: u32,
        values: &[u64],
    ) -> Self {
        self.plan.launches.push(Launch { kernel, groups, group_size, values: values.into() });
        self
    }
}
