//! Writes a predicted run down as a trace.

use std::{fs, io};

use rankle_replay::{Passage, site_of};
use rankle_topology::Placement;
use rankle_trace::folder::RunFolder;
use rankle_trace::{Call, CallKind, Rank, RetimedProcess, RetimedRun, SiteKind};

use crate::steps::Subject;

#[derive(Clone, Copy, Default)]
struct Reached {
    /// The end of the last call.
    end_ns: u64,
    /// The start of the parallel region: as recorded, and now.
    team_start_ns: (u64, u64),
    init_end_ns: Option<u64>,
    work_end_ns: Option<u64>,
}

pub(super) struct Rerun<'a> {
    subject: Subject<'a>,
    folder: &'a RunFolder,
    run: RetimedRun<'a>,
    ranks: Vec<Reached>,
    /// By rank and thread, the end of the last call of the other threads.
    others_ns: Vec<Vec<u64>>,
    call: Call,
    error: Option<io::Error>,
}

impl<'a> Rerun<'a> {
    pub fn create(subject: Subject<'a>, folder: &'a RunFolder) -> io::Result<Self> {
        let ranks = subject.trace.processes().len();
        Ok(Self {
            subject,
            folder,
            run: RetimedRun::create(subject.trace, folder)?,
            ranks: vec![Reached::default(); ranks],
            others_ns: vec![Vec::new(); ranks],
            call: Call::default(),
            error: None,
        })
    }

    /// Whether it goes on after the window. A run that was cut ends there.
    pub fn is_whole(&self) -> bool {
        !self.subject.spans.is_cut()
    }

    pub fn add(&mut self, rank: Rank, Passage { call, others, start_ns, end_ns }: Passage) {
        let (trace, is_whole) = (self.subject.trace, self.is_whole());
        let Some(process) = &trace.processes()[rank.index()] else { return };
        let reached = &mut self.ranks[rank.index()];
        let last_ns =
            if is_whole { u64::MAX } else { self.subject.spans.by_rank[rank.index()].end };
        let busy_from_ns = (start_ns[0].round() as u64).max(reached.end_ns);
        let end_ns = (end_ns[0].round() as u64).max(busy_from_ns);
        let work_end_ns = process.work_end_ns.min(last_ns);
        let site = trace.sites().get(call.site.index());
        let ends_mpi = call.start_ns >= work_end_ns
            && site.is_some_and(|it| CallKind::of(&it.call) == CallKind::Lifetime);
        if ends_mpi || call.end_ns > work_end_ns || (call.count == 0 && call.end_ns == work_end_ns)
        {
            let at_ns = busy_from_ns.saturating_add(work_end_ns).saturating_sub(call.start_ns);
            reached.work_end_ns.get_or_insert(at_ns);
        }
        if call.end_ns <= process.init_end_ns && call.start_ns < process.init_end_ns {
            reached.init_end_ns = Some(end_ns + (process.init_end_ns - call.end_ns));
        }
        let between_ns = (call.end_ns - call.start_ns).saturating_sub(call.busy_ns);
        let start_ns = busy_from_ns.saturating_sub(between_ns).max(reached.end_ns);
        reached.end_ns = end_ns;
        let kind = site.map(|site| site.kind);
        if kind == Some(SiteKind::ParallelBegin) {
            reached.team_start_ns = (call.start_ns, start_ns);
        }
        let (old_ns, new_ns) = reached.team_start_ns;
        let team_ratio =
            end_ns.saturating_sub(new_ns) as f64 / call.end_ns.saturating_sub(old_ns).max(1) as f64;

        for other in others.iter().filter(|it| it.end_ns <= last_ns) {
            let threads_ns = &mut self.others_ns[rank.index()];
            threads_ns.resize(threads_ns.len().max(other.thread as usize + 1), 0);
            let shifted_ns =
                busy_from_ns.saturating_add(other.start_ns).saturating_sub(call.start_ns);
            self.call.clone_from(other);
            self.call.start_ns = shifted_ns.max(threads_ns[other.thread as usize]);
            self.call.end_ns = self.call.start_ns.saturating_add(other.end_ns - other.start_ns);
            threads_ns[other.thread as usize] = self.call.start_ns;
            self.push(rank);
        }
        if call.count > 0 && call.end_ns <= last_ns {
            self.call.clone_from(call);
            (self.call.start_ns, self.call.end_ns, self.call.busy_ns) =
                (start_ns, end_ns, end_ns - busy_from_ns);
            if kind == Some(SiteKind::ParallelEnd) {
                self.call.team_ns.iter_mut().for_each(|it| *it = (*it as f64 * team_ratio) as u64);
            }
            self.push(rank);
        }
    }

    fn push(&mut self, rank: Rank) {
        if self.error.is_none() {
            self.error = self.run.push(rank, &self.call).err();
        }
    }

    /// `placement` names the hosts, if the ranks have moved.
    pub fn finish(
        self,
        what: &str,
        placement: Option<&Placement>,
        is_boosted: bool,
    ) -> io::Result<()> {
        let trace = self.subject.trace;
        self.error.map_or(Ok(()), Err)?;
        if is_boosted {
            fs::write(self.folder.boosted_path(), "")?;
        }
        let keeps_hosts = placement.is_none_or(|it| it.is_recorded);
        if let Some(file) = trace.topology_file().filter(|_| keeps_hosts) {
            fs::write(self.folder.topology_path(), file)?;
        }
        let retimed = |rank: Rank| {
            let (reached, process) =
                (self.ranks[rank.index()], trace.processes()[rank.index()].as_ref());
            RetimedProcess {
                host: match placement.filter(|it| !it.is_recorded) {
                    Some(placement) => format!("node-{}", placement.node(rank.0)),
                    None => process.map(|it| it.host.clone()).unwrap_or_default(),
                },
                init_end_ns: reached.init_end_ns.or(process.map(|it| it.init_end_ns)).unwrap_or(0),
                work_end_ns: reached.work_end_ns.unwrap_or(reached.end_ns),
            }
        };
        let is_cut = self.subject.spans.is_cut();
        self.run.finish((what, is_cut), |site| site_of(trace, site), retimed)
    }
}
