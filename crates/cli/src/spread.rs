//! Spreads an analysis over the processes that a launcher has started.

use std::path::Path;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::Result;
use rankle_analysis::{Alone, Exchange};
use rankle_mpi::{Communicator, Launched, MpiError, launcher};
use rankle_trace::Trace;
use rankle_workloads::{Error, Problem, Team};

use crate::BAD_INPUT;
use crate::messages::{self, problem};
use crate::progress::Progress;
use crate::reading::{self, Reading};

type Parcels = Vec<Vec<u8>>;

/// Hands the parcels to the one thread that may call MPI.
struct Courier {
    place: (usize, usize),
    outgoing: Sender<Parcels>,
    incoming: Mutex<Receiver<Parcels>>,
}

impl Exchange for Courier {
    fn place(&self) -> (usize, usize) {
        self.place
    }

    fn swap(&self, parcels: Parcels) -> Parcels {
        let incoming = self.incoming.lock().ok();
        let answer = self.outgoing.send(parcels).ok().and_then(|()| incoming?.recv().ok());
        answer.expect("the job ends if MPI fails")
    }
}

fn swap(world: &Communicator, parcels: &Parcels) -> Result<Parcels, MpiError> {
    let carry = |parcels: &[&[u8]], sizes_bytes: Vec<usize>| {
        let mut received = Vec::from_iter(sizes_bytes.into_iter().map(|it| vec![0; it]));
        let sends = Vec::from_iter((0..).zip(parcels.iter().copied()));
        let mut receives = Vec::from_iter((0..).zip(received.iter_mut().map(Vec::as_mut_slice)));
        world.exchange(&sends, &mut receives).map(|()| received)
    };
    let sizes = Vec::from_iter(parcels.iter().map(|it| (it.len() as u64).to_le_bytes()));
    let sizes = carry(&Vec::from_iter(sizes.iter().map(|it| &it[..])), vec![8; parcels.len()])?;
    let size_bytes =
        |bytes: &Vec<u8>| bytes.first_chunk().map_or(0, |&it| u64::from_le_bytes(it) as usize);
    carry(
        &Vec::from_iter(parcels.iter().map(Vec::as_slice)),
        sizes.iter().map(size_bytes).collect(),
    )
}

/// Runs `work` on a thread of its own, and carries its parcels. If either fails, the job ends.
fn carry_for<T: Send>(world: &Communicator, work: impl FnOnce(&dyn Exchange) -> T + Send) -> T {
    let ((outgoing, to_send), (received, incoming)) = (channel(), channel());
    let place = (world.rank() as usize, world.size() as usize);
    let courier = Courier { place, outgoing, incoming: Mutex::new(incoming) };
    let give_up = |why: String| -> ! {
        let what = format!("process {} of the analysis has failed: {why}", place.0);
        messages::error(&problem(what, "run it again, or without a launcher"));
        world.abort(BAD_INPUT)
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, move || work(&courier));
        let thread = thread.unwrap_or_else(|error| give_up(error.to_string()));
        for parcels in to_send {
            let _ = received
                .send(swap(world, &parcels).unwrap_or_else(|error| give_up(error.to_string())));
        }
        thread.join().unwrap_or_else(|_| give_up("a fault in Rankle".into()))
    })
}

/// Fails on all processes if it has failed on any.
fn agree<T>(world: &Communicator, result: Result<T>) -> Result<T> {
    let help = "put the trace on a file system that all hosts share";
    let told = result
        .as_ref()
        .map(drop)
        .map_err(|error| Problem::new(format!("process {}: {error:#}", world.rank()), help));
    match Team(Some(world)).agree(told) {
        Ok(()) => result,
        Err(Error::Shared(shared)) => result.and(Err(problem(shared.what, shared.help))),
        Err(Error::Mpi(error)) => Err(error.into()),
    }
}

/// Opens a trace and has `analysis` read it, together with any other processes of the launcher.
/// Only the first gets the result, and only once all have ended well.
pub fn analyse<T: Send>(
    (reading, path): (Reading, &Path),
    is_wanted: bool,
    analysis: impl Fn(&Trace, &dyn Exchange, &dyn Fn(f64)) -> Result<T> + Sync,
) -> Result<Option<T>> {
    let placement = launcher::placement().filter(|it| is_wanted && it.size != Some(1));
    let is_first = placement.is_none_or(|it| it.rank == 0);
    let progress = || if is_first { Progress::start() } else { Progress::silent() };
    let open = || {
        // A run that was recorded inside its launcher has had nobody to finish it.
        let unfinished =
            rankle_open::run_folder(path).filter(|it| is_first && it.has_warning_token());
        unfinished.iter().for_each(reading::bundle);
        reading.open(path, &progress())
    };
    let read = |trace: &Trace, exchange: &dyn Exchange| {
        let progress = progress();
        analysis(trace, exchange, &|done| progress.show("reading calls", done))
    };
    let launched = placement.and_then(|_| {
        let warn = |error: &MpiError| {
            is_first.then(|| {
                messages::warning(&format!("the first process does the analysis alone: {error}"))
            })
        };
        Launched::start().inspect_err(|error| _ = warn(error)).ok()?
    });
    let Some(launched) = launched else {
        return is_first.then(|| read(&open()?, &Alone)).transpose();
    };

    let world = launched.world();
    let result = (|| {
        // What the first finds out about a new run, it stores for the others.
        let is_new = is_first && rankle_open::run_folder(path).is_some_and(|it| it.is_unfinished());
        let early = agree(world, is_new.then(open).transpose())?;
        let trace = agree(world, early.map_or_else(open, Ok))?;
        let prints = world.all_gather(&trace.fingerprint().to_le_bytes())?;
        if prints.iter().all(|it| *it == prints[0]) {
            return carry_for(world, |exchange| read(&trace, exchange)).map(Some);
        }
        if is_first {
            messages::warning(
                "the first process does the analysis alone, since the others see another trace, as when its job is still running",
            );
        }
        is_first.then(|| read(&trace, &Alone)).transpose()
    })();
    launched.finalize()?;
    if is_first { result } else { Ok(None) }
}
