//! Times and checks the methods for one size, memory and face.

use std::time::Instant;

use super::block::Block;
use super::clock::{Clock, Stage};
use super::exchange::Exchange;
use super::gpu::{self, Gpu, Way};
use super::neighbours::Neighbours;
use super::rings::Rings;
use super::truth::Truth;
use super::{Axis, Kernels, Measurement, Memory, Method, Named, Settings, Spread, Stages, plan};
use crate::{Error, Team};

/// The methods take turns, so that drift favours none.
const TURNS: usize = 5;
/// Before each turn. They also bring the ranks into step.
const WARM_UP_ITERATIONS: usize = 2;
const KERNEL_BATCHES: usize = 9;
const LAUNCHES_IN_BATCH: usize = 20;

/// The seconds of each [`Stage`] in one iteration, and then those of all of it.
type Sample = [f64; 6];
const WHOLE: usize = 5;

/// One size, memory and face.
pub struct Case<'a> {
    pub settings: &'a Settings,
    pub team: Team<'a>,
    pub memory: Memory,
    pub face: Option<Axis>,
    pub neighbours: Neighbours,
    pub rings: Option<&'a Rings>,
}

struct Trial<'a> {
    method: Method,
    exchange: Exchange<'a>,
    samples: Vec<Sample>,
    loop_s: f64,
    fault: Option<String>,
}

impl Case<'_> {
    /// Collective. Each method comes with its first wrong cell. `round` counts the grid's fillings.
    pub fn measure(
        &self,
        block: &mut Block,
        methods: &[Method],
        round: &mut u64,
        mut progress: impl FnMut(f64),
    ) -> Result<Vec<(Measurement, Option<String>)>, Error> {
        let Self { settings, neighbours, .. } = *self;
        let (shape, mut trials) = (block.shape, Vec::new());
        for &method in methods {
            let exchange = Exchange::new(self, &shape, method)?;
            let samples = Vec::with_capacity(settings.iterations);
            trials.push(Trial { method, exchange, samples, loop_s: 0.0, fault: None });
        }
        let mut fresh = || {
            *round += 1;
            Truth { shape, neighbours, round: *round }
        };
        // One iteration alone shows what a second would mend, such as a buffer that is sent early.
        for trial in &mut trials {
            trial.checked(block, &fresh(), |it, block| it.warm_up(block, 1))?;
        }
        let turns = TURNS.min(settings.iterations);
        for turn in 1..=turns {
            progress((turn - 1) as f64 / turns as f64);
            for trial in &mut trials {
                let iterations = settings.iterations * turn / turns - trial.samples.len();
                match turn == turns {
                    true => trial.checked(block, &fresh(), |it, block| it.time(block, iterations)),
                    false => trial.time(block, iterations),
                }?;
            }
        }
        trials.into_iter().map(|trial| self.conclude(block, trial)).collect()
    }

    fn conclude(
        &self,
        block: &Block,
        trial: Trial,
    ) -> Result<(Measurement, Option<String>), Error> {
        let Self { settings, team, memory, face, .. } = *self;
        let Trial { method, exchange, samples, loop_s, fault } = trial;
        team.agree(exchange.failure.map_or(Ok(()), |error| Err(gpu::problem(error))))?;
        let faults = team.all_gather(fault.unwrap_or_default().as_bytes())?;
        let fault = faults.iter().find(|it| !it.is_empty()).map(|it| String::from_utf8_lossy(it));

        let samples = self.means(samples)?;
        let spread = |of: &dyn Fn(&Sample) -> f64| Spread::of(samples.iter().map(of));
        let stage = |stage: Stage, exists: bool| exists.then(|| spread(&|it| it[stage as usize]));
        let (packs, stages) = (method != Method::Subarray, method.is_staged(memory));
        let axes = face.as_ref().map_or(Axis::ALL, std::slice::from_ref);
        let counts = axes.iter().map(|&axis| block.shape.face_count(axis));
        let chunks = plan::chunks(settings, memory, method, counts.clone().max().unwrap_or(0));
        let size_bytes = counts.sum::<usize>() as u64 * if face.is_some() { 8 } else { 16 };
        // In a pipelined ping-pong the two ranks' stages overlap, by an unknown amount.
        let is_serial = face.is_none() || chunks == 1 || team.size() == 1;
        let rest_s = |it: &Sample| (it[WHOLE] - it[..WHOLE].iter().sum::<f64>()).max(0.0);
        let moving_s = spread(&|it| it[WHOLE] - it[Stage::Compute as usize]).median_s;
        let measurement = Measurement {
            size: block.shape.size,
            memory,
            face,
            method,
            verified: fault.is_none(),
            is_best: false,
            size_bytes,
            run_bytes: face.map(|axis| 8 * block.shape.face(axis, 0).run as u64),
            chunks,
            time: spread(&|it| it[WHOLE]),
            stages: Stages {
                pack: stage(Stage::Pack, packs),
                to_host: stage(Stage::ToHost, stages),
                network: is_serial.then(|| spread(&rest_s)),
                to_device: stage(Stage::ToDevice, stages),
                unpack: stage(Stage::Unpack, packs),
                compute: stage(Stage::Compute, settings.compute_sweeps > 0),
            },
            bandwidth_bytes_per_s: size_bytes as f64 / moving_s,
            loop_s,
        };
        Ok((measurement, fault.map(String::from)))
    }

    /// For each iteration the mean of the ranks, or in a ping-pong that of one way.
    fn means(&self, mut samples: Vec<Sample>) -> Result<Vec<Sample>, Error> {
        let ranks = self.team.size();
        let (counts_whole, shares) = match self.neighbours {
            // The round trip of the rank that starts holds all that both have done.
            Neighbours::Pair { rank, partner, .. } => (rank <= partner, (ranks / 2).max(1) * 2),
            Neighbours::Idle { .. } => (false, ranks - 1),
            Neighbours::Grid { .. } => (true, ranks),
        };
        for sample in &mut samples {
            sample[WHOLE] *= f64::from(counts_whole);
            *sample = sample.map(|time_s| time_s / f64::from(shares));
        }
        self.team.add_up(samples.as_flattened_mut())?;
        Ok(samples)
    }
}

