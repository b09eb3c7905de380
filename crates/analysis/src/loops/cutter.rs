//! Cuts one rank's steps into iterations.

use rankle_trace::SiteKind;
use serde::{Deserialize, Serialize};

use super::recurrence::ClassKey;
use super::seam::Seam;
use crate::codes::{CodeId, Role};
use crate::steps::Step;

/// Which end of an iteration an anchor is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Edge {
    Begins,
    Ends {
        /// The landmark with which the first iteration begins.
        first_index: u64,
    },
}

/// The visits of one site that part the iterations.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Anchor {
    pub code: CodeId,
    /// The classes of visit that do not, in order.
    pub inner: Vec<ClassKey>,
    /// Of the others, the first so many come before the loop, and then every `stride`th counts.
    pub skip: u64,
    pub stride: u64,
    pub edge: Edge,
    /// The last landmark of the loop's body.
    pub last_index: u64,
    pub seam: Seam,
}

/// What parts one rank's iterations.
#[derive(Clone, Debug)]
pub(crate) enum Rule {
    Anchor(Anchor),
    Marks,
    Region(CodeId),
}

/// A change of iteration at some step.
#[derive(Clone, Copy)]
pub(crate) struct Cut {
    /// The iteration that begins, if one does.
    pub next: Option<u64>,
    pub at_ns: u64,
    /// Whether the computation that is still open belongs to what ends.
    pub trails: bool,
}

pub(crate) struct Cutter<'a> {
    rule: &'a Rule,
    count: u64,
    begun: u64,
    is_inside: bool,
    region_depth: u64,
    landmarks: u64,
    last_visit: u64,
    to_skip: u64,
    has_ended_turn: bool,
    call_end_ns: u64,
    /// The longest burst since the last landmark, and when it began.
    longest_burst: (u64, u64),
}

impl<'a> Cutter<'a> {
    /// It stops after `count` iterations.
    pub fn new(rule: &'a Rule, count: u64, start_ns: u64) -> Self {
        let to_skip = if let Rule::Anchor(anchor) = rule { anchor.skip } else { 0 };
        Self {
            rule,
            count,
            begun: 0,
            is_inside: false,
            region_depth: 0,
            landmarks: 0,
            last_visit: 0,
            to_skip,
            has_ended_turn: false,
            call_end_ns: start_ns,
            longest_burst: (0, start_ns),
        }
    }

    /// Whether the computation before a call may still turn out to be the next iteration's.
    #[inline]
    pub fn leaves_open(&self, role: Role) -> bool {
        !role.is_landmark()
            && matches!(self.rule, Rule::Anchor(it) if it.seam == Seam::BeforeComputation)
    }

    #[inline]
    pub fn observe(&mut self, step: &Step) -> Option<Cut> {
        if step.burst_ns > self.longest_burst.0 {
            self.longest_burst = (step.burst_ns, self.call_end_ns);
        }
        let cut = self.cut_at(step);
        if !matches!(step.meaning.role, Role::Mark(_)) {
            self.call_end_ns = step.call.end_ns;
        }
        if step.meaning.role.is_landmark() {
            self.longest_burst = (0, self.call_end_ns);
        }
        cut
    }

    #[inline]
    fn cut_at(&mut self, step: &Step) -> Option<Cut> {
        let (role, code) = (step.meaning.role, step.meaning.code);
        let (begins, seam) = match (self.rule, role) {
            (Rule::Anchor(anchor), _) if role.is_landmark() => {
                (self.at_landmark(anchor, step)?, anchor.seam)
            }
            (Rule::Marks, Role::Mark(SiteKind::IterationBegin)) => (true, Seam::BeforeLandmark),
            (Rule::Marks, Role::Mark(SiteKind::IterationEnd)) => (false, Seam::BeforeLandmark),
            (Rule::Region(region), Role::Mark(kind)) if *region == code => {
                let was_outside = self.region_depth == 0;
                self.region_depth = match kind {
                    SiteKind::RegionBegin => self.region_depth + 1,
                    _ => self.region_depth.saturating_sub(1),
                };
                (was_outside != (self.region_depth == 0))
                    .then_some((was_outside, Seam::BeforeLandmark))?
            }
            _ => return None,
        };
        let begins = begins && self.begun < self.count;
        let was_inside = std::mem::replace(&mut self.is_inside, begins);
        let next = begins.then_some(self.begun);
        self.begun += u64::from(begins);
        let at_ns = match seam {
            Seam::AfterLastCall => self.call_end_ns,
            Seam::BeforeLandmark => step.call.start_ns,
            Seam::BeforeComputation => self.longest_burst.1,
        };
        (begins || was_inside).then_some(Cut { next, at_ns, trails: seam == Seam::BeforeLandmark })
    }

    /// Whether an iteration begins here, or only the loop ends.
    #[inline]
    fn at_landmark(&mut self, anchor: &Anchor, step: &Step) -> Option<bool> {
        self.landmarks += 1;
        let mut is_turn = false;
        if step.meaning.code == anchor.code {
            let gap = if self.last_visit == 0 { 0 } else { self.landmarks - self.last_visit };
            self.last_visit = self.landmarks;
            if anchor.inner.binary_search(&ClassKey::new(gap, step)).is_err() {
                is_turn = self.to_skip == 0;
                self.to_skip = if is_turn { anchor.stride - 1 } else { self.to_skip - 1 };
            }
        }
        let begins = match anchor.edge {
            Edge::Begins => is_turn,
            Edge::Ends { first_index } => {
                std::mem::replace(&mut self.has_ended_turn, is_turn)
                    || self.landmarks == first_index
            }
        };
        (begins || self.landmarks == anchor.last_index + 1).then_some(begins)
    }
}
