//! Where between two turns' landmarks an iteration ends. The computation there must be missing at
//! one end of the loop, and that tells whose it is.

use serde::{Deserialize, Serialize};

use super::recurrence::Lead;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Seam {
    /// As in: compute, send, wait.
    AfterLastCall,
    /// As in: send, wait, compute.
    BeforeLandmark,
    /// As in: compute, wait for the last turn's send, send.
    BeforeComputation,
}

/// How badly each seam fits, in the order of their declaration.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Misfits([f64; 3]);

impl Misfits {
    /// From the computation before the first turn and after the last, each with that at the
    /// nearest seam.
    pub fn new((before_ns, early): (u64, Lead), (after_ns, late): (u64, Lead)) -> Self {
        let until_last_call_ns = |lead: Lead| lead.since_landmark_ns - lead.since_call_ns;
        // Both ends weigh the same, also where the load grows or shrinks over the run.
        let weighed = |outer_ns, near: Lead, part_ns: &dyn Fn(Lead) -> u64| {
            misfit(outer_ns, part_ns(near)) * (part_ns(early) as f64 + part_ns(late) as f64)
        };
        Self([
            weighed(before_ns, early, &|lead| lead.since_call_ns)
                + weighed(after_ns, late, &until_last_call_ns),
            weighed(after_ns, late, &|lead| lead.since_landmark_ns),
            weighed(before_ns, early, &|lead| lead.since_landmark_ns),
        ])
    }

    pub fn add(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, misfit)| *sum += misfit);
    }

    pub fn best(&self) -> Seam {
        let seams = [Seam::AfterLastCall, Seam::BeforeLandmark, Seam::BeforeComputation];
        let best = seams.into_iter().zip(self.0).min_by(|a, b| a.1.total_cmp(&b.1));
        best.map_or(Seam::AfterLastCall, |(seam, _)| seam)
    }
}

/// How badly the burst at one end of a loop fits those between its turns. A longer one may include
/// the set-up or the clean-up, but a much shorter one cannot belong to the loop.
fn misfit(outer_ns: u64, usual_ns: u64) -> f64 {
    let (outer_ns, usual_ns) = (outer_ns as f64, usual_ns as f64);
    match outer_ns < usual_ns / 4.0 {
        true => 1.0,
        false => (outer_ns - usual_ns).abs() / (outer_ns + usual_ns).max(1.0) / 2.0,
    }
}
