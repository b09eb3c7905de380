//! Groups a rank's MPI calls into exchanges, and gives each the GPU work that serves it.
//!
//! Nothing ties a copy to a message, so order and sizes decide. Work on the way out belongs to the
//! next call that sends, and work on the way in to the last that received. A copy counts if it has
//! a message's size, or if nothing lies between it and the call but more such work.

use std::collections::VecDeque;
use std::ops::Range;

use rankle_trace::{ActionKind, Call, Direction};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::names::Packing;
use crate::codes::{CodeId, Meaning, Role};
use crate::tally::add;

/// After so long without a call or GPU work, the next send is another exchange.
const PAUSE_NS: u64 = 100_000;
/// The host may pack between a copy and its call, for up to this many times the copy's time.
const HOST_PACKING_FACTOR: u64 = 10;
/// Some programs copy a whole field to send one face. A far larger copy has another purpose.
const MAX_COPY_PER_MESSAGE: u64 = 4096;
const MAX_WAITING: usize = 4096;

/// The sums of the exchanges with one key: their first call that sends or receives.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Parts {
    pub count: u64,
    pub is_on_device: bool,
    pub pack_ns: u64,
    pub copy_ns: u64,
    pub unpack_ns: u64,
    pub calls_ns: u64,
    /// The part of `calls_ns` in which the other parts run.
    pub overlap_ns: u64,
}

impl Parts {
    pub fn merge(&mut self, other: Self) {
        self.is_on_device |= other.is_on_device;
        add(&mut self.count, other.count);
        add(&mut self.pack_ns, other.pack_ns);
        add(&mut self.copy_ns, other.copy_ns);
        add(&mut self.unpack_ns, other.unpack_ns);
        add(&mut self.calls_ns, other.calls_ns);
        add(&mut self.overlap_ns, other.overlap_ns);
    }
}

/// GPU work that may serve an exchange.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Service {
    Kernel(Packing),
    /// To the host or from it.
    Copy(Direction, Option<u64>),
}

/// Such work, once it has ended.
#[derive(Clone)]
pub(super) struct Work {
    pub service: Service,
    pub time: Range<u64>,
    pub in_mpi_ns: u64,
    /// Its time that neither computing kernels nor MPI calls hide.
    pub exposed_ns: u64,
    /// The number of interruptions before it began.
    pub epoch: u64,
}

impl Work {
    fn is_near(&self, gap_ns: u64, epoch: u64, message_bytes: u64) -> bool {
        let room_ns = (self.time.end - self.time.start).saturating_mul(HOST_PACKING_FACTOR);
        let fits = self.bytes().is_none_or(|it| it / MAX_COPY_PER_MESSAGE <= message_bytes);
        self.epoch == epoch && gap_ns <= room_ns.max(PAUSE_NS) && fits
    }

    fn bytes(&self) -> Option<u64> {
        match self.service {
            Service::Copy(_, bytes) => bytes,
            Service::Kernel(_) => None,
        }
    }
}

/// What a call means for an exchange.
pub(super) struct Step {
    code: CodeId,
    time: Range<u64>,
    busy_ns: u64,
    sent: Vec<u64>,
    received: Vec<u64>,
    /// It does more than wait for what has been started.
    starts: bool,
    /// Something is complete when it returns.
    completes: bool,
    is_blocking_collective: bool,
    is_on_device: bool,
}

impl Step {
    /// `None` for a call that moves no data.
    pub fn of(call: &Call, Meaning { role, code }: Meaning, is_on_device: bool) -> Option<Self> {
        let sizes = |kinds: &[ActionKind]| {
            let actions = call.actions.iter().filter(|it| kinds.contains(&it.kind));
            Vec::from_iter(actions.map(|it| it.bytes).filter(|&bytes| bytes > 0))
        };
        let sent = sizes(&[ActionKind::Send, ActionKind::Collective, ActionKind::OneSided]);
        let received = sizes(&[ActionKind::Receive, ActionKind::Collective, ActionKind::OneSided]);
        let is_blocking = call.actions.iter().any(|it| it.request.is_none());
        let is_part = matches!(role, Role::Transfer | Role::Completion | Role::Probe);
        (is_part || !sent.is_empty()).then_some(Self {
            code,
            time: call.start_ns..call.end_ns,
            busy_ns: call.busy_ns,
            sent,
            received,
            starts: !matches!(role, Role::Completion | Role::Probe),
            completes: is_blocking || role == Role::Completion && !call.actions.is_empty(),
            is_blocking_collective: is_blocking && matches!(role, Role::Collective(_)),
            is_on_device,
        })
    }

    pub fn start_ns(&self) -> u64 {
        self.time.start
    }
}

#[derive(Default)]
struct Open {
    key: Option<CodeId>,
    /// What waits for the key.
    parts: Parts,
    has_completed: bool,
    has_received: bool,
    is_on_device: bool,
    end_ns: u64,
    /// [`Exchanges::works`] at its last call.
    works: u64,
}

/// The exchange that received last.
struct Receiver {
    key: CodeId,
    is_on_device: bool,
    /// The sizes that no copy has matched yet.
    sizes: Vec<u64>,
    bytes: u64,
    reached_ns: u64,
    epoch: u64,
}

/// One rank's exchanges.
#[derive(Default)]
pub(super) struct Exchanges {
    pub by_key: FxHashMap<CodeId, Parts>,
    /// The exposed time of copies that only serve messages in host memory.
    pub staging_ns: u64,
    /// Counts what shows that data is used for something else: computing kernels and file calls.
    pub epoch: u64,
    /// Counts the GPU work that has begun.
    pub works: u64,
    open: Open,
    outbound: VecDeque<Work>,
    last_send_ns: u64,
    /// The exchange of the latest call, if it is on device memory.
    on_device: Option<CodeId>,
    receiver: Option<Receiver>,
}

