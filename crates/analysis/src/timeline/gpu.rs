//! The timeline's rows for a rank's GPUs.

use std::collections::BTreeMap;
use std::ops::Range;

use rankle_trace::Rank;
use serde::{Deserialize, Serialize};

use super::Layout;
use crate::codes::CodeId;
use crate::figures::{GpuRow, Lane, SpanKind, Spans};

/// Each GPU has a row of each kind.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum GpuRowKind {
    Kernels,
    Copies,
}

/// One rank's rows. Their spans' codes are still [`CodeId`]s.
#[derive(Serialize, Deserialize)]
pub(crate) struct GpuDrawing {
    pub(super) rank: Rank,
    rows: BTreeMap<(u32, GpuRowKind), Spans>,
    /// NVTX ranges and waits, which join the rank's regions.
    regions: Spans,
    pub(super) full_at_ns: u64,
}

pub(crate) struct GpuPen<'a> {
    layout: &'a Layout,
    room: usize,
    drawing: GpuDrawing,
}

impl<'a> GpuPen<'a> {
    pub fn new(layout: &'a Layout, rank: Rank) -> Self {
        let (rows, regions) = Default::default();
        let drawing = GpuDrawing { rank, rows, regions, full_at_ns: u64::MAX };
        Self { layout, room: layout.room[rank.index()], drawing }
    }

    fn admits(&mut self, time: &Range<u64>) -> bool {
        let is_shown = self.layout.room[self.drawing.rank.index()] > 0 && self.layout.shows(time);
        if is_shown && self.room == 0 {
            self.drawing.full_at_ns = self.drawing.full_at_ns.min(time.end);
            return false;
        }
        self.room -= usize::from(is_shown);
        is_shown
    }

    pub fn draw(&mut self, device: u32, row: GpuRowKind, code: CodeId, time: Range<u64>) {
        if self.admits(&time) {
            self.layout.add_span(self.drawing.rows.entry((device, row)).or_default(), code, time);
        }
    }

    pub fn draw_region(&mut self, code: CodeId, time: Range<u64>) {
        if self.admits(&time) {
            self.layout.add_span(&mut self.drawing.regions, code, time);
        }
    }

    pub fn finish(self) -> GpuDrawing {
        self.drawing
    }
}

impl GpuDrawing {
    pub(super) fn add_to(self, lane: &mut Lane) {
        lane.regions.start_ns.extend(self.regions.start_ns);
        lane.regions.duration_ns.extend(self.regions.duration_ns);
        lane.regions.code.extend(self.regions.code);
        lane.gpu.extend(self.rows.into_iter().map(|((device, row), spans)| {
            let kind =
                if row == GpuRowKind::Kernels { SpanKind::Kernel } else { SpanKind::GpuCopy };
            GpuRow { device, kind, spans }
        }));
    }
}
