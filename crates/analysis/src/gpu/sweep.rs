//! One rank's GPU work and main thread, followed together through the window.

use std::ops::Range;

use rankle_trace::{
    ActionKind, Call, Cursor, DEVICE_MEMORY, Direction, GpuWork, Rank, SiteKind, ThreadKind,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::exchanges::{Exchanges, Service, Step, Work};
use super::names::{Packing, device_of};
use super::{Copies, Label, Sums};
use crate::codes::{CodeId, Role};
use crate::steps::Subject;
use crate::tally::add;
use crate::timeline::{GpuPen, GpuRowKind};

/// More regions than this on one track are begins that lack their ends.
const MAX_OPEN: usize = 1024;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct DeviceTally {
    pub number: u32,
    pub kernel_ns: u64,
    pub active_ns: u64,
    pub idle_in_mpi_ns: u64,
    pub idle_in_file_io_ns: u64,
    kernels_open: u32,
    all_open: u32,
    idle_since_ns: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RankTally {
    pub rank: Rank,
    pub devices: Vec<DeviceTally>,
    pub wait_ns: u64,
    pub staging_ns: u64,
    /// The exposed time of copies from or to pageable memory.
    pub pageable_ns: u64,
}

/// Time that is shared equally among the services which run in it, summed from the start. What
/// one of them has had is the difference between its end and its begin.
#[derive(Clone, Copy, Default)]
struct Shares {
    in_mpi_ns: f64,
    exposed_ns: f64,
}

struct Begun {
    code: CodeId,
    start_ns: u64,
    packing: Option<Packing>,
    shares: Shares,
    epoch: u64,
}

pub(super) struct Sweep<'a, 'b> {
    subject: Subject<'a>,
    labels: &'a [Label],
    span: Range<u64>,
    sums: &'b mut Sums,
    pen: GpuPen<'a>,
    tally: RankTally,
    exchanges: Exchanges,
    /// By thread: its place among the devices, and what is open on it.
    threads: Vec<(Option<usize>, Vec<Begun>)>,
    now_ns: u64,
    in_mpi_until_ns: u64,
    in_file_io_until_ns: u64,
    /// Calls wait here for the GPU work that ends just as they start.
    steps: Vec<Step>,
    shares: Shares,
    computing_open: u32,
    services_open: u32,
    waits_open: u32,
    /// The host's regions that say that they pack.
    packing_regions: FxHashMap<Option<Packing>, u32>,
    /// What starts earlier in such a region was queued before it.
    queued_until_ns: u64,
    scout: Cursor<'a>,
}

impl<'a, 'b> Sweep<'a, 'b> {
    pub fn run(
        (subject, labels): (Subject<'a>, &'a [Label]),
        (rank, span): (Rank, Range<u64>),
        pen: GpuPen<'a>,
        sums: &'b mut Sums,
    ) {
        let described = subject.trace.processes()[rank.index()].iter().flat_map(|it| &it.threads);
        let named = described.map(|it| (it.kind == ThreadKind::Gpu).then(|| device_of(&it.name)));
        let first = named.clone().flatten().flatten().min().unwrap_or(0);
        let numbers = named.map(|it| it.map(|number| number.unwrap_or(first)));
        let mut devices = Vec::from_iter(numbers.clone().flatten());
        devices.sort_unstable();
        devices.dedup();
        let places = numbers.map(|number| devices.binary_search(&number?).ok());
        let mut threads = Vec::from_iter(places.map(|place| (place, Vec::new())));
        threads.resize_with(subject.trace.threads(rank) as usize, Default::default);
        let device =
            |number| DeviceTally { number, idle_since_ns: span.start, ..Default::default() };
        let devices = devices.into_iter().map(device).collect();
        let mut sweep = Self {
            subject,
            labels,
            now_ns: span.start,
            span,
            sums,
            pen,
            tally: RankTally { rank, devices, wait_ns: 0, staging_ns: 0, pageable_ns: 0 },
            exchanges: Exchanges::default(),
            threads,
            in_mpi_until_ns: 0,
            in_file_io_until_ns: 0,
            steps: Vec::new(),
            shares: Shares::default(),
            computing_open: 0,
            services_open: 0,
            waits_open: 0,
            packing_regions: FxHashMap::default(),
            queued_until_ns: 0,
            scout: subject.trace.calls(rank),
        };
        let mut cursor = subject.trace.calls(rank);
        while let Some(call) = cursor.advance() {
            sweep.observe(call);
        }
        sweep.finish();
    }

    fn finish(mut self) {
        self.advance(u64::MAX);
        self.pass_steps();
        for (key, parts) in self.exchanges.by_key {
            self.sums.exchanges.entry(key).or_default().merge(parts);
        }
        self.sums.ranks.push(RankTally { staging_ns: self.exchanges.staging_ns, ..self.tally });
        self.sums.drawings.push(self.pen.finish());
    }

    fn pass_steps(&mut self) {
        self.steps.drain(..).for_each(|step| self.exchanges.add_call(step));
    }

    fn advance(&mut self, to_ns: u64) {
        if self.steps.first().is_some_and(|step| step.start_ns() < to_ns) {
            self.pass_steps();
        }
        let (from_ns, to_ns) = (self.now_ns, to_ns.min(self.span.end).max(self.now_ns));
        let part_ns = |until_ns: u64| until_ns.min(to_ns).saturating_sub(from_ns);
        let (all_ns, in_mpi_ns) = (to_ns - from_ns, part_ns(self.in_mpi_until_ns));
        for device in &mut self.tally.devices {
            device.kernel_ns += if device.kernels_open > 0 { all_ns } else { 0 };
            if device.all_open > 0 {
                device.active_ns += all_ns;
            } else {
                device.idle_in_mpi_ns += in_mpi_ns;
                device.idle_in_file_io_ns +=
                    part_ns(self.in_file_io_until_ns).min(all_ns - in_mpi_ns);
            }
        }
        self.tally.wait_ns += if self.waits_open > 0 { all_ns } else { 0 };
        if self.services_open > 0 {
            let exposed_ns = if self.computing_open > 0 { 0 } else { all_ns - in_mpi_ns };
            self.shares.in_mpi_ns += in_mpi_ns as f64 / f64::from(self.services_open);
            self.shares.exposed_ns += exposed_ns as f64 / f64::from(self.services_open);
        }
        self.now_ns = to_ns;
    }

    fn observe(&mut self, call: &Call) {
        self.advance(call.start_ns);
        let (thread, meaning) = (call.thread as usize, self.subject.codes.of(call.site));
        match meaning.role {
            Role::Mark(SiteKind::RegionBegin) => self.begin(thread, meaning.code, call.start_ns),
            Role::Mark(SiteKind::RegionEnd) => _ = self.end(thread, meaning.code, call),
            Role::Mark(_) | Role::Idle => {}
            _ if !self.span.contains(&call.start_ns) => self.note_busy(call, meaning.role),
            role => {
                let is_on_device =
                    self.subject.trace.sites()[call.site.index()].category == DEVICE_MEMORY;
                if is_on_device {
                    add(self.sums.device_memory_calls.entry(meaning.code).or_default(), call.count);
                }
                self.note_busy(call, role);
                self.exchanges.epoch += u64::from(thread == 0 && role.is_io());
                if thread == 0 {
                    self.steps.extend(Step::of(call, meaning, is_on_device));
                }
            }
        }
    }

    fn note_busy(&mut self, call: &Call, role: Role) {
        let until_ns =
            if role.is_io() { &mut self.in_file_io_until_ns } else { &mut self.in_mpi_until_ns };
        if call.thread == 0 {
            *until_ns = call.start_ns.saturating_add(call.busy_ns).max(*until_ns);
        }
    }

    /// Counts a region as open, or as open no more.
    fn count(&mut self, thread: usize, (code, packing): (CodeId, Option<Packing>), change: i32) {
        let apply = |open: &mut u32| *open = open.saturating_add_signed(change);
        let label = self.labels[code.index()];
        let Some(device) = self.threads[thread].0.map(|at| &mut self.tally.devices[at]) else {
            return apply(match label.is_wait {
                true => &mut self.waits_open,
                false => self.packing_regions.entry(packing).or_default(),
            });
        };
        match (label.work, packing) {
            (GpuWork::Idle, _) => return,
            (GpuWork::Kernel, None) => apply(&mut self.computing_open),
            (GpuWork::Kernel | GpuWork::Copy(Direction::ToDevice | Direction::ToHost, _), _) => {
                apply(&mut self.services_open)
            }
            _ => {}
        }
        if device.all_open == 0 && self.now_ns < self.span.end {
            add(
                self.sums.idle_before_ns.entry(code).or_default(),
                self.now_ns - device.idle_since_ns,
            );
        }
        device.idle_since_ns = self.now_ns;
        apply(&mut device.all_open);
        if label.work == GpuWork::Kernel {
            apply(&mut device.kernels_open);
        }
    }

    fn begin(&mut self, thread: usize, code: CodeId, start_ns: u64) {
        if self.threads[thread].1.len() == MAX_OPEN {
            return;
        }
        let label = self.labels[code.index()];
        let mut packing = label.packing;
        if self.threads[thread].0.is_some() {
            self.pass_steps();
            let is_open = |it| self.packing_regions.get(&Some(it)).is_some_and(|&open| open > 0);
            let around = [Packing::Unpack, Packing::Pack].into_iter().find(|&it| is_open(it));
            packing = packing.or(around.filter(|_| start_ns >= self.queued_until_ns));
            self.exchanges.works += 1;
            self.exchanges.epoch += u64::from(label.work == GpuWork::Kernel && packing.is_none());
        } else if packing.is_some() && self.computing_open > 0 && start_ns >= self.queued_until_ns {
            self.queued_until_ns = self.last_kernel_in((thread, code), start_ns);
        }
        self.count(thread, (code, packing), 1);
        let (shares, epoch) = (self.shares, self.exchanges.epoch);
        self.threads[thread].1.push(Begun { code, start_ns, packing, shares, epoch });
    }

    /// When the last kernel starts within a region of the host that begins now. The host runs ahead
    /// of a busy GPU, so only that one is sure to have been launched in the region.
    fn last_kernel_in(&mut self, region: (usize, CodeId), start_ns: u64) -> u64 {
        let mut last_ns = start_ns;
        while let Some(call) = self.scout.advance() {
            let (thread, meaning) = (call.thread as usize, self.subject.codes.of(call.site));
            let is_kernel = self.threads[thread].0.is_some()
                && self.labels[meaning.code.index()].work == GpuWork::Kernel;
            match meaning.role {
                _ if call.start_ns <= start_ns => {}
                Role::Mark(SiteKind::RegionEnd) if (thread, meaning.code) == region => break,
                Role::Mark(SiteKind::RegionBegin) if is_kernel => last_ns = call.start_ns,
                _ => {}
            }
        }
        last_ns
    }

    fn end(&mut self, thread: usize, code: CodeId, call: &Call) -> Option<()> {
        let (place, open) = &mut self.threads[thread];
        let (place, begun) = (*place, open.remove(open.iter().position(|it| it.code == code)?));
        self.count(thread, (code, begun.packing), -1);
        let (work, whole) = (self.labels[code.index()].work, begun.start_ns..call.start_ns);
        let Some(device) = place.map(|at| self.tally.devices[at].number) else {
            let is_aside =
                self.subject.trace.thread_kind(self.tally.rank, call.thread) == ThreadKind::Other;
            let is_own = self.subject.trace.origin().is_none();
            return (is_aside && is_own).then(|| self.pen.draw_region(code, whole));
        };
        let row = match work {
            GpuWork::Idle => return None,
            GpuWork::Kernel => GpuRowKind::Kernels,
            _ => GpuRowKind::Copies,
        };
        self.pen.draw(device, row, code, whole.clone());
        if whole.end < self.span.start || whole.start >= self.span.end {
            return None;
        }
        let time = whole.start.max(self.span.start).min(self.now_ns)..self.now_ns;
        let bytes = call.actions.iter().find(|it| it.kind == ActionKind::Copy).map(|it| it.bytes);
        let exposed_ns = (self.shares.exposed_ns - begun.shares.exposed_ns).round() as u64;
        let service = match work {
            GpuWork::Kernel => Service::Kernel(begun.packing?),
            GpuWork::Copy(direction, is_pinned) => {
                // Of a copy that the window cuts, only the same part of the bytes is within it.
                let share =
                    (time.end - time.start) as f64 / (whole.end - whole.start).max(1) as f64;
                let within =
                    bytes.map(|it| if time == whole { it } else { (it as f64 * share) as u64 });
                let copy = Copies { count: 1, bytes: within, time_ns: time.end - time.start };
                self.sums.add_copies((direction, is_pinned), copy);
                add(
                    &mut self.tally.pageable_ns,
                    if is_pinned == Some(false) { exposed_ns } else { 0 },
                );
                matches!(direction, Direction::ToDevice | Direction::ToHost)
                    .then_some(Service::Copy(direction, bytes))?
            }
            GpuWork::Collective => {
                self.exchanges.add_collective_kernel(code, time.end - time.start);
                return None;
            }
            GpuWork::Fill | GpuWork::Idle => return None,
        };
        let in_mpi_ns = (self.shares.in_mpi_ns - begun.shares.in_mpi_ns).round() as u64;
        self.exchanges.add_work(Work { service, time, in_mpi_ns, exposed_ns, epoch: begun.epoch });
        Some(())
    }
}
