//! The part of each rank's time that the efficiencies describe.

use std::ops::Range;
use std::str::FromStr;

use rankle_topology::quantity::parse_span_ns;
use rankle_trace::{CallKind, Gap, Process, Rank, Trace};

use crate::figures::Window;
use crate::tally::RankTally;
use crate::to_s;
use crate::units::seconds;

/// Which part of a run to judge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WindowChoice {
    /// From the end of `MPI_Init` to the start of `MPI_Finalize`.
    #[default]
    Mpi,
    /// From the first event to the last.
    Whole,
    /// Between two times after the first event.
    Between {
        /// Its start.
        start_ns: u64,
        /// Its end.
        end_ns: u64,
    },
}

/// A window that cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadWindow {
    /// It is not spelt as one.
    #[error("expected mpi, whole, or START:END in seconds, such as 0.5:2 or 500ms:2s")]
    Spelling,
    /// It holds no time.
    #[error("the window must end after it starts")]
    Backwards,
    /// It lies after the run.
    #[error("the window starts at {}, but the run ends at {}", seconds(*start_s), seconds(*duration_s))]
    TooLate {
        /// Its start.
        start_s: f64,
        /// The run's length.
        duration_s: f64,
    },
}

impl FromStr for WindowChoice {
    type Err = BadWindow;

    /// Either end of `START:END` may be left out.
    fn from_str(text: &str) -> Result<Self, BadWindow> {
        let or = |text: &str, open_ns| {
            if text.trim().is_empty() { Some(open_ns) } else { parse_span_ns(text).ok() }
        };
        match (text.to_lowercase().as_str(), text.split_once(':')) {
            ("mpi", _) => Ok(Self::Mpi),
            ("whole", _) => Ok(Self::Whole),
            (_, Some((start, end))) => match or(start, 0).zip(or(end, u64::MAX)) {
                Some((start_ns, end_ns)) if start_ns < end_ns => {
                    Ok(Self::Between { start_ns, end_ns })
                }
                Some(_) => Err(BadWindow::Backwards),
                None => Err(BadWindow::Spelling),
            },
            _ => Err(BadWindow::Spelling),
        }
    }
}

/// A window, worked out for each rank.
#[derive(Clone)]
pub(crate) struct Spans {
    choice: WindowChoice,
    /// Empty for a rank that was not recorded.
    pub by_rank: Vec<Range<u64>>,
    /// By rank, the part of its span in which recording was paused.
    paused_ns: Vec<u64>,
    /// From here on some rank is stuck, dead or unknown, and the others only wait for it.
    cut_ns: Option<u64>,
    /// First to last event, once that is known.
    pub duration_ns: u64,
    /// Whether the trace holds `MPI_Init`, and `MPI_Finalize`.
    has_ends: (bool, bool),
}

impl Spans {
    pub fn new(trace: &Trace, choice: WindowChoice, gaps: &[Gap]) -> Self {
        let gaps = gaps.iter().filter(|gap| gap.thread == 0).map(|gap| gap.start_ns);
        let cut_ns = gaps.chain(trace.first_stop_ns()).min();
        let span_of = |process: &Process| {
            let (start_ns, end_ns) = match choice {
                WindowChoice::Mpi => (process.init_end_ns, process.work_end_ns),
                WindowChoice::Whole => (process.first_ns, u64::MAX),
                WindowChoice::Between { start_ns, end_ns } => {
                    (start_ns.max(process.first_ns), end_ns)
                }
            };
            start_ns..end_ns.min(cut_ns.unwrap_or(u64::MAX)).max(start_ns)
        };
        let by_rank: Vec<_> =
            trace.processes().iter().map(|it| it.as_ref().map_or(0..0, span_of)).collect();
        let paused_ns =
            (0..).zip(&by_rank).map(|(rank, span)| trace.paused_ns(Rank(rank), span)).collect();
        let last_known = trace.recorded().map(|(_, process)| process.work_end_ns);
        let duration_ns =
            last_known.chain(trace.origin().map(|it| it.duration_ns)).max().unwrap_or(0);
        let has = |end: &str| {
            let mut names = trace.sites().iter().map(|site| &site.call);
            trace.origin().is_none()
                || names.any(|it| {
                    CallKind::of(it) == CallKind::Lifetime && it.to_lowercase().contains(end)
                })
        };
        Self {
            choice,
            by_rank,
            paused_ns,
            cut_ns,
            duration_ns,
            has_ends: (has("init"), has("finalize")),
        }
    }

