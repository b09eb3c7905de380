//! One rank's part of the simulation, step by step. Every message of a step is sent from here.

use bytemuck::cast_slice;
use rankle_hooks::region;
use rankle_mpi::{Communicator, MpiError};
use twox_hash::XxHash3_64;

use super::audit::{Audit, Ledger};
use super::block::{Block, Part, Vectors};
use super::cuts::Cuts;
use super::front::Front;
use super::kernel::{Pass, REACH, STRESS};
use super::mail::Mail;
use super::medium::Medium;
use super::scene::{CELL_M, Scene};
use crate::Team;

/// The steps from one look at the cuts to the next.
pub const REBALANCE_STEPS: u32 = 10;

/// Every method that returns a `Result` is collective.
pub struct Simulation<'a> {
    pub scene: &'a Scene,
    pub block: Block<'a>,
    /// The steps that are done.
    pub step: u32,
    pub ledger: Ledger,
    pub vectors: Vectors,
    medium: Medium,
    grid: Option<Communicator>,
    rank: u32,
    cuts: Cuts,
    mail: Mail,
    cell_updates: u64,
}

/// What all ranks have come to.
pub struct Totals {
    /// Of all the state, however it is cut.
    pub digest: u64,
    pub cell_updates: u64,
}

impl<'a> Simulation<'a> {
    /// The ground at rest, cut evenly.
    pub fn new(scene: &'a Scene, team: Team, ranks: [u32; 2]) -> Result<Self, MpiError> {
        let (cuts, rank) = (Cuts::even(scene, ranks), team.rank());
        Ok(Self {
            scene,
            block: Block::new(scene, cuts.area(rank)),
            step: 0,
            ledger: Ledger::default(),
            vectors: Vectors::Widest,
            medium: Medium::new(scene),
            grid: team.0.map(|world| world.cartesian(ranks)).transpose()?,
            rank,
            cuts,
            mail: Mail::default(),
            cell_updates: 0,
        })
    }

    /// The tiles of the next step. Beyond them all is zero.
    pub fn front(&self) -> Front {
        Front::at(self.scene, self.step)
    }

    /// Takes a step. If it is audited, tells what is wrong with the energy.
    pub fn advance(&mut self, is_audited: bool) -> Result<Option<String>, MpiError> {
        let mut audit = is_audited.then(Audit::default);
        let (front, time_s) = (self.front(), f64::from(self.step) * self.scene.step_s);

        self.exchange_stresses()?;
        let velocity = region("velocity");
        self.block.update(Pass::Velocity, &self.medium, front, audit.as_mut(), self.vectors);
        drop(velocity);

        self.exchange_velocities()?;
        let stress = region("stress");
        let columns =
            self.block.update(Pass::Stress, &self.medium, front, audit.as_mut(), self.vectors);
        self.slip(time_s);
        drop(stress);

        self.cell_updates += columns * self.medium.cells as u64;
        self.step += 1;
        let Some(audit) = audit else { return Ok(None) };
        let sums = self.sum_energy(&audit)?;
        Ok(self.ledger.enter(self.scene, time_s, sums))
    }

    /// This and the next are two functions so that a recording has a call site for each exchange.
    fn exchange_stresses(&mut self) -> Result<(), MpiError> {
        let Some(grid) = &self.grid else { return Ok(()) };
        self.mail.pack_halo(Part::Stress, &self.block, &self.cuts, self.rank, self.front());
        let (sends, mut receives) = self.mail.buffers();
        grid.exchange(&sends, &mut receives)?;
        self.mail.unpack(&mut self.block);
        Ok(())
    }

    fn exchange_velocities(&mut self) -> Result<(), MpiError> {
        let Some(grid) = &self.grid else { return Ok(()) };
        self.mail.pack_halo(Part::Velocity, &self.block, &self.cuts, self.rank, self.front());
        let (sends, mut receives) = self.mail.buffers();
        grid.exchange(&sends, &mut receives)?;
        self.mail.unpack(&mut self.block);
        Ok(())
    }

    fn sum_energy(&self, audit: &Audit) -> Result<[f64; 2], MpiError> {
        let own = [audit.energy, audit.unaccounted];
        let Some(grid) = &self.grid else { return Ok(own) };
        grid.sum(own)
    }

