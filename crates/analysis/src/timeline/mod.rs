//! The timeline: every rank roughly, and as many calls and messages as a page can hold.

mod gpu;
mod messages;

use std::ops::Range;

use rankle_trace::{Rank, SiteKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::codes::{CodeId, Role};
use crate::figures::{Arrows, Code, Lane, SpanCode, SpanKind, Spans, Timeline};
use crate::loops::{RankSurvey, Survey};
use crate::steps::{Step, Subject, part_within};
use crate::tally::add;
use crate::to_s;
use crate::waits::Path;
pub(crate) use gpu::{GpuDrawing, GpuPen, GpuRowKind};
pub(crate) use messages::MessageSketch;

const MAX_ROWS: usize = 256;
const SLICES: u64 = 1000;
/// About so many calls are kept, and at most twice as many where they bunch up.
const DETAIL_CALLS: u64 = 80_000;
/// Of a run that does not fit, so many ranks are kept call by call.
const DETAIL_RANKS: usize = 32;

/// Stands for all calls of a summed stretch.
const SUMMED: CodeId = CodeId(u32::MAX);

/// What is drawn, and how finely.
pub(crate) struct Layout {
    window: Range<u64>,
    slice_ns: u64,
    ranks_per_row: usize,
    rows: usize,
    detail: Range<u64>,
    /// By rank, the most spans that its lane may take: 0 if it has none.
    room: Vec<usize>,
}

impl Layout {
    /// Where not all calls fit, it keeps the middle of the window on the ranks around the heaviest.
    pub fn new(subject: Subject, survey: &Survey) -> Self {
        let (window, ranks) =
            (subject.spans.outline(subject.trace), subject.trace.processes().len());
        let length_ns = window.end - window.start;
        let share = length_ns as f64 / subject.spans.work_ns(subject.trace).max(1) as f64;
        let spans_of = |rank: &RankSurvey| rank.steps + rank.other_marks.of_tracks / 2;
        let calls_of = |ranks: &[RankSurvey]| {
            ranks.iter().map(|rank| spans_of(rank) as f64).sum::<f64>() * share.min(1.0)
        };
        let mut shown = &survey.ranks[..];
        if calls_of(shown) > DETAIL_CALLS as f64 && shown.len() > DETAIL_RANKS {
            let heaviest = (0..shown.len()).max_by_key(|&at| shown[at].useful_ns).unwrap_or(0);
            let first = heaviest.saturating_sub(DETAIL_RANKS / 2).min(shown.len() - DETAIL_RANKS);
            shown = &shown[first..first + DETAIL_RANKS];
        }
        let kept = (DETAIL_CALLS as f64 / calls_of(shown)).min(1.0);
        let margin_ns = (length_ns as f64 * (1.0 - kept) / 2.0) as u64;
        let mut room = vec![0; ranks];
        let all_steps = shown.iter().map(spans_of).sum::<u64>().max(1) as f64;
        for rank in shown {
            room[rank.rank.index()] =
                2 + (2.0 * DETAIL_CALLS as f64 * spans_of(rank) as f64 / all_steps) as usize;
        }
        let ranks_per_row = ranks.div_ceil(MAX_ROWS);
        Self {
            slice_ns: length_ns.div_ceil(SLICES).max(1),
            ranks_per_row,
            rows: ranks.div_ceil(ranks_per_row),
            detail: window.start + margin_ns..window.end - margin_ns,
            window,
            room,
        }
    }

    fn offset_ns(&self, time_ns: u64) -> u64 {
        time_ns.saturating_sub(self.window.start)
    }

    fn shows(&self, time: &Range<u64>) -> bool {
        time.end >= self.detail.start && time.start <= self.detail.end
    }

    fn add_span(&self, spans: &mut Spans, code: CodeId, time: Range<u64>) {
        let start_ns = self.offset_ns(time.start);
        spans.start_ns.push(start_ns);
        spans.duration_ns.push(self.offset_ns(time.end).saturating_sub(start_ns));
        spans.code.push(code.0);
    }
}

/// Some ranks' part of the timeline. Its spans' codes are still [`CodeId`]s.
#[derive(Serialize, Deserialize)]
pub(crate) struct Sketch {
    /// By row: its number of ranks, and their computation in each slice.
    rows: Vec<(u64, Vec<u64>)>,
    lanes: Vec<Lane>,
    full_at_ns: u64,
}

/// Draws one rank.
pub(crate) struct Pen<'a, 'b> {
    layout: &'a Layout,
    sketch: &'b mut Sketch,
    row: usize,
    /// The slice that the last burst ended in, and that slice's end.
    slice: (usize, u64),
    lane: Lane,
    room: usize,
    open_regions: Vec<(CodeId, Role, u64)>,
    /// The end of the last summed stretch.
    summed_until_ns: u64,
}

impl Sketch {
    pub fn new(layout: &Layout) -> Self {
        let rows = vec![(0, Vec::new()); layout.rows];
        Self { rows, lanes: Vec::new(), full_at_ns: u64::MAX }
    }

    pub fn pen<'a>(&mut self, layout: &'a Layout, rank: Rank) -> Pen<'a, '_> {
        let row = rank.index() / layout.ranks_per_row;
        self.rows[row].0 += 1;
        self.rows[row].1.resize(SLICES as usize, 0);
        let (lane, room) = (Lane { rank: rank.0, ..Lane::default() }, layout.room[rank.index()]);
        let slice = (0, layout.window.start.saturating_add(layout.slice_ns));
        Pen {
            layout,
            sketch: self,
            row,
            slice,
            lane,
            room,
            open_regions: Vec::new(),
            summed_until_ns: 0,
        }
    }

    pub fn merge(&mut self, other: Self) {
        for ((ranks, slices_ns), (more_ranks, more_ns)) in self.rows.iter_mut().zip(other.rows) {
            *ranks += more_ranks;
            slices_ns.resize(slices_ns.len().max(more_ns.len()), 0);
            slices_ns.iter_mut().zip(more_ns).for_each(|(sum, time_ns)| add(sum, time_ns));
        }
        self.lanes.extend(other.lanes);
        self.full_at_ns = self.full_at_ns.min(other.full_at_ns);
    }

    pub fn finish(
        mut self,
        (subject, layout): (Subject, &Layout),
        ((arrows, arrows_end_ns), gpus): ((Arrows, u64), Vec<GpuDrawing>),
        path: Option<&Path>,
    ) -> Timeline {
        self.lanes.sort_by_key(|lane| lane.rank);
        for drawing in gpus {
            if let Ok(at) = self.lanes.binary_search_by_key(&drawing.rank.0, |lane| lane.rank) {
                self.full_at_ns = self.full_at_ns.min(drawing.full_at_ns);
                drawing.add_to(&mut self.lanes[at]);
            }
        }
        let (mut codes, mut numbers) = (Vec::new(), FxHashMap::default());
        let lists = self.lanes.iter_mut().flat_map(|Lane { calls, regions, gpu, .. }| {
            let on_gpus = gpu.iter_mut().map(|row| (Some(row.kind), &mut row.spans));
            [(None, calls), (None, regions)].into_iter().chain(on_gpus)
        });
        for (kind, code) in
            lists.flat_map(|(kind, spans)| spans.code.iter_mut().map(move |it| (kind, it)))
        {
            *code = *numbers.entry((CodeId(*code), kind)).or_insert_with_key(|&(id, _)| {
                codes.push(match id {
                    SUMMED => {
                        let code = Code { call: "(calls only summed)".into(), ..Code::default() };
                        SpanCode { kind: SpanKind::Idle, code }
                    }
                    _ => {
                        let kind = kind.unwrap_or(span_kind(subject.codes.role(id)));
                        SpanCode { kind, code: subject.codes.code(id) }
                    }
                });
                codes.len() as u32 - 1
            });
        }
        let percents = |(ranks, slices_ns): &(u64, Vec<u64>)| {
            let whole_ns = *ranks as f64 * layout.slice_ns as f64;
            slices_ns
                .iter()
                .map(|&ns| (ns as f64 / whole_ns * 100.0).round().min(100.0) as u8)
                .collect()
        };
        let segments = path.iter().flat_map(|path| &path.segments);
        let detail_end_ns = layout.detail.end.min(self.full_at_ns).min(arrows_end_ns);
        Timeline {
            start_s: to_s(layout.window.start),
            duration_s: to_s(layout.window.end - layout.window.start),
            ranks_per_row: layout.ranks_per_row as u32,
            useful_percent: self.rows.iter().map(percents).collect(),
            detail_start_ns: layout.offset_ns(layout.detail.start),
            detail_end_ns: layout.offset_ns(detail_end_ns.max(layout.detail.start)),
            codes,
            lanes: self.lanes,
            messages: arrows,
            path: segments
                .map(|it| {
                    (it.rank.0, layout.offset_ns(it.time.start), layout.offset_ns(it.time.end))
                })
                .collect(),
        }
    }
}

