//! Assembles all ranks, on several threads, and joins them into the trace.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use rankle_trace::spool::{Spooled, SpooledRank};
use rankle_trace::{Communicator, Ending, Process, Rank, Site, SiteId, Trace};
use rustc_hash::FxHashMap;

use super::assembler::{Assembled, Common};
use super::facts::Facts;
use super::{Assembler, Extent, Import, RankLayout, TrackId};
use crate::limits::{MAX_DEPTH, MAX_DURATION_NS, MAX_RANKS, MAX_THREADS};
use crate::{Error, Progress};

/// Login nodes are shared.
const MAX_WORKERS: usize = 8;
/// The communicators of all ranks may list so many members together.
const MAX_MEMBERS: usize = 1 << 26;

impl Import {
    /// The trace of the events that were added. Tracks that no rank lists are left out.
    pub fn finish(mut self, ranks: Vec<RankLayout>, progress: Progress) -> Result<Trace, Error> {
        let sorted = std::mem::take(&mut self.sorter).finish();
        let tracks: Vec<Vec<_>> =
            ranks.iter().map(|rank| rank.threads.iter().map(|it| it.0.index()).collect()).collect();
        self.finish_fed(ranks, &|done| progress(0.7 + 0.3 * done), move |rank, assembler| {
            sorted.merge(tracks[rank].iter().copied(), |thread, time_ns, event| {
                assembler.push(thread, time_ns, event);
                Ok(())
            })
        })
    }

    /// The trace of the events that `feed` gives for each rank, which needs no sorting.
    pub fn finish_fed(
        mut self,
        ranks: Vec<RankLayout>,
        progress: Progress,
        feed: impl Fn(usize, &mut Assembler) -> Result<(), Error> + Sync,
    ) -> Result<Trace, Error> {
        self.check_names()?;
        if ranks.len() > MAX_RANKS {
            return Err(self.beyond_limit(&format!("{MAX_RANKS} ranks")));
        }
        if ranks.iter().any(|rank| rank.threads.len() > MAX_THREADS) {
            return Err(self.beyond_limit(&format!("{MAX_THREADS} threads in a rank")));
        }
        let mut rank_of_track = vec![i32::MAX; self.tracks.len()];
        for (rank, layout) in (0..).zip(&ranks) {
            layout.threads.iter().for_each(|(track, _)| rank_of_track[track.index()] = rank);
        }
        let communicators = self.communicators(ranks.len(), &rank_of_track)?;
        let assembled = self.assemble(&ranks, &rank_of_track, progress, feed)?;
        self.join(ranks, assembled, communicators)
    }

    fn communicators(
        &self,
        ranks: usize,
        rank_of_track: &[i32],
    ) -> Result<Vec<Communicator>, Error> {
        if self.comms.iter().filter(|comm| comm.0.is_none()).count() * ranks > MAX_MEMBERS {
            return Err(self.beyond_limit(&format!("{MAX_MEMBERS} members of communicators")));
        }
        let rank_of = |track: &TrackId| {
            let rank = rank_of_track.get(track.index()).filter(|&&rank| rank != i32::MAX)?;
            Some(Rank(*rank as u32))
        };
        let all = self.comms.iter().map(|(groups, grid)| {
            let groups: [Vec<_>; 2] = match groups {
                Some(groups) => groups.each_ref().map(|group| group.iter().map(rank_of).collect()),
                None => [(0..ranks as u32).map(|rank| Some(Rank(rank))).collect(), Vec::new()],
            };
            let cells =
                grid.iter().try_fold(1_usize, |cells, &side| cells.checked_mul(side as usize));
            let is_whole = cells == Some(groups[0].len()) && groups[0].iter().all(Option::is_some);
            Communicator { grid: if is_whole { grid.clone() } else { Vec::new() }, groups }
        });
        Ok(all.collect())
    }

