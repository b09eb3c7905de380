//! Changes to the computation between calls.

use std::str::FromStr;

use rankle_replay::Outcome;
use rankle_trace::{Call, Rank, SiteKind};

use super::balance::{Balance, Position, Share};
use super::{NoPrediction, no_prediction};
use crate::codes::{CodeId, Meaning, Role};
use crate::scaled::extrapolation::{Extrapolation, Shortfall};
use crate::steps::Subject;

/// One change, in one scenario.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Edit {
    Balance(Share),
    /// By rank, what its bursts are multiplied by.
    Scale(Vec<f64>),
    /// By rank, the threads that share the work outside parallel regions.
    ShareSerial(Vec<f64>),
    /// A parallel region's threads all work as long as their mean.
    EvenThreads,
    /// A parallel region ends with its busiest thread's work.
    FreeThreads,
}

/// A part of the program, and how many times faster it gets.
#[derive(Clone, Debug, PartialEq)]
pub struct SpeedUp {
    /// A named region, or the `file:line` of a call or of a parallel region.
    pub name: String,
    /// Above 0.
    pub factor: f64,
}

impl FromStr for SpeedUp {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text.rsplit_once('=').and_then(|(name, factor)| {
            let factor =
                factor.trim().trim_end_matches('x').parse().ok().filter(|&it| it >= 1e-6)?;
            Some(Self { name: name.into(), factor })
        });
        parsed.ok_or(
            "expected a region or a call's place, and a factor above 0: solve=2 or heat.c:40=1.5",
        )
    }
}

/// A [`SpeedUp`], found in a trace.
#[derive(Clone)]
pub(super) struct Faster {
    is_meant: Vec<bool>,
    share: f64,
}

impl Faster {
    pub fn find(
        subject: Subject,
        SpeedUp { name, factor }: &SpeedUp,
    ) -> Result<Self, NoPrediction> {
        let codes = subject.codes;
        let named = |id: CodeId| codes.is_region(id) && codes.all[id.index()].call == *name;
        let placed = |id: CodeId| {
            let source = codes.all[id.index()].place.source.as_deref();
            let folder = source.and_then(|source| source.strip_suffix(name.as_str()));
            folder.is_some_and(|it| it.is_empty() || it.ends_with('/'))
        };
        let has_region = codes.ids().any(named);
        let is_meant =
            Vec::from_iter(codes.ids().map(|id| if has_region { named(id) } else { placed(id) }));
        if is_meant.contains(&true) {
            return Ok(Self { is_meant, share: 1.0 / factor });
        }
        let regions = codes.ids().filter(|&id| codes.is_region(id)).take(8);
        let regions =
            Vec::from_iter(regions.map(|id| format!("\"{}\"", codes.all[id.index()].call)));
        let places = "the file:line of a parallel region or of a call that computation leads up to, as `rankle report` shows it";
        Err(no_prediction(
            format!("the trace has no region and no call site \"{name}\""),
            match regions.is_empty() {
                true => format!("it has no named regions, so give {places}"),
                false => format!("give a region, such as {}, or {places}", regions.join(", ")),
            },
        ))
    }

    /// What the burst before a call is multiplied by. `depth` counts the regions that are open.
    #[inline]
    pub fn pass(&self, depth: &mut u32, meaning: Option<Meaning>) -> f64 {
        let mut is_faster = *depth > 0;
        match meaning.map(|it| (it.role, self.is_meant[it.code.index()])) {
            Some((Role::Mark(SiteKind::RegionBegin | SiteKind::ParallelBegin), true)) => {
                *depth += 1
            }
            Some((Role::Mark(SiteKind::RegionEnd | SiteKind::ParallelEnd), true)) => {
                *depth = depth.saturating_sub(1);
            }
            Some((_, true)) => is_faster = true,
            _ => {}
        }
        if is_faster { self.share } else { 1.0 }
    }
}

/// The changes of all scenarios.
pub(super) struct Edits<'a> {
    pub subject: Subject<'a>,
    /// Each with its scenario.
    pub edits: Vec<(usize, Edit)>,
    /// In all scenarios.
    pub faster: Vec<Faster>,
    /// Whether the first scenario's computation is that of all.
    pub are_alike: bool,
    pub balance: Option<Balance>,
    /// The one collective in which ranks still meet when they no longer take turns.
    pub kept_meeting: Option<CodeId>,
}

#[derive(Clone, Default)]
struct RankState {
    position: Position,
    depths: Vec<u32>,
    /// In a parallel region, the main thread's computation there so far.
    in_team_ns: Option<f64>,
    /// What the last region was too short at its end to give back: for even and for free threads.
    owed_ns: [f64; 2],
}

