//! The recording of this process, from the end of `MPI_Init` to the end of `MPI_Finalize`.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use rankle_gpu::nvtx::Domain;
use rankle_mpi::{Mpi, UnknownMpi, World, launcher, settings};
use rankle_trace::folder::{Cause, RUN_VARIABLE};
use rankle_trace::format::definitions::{Definition, ProcessDefinition, Progress};

use crate::biased_lock::BiasedLock;
use crate::cancel::Uncancellable;
use crate::clock::{self, Anchor, Clock};
use crate::comms::Comms;
use crate::requests::Requests;
use crate::sites::Sites;
use crate::store::{self, Store};
use crate::trouble::{self, lock};
use crate::{buffers, files, gpu, host, nvtx, openmp, sampling, threads, ticker};

const WAITING: u8 = 0;
const ON: u8 = 1;
const OFF: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(WAITING);
static RECORDING: OnceLock<Recording> = OnceLock::new();

pub struct Recording {
    pub mpi: Mpi,
    pub clock: Clock,
    pub store: Store,
    pub sites: Mutex<Sites>,
    /// Taken before the store's lock, and never held over the program's own call. A thread
    /// shares it before it gets a recorder.
    pub objects: BiasedLock<Objects>,
    /// The last request number given out. It changes only under the lock of `objects`.
    pub last_request: AtomicU64,
    pub records_files: bool,
    pub records_openmp: bool,
    pub watches_buffers: bool,
    pub nvtx: Option<&'static Domain>,
    /// Whether a call needs more than recording: for buffers, NVTX or CUDA.
    pub takes_long_way: AtomicBool,
    /// A descriptor's kind is asked again when the ticks change above these low bits.
    pub file_period_bits: u32,
    pub allocator_code: std::ops::Range<usize>,
    pub agent_code: std::ops::Range<usize>,
    process_id: u32,
    pub ticks_per_ns: f64,
    overhead_ticks: AtomicU64,
    main_thread: i64,
    core_wait_before_ns: u64,
    unseen_libraries: Mutex<Vec<&'static str>>,
}

/// What the program's handles stand for.
pub struct Objects {
    pub comms: Comms,
    pub requests: Requests,
}

/// The recording, while calls are to go into it.
#[inline]
pub fn active() -> Option<&'static Recording> {
    RECORDING.get().filter(|_| STATE.load(Acquire) == ON)
}

pub fn get() -> Option<&'static Recording> {
    RECORDING.get()
}

pub fn is_waiting() -> bool {
    STATE.load(Acquire) == WAITING
}

#[inline]
pub fn is_off() -> bool {
    STATE.load(Acquire) == OFF
}

pub extern "C" fn turn_off() {
    buffers::give_up();
    STATE.store(OFF, Release);
}

extern "C" fn at_exit() {
    buffers::give_up();
    let tick = || active().inspect(|it| it.store.last_tick(it.progress()));
    threads::unrecorded(|| trouble::guarded(tick));
}

/// The call that started MPI.
pub struct Init {
    pub clock: Clock,
    pub start: Anchor,
    pub end: Anchor,
    pub world: World,
}

pub fn give_up_on(unknown: &UnknownMpi) {
    turn_off();
    let library = Some(unknown.library.as_str()).filter(|it| !it.is_empty());
    let why = Cause {
        cause: format!("it uses an unknown MPI ({})", library.unwrap_or("built into the program")),
        help: "use Open MPI, an MPI of the MPICH family, or one with the MPI 5 standard ABI".into(),
    };
    // `rankle record` tells the cause when the job has ended.
    let noted = trouble::run_folder().map(|folder| folder.note_cause_of_nothing(&why));
    if !noted.is_some_and(|it| {
        it.is_ok() || it.is_err_and(|it| it.kind() == std::io::ErrorKind::AlreadyExists)
    }) {
        trouble::warn_once(&format!("the program is not recorded: {}; {}.", why.cause, why.help));
    }
}