    /// Takes from the stresses what the moment gains in the step that began at this time.
    fn slip(&mut self, time_s: f64) {
        let (source, field_len) = (&self.scene.source, self.medium.cells + 2 * REACH);
        let [x, y, depth] = source.cell;
        if self.block.holds([x, y]) && time_s < source.duration_s() {
            let gain = source.pulse(time_s + self.scene.step_s)[0] - source.pulse(time_s)[0];
            let stresses = self.block.get_mut(Part::Stress, [x, y]);
            for (a, b) in (0..3).flat_map(|a| (a..3).map(move |b| (a, b))) {
                stresses[STRESS[a][b] * field_len + REACH + depth] -=
                    source.moment_n_m[a][b] * gain / (CELL_M * CELL_M * CELL_M);
            }
        }
    }

    /// Moves the cuts to where they suit the coming steps. Tells whether they moved.
    pub fn rebalance(&mut self) -> Result<bool, MpiError> {
        let Some(grid) = &self.grid else { return Ok(false) };
        let _region = region("rebalance");
        let (front, coming) =
            (self.front(), Front::at(self.scene, self.step + REBALANCE_STEPS / 2));
        let Some(cuts) = self.cuts.improved(self.scene, coming) else { return Ok(false) };
        self.mail.pack_move(self.scene, &self.block, &cuts, &self.cuts, self.rank, front);
        let (sends, mut receives) = self.mail.buffers();
        grid.exchange(&sends, &mut receives)?;
        self.block.move_to(cuts.area(self.rank), front);
        self.mail.unpack(&mut self.block);
        self.cuts = cuts;
        Ok(true)
    }

    /// One component in a cell of this rank, half a step ago.
    pub fn velocity_m_s(&self, [x, y, depth]: [usize; 3], component: usize) -> f64 {
        let field_len = self.medium.cells + 2 * REACH;
        self.block.get(Part::Velocity, [x, y])[component * field_len + REACH + depth]
    }

    pub fn finish(self) -> Result<Totals, MpiError> {
        // A sum of hashes, each seeded with its place, does not depend on their order.
        let mut digest = 0_u64;
        for cell @ [x, y] in self.front().within(self.block.area.clone()) {
            for part in Part::of(self.scene, cell) {
                let seed = (x as u64) << 32 | (y as u64) << 3 | part as u64;
                let bytes = cast_slice(self.block.get(part, cell));
                digest = digest.wrapping_add(XxHash3_64::oneshot_with_seed(seed, bytes));
            }
        }
        // Doubles add halves of a word exactly, on up to two million ranks.
        let mut sums = [digest >> 32, digest, self.cell_updates >> 32, self.cell_updates]
            .map(|half| f64::from(half as u32));
        if let Some(grid) = self.grid {
            sums = grid.sum(sums)?;
            grid.free()?;
        }
        let word = |high: f64, low: f64| ((high as u64) << 32).wrapping_add(low as u64);
        Ok(Totals { digest: word(sums[0], sums[1]), cell_updates: word(sums[2], sums[3]) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_failure(scene: &Scene, spoil: impl Fn(&mut Simulation)) -> Option<String> {
        let mut simulation = Simulation::new(scene, Team(None), [1, 1]).unwrap();
        (0..400).find_map(|step| {
            spoil(&mut simulation);
            simulation.advance(step % 10 == 0).unwrap()
        })
    }

    #[test]
    fn the_audit_finds_wrong_halos_lost_values_instability_and_energy_from_nowhere() {
        let scene = Scene::earthquake([24, 25, 17], [12, 11, 4], 0.0075);
        assert_eq!(first_failure(&scene, |_| ()), None);

        let stale =
            first_failure(&scene, |it| it.block.get_mut(Part::Velocity, [24, 12]).fill(1e-6));
        assert!(stale.unwrap().contains("unaccounted"));
        let lost =
            first_failure(&scene, |it| it.block.get_mut(Part::Stress, [12, 12])[5] = f64::NAN);
        assert!(lost.unwrap().contains("NaN"));
        let unstable = Scene { step_s: 0.0088, cover: Vec::new(), ..scene.clone() };
        assert!(first_failure(&unstable, |_| ()).is_some());
        let fed = first_failure(&scene, |it| {
            let push_pa = if it.step == 300 { 1e12 } else { 0.0 };
            it.block.get_mut(Part::Stress, [12, 12])[5] += push_pa;
        });
        assert!(fed.unwrap().contains("grown"));
    }
}