fn span_kind(role: Role) -> SpanKind {
    match role {
        Role::Transfer | Role::Completion | Role::Probe => SpanKind::PointToPoint,
        Role::Collective(_) => SpanKind::Collective,
        Role::MpiIo | Role::FileIo => SpanKind::FileIo,
        Role::OtherMpi => SpanKind::OtherMpi,
        Role::Idle => SpanKind::Idle,
        Role::Mark(SiteKind::ParallelBegin) => SpanKind::Parallel,
        Role::Mark(_) => SpanKind::Region,
    }
}

impl Pen<'_, '_> {
    #[inline]
    pub fn observe(&mut self, step: &Step) {
        if let Some(stretch) = step.call.detail.stretch() {
            return self.observe_summed(step, stretch);
        }
        self.shade(step.burst_ns, step.burst_time());
        if self.room > 0 {
            self.draw(step);
        }
    }

    /// All calls of a stretch shade the same slices. Of its marks, only those at its ends are real.
    fn observe_summed(&mut self, step: &Step, stretch: Range<u64>) {
        self.shade(0, stretch.start..stretch.start);
        let slice = self.slice;
        self.shade(step.burst_ns, stretch.clone());
        self.slice = slice;
        if self.room == 0 {
            return;
        }
        if std::mem::replace(&mut self.summed_until_ns, stretch.end) != stretch.end {
            self.add_span(|lane| &mut lane.calls, SUMMED, stretch.clone());
        }
        let is_mark = matches!(step.meaning.role, Role::Mark(_));
        if is_mark
            && [stretch.start, stretch.end].contains(&step.call.start_ns)
            && step.call.count == 0
        {
            self.draw(step);
        }
    }

