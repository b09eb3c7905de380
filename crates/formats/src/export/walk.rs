//! One lane as other tools need it: edges in the order of time, which nest properly.

use std::io;

use rankle_trace::{Action, Call, Ending, LastCall, Process, Site, SiteId, SiteKind, Trace};
use rustc_hash::FxHashMap;

use super::Lane;
use crate::labels;

/// The trace's sites, and after them those that only an export has.
pub(crate) struct Sites {
    pub all: Vec<Site>,
    /// By site, the name to write.
    pub labels: Vec<String>,
    team_work: SiteId,
    team_wait: SiteId,
    /// For each call that a rank never left, the idle time that shows it.
    unfinished: FxHashMap<SiteId, SiteId>,
}

fn unfinished_call(process: &Process) -> Option<LastCall> {
    match process.ending {
        Ending::Unfinished(last) => last.filter(|it| it.inside),
        _ => None,
    }
}

impl Sites {
    /// Each has the source that is to be written.
    pub fn new(trace: &Trace) -> Self {
        let own = trace
            .sites()
            .iter()
            .map(|site| Site { source: labels::source_of(site), ..site.clone() });
        let extra = [(SiteKind::RegionBegin, "OpenMP work"), (SiteKind::Idle, "OpenMP wait")];
        let extra = extra.map(|(kind, call)| Site { kind, call: call.into(), ..Site::default() });
        let (mut all, first_extra): (Vec<_>, _) =
            (own.chain(extra).collect(), trace.sites().len() as u32);
        let mut unfinished = FxHashMap::default();
        for last in trace.recorded().filter_map(|(_, process)| unfinished_call(process)) {
            unfinished.entry(last.site).or_insert_with(|| {
                let site = all[last.site.index()].clone();
                all.push(Site {
                    kind: SiteKind::Idle,
                    call: format!("unfinished {}", site.call),
                    ..site
                });
                SiteId(all.len() as u32 - 1)
            });
        }
        let labels = all.iter().map(labels::of_site).collect();
        Self {
            all,
            labels,
            team_work: SiteId(first_extra),
            team_wait: SiteId(first_extra + 1),
            unfinished,
        }
    }

    pub fn kind(&self, site: SiteId) -> SiteKind {
        self.all[site.index()].kind
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Edge<'a> {
    /// An MPI call, file I/O, idle time or a mark, with nothing inside. Merged calls come as one,
    /// which is as long as the time inside them.
    Call { site: SiteId, start_ns: u64, end_ns: u64, count: u64, actions: &'a [Action] },
    /// A named or a parallel region begins.
    Begin { site: SiteId, time_ns: u64 },
    /// The innermost region ends. The site is that of its begin.
    End { site: SiteId, time_ns: u64 },
}

struct Walker<'a, Visitor> {
    sites: &'a Sites,
    visitor: Visitor,
    reached_ns: u64,
    /// With when each began, and whether it has ended but for a parallel region within it.
    open: Vec<(SiteId, u64, bool)>,
    is_main: bool,
    /// In the current parallel region, where the trace says when.
    waited_ns: u64,
}

pub(crate) fn walk(
    trace: &Trace,
    sites: &Sites,
    lane: &Lane,
    visitor: impl FnMut(Edge) -> io::Result<()>,
) -> io::Result<()> {
    let mut walker = Walker {
        sites,
        visitor,
        reached_ns: 0,
        open: Vec::new(),
        is_main: lane.number == 0,
        waited_ns: 0,
    };
    let thread = if lane.teammate.is_some() { 0 } else { lane.number };
    let (mut cursor, mut parallel_ns) = (trace.calls_of_thread(lane.rank, thread), None);
    while let Some(call) = cursor.advance() {
        match (lane.teammate, sites.kind(call.site)) {
            (None, _) => walker.pass(call)?,
            (Some(_), SiteKind::ParallelBegin) => parallel_ns = Some(call.start_ns),
            (Some(number), SiteKind::ParallelEnd) => {
                if let Some((start_ns, &work_ns)) = parallel_ns.take().zip(call.team_ns.get(number))
                {
                    walker.begin(sites.team_work, start_ns)?;
                    walker.end_innermost(start_ns.saturating_add(work_ns).min(call.start_ns))?;
                }
            }
            _ => {}
        }
    }
    let process = trace.processes()[lane.rank.index()].as_ref().filter(|_| walker.is_main);
    if let Some((process, last)) = process.and_then(|it| Some((it, unfinished_call(it)?))) {
        walker.call(
            sites.unfinished[&last.site],
            (process.work_end_ns, last.elapsed_ns.max(1)),
            1,
            &[],
        )?;
    }
    while !walker.open.is_empty() {
        walker.end_innermost(0)?;
    }
    Ok(())
}

impl<Visitor: FnMut(Edge) -> io::Result<()>> Walker<'_, Visitor> {
    fn reach(&mut self, time_ns: u64) -> u64 {
        self.reached_ns = self.reached_ns.max(time_ns);
        self.reached_ns
    }