impl Exchanges {
    pub fn add_call(&mut self, step: Step) {
        if step.is_blocking_collective {
            let around = std::mem::take(&mut self.open);
            self.extend(step);
            self.open = around;
            return;
        }
        let open = &self.open;
        let is_apart =
            open.works != self.works || step.time.start > open.end_ns.saturating_add(PAUSE_NS);
        // A blocking receive still answers the send before it.
        let only_receives = step.sent.is_empty() && !step.received.is_empty();
        let is_over = if only_receives { open.has_received } else { open.has_completed };
        if step.starts && is_over && is_apart {
            self.open = Open::default();
        }
        self.extend(step);
    }

    fn extend(&mut self, step: Step) {
        let open = &mut self.open;
        add(&mut open.parts.calls_ns, step.busy_ns);
        open.is_on_device |= step.is_on_device;
        open.has_completed |= step.completes;
        let is_first_receive = !open.has_received && !step.received.is_empty();
        open.has_received |= is_first_receive;
        (open.end_ns, open.works) = (step.time.end, self.works);
        if open.key.is_none() && !(step.sent.is_empty() && step.received.is_empty()) {
            (open.key, open.parts.count) = (Some(step.code), 1);
            self.outbound.retain(|work| work.time.end >= self.last_send_ns);
        }
        self.on_device = open.key.filter(|_| open.is_on_device);
        let (Some(key), is_on_device) = (open.key, open.is_on_device) else { return };
        let parts = Parts { is_on_device, ..std::mem::take(&mut open.parts) };
        self.by_key.entry(key).or_default().merge(parts);
        if !step.sent.is_empty() {
            self.send(key, &step);
        }
        if is_first_receive {
            let (sizes, bytes, reached_ns, epoch) = Default::default();
            self.receiver = Some(Receiver { key, is_on_device, sizes, bytes, reached_ns, epoch });
        }
        if let Some(it) = self.receiver.as_mut().filter(|_| self.open.has_received) {
            step.received.iter().for_each(|&bytes| add(&mut it.bytes, bytes));
            it.sizes.extend(step.received);
            it.sizes.drain(..it.sizes.len().saturating_sub(MAX_WAITING));
            (it.key, it.reached_ns, it.epoch) = (key, step.time.end, self.epoch);
        }
    }

    fn send(&mut self, key: CodeId, step: &Step) {
        let all_bytes = step.sent.iter().fold(0_u64, |sum, &bytes| sum.saturating_add(bytes));
        let (mut sizes, mut reached_ns) = (step.sent.clone(), step.time.start);
        let mut left = VecDeque::new();
        for work in std::mem::take(&mut self.outbound).into_iter().rev() {
            let is_near =
                work.is_near(reached_ns.saturating_sub(work.time.end), self.epoch, all_bytes);
            let is_staging = !step.is_on_device && (take(&mut sizes, work.bytes()) || is_near);
            if is_staging || matches!(work.service, Service::Kernel(_)) {
                reached_ns = if is_near { work.time.start } else { reached_ns };
                self.credit(key, &work, true);
            } else {
                left.push_front(work);
            }
        }
        (self.outbound, self.last_send_ns) = (left, step.time.start);
    }

    pub fn add_work(&mut self, work: Work) {
        // An MPI that takes device memory makes its own copies.
        let own_of_mpi = self.on_device.filter(|_| work.in_mpi_ns > 0);
        match (work.service, own_of_mpi, &mut self.receiver) {
            (Service::Copy(..), Some(key), _) => self.credit(key, &work, false),
            (Service::Kernel(Packing::Pack) | Service::Copy(Direction::ToHost, _), ..) => {
                self.outbound.drain(..self.outbound.len().saturating_sub(MAX_WAITING));
                self.outbound.push_back(work);
            }
            (service, _, Some(it)) => {
                let is_near =
                    work.is_near(work.time.start.saturating_sub(it.reached_ns), it.epoch, it.bytes);
                let is_staging = !it.is_on_device && (take(&mut it.sizes, work.bytes()) || is_near);
                if is_staging || matches!(service, Service::Kernel(_)) {
                    it.reached_ns =
                        if is_near { it.reached_ns.max(work.time.end) } else { it.reached_ns };
                    let key = it.key;
                    self.credit(key, &work, true);
                }
            }
            _ => {}
        }
    }

    fn credit(&mut self, key: CodeId, work: &Work, is_the_programs: bool) {
        let parts = self.by_key.entry(key).or_default();
        let part_ns = match work.service {
            Service::Kernel(Packing::Pack) => &mut parts.pack_ns,
            Service::Kernel(Packing::Unpack) => &mut parts.unpack_ns,
            Service::Copy(..) => {
                add(&mut self.staging_ns, if is_the_programs { work.exposed_ns } else { 0 });
                &mut parts.copy_ns
            }
        };
        add(part_ns, work.time.end - work.time.start);
        add(&mut parts.overlap_ns, work.in_mpi_ns);
    }

    /// NCCL's kernels are exchanges that are all network.
    pub fn add_collective_kernel(&mut self, code: CodeId, calls_ns: u64) {
        let parts = Parts { count: 1, is_on_device: true, calls_ns, ..Parts::default() };
        self.by_key.entry(code).or_default().merge(parts);
    }
}

/// Removes one such size, if there is one.
fn take(sizes: &mut Vec<u64>, bytes: Option<u64>) -> bool {
    sizes.iter().position(|&size| Some(size) == bytes).map(|at| sizes.swap_remove(at)).is_some()
}
