//! Time by function and by call site: in MPI, in MPI-IO and in other file I/O.

use std::collections::BTreeMap;

use rankle_trace::Trace;

use crate::codes::Role;
use crate::figures::{CallSite, CallTotals, Code, FileIo, IdleState, Io, Mpi};
use crate::steps::Subject;
use crate::tally::{SiteTally, Tally};
use crate::to_s;

impl SiteTally {
    fn figures(&self, all: &Self) -> CallTotals {
        let time_share = self.time_ns as f64 / all.time_ns.max(1) as f64;
        let bytes = Some(self.bytes).filter(|_| !self.lacks_bytes);
        CallTotals { count: self.count, time_s: to_s(self.time_ns), bytes, time_share }
    }
}

fn lacks_bytes(trace: &Trace, (call, role): (&str, Role), sums: &SiteTally) -> bool {
    let (lacks, has_none) = (trace.lacks(), sums.bytes == 0);
    match role {
        Role::Transfer => lacks.messages || lacks.message_sizes || lacks.arrivals && has_none,
        Role::Collective(_) => lacks.collective_sizes && has_none && !call.ends_with("arrier"),
        _ => role.is_io() && has_none && trace.origin().is_some(),
    }
}

/// The sums of the sites of some roles: in all, and by place.
fn sums<'a>(
    subject: Subject<'a>,
    tally: &Tally,
    is_wanted: impl Fn(Role) -> bool,
) -> (SiteTally, BTreeMap<&'a Code, SiteTally>) {
    let (mut all, mut by_code) = (SiteTally::default(), BTreeMap::<_, SiteTally>::new());
    for (site, sums) in (0..).map(rankle_trace::SiteId).zip(&tally.sites) {
        let meaning = subject.codes.of(site);
        if sums.count > 0 && is_wanted(meaning.role) {
            let code = &subject.codes.all[meaning.code.index()];
            let lacks_bytes = lacks_bytes(subject.trace, (&code.call, meaning.role), sums);
            let sums = &SiteTally { lacks_bytes, ..*sums };
            all.merge(sums);
            by_code.entry(code).or_default().merge(sums);
        }
    }
    (all, by_code)
}

fn call_sites(all: &SiteTally, by_code: &BTreeMap<&Code, SiteTally>) -> Vec<CallSite> {
    let call_sites = by_code.iter().map(|(code, sums)| CallSite {
        call: code.call.clone(),
        place: code.place.clone(),
        totals: sums.figures(all),
    });
    let mut call_sites: Vec<_> = call_sites.collect();
    call_sites.sort_by(|a, b| b.totals.time_s.total_cmp(&a.totals.time_s));
    call_sites
}

pub(crate) fn mpi(subject: Subject, tally: &Tally) -> (Mpi, Io) {
    let (all, by_code) =
        sums(subject, tally, |role| !matches!(role, Role::FileIo | Role::Idle | Role::Mark(_)));
    let mut by_call: BTreeMap<&str, SiteTally> = BTreeMap::new();
    by_code.iter().for_each(|(code, sums)| by_call.entry(&code.call).or_default().merge(sums));
    let by_rank = subject.trace.processes().iter().zip(&tally.ranks);
    let mpi = Mpi {
        calls: by_call.into_iter().map(|(call, sums)| (call.into(), sums.figures(&all))).collect(),
        call_sites: call_sites(&all, &by_code),
        time_s: by_rank
            .map(|(process, sums)| process.as_ref().map(|_| to_s(sums.mpi_ns)))
            .collect(),
        total: all.figures(&all),
    };
    let (io, _) = sums(subject, tally, |role| role == Role::MpiIo);
    let io = Io {
        count: io.count,
        time_s: to_s(io.time_ns.saturating_add(tally.io.wait_ns)),
        read_bytes: Some(tally.io.read_bytes),
        written_bytes: Some(tally.io.written_bytes),
    };
    (mpi, io)
}

pub(crate) fn idle(subject: Subject, tally: &Tally) -> Vec<IdleState> {
    let (all, by_code) = sums(subject, tally, |role| role == Role::Idle);
    let states = call_sites(&all, &by_code).into_iter().filter(|it| it.totals.time_s > 0.0);
    states.map(|it| IdleState { name: it.call, time_s: it.totals.time_s }).collect()
}

pub(crate) fn file_io(subject: Subject, tally: &Tally) -> FileIo {
    let (all, by_code) = sums(subject, tally, |role| role == Role::FileIo);
    let total = Io {
        count: all.count,
        time_s: to_s(all.time_ns),
        read_bytes: Some(tally.file_io.read_bytes),
        written_bytes: Some(tally.file_io.written_bytes),
    };
    FileIo { total, call_sites: call_sites(&all, &by_code) }
}
