//! One communicator's state, and its collectives from the arguments to the result.
//!
//! Whether a call is taken, and by which method, follows from what is the same on all members: the
//! function, the size in bytes, the operation and the topology. It never follows from a datatype's
//! layout or from where a buffer lies.

mod alltoall;
mod blocks;
mod set_up;
mod whole;

use std::rc::Rc;
use std::sync::Arc;

use rankle_mpi::direct::Failure;
use rankle_topology::multilevel::{Call, Hierarchy, Method, Model, Plan};
use rankle_topology::schedule::Collective;

use crate::data::{Kernel, Stager};
use crate::job::Job;
use crate::lanes::{Lanes, Moment};
use crate::node::Node;
use crate::request::Reader;

/// Whether a call was carried out. If not, it is the MPI's on all members.
pub type Outcome = Result<bool, Failure>;

/// Sizes count by their power of two, and 0 has a class of its own.
const SIZE_CLASSES: usize = 66;

pub struct Team {
    job: Arc<Job>,
    me: u32,
    hierarchy: Hierarchy,
    model: Model,
    /// By collective and class of size, once they are needed.
    choices: Vec<Vec<Option<Option<Rc<Method>>>>>,
    /// `None` without shared memory, or without others on this node.
    node: Option<Node>,
    /// The position of the node's first member.
    node_start: u32,
    lanes: Lanes,
    plan: Plan,
    stager: Stager,
    /// What it holds of the job's.
    number: u8,
    slot: Option<u8>,
}

/// Leaves the call to the MPI if a value is missing.
macro_rules! or_native {
    ($value:expr) => {
        match $value {
            Some(value) => value,
            None => return Ok(false),
        }
    };
}
use or_native;

impl Team {
    /// # Safety
    /// The reader must hold the program's arguments to a call on this communicator.
    #[inline]
    pub unsafe fn carry_out(&mut self, reader: &mut Reader) -> Outcome {
        use Collective::*;
        // SAFETY: The caller vouches for the arguments.
        unsafe {
            match reader.entry.collective {
                it @ (Gatherv | Scatterv) if self.method_to_tell_sizes(it).is_none() => Ok(false),
                Barrier => self.barrier(),
                Bcast => self.bcast(reader),
                Reduce => self.reduce(Some(or_native!(reader.root())), reader),
                Allreduce => self.reduce(None, reader),
                Gather | Gatherv => self.gather(Some(or_native!(reader.root())), reader),
                Allgather | Allgatherv => self.gather(None, reader),
                Scatter | Scatterv => self.scatter(reader),
                ReduceScatter => self.reduce_scatter(reader),
                Alltoall => self.alltoall(reader),
                _ => Ok(false),
            }
        }
    }

    /// The method for a size. Calls without data are the MPI's, which has nothing to do in them.
    #[inline]
    fn choose(&mut self, collective: Collective, total_bytes: usize) -> Option<Rc<Method>> {
        let class = total_bytes.checked_sub(1).map_or(0, |it| 1 + usize::BITS - it.leading_zeros());
        let known = self.choices.get(collective as usize).and_then(|it| it.get(class as usize));
        match known {
            Some(Some(choice)) => choice.clone(),
            _ => self.choose_anew(collective, total_bytes, class as usize),
        }
    }

    #[cold]
    fn choose_anew(
        &mut self,
        collective: Collective,
        total_bytes: usize,
        class: usize,
    ) -> Option<Rc<Method>> {
        let choice = self.model.choose(collective, total_bytes as u64, self.job.settings.algorithm);
        let choice =
            choice.filter(|_| total_bytes > 0 || collective == Collective::Barrier).map(Rc::new);
        self.choices.resize(self.choices.len().max(collective as usize + 1), Vec::new());
        self.choices[collective as usize].resize(SIZE_CLASSES, None);
        self.choices[collective as usize][class].insert(choice).clone()
    }

    /// The number within the node of the member that sends its messages.
    #[inline]
    fn leader(&self, root: Option<u32>) -> usize {
        let members = self.node.as_ref().map_or(0, |node| node.turns.members());
        let root = root
            .map(|root| self.hierarchy.position_of(root).wrapping_sub(self.node_start) as usize);
        root.filter(|root| *root < members).unwrap_or(0)
    }

    fn leads(&self, root: Option<u32>) -> bool {
        self.node.as_ref().is_none_or(|node| node.turns.me == self.leader(root))
    }

    fn make_plan(&mut self, call: &Call, method: &Method) {
        self.hierarchy.plan(call, method, self.me, &mut self.plan);
    }

    /// Runs the plan. A message that fails ends the job, since other members would wait for ever.
    ///
    /// # Safety
    /// The bytes of all steps must be valid from `origin`.
    unsafe fn run_plan(
        &mut self,
        origin: *mut u8,
        kernel: &Kernel,
        mut hook: impl FnMut(Option<&Node>, Moment, &std::ops::Range<u64>),
    ) {
        let node = self.node.as_ref();
        // SAFETY: The caller vouches for the buffer.
        let done = unsafe {
            self.lanes.run(&self.plan, origin, kernel, |moment, it| hook(node, moment, it))
        };
        if let Err(failure) = done {
            let cause = self.job.direct.explain(failure);
            self.job.abort(&format!("{cause}. Check that all ranks pass the same amount of data"));
        }
    }
}
