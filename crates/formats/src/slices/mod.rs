//! Slices on the threads of processes, which is how both Chrome's JSON and Perfetto see a run.
//!
//! Their readers hand what they find to a [`Timeline`], which works out the ranks at the end. Their
//! writers are a [`Sink`] for [`write`].

mod flows;
mod own;
mod ranks;
mod read_own;
mod timeline;
mod write;

pub(crate) use flows::FlowEnd;
pub(crate) use ranks::{are_nearly_all, number_after, renumbered};
pub(crate) use timeline::{Arguments, Phase, Slice, Timeline};
pub(crate) use write::{Entry, Id, Sink, write};
