//! Measures the machine that its ranks run on. `grouping` finds the levels, `probes` times messages
//! between two ranks at each, and `fit` turns those times into a level's costs.

mod fit;
mod grouping;
mod probes;

use rankle_topology::{Level, Machine};

use crate::{Error, Observer, Problem, Team};
use grouping::Tier;
use probes::Probes;

/// A measured machine.
pub struct Calibration {
    /// Its description.
    pub machine: Machine,
    /// By level, how far the description is typically from the measured messages, as a share of
    /// their time. `None` for a level at which no two ranks meet.
    pub misfits: Vec<Option<f64>>,
}

/// Collective. All ranks get the same result.
pub fn run(team: Team, observer: &mut impl Observer) -> Result<Calibration, Error> {
    let Some(comm) = team.0.filter(|comm| comm.size() > 1) else {
        let help = "give a launcher with at least 2, placed as your jobs are: rankle calibrate -o machine.toml -- mpirun -n 4";
        return Err(Error::Shared(Problem::new("one rank has nobody to send to", help)));
    };
    let probes = Probes::new(comm);
    observer.progress("finding the levels", 0.0);
    let (hosts, tiers) = grouping::find(team, &probes)?;
    let (mut levels, mut misfits) = (Vec::new(), Vec::new());
    for (done, Tier { name, sizes, pairs, is_between_hosts }) in tiers.iter().enumerate() {
        observer.progress("timing messages", done as f64 / tiers.len() as f64);
        let (mut level, misfit) = match pairs.first() {
            Some(&pair) => fit::level(&probes.measure(pair, *is_between_hosts)?, *is_between_hosts),
            None => (typical_node(observer), None),
        };
        if pairs.len() > 1 {
            // A share of a link's bandwidth cannot be told from noise.
            let at_once = probes.speed_up(pairs, &level)?;
            let is_limited = at_once < 0.75 * pairs.len() as f64;
            let count = if is_limited {
                ((2.0 * at_once).round() / 2.0).max(1.0)
            } else {
                pairs.len() as f64
            };
            match levels.is_empty() {
                true if is_limited => level.buses = count,
                true => {}
                false => level.links = count,
            }
        }
        levels.push(Level { name: name.clone(), sizes: sizes.clone(), ..level });
        misfits.push(misfit);
    }
    let name = match &hosts[..] {
        [only] => only.clone(),
        _ => format!("{} and {} more", hosts[0], hosts.len() - 1),
    };
    Ok(Calibration { machine: Machine { hosts, ..Machine::new(&name, levels) }, misfits })
}

fn typical_node(observer: &mut impl Observer) -> Level {
    observer.note("no two ranks share a host, so the figures within a node are typical ones");
    Machine::preset("shared-memory").expect("it is a preset").levels.remove(0)
}
