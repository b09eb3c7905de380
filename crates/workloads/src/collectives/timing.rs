//! Times each call on its own, from a barrier until its slowest rank is done.

use std::time::Instant;

use rankle_collectives::{Engine, Settings};
use rankle_mpi::{Communicator, MpiError};
use rankle_topology::Topology;
use rankle_topology::multilevel::Algorithm;

use super::Ways;
use super::data::{Case, ROOT};
use crate::{Observer, Team};

const ALGORITHMS: [Algorithm; 3] = [Algorithm::Native, Algorithm::TwoLevel, Algorithm::Multilevel];
/// What one case's repeats take by one algorithm, about.
const BUDGET_S: f64 = 0.2;
const MIN_REPEATS: usize = 3;
const MAX_REPEATS: usize = 1001;

/// Collective. Adds the calls with wrong results to `failures`.
pub(super) fn measure(
    world: &Communicator,
    topology: &Topology,
    cases: &[Case],
    failures: &mut Vec<String>,
    observer: &mut impl Observer,
) -> Result<Vec<Ways>, MpiError> {
    let mut times_s = vec![[0.0; 3]; cases.len()];
    for (way, algorithm) in ALGORITHMS.into_iter().enumerate() {
        let settings = Settings { algorithm, ..Settings::default() };
        let mut engine = Engine::start(world.duplicate()?, topology.clone(), settings)?;
        for (index, case) in cases.iter().enumerate() {
            let done = (way * cases.len() + index) as f64 / (3 * cases.len()) as f64;
            observer.progress("timing collectives", done);
            // The first call opens connections, and tells how many more fit in.
            let start = Instant::now();
            let (_, was_right) = calls(world, &mut engine, case, 0, 1)?;
            let [all_s] = world.sum([start.elapsed().as_secs_f64()])?;
            let repeats = (BUDGET_S * f64::from(world.size()) / all_s) as usize;
            let agreed =
                Team(Some(world)).all_gather(&[repeats.clamp(MIN_REPEATS, MAX_REPEATS)])?;
            let (time_s, is_right) = calls(world, &mut engine, case, 1, agreed[0][0])?;
            times_s[index][way] = time_s;
            failures.extend(
                (!was_right || !is_right).then(|| {
                    format!("the {algorithm} {} of {} bytes", case.name, case.size_bytes())
                }),
            );
        }
        engine.finish()?;
    }
    Ok(times_s.into_iter().map(Ways::from).collect())
}

/// The median time of so many calls, and whether all ranks ended with the right result.
fn calls(
    world: &Communicator,
    engine: &mut Engine,
    case: &Case,
    round: usize,
    repeats: usize,
) -> Result<(f64, bool), MpiError> {
    let (input, mut output) = case.buffers(world.rank(), round);
    let mut own_s = Vec::with_capacity(repeats);
    for _ in 0..repeats {
        world.sum([0.0])?;
        let start = Instant::now();
        engine.on_doubles(case.collective, ROOT, &input, &mut output)?;
        own_s.push(start.elapsed().as_secs_f64());
    }
    let [wrong] = world.sum([f64::from(!case.is_right(world.rank(), round, &output))])?;
    let by_rank_s = Team(Some(world)).all_gather(&own_s)?;
    let slowest_s = |call: usize| by_rank_s.iter().map(|it| it[call]).fold(0.0, f64::max);
    let mut times_s = Vec::from_iter((0..repeats).map(slowest_s));
    times_s.sort_by(f64::total_cmp);
    Ok((times_s[repeats / 2], wrong == 0.0))
}
