//! Times each thread's work in the outermost parallel regions.
//!
//! GCC's code is followed through its calls to the runtime (`gomp`), and Clang's through the
//! runtime's tool interface (`ompt`). Both drive the stopwatch of a thread's [`Member`]. GCC's code
//! on LLVM's runtime drives it twice, which changes nothing.

mod gomp;
mod ompt;
mod runtimes;
mod table;
mod tasks;

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use rankle_trace::SiteKind;
use rankle_trace::format::calls::{RawAction, RawCall};

use crate::clock::Clock;
use crate::recording;
use crate::sites::{Callee, CalleeId};
use crate::threads::{Recorder, with_recorder};
pub use gomp::gomp_call;
pub use ompt::{is_left_to_another_tool, start_tool};
pub use table::FUNCTIONS;

/// The setting that turns this off.
pub const SETTING: &str = "RANKLE_OPENMP";

const MAX_TEAM: usize = 1024;
const BEGIN: Callee =
    Callee { id: CalleeId::RegionBegin, role: SiteKind::ParallelBegin, name: "omp parallel" };
const END: Callee = Callee { id: CalleeId::RegionEnd, role: SiteKind::ParallelEnd, ..BEGIN };

/// On a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
struct Share {
    work_ticks: AtomicU64,
}

/// The threads of the region that one thread has started last. It is never freed, since workers
/// keep it after the region. The runtime's own barriers order all that is stored here.
pub struct Team {
    clock: Clock,
    /// How many regions have ended.
    generation: AtomicU64,
    size: AtomicUsize,
    shares: Vec<Share>,
}

/// A thread's part in parallel regions.
struct Member {
    /// Its team, that team's generation when it joined, and its thread number.
    seat: Cell<Option<(&'static Team, u64, usize)>>,
    working_since_ticks: Cell<Option<u64>>,
    /// How many bodies of regions and tasks it is in. Above 0, a region that it starts is nested.
    depth: Cell<u32>,
    /// 1 in the team that it has joined, and more in the regions that it starts there.
    level: Cell<u32>,
    /// The team and the place of the recorded region that it has started.
    leads: Cell<Option<(&'static Team, usize)>>,
    /// The runtime behind the program's code that the agent has called on this thread.
    runtime: Cell<Option<&'static runtimes::Runtime>>,
}

thread_local! {
    static MEMBER: Member = const {
        Member {
            seat: Cell::new(None),
            working_since_ticks: Cell::new(None),
            depth: Cell::new(0),
            level: Cell::new(0),
            leads: Cell::new(None),
            runtime: Cell::new(None),
        }
    };
}

impl Member {
    #[inline]
    fn current() -> &'static Self {
        // SAFETY: It lives as long as this thread, and is not `Sync`.
        unsafe { &*MEMBER.with(std::ptr::from_ref) }
    }

    /// Its team's clock and its share, while its region lasts.
    #[inline]
    fn share(&self) -> Option<(Clock, &'static Share)> {
        let (team, generation, number) = self.seat.get()?;
        (team.generation.load(Relaxed) == generation).then_some(())?;
        Some((team.clock, team.shares.get(number)?))
    }

    /// Starts to work in a team of `size` threads.
    fn join(&self, team: &'static Team, number: usize, size: usize) {
        if number == 0 {
            team.size.store(size, Relaxed);
        }
        self.seat.set(Some((team, team.generation.load(Relaxed), number)));
        self.share().inspect(|(_, share)| share.work_ticks.store(0, Relaxed));
        self.working_since_ticks.set(None);
        self.level.set(1);
        self.set_working(true);
    }

    fn leave_level(&self) {
        self.level.set(self.level.get().saturating_sub(1));
    }

    /// Starts or stops the stopwatch, and says whether it was running. A nested region is work
    /// throughout, since other threads work for this one while it waits there.
    #[inline]
    fn set_working(&self, is_working: bool) -> bool {
        let since_ticks = self.working_since_ticks.get();
        if since_ticks.is_some() != is_working && self.level.get() <= 1 {
            let now = self.share().map(|(clock, share)| (clock.ticks(), &share.work_ticks));
            self.working_since_ticks.set(now.filter(|_| is_working).map(|now| now.0));
            if let Some(((now_ticks, work), since_ticks)) = now.zip(since_ticks) {
                work.store(work.load(Relaxed) + now_ticks.saturating_sub(since_ticks), Relaxed);
            }
        }
        since_ticks.is_some()
    }

    /// Records that an outermost region begins. `address` is as a return address in its first line.
    fn begin_region(&self, address: usize) -> Option<&'static Team> {
        let recording = recording::active().filter(|it| it.records_openmp)?;
        let begin = |Recorder { places, lane, team, .. }: &mut Recorder| {
            let team = *team.get_or_insert_with(|| {
                Box::leak(Box::new(Team {
                    clock: recording.clock,
                    generation: AtomicU64::new(0),
                    size: AtomicUsize::new(0),
                    shares: std::iter::repeat_with(Share::default).take(MAX_TEAM).collect(),
                }))
            });
            let site = places.site_of_address(address, BEGIN, lane);
            let ticks = recording.clock.ticks();
            lane.push(&RawCall::single(site, ticks, ticks), &[]);
            self.leads.set(Some((team, address)));
            Some(team)
        };
        with_recorder(recording, || true, begin)
    }

    /// Records the end of the region that this thread leads, once all threads have finished.
    fn end_region(&self) -> Option<()> {
        static WARNING: Once = Once::new();
        let (team, address) = self.leads.take()?;
        self.set_working(false);
        team.generation.store(team.generation.load(Relaxed) + 1, Relaxed);
        let (recording, ticks) = (recording::active()?, team.clock.ticks());
        let end = |Recorder { places, lane, scratch, .. }: &mut Recorder| {
            let size = team.size.load(Relaxed);
            if size > MAX_TEAM {
                WARNING.call_once(|| {
                    recording.warn(format!("only {MAX_TEAM} threads of an OpenMP team were timed"))
                });
            }
            let work = team.shares.iter().take(size).map(|it| it.work_ticks.load(Relaxed));
            scratch.actions.clear();
            scratch.actions.extend(work.map(RawAction::thread_work));
            let site = places.site_of_address(address, END, lane);
            lane.push(&RawCall::single(site, ticks, ticks), &scratch.actions);
            Some(())
        };
        with_recorder(recording, || true, end)
    }

    /// Runs the program's code, in which any region is a nested one.
    #[inline]
    fn run(&self, runtime: Option<&'static runtimes::Runtime>, code: impl FnOnce()) {
        let outer = (self.depth.get(), self.runtime.get());
        self.depth.set(outer.0 + 1);
        self.runtime.set(runtime);
        code();
        self.depth.set(outer.0);
        self.runtime.set(outer.1);
    }
}