impl Trial<'_> {
    fn warm_up(&mut self, block: &mut Block, iterations: usize) -> Result<(), Error> {
        Ok((0..iterations).try_for_each(|_| self.exchange.iterate(block, &mut Clock::default()))?)
    }

    fn time(&mut self, block: &mut Block, iterations: usize) -> Result<(), Error> {
        self.warm_up(block, WARM_UP_ITERATIONS)?;
        let loop_start = Instant::now();
        for _ in 0..iterations {
            rankle_hooks::iteration_begin();
            let (start, mut clock) = (Instant::now(), Clock::default());
            self.exchange.iterate(block, &mut clock)?;
            let mut sample = [start.elapsed().as_secs_f64(); WHOLE + 1];
            sample[..WHOLE].copy_from_slice(&clock.0);
            self.samples.push(sample);
        }
        rankle_hooks::iteration_end();
        self.loop_s += loop_start.elapsed().as_secs_f64();
        Ok(())
    }

    /// Does `work` on a grid of fresh values, and then checks every cell.
    fn checked(
        &mut self,
        block: &mut Block,
        truth: &Truth,
        work: impl FnOnce(&mut Self, &mut Block) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let filled = in_region("fill", || block.grid.write(|values| truth.fill(values)));
        work(self, block)?;
        match filled.and_then(|()| in_region("check", || block.fault(truth))) {
            Ok(fault) => self.fault = self.fault.take().or(fault),
            Err(error) => _ = self.exchange.failure.get_or_insert(error),
        }
        Ok(())
    }
}

#[track_caller]
fn in_region<T>(name: &str, work: impl FnOnce() -> T) -> T {
    let _region = rankle_hooks::region(name);
    work()
}

/// Times the kernels for one face in batches, in turns with the device's own copy.
pub fn kernels(gpu: &Gpu, block: &Block, axis: Axis) -> rankle_gpu::Result<Kernels> {
    let (shape, grid, [packed, other]) = (&block.shape, &block.grid.array, block.spare_buffers());
    let [sent, filled] = shape.layers(axis, true).map(|layer| shape.face(axis, layer));
    let size_bytes = 8 * sent.count as u64;
    let launches: [&dyn Fn() -> rankle_gpu::Result<()>; 3] = [
        &|| gpu.device.copy(other.address(0), packed.address(0), size_bytes),
        &|| gpu.shift(Way::Pack, grid, sent, 0..sent.count, packed),
        &|| gpu.shift(Way::Unpack, grid, filled, 0..filled.count, packed),
    ];
    let mut batches_s = [[0.0; 3]; KERNEL_BATCHES];
    for batch_s in &mut batches_s {
        for (launch, time_s) in launches.iter().zip(batch_s) {
            let start = Instant::now();
            (0..LAUNCHES_IN_BATCH).try_for_each(|_| launch())?;
            gpu.device.wait()?;
            *time_s = start.elapsed().as_secs_f64() / LAUNCHES_IN_BATCH as f64;
        }
    }
    let rate =
        |at: usize| size_bytes as f64 / Spread::of(batches_s.iter().map(|it| it[at])).median_s;
    let slowest_axis = shape.order().into_iter().find(|&index| index < Axis::ALL.len());
    Ok(Kernels {
        size: shape.size,
        face: axis,
        size_bytes,
        run_bytes: 8 * sent.run as u64,
        is_contiguous: slowest_axis == Some(axis as usize),
        copy_bytes_per_s: rate(0),
        pack_bytes_per_s: rate(1),
        unpack_bytes_per_s: rate(2),
    })
}
