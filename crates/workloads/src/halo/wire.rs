//! The messages of a round: through MPI, or by a copy where one process runs without it.

use rankle_mpi::{Communicator, Contents, MpiError, Request, Transfer};

/// Receives are numbered in the order of their start, and must all start before the sends.
pub struct Wire<'a> {
    comm: Option<&'a Communicator>,
    receives: Vec<Request>,
    sends: Vec<Request>,
    sends_done: usize,
    /// Without MPI: the tag and address of each receive that no send has met.
    unmet: Vec<(u16, usize)>,
}

impl<'a> Wire<'a> {
    pub fn new(comm: Option<&'a Communicator>) -> Self {
        Self { comm, receives: Vec::new(), sends: Vec::new(), sends_done: 0, unmet: Vec::new() }
    }

    /// # Safety
    /// MPI must be able to reach the memory, or without it the host. It must live, and be left
    /// alone, until the message has arrived.
    pub unsafe fn receive(&mut self, transfer: Transfer) -> Result<(), MpiError> {
        match self.comm {
            // SAFETY: A team's MPI is running, and the caller vouches for the memory.
            Some(comm) => self.receives.push(unsafe { comm.start_receive(transfer) }?),
            None => self.unmet.push((transfer.tag, transfer.address)),
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::receive`], until [`Self::finish`]. Its receive must have the same size.
    pub unsafe fn send(&mut self, transfer: Transfer) -> Result<(), MpiError> {
        if let Some(comm) = self.comm {
            // SAFETY: As in `receive`.
            self.sends.push(unsafe { comm.start_send(transfer) }?);
            return Ok(());
        }
        let receive = self.unmet.iter().position(|it| it.0 == transfer.tag);
        let (Some(receive), Contents::Doubles(count)) = (receive, transfer.contents) else {
            unreachable!("a lone process sends itself plain buffers")
        };
        let (to, from) = (self.unmet.remove(receive).1 as *mut f64, transfer.address as *const f64);
        // SAFETY: The caller vouches for both sides.
        unsafe { to.copy_from(from, count) };
        Ok(())
    }

    /// Whether a receive is done, without waiting.
    pub fn has_arrived(&mut self, receive: usize) -> Result<bool, MpiError> {
        let Some(comm) = self.comm else { return Ok(false) };
        // SAFETY: A team's MPI is running.
        unsafe { comm.test(&mut self.receives[receive]) }
    }

    pub fn wait_for(&mut self, receive: usize) -> Result<(), MpiError> {
        let Some(comm) = self.comm else { return Ok(()) };
        // SAFETY: A team's MPI is running.
        unsafe { comm.wait(&mut self.receives[receive]) }
    }

    /// On most networks a long message moves only while its sender is in MPI.
    pub fn push_sends(&mut self) -> Result<(), MpiError> {
        if let (Some(comm), Some(oldest)) = (self.comm, self.sends.get_mut(self.sends_done)) {
            // SAFETY: A team's MPI is running.
            self.sends_done += usize::from(unsafe { comm.test(oldest) }?);
        }
        Ok(())
    }

    /// Waits for the sends, and ends a round whose receives are all done.
    pub fn finish(&mut self) -> Result<(), MpiError> {
        let Some(comm) = self.comm else { return Ok(()) };
        for send in &mut self.sends[self.sends_done..] {
            // SAFETY: A team's MPI is running.
            unsafe { comm.wait(send) }?;
        }
        self.receives.clear();
        self.sends.clear();
        self.sends_done = 0;
        Ok(())
    }
}