/// Applies the edits in one replay.
pub(super) struct Editor<'a> {
    edits: &'a Edits<'a>,
    ranks: Vec<RankState>,
    pub scaled: Option<Extrapolation<'a>>,
}

impl<'a> Editor<'a> {
    /// Has `replay` run with an editor: once, or twice for a scaled trace. It hears whether its pass
    /// is the one that counts.
    pub fn run(
        edits: &'a Edits<'a>,
        lanes: usize,
        mut replay: impl FnMut(&mut Self, bool) -> Outcome,
    ) -> (Outcome, Shortfall) {
        let state = RankState { depths: vec![0; edits.faster.len()], ..RankState::default() };
        let ranks = vec![state.clone(); edits.subject.trace.processes().len()];
        let mut editor = Self { edits, ranks, scaled: Extrapolation::new(edits.subject, lanes) };
        if editor.scaled.is_some() {
            replay(&mut editor, false);
            editor.scaled.iter_mut().for_each(Extrapolation::apply);
            editor.ranks.fill(state);
        }
        (replay(&mut editor, true), editor.scaled.map(|it| it.shortfall).unwrap_or_default())
    }

    /// As [`rankle_replay::Guide::edit`].
    #[inline]
    pub fn edit(&mut self, rank: Rank, call: &Call, work_ns: &mut [f64]) -> bool {
        let recorded_ns = work_ns[0];
        let skips_meeting = self.apply_edits(rank, call, work_ns);
        if let Some(scaled) = &mut self.scaled {
            scaled.edit(rank, call, recorded_ns, work_ns);
        }
        skips_meeting
    }

    #[inline]
    fn apply_edits(&mut self, rank: Rank, call: &Call, work_ns: &mut [f64]) -> bool {
        let (all, state) = (self.edits, &mut self.ranks[rank.index()]);
        let meaning = super::meaning(all.subject.codes, call);
        let code = meaning.map(|it| it.code);
        if all.edits.is_empty() && all.faster.is_empty() {
            return code != all.kept_meeting;
        }
        let (recorded_ns, in_team_ns) = (work_ns[0], state.in_team_ns.map(|it| it + work_ns[0]));
        state.in_team_ns = match meaning.map(|it| it.role) {
            Some(Role::Mark(SiteKind::ParallelBegin)) => Some(0.0),
            Some(Role::Mark(SiteKind::ParallelEnd)) => None,
            _ => in_team_ns,
        };
        let ended_team_ns =
            in_team_ns.filter(|_| state.in_team_ns.is_none() && !call.team_ns.is_empty());
        for (faster, depth) in all.faster.iter().zip(&mut state.depths) {
            work_ns[0] *= faster.pass(depth, meaning);
        }
        let span = &all.subject.spans.by_rank[rank.index()];
        let cell = all
            .balance
            .as_ref()
            .map(|it| (it, it.cell_of(rank, &mut state.position, code, call.end_ns)));
        let is_within = super::is_within(span, call, recorded_ns);
        for (scenario, edit) in all.edits.iter().filter(|_| is_within) {
            let work_ns = &mut work_ns[*scenario];
            match edit {
                Edit::Balance(share) => {
                    *work_ns = cell
                        .map_or(*work_ns, |(it, cell)| it.burst_ns(rank, cell, *share, *work_ns));
                }
                Edit::Scale(factors) => *work_ns *= factors[rank.index()],
                Edit::ShareSerial(threads) if in_team_ns.is_none() => {
                    *work_ns /= threads[rank.index()]
                }
                Edit::ShareSerial(_) => {}
                Edit::EvenThreads | Edit::FreeThreads => {
                    let is_even = *edit == Edit::EvenThreads;
                    let owed_ns = &mut state.owed_ns[usize::from(is_even)];
                    *owed_ns +=
                        ended_team_ns.map_or(0.0, |it| saved_ns(it, &call.team_ns, is_even));
                    let paid_ns = owed_ns.min(*work_ns);
                    (*owed_ns, *work_ns) = (*owed_ns - paid_ns, *work_ns - paid_ns);
                }
            }
        }
        if all.are_alike {
            work_ns.fill(work_ns[0]);
        }
        code != all.kept_meeting
    }
}

fn saved_ns(region_ns: f64, team_ns: &[u64], is_even: bool) -> f64 {
    let works_ns = team_ns.iter().map(|&work_ns| region_ns.min(work_ns as f64));
    let most_ns = works_ns.clone().fold(0.0, f64::max);
    if is_even {
        most_ns - works_ns.sum::<f64>() / team_ns.len() as f64
    } else {
        region_ns - most_ns
    }
}
