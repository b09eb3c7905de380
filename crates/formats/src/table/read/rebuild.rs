//! Makes a trace again of the rows of a table of calls. What rows were filtered out cannot say is
//! inferred from the others.

use std::collections::{BTreeMap, BTreeSet};

use rankle_trace::format::calls::{RawAction, RawCall};
use rankle_trace::spool::{Blocks, CallSpooler, Spool, Spooled, SpooledRank};
use rankle_trace::{
    ActionKind, Communicator, Ending, Process, Rank, Site, SiteId, Trace, describe_ranks,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::limits::{MAX_DEPTH, MAX_DURATION_NS, MAX_RANKS, MAX_TRACKS};
use crate::sorter::{Sorted, Sorter};
use crate::table::context::TraceFacts;

/// Part of a row. Its actions come first.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Piece {
    Action {
        kind: u8,
        comm: u32,
        peer: i32,
        tag: i32,
        bytes: u64,
        request: u64,
    },
    Call {
        site: u32,
        end_site: Option<u32>,
        depth: Option<u32>,
        span_ns: u64,
        count: u64,
        busy_ns: u64,
    },
}

impl Piece {
    pub fn of_action(&RawAction { kind, tag, peer, comm, bytes, request }: &RawAction) -> Self {
        Self::Action { kind: kind as u8, comm, peer, tag, bytes, request }
    }

    pub fn of_call(call: &RawCall, end_site: Option<u32>, depth: Option<u32>) -> Self {
        let (site, span_ns) = (call.site, call.end_ticks - call.start_ticks);
        Self::Call { site, end_site, depth, span_ns, count: call.count, busy_ns: call.busy_ticks }
    }
}

pub(super) struct ThreadRows {
    /// In the sorter.
    pub list: usize,
    pub found: u64,
    pub expected: Option<u64>,
}

#[derive(Default)]
pub(super) struct Gathered {
    pub facts: Option<TraceFacts>,
    /// With the site of its last call.
    pub processes: BTreeMap<u32, (Process, Option<u32>)>,
    /// Its description, or else the ranks that use it.
    pub communicators: Vec<(Option<Communicator>, BTreeSet<u32>)>,
    pub sites: Vec<Site>,
    /// By rank and thread.
    pub threads: BTreeMap<(u32, u32), ThreadRows>,
    pub sorter: Sorter<Piece>,
}

/// A region whose end is still to come.
struct Open {
    end: RawCall,
    depth: Option<u32>,
    actions: Vec<RawAction>,
}

/// One rank on its way into the spool.
struct Rebuilt<'a> {
    spool: &'a Spool,
    sites: &'a [Site],
    own_sites: FxHashMap<u32, u32>,
    first_ns: u64,
    last_ns: u64,
    init_end_ns: Option<u64>,
    finalize_ns: Option<u64>,
    /// The start of the main thread's last row.
    known_ns: u64,
}

impl Rebuilt<'_> {
    fn push(&mut self, calls: &mut CallSpooler, call: RawCall, actions: &[RawAction]) {
        (self.first_ns, self.last_ns) =
            (self.first_ns.min(call.start_ticks), self.last_ns.max(call.end_ticks));
        match &*self.sites[call.site as usize].call {
            "MPI_Init" | "MPI_Init_thread" => self.init_end_ns = Some(call.end_ticks),
            "MPI_Finalize" => self.finalize_ns = Some(call.start_ticks),
            _ => {}
        }
        let next = self.own_sites.len() as u32;
        let site = *self.own_sites.entry(call.site).or_insert(next);
        calls.push(self.spool, &RawCall { site, ..call }, actions);
    }

    fn thread(
        &mut self,
        sorted: &Sorted<Piece>,
        list: usize,
        is_main: bool,
    ) -> Result<Blocks, Error> {
        let (mut calls, mut actions, mut open) =
            (CallSpooler::default(), Vec::new(), Vec::<Open>::new());
        sorted.merge([list], |_, start_ns, piece| {
            let start_ns = start_ns as u64;
            match piece {
                Piece::Action { kind, comm, peer, tag, bytes, request } => {
                    let kind = ActionKind::from_code(kind);
                    actions.extend(kind.map(|kind| RawAction {
                        kind,
                        tag,
                        peer,
                        comm,
                        bytes,
                        request,
                    }));
                }
                Piece::Call { site, end_site, depth, span_ns, count, busy_ns } => {
                    // Only the depth tells whether a row at a region's last moment lies in it.
                    let is_beside =
                        |outer: &Open| outer.depth.zip(depth).is_none_or(|(a, b)| a >= b);
                    let has_ended = |it: &mut Open| {
                        it.end.end_ticks < start_ns
                            || (it.end.end_ticks == start_ns && is_beside(it))
                    };
                    while let Some(ended) = open.pop_if(has_ended) {
                        self.push(&mut calls, ended.end, &ended.actions);
                    }
                    self.known_ns = if is_main { start_ns } else { self.known_ns };
                    let mut call = RawCall::single(site, start_ns, start_ns + span_ns);
                    (call.count, call.busy_ticks) = (count, busy_ns);
                    let actions = std::mem::take(&mut actions);
                    let Some(end_site) = end_site else {
                        self.push(&mut calls, call, &actions);
                        return Ok(());
                    };
                    if open.len() >= MAX_DEPTH {
                        let what = format!("regions are nested more than {MAX_DEPTH} deep");
                        return Err(Error::new(what, "export the table again"));
                    }
                    self.push(&mut calls, RawCall::single(site, start_ns, start_ns), &[]);
                    let end_ns =
                        open.last().map_or(u64::MAX, |it| it.end.end_ticks).min(call.end_ticks);
                    open.push(Open {
                        end: RawCall::single(end_site, end_ns, end_ns),
                        depth,
                        actions,
                    });
                }
            }
            Ok(())
        })?;
        open.into_iter().rev().for_each(|it| self.push(&mut calls, it.end, &it.actions));
        Ok(calls.finish(self.spool))
    }

    fn process(&self, described: Option<(Process, Option<u32>)>, is_cut: bool) -> Process {
        let (mut process, last_site) = described.unwrap_or_else(|| {
            let inferred = Process {
                first_ns: self.first_ns,
                init_end_ns: self.init_end_ns.unwrap_or(self.first_ns),
                work_end_ns: self.finalize_ns.unwrap_or(self.last_ns),
                last_ns: self.last_ns,
                ending: Ending::Finished,
                ..Process::default()
            };
            (inferred, None)
        });
        if let Ending::Unfinished(Some(last)) = &mut process.ending {
            last.site = last_site.map_or(SiteId::UNKNOWN, SiteId);
        }
        if is_cut {
            process.ending = Ending::Cut;
            process.work_end_ns = process.work_end_ns.min(self.known_ns);
        }
        let Process { first_ns, init_end_ns, work_end_ns, last_ns, .. } = &mut process;
        *first_ns = (*first_ns).min(MAX_DURATION_NS);
        *init_end_ns = (*init_end_ns).clamp(*first_ns, MAX_DURATION_NS);
        *work_end_ns = (*work_end_ns).clamp(*init_end_ns, MAX_DURATION_NS);
        *last_ns = (*last_ns).min(MAX_DURATION_NS);
        process
    }
}