    fn assemble(
        &mut self,
        ranks: &[RankLayout],
        rank_of_track: &[i32],
        progress: Progress,
        feed: impl Fn(usize, &mut Assembler) -> Result<(), Error> + Sync,
    ) -> Result<Vec<Option<Assembled>>, Error> {
        let Self { names, spool, tracks, has_acts_at_time, .. } = self;
        let common =
            Common { names, spool, ranks: rank_of_track, has_acts_at_time: *has_acts_at_time };
        let present = ranks.iter().enumerate().filter(|(_, layout)| !layout.threads.is_empty());
        let jobs = Mutex::new(present.map(|(rank, layout)| {
            let threads = layout.threads.iter().cloned();
            let threads =
                threads.map(|(id, thread)| (std::mem::take(&mut tracks[id.index()]), thread));
            (rank, threads.collect())
        }));
        let has_failed = AtomicBool::new(false);
        let work = |progress: Progress| {
            let mut done = Vec::new();
            while !has_failed.load(Relaxed) && common.spool.error().is_none() {
                let Some((rank, threads)) = jobs.lock().ok().and_then(|mut it| it.next()) else {
                    break;
                };
                progress(rank as f64 / ranks.len() as f64);
                let mut assembler = Assembler::new(common, threads);
                let fed = feed(rank, &mut assembler);
                has_failed.fetch_or(fed.is_err() || assembler.has_failed(), Relaxed);
                done.push((rank, fed.map(|()| assembler.finish())));
            }
            done
        };
        let workers = thread::available_parallelism().map_or(1, usize::from).min(MAX_WORKERS);
        let mut done = thread::scope(|scope| {
            let start = |_| thread::Builder::new().spawn_scoped(scope, || work(&|_| {})).ok();
            let others: Vec<_> = (1..workers.min(ranks.len())).filter_map(start).collect();
            let mut done = work(progress);
            for other in others {
                done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
            done
        });
        done.sort_by_key(|(rank, _)| *rank);
        let mut assembled: Vec<_> = ranks.iter().map(|_| None).collect();
        for (rank, result) in done {
            assembled[rank] = Some(result?);
        }
        if let Some((file, position)) =
            assembled.iter().flatten().find_map(|it| it.too_deep_at.as_ref())
        {
            let place = self.positions.describe(file, *position);
            let what =
                format!("calls and regions nest deeper than the limit of {MAX_DEPTH} at {place}");
            return Err(Error::new(what, "check that the file holds their ends too"));
        }
        self.spool.error().map_or(Ok(assembled), |error| Err(Error::no_scratch(error)))
    }

    fn join(
        mut self,
        layouts: Vec<RankLayout>,
        mut assembled: Vec<Option<Assembled>>,
        communicators: Vec<Communicator>,
    ) -> Result<Trace, Error> {
        for rank in assembled.iter_mut().flatten() {
            self.problems.merge(std::mem::take(&mut rank.problems));
        }
        let present = || assembled.iter().flatten();
        let of_ranks =
            present().fold(Extent::default(), |all, it| all.with(it.extent).with(it.aside_times));
        let extent = self.extent.with(of_ranks);
        self.check_extent(of_ranks, extent)?;
        let stop_ticks = self.remark.stop_ns.map_or(u64::MAX, super::ticks);
        let some_finalize = present().any(|rank| rank.facts.finalize_ticks.is_some());
        let is_truncated = self.is_truncated || present().any(|rank| rank.is_truncated);

        let (mut sites, mut site_ids) =
            (vec![Site { call: "(unknown)".into(), ..Site::default() }], FxHashMap::default());
        let (mut facts, mut ranks, mut unfinished) = (Facts::default(), Vec::new(), Vec::new());
        for (number, (layout, rank)) in (0..).zip(layouts.into_iter().zip(assembled)) {
            let Some(rank) = rank.filter(|rank| !rank.extent.is_empty()) else {
                ranks.push(None);
                continue;
            };
            let (Extent(first_ns, last_ns), own) = (rank.extent, &rank.facts);
            let is_cut = own.finalize_ticks.is_none()
                && (self.is_truncated || rank.is_truncated || some_finalize && own.has_calls);
            unfinished.extend((is_cut && some_finalize).then_some(number));
            let init_end_ns = own.init_end_ticks.unwrap_or(first_ns);
            let (threads, calls) = rank.threads.into_iter().unzip();
            let process = Process {
                host: layout.host,
                command: layout.command,
                first_ns,
                init_end_ns,
                work_end_ns: own.finalize_ticks.unwrap_or(last_ns.min(stop_ticks)).max(init_end_ns),
                core_wait_ns: self
                    .remark
                    .core_waits_ns
                    .iter()
                    .find(|it| it.0 == number)
                    .map(|it| it.1),
                last_ns,
                ending: if is_cut { Ending::Cut } else { Ending::Finished },
                threads,
                ..Process::default()
            };
            let common_id = |key| {
                *site_ids.entry(key).or_insert_with(|| {
                    sites.push(self.names.site(key));
                    SiteId(sites.len() as u32 - 1)
                })
            };
            let own_sites = rank.sites.into_iter().map(common_id).collect();
            ranks.push(Some(SpooledRank {
                process,
                sites: own_sites,
                calls,
                readings: rank.readings,
            }));
            facts.merge(rank.facts);
        }
        facts.conclude(&communicators, is_truncated, &mut self.origin);
        self.origin.lacks.waiting &= !self.knows_waiting;

        let mut warnings = self.warnings;
        warnings.extend(self.problems.sentences(self.positions));
        if !unfinished.is_empty() {
            let ranks = rankle_trace::describe_ranks(&unfinished, 6);
            warnings.push(format!("The trace ends before MPI_Finalize on {ranks}."));
        } else if facts.init_end_ticks.is_some() && !some_finalize && !is_truncated {
            warnings.push(
                "The trace holds MPI_Init but no MPI_Finalize, so it may not be the whole run."
                    .into(),
            );
        }
        // An export holds the warnings of its source, and may earn them again.
        let mut seen = rustc_hash::FxHashSet::default();
        warnings.retain(|it| seen.insert(it.clone()));
        let (frames, counters) = self.names.into_frames_and_counters();
        Ok(Trace::from(Spooled {
            origin: rankle_trace::Origin { duration_ns: extent.1 - extent.0, ..self.origin },
            first_ticks: extent.0,
            clock_error_ns: None,
            ranks,
            sites,
            communicators,
            counters,
            frames,
            warnings,
            damaged: self.is_damaged || is_truncated,
        }))
    }

    fn check_extent(&mut self, of_ranks: Extent, all: Extent) -> Result<(), Error> {
        if of_ranks.is_empty() {
            let problems = std::mem::take(&mut self.problems).sentences(self.positions);
            let why: Vec<_> = self.warnings.drain(..).chain(problems).take(2).collect();
            let what = format!("{} holds no events that can be read. {}", self.file, why.join(" "));
            let what = what.trim_end_matches([' ', '.']);
            return Err(Error::new(
                what,
                "check that the tool finished writing it, and that it was copied whole",
            ));
        }
        if all.1 - all.0 > MAX_DURATION_NS {
            let what = format!("the times in {} span more than three years", self.file);
            return Err(Error::new(
                what,
                "give their unit with --time-unit, or remove the stray time",
            ));
        }
        Ok(())
    }
}