    #[inline]
    fn shade(&mut self, burst_ns: u64, time: Range<u64>) {
        let (layout, slices_ns) = (self.layout, &mut self.sketch.rows[self.row].1);
        while let Some(sum) = slices_ns.get_mut(self.slice.0) {
            let end_ns = self.slice.1;
            add(sum, part_within(burst_ns, &time, &(end_ns - layout.slice_ns..end_ns)));
            if time.end <= end_ns {
                return;
            }
            self.slice = (self.slice.0 + 1, end_ns.saturating_add(layout.slice_ns));
        }
    }

    fn draw(&mut self, step: &Step) {
        /// Deeper regions than this are begins that lack their ends.
        const MAX_DEPTH: usize = 64;
        let (role, code, start_ns) = (step.meaning.role, step.meaning.code, step.call.start_ns);
        let ended = match role {
            Role::Mark(SiteKind::RegionBegin | SiteKind::ParallelBegin) => {
                let has_room = self.open_regions.len() < MAX_DEPTH;
                return self.open_regions.extend(has_room.then_some((code, role, start_ns)));
            }
            Role::Mark(SiteKind::RegionEnd) => {
                self.open_regions.iter().rposition(|it| it.0 == code)
            }
            Role::Mark(SiteKind::ParallelEnd) => {
                self.open_regions.iter().rposition(|it| it.1 == Role::Mark(SiteKind::ParallelBegin))
            }
            Role::Mark(_) => None,
            _ => {
                let end_ns = start_ns.saturating_add(step.call.busy_ns);
                return self.add_span(|lane| &mut lane.calls, code, start_ns..end_ns);
            }
        };
        if let Some((code, _, begun_ns)) = ended.map(|at| self.open_regions.remove(at)) {
            self.add_span(|lane| &mut lane.regions, code, begun_ns..start_ns);
        }
    }

    fn add_span(&mut self, list: fn(&mut Lane) -> &mut Spans, code: CodeId, time: Range<u64>) {
        let layout = self.layout;
        if !layout.shows(&time) {
            return;
        }
        if self.lane.calls.code.len() + self.lane.regions.code.len() >= self.room {
            self.sketch.full_at_ns = self.sketch.full_at_ns.min(time.start);
            return self.open_regions.clear();
        }
        layout.add_span(list(&mut self.lane), code, time);
    }

    pub fn finish(mut self, last_burst: Range<u64>) {
        self.shade(last_burst.end - last_burst.start, last_burst);
        self.sketch.lanes.extend((self.room > 0).then_some(self.lane));
    }
}