/// Opens the recording. It becomes active with [`Recording::turn_on`].
///
/// # Safety
/// The call that `init` describes must have succeeded.
pub unsafe fn open(mpi: Mpi, init: &Init) -> Option<&'static Recording> {
    // Whoever comes first opens it. It stays off unless all goes well.
    STATE.compare_exchange(WAITING, OFF, Acquire, Relaxed).ok()?;
    let Some(folder) = trouble::run_folder() else {
        trouble::warn_once(&format!(
            "{} is not recorded, because the launcher did not pass {RUN_VARIABLE} on. \
             Put `rankle record` inside the launcher.",
            host::name()
        ));
        return None;
    };
    // SAFETY: The caller vouches that MPI has started.
    let Some(world) = (unsafe { mpi.world_shape(init.world) }) else {
        trouble::warn_once("the program is not recorded, because its MPI did not tell its rank.");
        return None;
    };
    let store = Store::create(&folder, &launcher::job_name(), (world.rank, world.size), init.clock);
    let store = store.inspect_err(|error| store::warn_of(&folder, error)).ok()?;
    store.define(&Definition::Process(ProcessDefinition {
        world_size: world.size,
        host: host::name(),
        machine: host::machine(),
        clock: format!("{} {}", host::clock_domain(), init.clock.name()),
        wall_offset_ns: clock::wall_offset_ns(),
        cpus: host::cpus(),
        command: host::command(),
        mpi_library: mpi.version(),
        tail_is_copied: store.tail_is_copied,
        first_ticks: init.start.ticks,
    }));
    for Anchor { ticks, monotonic_ns } in [init.start, init.end] {
        store.define(&Definition::Progress(Progress {
            ticks,
            monotonic_ns,
            ..Progress::default()
        }));
    }

    let main_thread = host::thread_id();
    let (comms, requests) = (Comms::new(init.world), Requests::default());
    let elapsed_ns = init.end.monotonic_ns.saturating_sub(init.start.monotonic_ns).max(1);
    let ticks_per_ns = init.end.ticks.saturating_sub(init.start.ticks) as f64 / elapsed_ns as f64;
    let file_period_ticks = (files::KEPT_FOR.as_nanos() as f64 * ticks_per_ns) as u64;
    let watches_buffers = settings::is_turned_on(buffers::SETTING);
    let nvtx = nvtx::domain().and_then(|connected| {
        let text = |why| format!("the MPI calls did not become NVTX ranges, because {why}");
        connected.map_err(|why| store.define(&Definition::Warning { text: text(why) })).ok()
    });
    Some(RECORDING.get_or_init(|| Recording {
        mpi,
        clock: init.clock,
        store,
        sites: Mutex::default(),
        objects: BiasedLock::new(Objects { comms, requests }),
        last_request: AtomicU64::new(0),
        records_files: !settings::is_turned_off("RANKLE_FILE_IO"),
        records_openmp: !settings::is_turned_off(openmp::SETTING),
        watches_buffers,
        nvtx,
        takes_long_way: AtomicBool::new(watches_buffers || nvtx.is_some()),
        file_period_bits: file_period_ticks.max(1).ilog2(),
        allocator_code: files::allocator_code(),
        agent_code: files::agent_code(),
        process_id: std::process::id(),
        ticks_per_ns,
        overhead_ticks: AtomicU64::new(0),
        main_thread,
        core_wait_before_ns: host::core_wait_ns(main_thread).unwrap_or(0),
        unseen_libraries: Mutex::default(),
    }))
}

impl Recording {
    pub fn turn_on(&'static self) {
        STATE.store(ON, Release);
        // SAFETY: Both functions live as long as the process. A forked child shares the live file,
        // so it must leave it alone.
        unsafe {
            libc::pthread_atfork(None, None, Some(turn_off));
            libc::atexit(at_exit);
        }
        if let Err(error) = ticker::start(self) {
            self.warn(format!("the last moments of a killed run may be missing: no thread could be started ({error})"));
        }
        sampling::start(self);
        gpu::start_if_in_use(self);
    }

    /// False in a child that no fork handler has told, such as that of a `vfork`.
    pub fn is_own_process(&self) -> bool {
        std::process::id() == self.process_id
    }

    pub fn ticks_in(&self, duration: Duration) -> u64 {
        (duration.as_nanos() as f64 * self.ticks_per_ns) as u64
    }

    pub fn add_overhead(&self, ticks: u64) {
        self.overhead_ticks.fetch_add(ticks, Relaxed);
    }

    /// Leaves a warning for the report.
    pub fn warn(&self, text: String) {
        self.store.define(&Definition::Warning { text });
    }

    pub fn progress(&self) -> Progress {
        let _uncancellable = Uncancellable::begin();

        let Anchor { ticks, monotonic_ns } = self.clock.anchor();
        let core_wait_ns = host::core_wait_ns(self.main_thread);
        Progress {
            ticks,
            monotonic_ns,
            overhead_ticks: self.overhead_ticks.load(Relaxed),
            core_wait_ns: core_wait_ns.map(|ns| ns.saturating_sub(self.core_wait_before_ns)),
        }
    }

    /// Adds a lasting sign of life to the definitions.
    pub fn note_progress(&self) {
        self.store.define(&Definition::Progress(self.progress()));
        let loaded = host::unseen_libraries();
        let mut known = lock(&self.unseen_libraries);
        for name in loaded {
            if !known.contains(&name) {
                known.push(name);
                self.store.define(&Definition::UnseenLibrary { name: name.into() });
            }
        }
    }

    pub fn finish(&self, finalize_ticks: u64) {
        let _uncancellable = Uncancellable::begin();

        sampling::stop(finalize_ticks);
        gpu::stop();
        turn_off();
        if self.records_openmp && openmp::is_left_to_another_tool() {
            self.warn("the parallel regions of code from Clang are missing, because another OpenMP tool was in use".into());
        }
        self.note_progress();
        self.store.finish(finalize_ticks);
    }
}
