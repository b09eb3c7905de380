//! The state in a checkpoint store. A version's number is that of the steps which are done.
//!
//! Each part of the columns is one global array over the rectangle around the front, which any
//! ranks can restore, however they are cut.

use std::path::Path;

use bytemuck::{bytes_of, bytes_of_mut};
use rankle_checkpoint::{ErrorKind, Layout, Region, RegionMut, Store};
use rankle_hooks::region;
use twox_hash::XxHash3_64;

use super::block::Part;
use super::scene::Scene;
use super::simulation::Simulation;
use crate::{Error, Problem, Team};

/// Changes whenever the saved state comes to mean something else.
const SCHEME: u64 = 1;
const NAMES: [&str; 5] = ["velocity", "stress", "memory-x", "memory-y", "memory-z"];

/// This rank's box of one part's array.
struct Share {
    part: Part,
    layout: Layout,
    cells: Vec<[usize; 2]>,
    values: Vec<f64>,
}

impl Share {
    fn of(part: Part, simulation: &Simulation) -> Self {
        let Simulation { scene, block, .. } = simulation;
        let [(x_total, x_before, xs), (y_total, y_before, ys)] = [0, 1].map(|axis| {
            let bounds = simulation.front().bounds()[axis].clone();
            let mut indices: Vec<_> = bounds.filter(|&it| part.occurs(scene, axis, it)).collect();
            let (total, own) = (indices.len(), &block.area[axis]);
            let before = indices.partition_point(|&index| index < own.start);
            indices.retain(|index| own.contains(index));
            (total, before, indices)
        });
        let len = part.len(scene);
        let [shape, start, count] =
            [[x_total, y_total, len], [x_before, y_before, 0], [xs.len(), ys.len(), len]]
                .map(|it| it.map(|it| it as u64));
        let cells: Vec<_> = xs.iter().flat_map(|&x| ys.iter().map(move |&y| [x, y])).collect();
        let layout = Layout::new(size_of::<f64>(), &shape, &start, &count);
        Self { part, layout, values: vec![0.0; cells.len() * len], cells }
    }
}

fn fingerprint(scene: &Scene) -> u64 {
    let Scene { size, step_s, source, skips, .. } = scene;
    let cells = size.iter().chain(&source.cell).map(|&it| it as u64);
    let words = cells.chain([SCHEME, step_s.to_bits(), u64::from(*skips)]);
    XxHash3_64::oneshot(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

/// An open store. Every method is collective.
pub struct Checkpoints<'a> {
    store: Store,
    path: &'a Path,
    team: Team<'a>,
}

impl<'a> Checkpoints<'a> {
    pub fn open(path: &'a Path, options: &str, team: Team<'a>) -> Result<Self, Error> {
        Ok(Self { store: team.open_store(path, options)?, path, team })
    }

    /// Returns once the simulation may go on.
    pub fn save(&mut self, simulation: &Simulation) -> Result<(), Error> {
        let _region = region("checkpoint");
        let mut shares = Part::ALL.map(|part| Share::of(part, simulation));
        for Share { part, cells, values, .. } in &mut shares {
            for (values, &cell) in values.chunks_mut(part.len(simulation.scene)).zip(&*cells) {
                values.copy_from_slice(simulation.block.get(*part, cell));
            }
        }
        let fingerprint = fingerprint(simulation.scene);
        let small = [("quake", bytes_of(&fingerprint)), ("ledger", bytes_of(&simulation.ledger))]
            .map(|(name, it)| Region::new(name, it).with_layout(Layout::replicated(it.len())));
        let arrays = NAMES.iter().zip(&shares);
        let arrays =
            arrays.map(|(name, it)| Region::new(name, &it.values).with_layout(it.layout.clone()));
        let regions: Vec<_> = small.into_iter().chain(arrays).collect();
        self.team.agree(self.store.save(simulation.step.into(), &regions).map_err(Problem::from))
    }

    /// Gives the step of the latest version, if there is one. Refuses what was saved with other
    /// parameters or by another program, and what lies beyond `steps`.
    pub fn latest(&mut self, scene: &Scene, steps: u32) -> Result<Option<u32>, Error> {
        let latest = self.team.agree(self.store.latest().map_err(Problem::from))?;
        let Some(version) = latest else { return Ok(None) };
        let (mut saved, path) = ([0_u64], self.path.display());
        let region = RegionMut::new("quake", &mut saved).with_layout(Layout::replicated(8));
        let result = match self.store.restore(version, &mut [region]) {
            Err(error) if error.kind() != ErrorKind::Mismatch => Err(error.into()),
            _ if saved != [fingerprint(scene)] => Err(Problem::new(
                format!("the store {path} belongs to another simulation"),
                "give the --size, --source, --time-step and --no-skip that it was started \
                 with, or a new folder for --store",
            )),
            _ if version > steps.into() => Err(Problem::new(
                format!("the store {path} is at step {version}, beyond the {steps} asked for"),
                format!("give --steps {version} or more, or a new folder for --store"),
            )),
            _ => Ok(Some(version as u32)),
        };
        self.team.agree(result)
    }

    /// Fills a simulation that is at rest, but has the step of a version.
    pub fn restore(&mut self, simulation: &mut Simulation) -> Result<(), Error> {
        let _region = region("checkpoint");
        let mut shares = Part::ALL.map(|part| Share::of(part, simulation));
        let ledger = bytes_of_mut(&mut simulation.ledger);
        let layout = Layout::replicated(ledger.len());
        let mut regions = vec![RegionMut::new("ledger", ledger).with_layout(layout)];
        regions.extend(NAMES.iter().zip(&mut shares).map(|(name, share)| {
            RegionMut::new(name, &mut share.values).with_layout(share.layout.clone())
        }));
        let restored = self.store.restore(simulation.step.into(), &mut regions);
        self.team.agree(restored.map_err(Problem::from))?;
        let front = simulation.front();
        for Share { part, cells, values, .. } in shares {
            for (values, cell) in values.chunks(part.len(simulation.scene)).zip(cells) {
                if front.across(0, cell[0]).contains(&cell[1]) {
                    simulation.block.get_mut(part, cell).copy_from_slice(values);
                }
            }
        }
        Ok(())
    }

    /// Returns once all that was saved is durable.
    pub fn close(self) -> Result<(), Error> {
        let _region = region("checkpoint");
        self.team.agree(self.store.close().map_err(Problem::from))
    }
}
