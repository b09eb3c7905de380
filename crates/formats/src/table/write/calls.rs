//! The table of calls: one row for each call or region, thread by thread in the order of time.

use std::io;

use rankle_trace::{Action, ActionKind, Call, Ending, Rank, Trace};

use super::pairs::Paired;
use super::sheet::{Sheet, Value};
use crate::Progress;
use crate::table::columns::{kind_word, site_texts};
use crate::table::context::{CommFacts, Context, ProcessFacts, TraceFacts};
use crate::table::effects;

struct Rows<'a> {
    trace: &'a Trace,
    sheet: &'a mut dyn Sheet,
    sites: Vec<[String; 5]>,
    is_described: Vec<bool>,
    /// For the next row.
    context: Context,
    effects: String,
}

pub(super) fn write(trace: &Trace, sheet: &mut dyn Sheet, progress: Progress) -> io::Result<()> {
    let (silent, calling): (Vec<_>, Vec<_>) =
        trace.recorded().partition(|(rank, _)| trace.calls(*rank).advance().is_none());
    let silent = silent.into_iter().map(|(rank, it)| (rank.0, ProcessFacts::of(trace, it.clone())));
    let mut rows = Rows {
        trace,
        sheet,
        sites: trace.sites().iter().map(site_texts).collect(),
        is_described: vec![false; trace.communicators().len()],
        context: Context {
            trace: Some(TraceFacts::of(trace)),
            processes: silent.collect(),
            ..Context::default()
        },
        effects: String::new(),
    };
    for (done, &(rank, process)) in calling.iter().enumerate() {
        progress(done as f64 / calling.len() as f64);
        for thread in 0..trace.threads(rank) {
            let calls = Paired::new(trace, rank, thread);
            if thread == 0 {
                let mut process = process.clone();
                // The calls that are lost would pass for computation.
                if let Some(gap) = calls.gaps.first() {
                    process.ending = Ending::Cut;
                    process.work_end_ns = process.work_end_ns.min(gap.start_ns);
                }
                rows.context.processes.insert(rank.0, ProcessFacts::of(trace, process));
            }
            rows.context.rows = Some(calls.rows);
            calls.visit(|call, end, depth| rows.add(rank, call, end, depth))?;
        }
    }
    Ok(())
}

impl Rows<'_> {
    fn add(&mut self, rank: Rank, call: &Call, end: Option<&Call>, depth: u32) -> io::Result<()> {
        // A region's effects are those of its end.
        let last = end.unwrap_or(call);
        self.effects.clear();
        effects::write(last, &mut self.effects).map_err(io::Error::other)?;
        for comm in last.actions.iter().filter_map(|action| action.comm) {
            if !std::mem::replace(&mut self.is_described[comm.0 as usize], true) {
                let facts = CommFacts::of(&self.trace.communicators()[comm.0 as usize]);
                self.context.communicators.insert(comm.0, facts);
            }
        }
        let mut context = String::new();
        if self.context != Context::default() {
            context = serde_json::to_string(&std::mem::take(&mut self.context))?;
        }
        let [name, source, function, address, category] = &self.sites[call.site.index()];
        let first = last.actions.iter().find(|action| action.peer.rank().is_some());
        let lacks = self.trace.lacks();
        let is_known = |it: &&Action| match (it.kind, it.bytes) {
            (ActionKind::Collective, 0) => !lacks.collective_sizes,
            (ActionKind::Send | ActionKind::Receive, 0) => !lacks.message_sizes,
            (_, bytes) => bytes != Action::UNKNOWN_BYTES,
        };
        let sizes = last.actions.iter().filter(is_known).map(|it| it.bytes);
        let time_ns = end.map_or(call.busy_ns, |end| end.end_ns.saturating_sub(call.start_ns));
        self.sheet.row(&[
            rank.0.into(),
            call.thread.into(),
            Value::Ns(call.start_ns),
            Value::Ns(last.end_ns.max(call.start_ns)),
            Value::Text(name),
            kind_word(self.trace.sites()[call.site.index()].kind, end.is_some()).into(),
            call.count.into(),
            Value::Ns(time_ns),
            depth.into(),
            source.as_str().into(),
            function.as_str().into(),
            address.as_str().into(),
            category.as_str().into(),
            first.and_then(|action| action.peer.rank()).map(|peer| peer.0).into(),
            first.and_then(|action| action.tag).into(),
            sizes.reduce(u64::saturating_add).into(),
            self.effects.as_str().into(),
            context.as_str().into(),
        ])
    }
}
