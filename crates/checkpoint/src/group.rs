//! The processes that share a store, and how they come to agree.
//!
//! Every step that may fail on one rank ends in [`Group::agree`], so all ranks take the same path
//! and none waits for one that has given up. Only the caller's thread communicates.

use std::cell::OnceCell;

use rankle_mpi::{Communicator, MpiError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, ErrorKind, Result};

pub trait Transport: Send {
    fn rank(&self) -> u32;
    fn size(&self) -> u32;
    fn all_gather(&self, mine: &[u8]) -> Result<Vec<Vec<u8>>>;
    /// Messages between two ranks arrive in order.
    fn exchange(&self, sends: &[(u32, &[u8])], receives: &mut [(u32, &mut [u8])]) -> Result<()>;
    /// Collective.
    fn free(self: Box<Self>) -> Result<()> {
        Ok(())
    }

    fn host(&self) -> String {
        rankle_mpi::launcher::host_name()
    }
}

impl From<MpiError> for Error {
    fn from(error: MpiError) -> Self {
        Self::new(ErrorKind::Mpi, error)
    }
}

impl Transport for Communicator {
    fn rank(&self) -> u32 {
        self.rank()
    }

    fn size(&self) -> u32 {
        self.size()
    }

    fn all_gather(&self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(self.all_gather(mine)?)
    }

    fn exchange(&self, sends: &[(u32, &[u8])], receives: &mut [(u32, &mut [u8])]) -> Result<()> {
        Ok(self.exchange(sends, receives)?)
    }

    fn free(self: Box<Self>) -> Result<()> {
        Ok((*self).free()?)
    }
}

/// A process on its own.
pub struct Alone;

impl Transport for Alone {
    fn rank(&self) -> u32 {
        0
    }

    fn size(&self) -> u32 {
        1
    }

    fn all_gather(&self, mine: &[u8]) -> Result<Vec<Vec<u8>>> {
        Ok(vec![mine.into()])
    }

    fn exchange(&self, _: &[(u32, &[u8])], _: &mut [(u32, &mut [u8])]) -> Result<()> {
        Err(Error::usage("a single process has nobody to exchange with"))
    }
}

pub struct Group {
    pub transport: Box<dyn Transport>,
    pub rank: u32,
    pub size: u32,
    /// Once the ranks are out of step, another message could only hang.
    breakdown: OnceCell<Error>,
}

impl Group {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self {
            rank: transport.rank(),
            size: transport.size(),
            transport,
            breakdown: OnceCell::new(),
        }
    }

    /// Every rank's value, or on every rank the error of the lowest that failed.
    ///
    /// `step` names the place in the code, which shows up ranks that make different calls.
    pub fn agree<T: Serialize + DeserializeOwned>(
        &self,
        step: &str,
        mine: Result<T>,
    ) -> Result<Vec<T>> {
        if self.size == 1 {
            return mine.map(|value| vec![value]);
        }
        if let Some(breakdown) = self.breakdown.get() {
            return Err(breakdown.clone());
        }
        let break_down = |error| self.breakdown.get_or_init(|| error).clone();
        let mut message = format!("{step}\n").into_bytes();
        // A value that cannot be written is reported by all when they cannot read it.
        let _ = serde_json::to_writer(&mut message, &mine);
        let messages = self.transport.all_gather(&message).map_err(break_down)?;
        let bodies: Option<Vec<_>> =
            messages.iter().map(|it| it.strip_prefix(&message[..=step.len()])).collect();
        let bodies = bodies.ok_or_else(|| {
            let error = Error::usage("the ranks are in different calls of the checkpoint store");
            break_down(error.with_help("every rank must make the same calls, in the same order"))
        })?;
        let read = |(rank, body)| {
            let told = serde_json::from_slice::<Result<T>>(body);
            let told = told.unwrap_or_else(|cause| Err(Error::new(ErrorKind::Mpi, cause)));
            told.map_err(|error| error.within(format_args!("rank {rank}")))
        };
        bodies.into_iter().enumerate().map(read).collect()
    }

    /// Returns once all ranks have called it.
    pub fn dissolve(self) -> Result<()> {
        self.agree("dissolve", Ok(())).and_then(|_| self.transport.free())
    }

    /// What rank 0 comes to.
    pub fn lead<T: Serialize + DeserializeOwned + Default>(
        &self,
        step: &str,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mine = if self.rank == 0 { work() } else { Ok(T::default()) };
        Ok(self.agree(step, mine)?.swap_remove(0))
    }

    /// The ranks of a save by `ranks` processes that this one looks after.
    pub fn share_of(&self, ranks: u32) -> impl Iterator<Item = u32> + use<> {
        (self.rank..ranks).step_by(self.size as usize)
    }
}

/// Fails unless all ranks gave the same `what`.
pub fn check_same<T: PartialEq + std::fmt::Debug>(
    what: &str,
    values: impl IntoIterator<Item = T>,
) -> Result<()> {
    let mut values = values.into_iter();
    let Some(first) = values.next() else { return Ok(()) };
    match (1..).zip(values).find(|(_, value)| *value != first) {
        None => Ok(()),
        Some((rank, other)) => Err(Error::usage(format!(
            "the ranks differ in {what}: rank 0 gave {first:?}, and rank {rank} gave {other:?}"
        ))),
    }
}