    fn call(
        &mut self,
        site: SiteId,
        (start_ns, busy_ns): (u64, u64),
        count: u64,
        actions: &[Action],
    ) -> io::Result<()> {
        let start_ns = self.reach(start_ns);
        let end_ns = self.reach(start_ns.saturating_add(busy_ns));
        (self.visitor)(Edge::Call { site, start_ns, end_ns, count, actions })
    }

    fn begin(&mut self, site: SiteId, time_ns: u64) -> io::Result<()> {
        let time_ns = self.reach(time_ns);
        self.open.push((site, time_ns, false));
        (self.visitor)(Edge::Begin { site, time_ns })
    }

    fn end_innermost(&mut self, time_ns: u64) -> io::Result<()> {
        let time_ns = self.reach(time_ns);
        self.open.pop().map_or(Ok(()), |(site, ..)| (self.visitor)(Edge::End { site, time_ns }))
    }

    fn pass(&mut self, call: &Call) -> io::Result<()> {
        let sites = self.sites;
        let is_parallel =
            |open: &(SiteId, u64, bool)| sites.kind(open.0) == SiteKind::ParallelBegin;
        let ended = match sites.kind(call.site) {
            SiteKind::RegionBegin | SiteKind::ParallelBegin => {
                return self.begin(call.site, call.start_ns);
            }
            SiteKind::ParallelEnd => self.open.iter().rposition(is_parallel),
            SiteKind::Idle if !call.team_ns.is_empty() => {
                let wait_ns = call.team_ns[0].min(call.start_ns);
                self.waited_ns = self.waited_ns.saturating_add(wait_ns);
                return self.call(call.site, (call.start_ns - wait_ns, wait_ns), 1, &[]);
            }
            SiteKind::RegionEnd => {
                let label = &sites.labels[call.site.index()];
                self.open.iter().rposition(|it| !it.2 && sites.labels[it.0.index()] == *label)
            }
            _ => {
                return self.call(
                    call.site,
                    (call.start_ns, call.busy_ns),
                    call.count,
                    &call.actions,
                );
            }
        };
        let Some(at) = ended else { return Ok(()) };
        if let Some(&work_ns) = call.team_ns.first().filter(|_| self.is_main) {
            // A recording knows only the sum of its waits, which is put at the region's end.
            let known_ns = work_ns.saturating_add(std::mem::take(&mut self.waited_ns));
            let since_ns = self.open[at].1.saturating_add(known_ns).max(self.reached_ns);
            if since_ns < call.start_ns {
                self.call(sites.team_wait, (since_ns, call.start_ns - since_ns), 1, &[])?;
            }
        }
        self.open[at].2 = true;
        if self.open[at + 1..].iter().any(is_parallel) {
            return Ok(());
        }
        // Regions that cross an end are cut in two there.
        let outermost = self.open.iter().position(|open| open.2).unwrap_or(at);
        let outermost = if self.open[outermost..].iter().any(|it| is_parallel(it) && !it.2) {
            at
        } else {
            outermost
        };
        let crossing: Vec<_> =
            self.open[outermost..].iter().filter(|it| !it.2).map(|it| it.0).collect();
        while self.open.len() > outermost {
            self.end_innermost(call.start_ns)?;
        }
        crossing.into_iter().try_for_each(|site| self.begin(site, call.start_ns))
    }
}
