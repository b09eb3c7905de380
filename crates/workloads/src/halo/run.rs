//! The whole sweep: what the job has, what it can run, and each case in turn.

use rankle_mpi::Communicator;

use super::block::Block;
use super::gpu::{self, Gpu};
use super::neighbours::Neighbours;
use super::plan::{self, Room, Support};
use super::rings::Rings;
use super::shape::Shape;
use super::timing::{self, Case};
use super::{Memory, Method, Named, Outcome, Settings, verdict};
use crate::{Error, Observer, Problem, Team, host};

/// What has been measured so far.
struct Sweep<'a> {
    settings: &'a Settings,
    team: Team<'a>,
    gpu: Option<Gpu>,
    rings: Option<Rings>,
    outcome: Outcome,
    /// How often a grid has been filled.
    round: u64,
}

/// Runs the workload. Collective.
pub fn run(settings: &Settings, team: Team, observer: &mut dyn Observer) -> Result<Outcome, Error> {
    let shapes = team.agree(plan::shapes(settings))?;
    let process_grid = team.agree(plan::process_grid(settings, team.size()))?;
    let (rank_on_host, ranks_on_host) = team.place_on_host()?;
    let needs_gpu = settings.memories.iter().any(|&memory| memory != Memory::Host);
    let gpu = needs_gpu.then(|| Gpu::open(rank_on_host)).transpose().map_err(gpu::problem);
    let gpu = team.agree(gpu)?;
    let (support, mut notes) = (support(settings, team)?, Vec::new());
    let (rings, lack_of_rings) = match plan::wants_rings(settings) {
        true => rings(team, ranks_on_host)?
            .map_or_else(|lack| (None, Some(lack)), |it| (Some(it), None)),
        false => (None, None),
    };
    let methods =
        team.agree(plan::methods(settings, support, lack_of_rings.as_ref(), &mut notes))?;

    let host = Room { place: host::name(), ranks: ranks_on_host, size_gib: host::memory_gib() };
    let card = gpu.as_ref().map(|gpu| {
        let ranks = (ranks_on_host - rank_on_host % gpu.cards).div_ceil(gpu.cards);
        let size_gib = gpu.device.free_bytes()? as f64 / f64::from(1 << 30);
        Ok(Room { place: format!("the GPU of {}", host.place), ranks, size_gib })
    });
    let card = team.agree(card.transpose().map_err(gpu::problem))?;
    let blocks = methods.iter().flat_map(|it| shapes.iter().map(move |shape| (shape, it.0, &it.1)));
    team.agree(blocks.clone().try_for_each(|(shape, memory, _)| {
        plan::check_room(settings, shape, memory, &host, card.as_ref())
    }))?;

    if team.size() == 1 {
        notes.push("the only rank is its own neighbour, so nothing crosses a network".into());
    } else if process_grid.is_none() && !team.size().is_multiple_of(2) {
        notes.push(format!("rank {} has no partner, and is idle", team.size() - 1));
    }
    let outcome = Outcome {
        verified: true,
        failures: Vec::new(),
        time_s: 0.0,
        mode: settings.mode,
        ranks: team.size(),
        process_grid,
        mpi: team.0.and_then(Communicator::library_version),
        is_gpu_aware: matches!(support, Support::HostOnly | Support::GpuAware)
            .then_some(support == Support::GpuAware),
        gpu: gpu.as_ref().map(|gpu| gpu.name.clone()),
        variables: settings.variables,
        ghost: settings.ghost,
        layout: settings.layout,
        staging: settings.staging,
        compute_sweeps: settings.compute_sweeps,
        iterations: settings.iterations,
        results: Vec::new(),
        kernels: Vec::new(),
        best: Vec::new(),
        summary: Vec::new(),
        notes,
    };
    let mut sweep = Sweep { settings, team, gpu, rings, outcome, round: 0 };
    // The time of a block goes roughly with its faces.
    let weight = |shape: &Shape| plan::largest_face(shape) as f64;
    let (mut done, all) = (0.0, blocks.clone().map(|it| weight(it.0)).sum::<f64>());
    for (shape, memory, methods) in blocks {
        sweep.measure(*shape, memory, methods, &mut |part| {
            observer.progress("exchanging halos", (done + part * weight(shape)) / all);
        })?;
        done += weight(shape);
    }

    let mut outcome = sweep.outcome;
    outcome.results.sort_by_key(|it| (it.memory as usize, it.face.map(|axis| axis as usize)));
    verdict::mark_best(&mut outcome.results);
    outcome.best = verdict::best(&outcome.results);
    outcome.summary = verdict::summary(&outcome.results, &outcome.best);
    Ok(outcome)
}