impl Gathered {
    pub fn into_trace(mut self, name: &str, damage: Option<String>) -> Result<Trace, Error> {
        let Some(&(last_rank, _)) = self.threads.keys().next_back() else {
            return Err(Error::new(format!("{name} has no rows"), "export the trace again"));
        };
        let facts = self.facts.unwrap_or_default();
        let ranks = facts.ranks.clamp(last_rank + 1, MAX_RANKS as u32);
        let (spool, sorted) = (Spool::default(), self.sorter.finish());
        let mut spooled = Spooled {
            origin: facts.origin,
            clock_error_ns: facts.clock_error_ns,
            damaged: facts.damaged || damage.is_some(),
            warnings: facts.warnings.into_iter().chain(damage).collect(),
            ..Spooled::default()
        };
        spooled.origin.format = "table".into();
        spooled.origin.duration_ns = spooled.origin.duration_ns.min(MAX_DURATION_NS);
        let (mut short, mut tracks) = (Vec::new(), 0);
        for rank in 0..ranks {
            let mut rebuilt = Rebuilt {
                spool: &spool,
                sites: &self.sites,
                own_sites: FxHashMap::default(),
                first_ns: u64::MAX,
                last_ns: 0,
                init_end_ns: None,
                finalize_ns: None,
                known_ns: 0,
            };
            let (mut calls, mut is_cut) = (Vec::new(), false);
            for (&(_, thread), rows) in self.threads.range((rank, 0)..(rank + 1, 0)) {
                calls.resize_with(thread as usize, Blocks::default);
                calls.push(rebuilt.thread(&sorted, rows.list, thread == 0)?);
                if rows.expected.is_some_and(|expected| rows.found < expected) {
                    short.push(rank);
                    is_cut |= thread == 0;
                }
            }
            tracks += calls.len();
            if tracks > MAX_TRACKS {
                let what = format!("{name} has more threads than the limit of {MAX_TRACKS}");
                return Err(Error::new(what, "export the trace again"));
            }
            let described = self.processes.remove(&rank);
            if described.is_none() && calls.is_empty() {
                spooled.ranks.push(None);
                continue;
            }
            let process = rebuilt.process(described, is_cut);
            let mut sites = vec![SiteId::UNKNOWN; rebuilt.own_sites.len()];
            rebuilt.own_sites.iter().for_each(|(&id, &own)| sites[own as usize] = SiteId(id));
            calls.resize_with(calls.len().max(1), Blocks::default);
            spooled.ranks.push(Some(SpooledRank { process, sites, calls, readings: Vec::new() }));
        }
        if let Some(error) = spool.error() {
            return Err(Error::no_scratch(error));
        }
        short.dedup();
        if !short.is_empty() {
            let ranks = describe_ranks(&short, 6);
            spooled.damaged = true;
            spooled.warnings.push(format!(
                "{name} is cut or filtered: it lacks rows of {ranks}. Calls that are missing before the last row count as computation."
            ));
        }
        let communicators = self.communicators.into_iter().map(|(described, users)| {
            let users = || [users.into_iter().map(|rank| Some(Rank(rank))).collect(), Vec::new()];
            let mut comm =
                described.unwrap_or_else(|| Communicator { groups: users(), grid: Vec::new() });
            comm.groups.iter_mut().flatten().for_each(|it| *it = it.filter(|rank| rank.0 < ranks));
            comm
        });
        (spooled.communicators, spooled.sites) = (communicators.collect(), self.sites);
        Ok(spooled.into())
    }
}
