//! Elastic waves in layered ground, after Ondes3D: velocities and stresses on a staggered grid,
//! fourth order in space, with a free surface on top and absorbing layers on the other five sides.
//!
//! The unit of storage and of work is a column, from the surface to the bottom. Each rank has a
//! rectangle of them (`cuts`, `block`), and updates those that the wave may have reached (`front`).
//! No value depends on who computes it, so the bits are the same on any ranks.

mod audit;
mod block;
mod checkpoints;
mod cuts;
mod exact;
mod front;
mod kernel;
mod lanes;
mod limits;
mod mail;
mod medium;
mod run;
mod scene;
mod simulation;
mod verify;

pub use run::{Outcome, Settings, run};
pub use verify::Check;