/// The least that any rank's MPI offers. Collective.
fn support(settings: &Settings, team: Team) -> Result<Support, Error> {
    let Some(comm) = team.0 else { return Ok(Support::NoMpi) };
    let answer = comm.supports_cuda().or(settings.assumes_gpu_aware.then_some(true));
    Ok(match comm.sum([answer == Some(false), answer.is_none()].map(f64::from))? {
        [0.0, 0.0] => Support::GpuAware,
        [0.0, _] => Support::Unknown,
        _ => Support::HostOnly,
    })
}

/// The rings, or on all ranks alike what they would need. Collective.
fn rings(team: Team, ranks_on_host: u32) -> Result<Result<Rings, Problem>, Error> {
    if ranks_on_host < team.size() {
        return Ok(Err(Problem::new("all ranks on one host", "give another --method")));
    }
    match Rings::open(team) {
        Err(Error::Shared(lack)) => Ok(Err(lack)),
        rings => rings.map(Ok),
    }
}

impl Sweep<'_> {
    /// All faces and methods of one size in one memory. Collective.
    fn measure(
        &mut self,
        shape: Shape,
        memory: Memory,
        methods: &[Method],
        progress: &mut dyn FnMut(f64),
    ) -> Result<(), Error> {
        let Self { settings, team, ref gpu, ref rings, ref mut outcome, ref mut round } = *self;
        let mut block = team.agree(Block::new(settings, shape, memory, methods, gpu.as_ref()))?;
        let (axes, rank) = (plan::chosen(&settings.faces), team.rank());
        let cases = match outcome.process_grid {
            Some(sides) => vec![(None, Neighbours::Grid { sides, rank })],
            None => {
                axes.iter().map(|&it| (Some(it), Neighbours::pair(it, rank, team.size()))).collect()
            }
        };
        for (index, &(face, neighbours)) in cases.iter().enumerate() {
            let case = Case { settings, team, memory, face, neighbours, rings: rings.as_ref() };
            let progress = |part| progress((index as f64 + part) / cases.len() as f64);
            let results = match case.measure(&mut block, methods, round, progress) {
                // Messages may be under way, and the process is about to end.
                Err(error @ Error::Mpi(_)) => {
                    std::mem::forget(block);
                    return Err(error);
                }
                results => results?,
            };
            for (result, fault) in results {
                let (method, memory, [x, y, z]) = (result.method.name(), memory.name(), shape.size);
                let face = face.map(|it| format!(", {} face", it.name())).unwrap_or_default();
                let case = format!("{method} on {memory} memory at {x}x{y}x{z}{face}");
                outcome.failures.extend(fault.map(|fault| format!("{case}: {fault}")));
                outcome.verified &= result.verified;
                outcome.time_s += result.loop_s;
                outcome.results.push(result);
            }
        }
        if let Some(gpu) = gpu.as_ref().filter(|_| memory == Memory::Device) {
            // Alone, since the ranks may share a card.
            let kernels = axes.iter().map(|&axis| timing::kernels(gpu, &block, axis));
            let kernels =
                team.on_first(|| kernels.collect::<Result<Vec<_>, _>>().map_err(gpu::problem))?;
            outcome.kernels.extend(kernels.unwrap_or_default());
        }
        Ok(())
    }
}
