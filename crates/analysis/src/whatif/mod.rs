//! What would be, by replaying the trace with changes.
//!
//! `gains` is the report's one pass, and `predict` answers the user's question. Both change the
//! computation through `edits`.

mod balance;
mod boost;
mod curves;
mod edits;
mod gains;
mod outlook;
mod overlap;
mod predict;
mod question;
mod replayer;
mod rerun;
mod stage;

use rankle_replay::{Lack, Outcome, Trouble};
use rankle_trace::Trace;

pub(crate) use balance::Share;
pub(crate) use edits::Edit;
pub use edits::SpeedUp;
pub(crate) use gains::{Fix, add_gains};
pub use predict::predict;
pub use question::Question;
pub use rankle_replay::Pattern as OverlapPattern;

use crate::codes::Codes;
use crate::scaled::extrapolation::Shortfall;
use crate::steps::Subject;
use crate::units::{count, percent, ranks_in_words, seconds};
use crate::{BadWindow, place, to_s, unknowns};

/// If calls that cannot be replayed take more of a rank's time, a prediction says nothing.
const MAX_KEPT_SHARE: f64 = 0.1;

/// Why there is no prediction.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{what}")]
pub struct NoPrediction {
    /// What stands in the way.
    pub what: String,
    /// What to do next.
    pub help: String,
}

fn no_prediction(what: impl ToString, help: impl ToString) -> NoPrediction {
    NoPrediction { what: what.to_string(), help: help.to_string() }
}

impl From<BadWindow> for NoPrediction {
    fn from(error: BadWindow) -> Self {
        no_prediction(error, "count START and END in seconds from the run's first event")
    }
}

/// What a trace lacks for any replay.
fn obstacle(trace: &Trace) -> Option<&'static str> {
    let lacks = trace.lacks();
    match () {
        _ if !unknowns::has_mpi(trace) => Some("the trace has no MPI calls"),
        _ if lacks.arrivals && lacks.messages => Some("the trace holds no messages"),
        _ if lacks.arrivals => Some("the trace does not show where each message is received"),
        _ if lacks.collective_partners => {
            Some("the trace does not show which collective calls belong together")
        }
        _ => None,
    }
}

fn replayed(subject: Subject<'_>) -> rankle_replay::Subject<'_> {
    rankle_replay::Subject {
        trace: subject.trace,
        spans: &subject.spans.by_rank,
        counts_from_own_starts: subject.spans.counts_from_own_starts(),
    }
}

/// Such as "rank 1's MPI_Recv at a.c:4, 2.00 s into the run, has no send from rank 0".
fn trouble_in_words(trace: &Trace, trouble: Trouble) -> String {
    let site = &trace.sites()[trouble.site.index() % trace.sites().len()];
    let whom = |rank: Option<rankle_trace::Rank>| {
        rank.map_or("a process outside the trace".into(), |rank| format!("rank {}", rank.0))
    };
    let lack = match trouble.lack {
        Lack::Send(from) => format!("has no send from {}", whom(from)),
        Lack::Receive(to) => format!("has no receive on {}", whom(to)),
        Lack::Members => "is not joined by all members of its communicator".into(),
    };
    let (place, time) = (place::in_words(&place::of(site)), seconds(to_s(trouble.at_ns)));
    let call = match (site.kind, trouble.lack) {
        (rankle_trace::SiteKind::Message, Lack::Members) => "collective",
        (rankle_trace::SiteKind::Message, _) => "message",
        _ => &site.call,
    };
    format!("rank {}'s {call}{place}, {time} into the run, {lack}", trouble.rank.0)
}

/// A warning on the calls that could not be replayed, or else why the outcome is worthless.
fn judge(
    trace: &Trace,
    (outcome, shortfall): &(Outcome, Shortfall),
) -> Result<Option<String>, String> {
    let (troubles, first) = (&outcome.troubles, outcome.troubles.first);
    let first = first.map(|trouble| trouble_in_words(trace, trouble));
    let missing = (0..).zip(trace.processes()).filter(|(_, it)| it.is_none()).map(|it| it.0);
    let missing = Vec::from_iter(missing);
    if !missing.is_empty() {
        let example = first.map_or(String::new(), |first| format!(", so {first}"));
        return Err(format!("there is no recording of {}{example}", ranks_in_words(&missing)));
    }
    lacks_sample(shortfall.unmatched_ns, outcome)?;
    let Some(first) = first else { return Ok(None) };
    let more = match troubles.count - 1 {
        0 => String::new(),
        more => format!(", and {} more lack a partner", count(more)),
    };
    match troubles.most_kept_ns() as f64 / outcome.measured_ns {
        share if share > MAX_KEPT_SHARE => {
            Err(format!("{first}{more}. That is {} of a rank's time", percent(share)))
        }
        _ => {
            Ok(Some(format!("In the replay, {first}{more}. Such calls keep their recorded time.")))
        }
    }
}

/// Why a scaled trace gives no prediction, if no kept call stands for this much of a rank's time.
fn lacks_sample(unsampled_ns: f64, outcome: &Outcome) -> Result<(), String> {
    match unsampled_ns / outcome.measured_ns {
        share if share > MAX_KEPT_SHARE => Err(format!(
            "the trace is scaled, and for {} of a rank's time in the window there is no iteration that its partners have kept too",
            percent(share.min(1.0))
        )),
        _ => Ok(()),
    }
}

/// Whether the burst before a call may change, although it may have no length.
#[inline]
fn is_within(span: &std::ops::Range<u64>, call: &rankle_trace::Call, work_ns: f64) -> bool {
    work_ns > 0.0 || (call.count > 0 && span.start < call.start_ns && call.start_ns <= span.end)
}

/// Passes over the sites that overlapping adds.
#[inline]
fn meaning(codes: &Codes, call: &rankle_trace::Call) -> Option<crate::codes::Meaning> {
    codes.get(call.site).filter(|_| call.count > 0 || !call.detail.is_whole())
}