    /// Ends each span with its rank's last event.
    pub fn end_with(&mut self, ranks: &[RankTally]) -> Result<(), BadWindow> {
        for (span, rank) in self.by_rank.iter_mut().zip(ranks) {
            span.end = span.end.min(rank.last_ns).max(span.start);
            self.duration_ns = self.duration_ns.max(rank.last_ns);
        }
        match self.choice {
            WindowChoice::Between { start_ns, .. } if start_ns >= self.duration_ns => {
                Err(BadWindow::TooLate {
                    start_s: to_s(start_ns),
                    duration_s: to_s(self.duration_ns),
                })
            }
            _ => Ok(()),
        }
    }

    pub fn is_cut(&self) -> bool {
        self.cut_ns.is_some()
    }

    pub fn cut_ns(&self) -> Option<u64> {
        self.cut_ns
    }

    /// Whether the run time is the longest rank's.
    pub fn counts_from_own_starts(&self) -> bool {
        self.choice == WindowChoice::Mpi
    }

    pub fn is_narrowed(&self) -> bool {
        matches!(self.choice, WindowChoice::Between { .. })
    }

    /// A rank's time between `MPI_Init` and `MPI_Finalize` or the cut, whatever the window.
    pub fn work(&self, trace: &Trace, rank: Rank) -> Range<u64> {
        trace.processes()[rank.index()].as_ref().map_or(0..0, |it| {
            it.init_end_ns..it.work_end_ns.min(self.cut_ns.unwrap_or(u64::MAX)).max(it.init_end_ns)
        })
    }

    /// The longest of those times, without pauses.
    pub fn work_ns(&self, trace: &Trace) -> u64 {
        let works = trace.recorded().map(|(rank, _)| (rank, self.work(trace, rank)));
        works
            .map(|(rank, work)| {
                (work.end - work.start).saturating_sub(trace.paused_ns(rank, &work))
            })
            .max()
            .unwrap_or(0)
    }

    /// The window over all ranks, as far as it lies before `MPI_Finalize`.
    pub fn outline(&self, trace: &Trace) -> Range<u64> {
        let end_of =
            |(rank, _): (Rank, _)| self.by_rank[rank.index()].end.min(self.work(trace, rank).end);
        self.start_ns()..trace.recorded().map(end_of).fold(self.start_ns(), u64::max)
    }

    fn used(&self) -> impl Iterator<Item = &Range<u64>> {
        self.by_rank.iter().filter(|span| !span.is_empty())
    }

    fn start_ns(&self) -> u64 {
        self.used().map(|span| span.start).min().unwrap_or(0)
    }

    /// The run time, without pauses. By default it is the longest rank's, which needs no common clock.
    pub fn length_ns(&self) -> u64 {
        let first_ns = self.start_ns();
        let from_ns = |span: &Range<u64>| {
            if self.choice == WindowChoice::Mpi { span.start } else { first_ns }
        };
        let used = self.by_rank.iter().zip(&self.paused_ns).filter(|(span, _)| !span.is_empty());
        let lengths_ns =
            used.map(|(span, paused_ns)| (span.end - from_ns(span)).saturating_sub(*paused_ns));
        lengths_ns.max().unwrap_or(0)
    }

    pub fn figures(&self) -> Window {
        self.figures_lasting(self.length_ns())
    }

    /// For spans that have not been ended with their ranks.
    pub fn figures_lasting(&self, length_ns: u64) -> Window {
        let (start_s, duration_s) = (to_s(self.start_ns()), to_s(length_ns));
        let description = match (self.choice, self.cut_ns) {
            (WindowChoice::Mpi | WindowChoice::Whole, cut_ns) => {
                let ends =
                    if self.choice == WindowChoice::Mpi { self.has_ends } else { (false, false) };
                let from = if ends.0 { "MPI_Init" } else { "the first event" };
                match (cut_ns, ends) {
                    (Some(_), _) => format!("from {from} until the first rank stops"),
                    (None, (_, true)) => format!("from {from} to MPI_Finalize"),
                    (None, (true, false)) => "from MPI_Init to the last event".into(),
                    (None, (false, false))
                        if self.choice == WindowChoice::Mpi
                            && 100 * u128::from(length_ns) < 99 * u128::from(self.duration_ns) =>
                    {
                        "from a rank's first event to its last".into()
                    }
                    (None, (false, false)) => "from the first event to the last".into(),
                }
            }
            (WindowChoice::Between { .. }, _) => {
                let paused_s = to_s(self.paused_ns.iter().copied().min().unwrap_or(0));
                format!("from {} to {}", seconds(start_s), seconds(start_s + duration_s + paused_s))
            }
        };
        let has_pauses = self.paused_ns.iter().any(|&it| it > 0);
        let description = if has_pauses { description + ", without pauses" } else { description };
        Window { description, start_s, duration_s }
    }
}
