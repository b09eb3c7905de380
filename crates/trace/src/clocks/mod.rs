//! Puts the clocks of several hosts on one time line.
//!
//! Recording never communicates, so the clocks are aligned after the run, from the program's own
//! communication: a message arrives after it was sent, and nobody leaves a barrier before
//! everybody has entered. [`evidence`] picks the tightest such facts, and [`solve`] finds offsets
//! that satisfy them and change slowly. That repeats until no message runs backwards.

mod curve;
mod evidence;
mod solve;

use serde::{Deserialize, Serialize};

use crate::Trace;
use crate::folder::{RunFolder, SideFile};
use crate::format::definitions::Progress;
pub(crate) use curve::Curve;
use curve::Piece;

/// Turns the ticks of one counter into the trace's nanoseconds.
#[derive(Debug)]
pub(crate) struct Clock {
    /// From ticks to nanoseconds by the host's own idea of the time of day.
    pub base: Curve,
    /// From there to the common time line.
    pub correction: Option<Curve>,
}

pub(crate) struct ClockReader<'a> {
    clock: &'a Clock,
    pieces: [Piece; 2],
}

impl Clock {
    pub fn new(mut anchors: Vec<Progress>, wall_offset_ns: i64) -> Self {
        /// An anchor is good to some tens of nanoseconds, so close ones would give a wild slope.
        const MIN_SPACING_NS: i64 = 50_000_000;
        anchors.sort_by_key(|anchor| anchor.ticks);
        let mut knots: Vec<(i64, i64)> = Vec::new();
        for anchor in anchors {
            let ns = (anchor.monotonic_ns as i64).saturating_add(wall_offset_ns);
            let knot = (anchor.ticks as i64, ns);
            if knots.last().is_some_and(|last| knot.0 <= last.0 || knot.1 <= last.1) {
                continue;
            }
            if matches!(knots[..], [.., a, b] if b.1.saturating_sub(a.1) < MIN_SPACING_NS) {
                knots.pop();
            }
            knots.push(knot);
        }
        if matches!(knots[..], [.., _, a, b] if b.1.saturating_sub(a.1) < MIN_SPACING_NS) {
            knots.remove(knots.len() - 2);
        }
        Self { base: Curve::new(knots), correction: None }
    }

    pub fn since(self, origin_ns: i64) -> Self {
        Self { base: self.base.shifted(origin_ns.saturating_neg()), ..self }
    }

    pub fn reader(&self) -> ClockReader<'_> {
        ClockReader { clock: self, pieces: Default::default() }
    }
}

impl ClockReader<'_> {
    #[inline]
    pub fn ns(&mut self, ticks: u64) -> u64 {
        let mut ns = self.clock.base.at_near(ticks as i64, &mut self.pieces[0]);
        if let Some(correction) = &self.clock.correction {
            ns = correction.at_near(ns, &mut self.pieces[1]);
        }
        ns.max(0) as u64
    }
}

/// One correction for each clock.
#[derive(Debug, Serialize, Deserialize)]
struct Alignment {
    corrections: Vec<Curve>,
    error_ns: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    /// Tells whether the run has grown or been damaged since.
    fingerprint: u64,
    alignment: Alignment,
}

/// Aligns the trace's clocks, if it has several. The result is kept in `folder` for the next
/// time, where that can be written. `progress` hears the part done of each pass over the calls.
pub fn align(trace: &mut Trace, folder: Option<&RunFolder>, mut progress: impl FnMut(f64)) {
    if trace.clocks.len() < 2 || trace.clocks[0].correction.is_some() {
        return;
    }
    let fingerprint = fingerprint(trace);
    let stored =
        folder.and_then(|folder| folder.read_side_file::<Stored>(SideFile::Clocks).ok()?);
    let stored = stored.filter(|stored| {
        stored.fingerprint == fingerprint
            && stored.alignment.corrections.len() == trace.clocks.len()
    });
    let alignment = stored.map(|stored| stored.alignment).or_else(|| {
        let stored = Stored { fingerprint, alignment: search(trace, &mut progress)? };
        // It is only a short cut, so a folder that cannot be written needs no word.
        let _ = folder.map(|folder| folder.write_side_file(SideFile::Clocks, &stored));
        Some(stored.alignment)
    });
    match alignment {
        Some(Alignment { corrections, error_ns }) => {
            trace.correct_clocks(corrections);
            trace.clock_error_ns = error_ns;
        }
        None => trace.warn(
            "The hosts' clocks could not be aligned: no steady correction fits all messages."
                .into(),
        ),
    }
}

fn fingerprint(trace: &Trace) -> u64 {
    let facts = trace.recorded().flat_map(|(rank, process)| {
        let blocks: usize = trace.streams[rank.index()].threads.iter().map(Vec::len).sum();
        [rank.0.into(), process.first_ns, process.work_end_ns, blocks as u64]
    });
    twox_hash::XxHash3_64::oneshot(&facts.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

fn search(trace: &Trace, progress: &mut impl FnMut(f64)) -> Option<Alignment> {
    const MAX_PASSES: usize = 12;
    let mut alignment =
        Alignment { corrections: vec![Curve::default(); trace.clocks.len()], error_ns: None };
    let mut facts = Vec::new();
    for pass in 0..MAX_PASSES {
        let found = evidence::gather(trace, &alignment.corrections, &mut *progress);
        let all_hold = found.iter().all(|fact| fact.slack_ns >= 0);
        if pass > 0 && all_hold {
            break;
        }
        facts.extend(found);
        alignment = solve::solve(trace.clocks.len(), &facts)?;
        if all_hold {
            break;
        }
    }
    Some(alignment)
}
