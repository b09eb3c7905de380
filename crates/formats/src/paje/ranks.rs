//! Decides which containers are ranks, and which are their threads.

use std::collections::BTreeMap;

use rankle_trace::{Thread, ThreadKind, Trace};

use super::stage::{Container, Stage};
use crate::import::{RankLayout, TrackId, What};
use crate::limits::MAX_RANKS;
use crate::{Error, Progress, labels};

/// From "rank3", "rank-3" or "MPI Rank 3".
pub(super) fn rank_in(name: &str) -> Option<usize> {
    let name = name.to_lowercase();
    name.rsplit_once("rank")?.1.trim_start_matches([' ', '-', '_', '#']).parse().ok()
}

/// Orders "CPU2" before "CPU10".
fn natural_key(name: &str) -> Vec<(usize, &[u8])> {
    let parts = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    parts
        .map(|part| (if part[0].is_ascii_digit() { part.len() } else { usize::MAX }, part))
        .collect()
}

impl Stage {
    pub fn finish(mut self, progress: Progress) -> Result<Trace, Error> {
        let has_mpi = self.containers.iter().any(|it| self.has_calls(it));
        let owners = self.owners(has_mpi);
        let numbers = self.numbers(&owners, has_mpi)?;
        let count = numbers.values().max().map_or(1, |last| last + 1);
        let mut ranks =
            vec![RankLayout::default(); self.import.remark.ranks.clamp(count, MAX_RANKS)];
        let mut strays = Vec::new();
        for (id, owner) in owners.into_iter().enumerate() {
            if owner == Some(id) {
                self.own_track(id)?;
                ranks[numbers[&id]].host = self.host_of(id);
            }
            self.end_states(id)?;
            let threads = self.threads_of(id, owner, has_mpi);
            owner.map_or(&mut strays, |owner| &mut ranks[numbers[&owner]].threads).extend(threads);
        }
        for rank in &mut ranks {
            // A rank whose states were cut off would seem to compute throughout.
            if has_mpi
                && !self.is_from("Rankle")
                && !rank.threads.iter().any(|it| self.import.has_names(it.0))
            {
                rank.threads.clear();
            }
            let with_calls = rank.threads.iter().position(|it| self.import.has_calls(it.0));
            let is_plain = |it: &(TrackId, Thread)| {
                self.import.has_names(it.0) && it.1.kind == ThreadKind::Cpu
            };
            let main = with_calls.or(rank.threads.iter().position(is_plain));
            // Rankle's own files put the main thread into the rank's container.
            if let Some(main) = main.filter(|_| !self.is_from("Rankle")) {
                rank.threads[..=main].rotate_right(1);
            }
        }
        let first = ranks.iter().position(|rank| !rank.threads.is_empty()).unwrap_or(0);
        ranks[first].threads.extend(strays);
        self.import.finish(ranks, progress)
    }

    fn has_calls(&self, container: &Container) -> bool {
        container.state_tracks.iter().any(|it| self.import.has_calls(it.1))
    }

    /// By container, the one that is its rank: the outermost around it that is named so or calls
    /// MPI. In a trace without MPI, having states is enough.
    fn owners(&self, has_mpi: bool) -> Vec<Option<usize>> {
        let mut owners: Vec<Option<usize>> = Vec::new();
        for (id, it) in self.containers.iter().enumerate() {
            let is_named = rank_in(&it.name).is_some();
            let is_rank = is_named || self.has_calls(it) || !has_mpi && !it.state_tracks.is_empty();
            let around = it.parent.and_then(|parent| owners[parent]);
            let around = around
                .filter(|&owner| !is_named || rank_in(&self.containers[owner].name).is_some());
            owners.push(around.or(is_rank.then_some(id)));
        }
        owners
    }

    /// By container, its rank: the number in its name, or else its place in the order of names.
    fn numbers(
        &mut self,
        owners: &[Option<usize>],
        has_mpi: bool,
    ) -> Result<BTreeMap<usize, usize>, Error> {
        let mut ids = Vec::from_iter((0..owners.len()).filter(|&id| owners[id] == Some(id)));
        ids.sort_by_cached_key(|&id| {
            (rank_in(&self.containers[id].name), natural_key(&self.containers[id].name))
        });
        let named: Option<Vec<_>> =
            ids.iter().map(|&id| rank_in(&self.containers[id].name)).collect();
        let named = named.filter(|numbers| numbers.is_sorted_by(|a, b| a < b));
        let notes = &mut self.import.origin.notes;
        let numbers = match named {
            Some(numbers)
                if self.import.remark.ranks == 0
                    && numbers.first() == Some(&1)
                    && numbers.last() == Some(&ids.len()) =>
            {
                notes.push("The file's ranks start at 1, and are counted from 0 here.".into());
                (0..ids.len()).collect()
            }
            Some(numbers) => numbers,
            None => {
                if ids.iter().all(|&id| rank_in(&self.containers[id].name).is_some()) {
                    self.import.warnings.push("Several containers name the same rank, so the file may hold more than one run.".into());
                }
                let [first, last] =
                    [ids[0], ids[ids.len() - 1]].map(|id| &self.containers[id].name);
                let (what, count) = if has_mpi {
                    ("that calls MPI", ids.len())
                } else {
                    ("with states", ids.len())
                };
                notes.push(format!("The file names no ranks, so each container {what} counts as one: {count} in all, in the order of their names from {first} to {last}."));
                (0..ids.len()).collect()
            }
        };
        if numbers.last().is_some_and(|&last| last >= MAX_RANKS) {
            return Err(self.import.beyond_limit(&format!("{MAX_RANKS} ranks")));
        }
        Ok(ids.into_iter().zip(numbers).collect())
    }

    fn host_of(&self, id: usize) -> String {
        let is_host = |it: &&Container| {
            let kind = it.kind.map(|kind| self.types[kind].name.to_lowercase());
            matches!(kind.as_deref(), Some("host" | "node" | "machine"))
        };
        let parent = self.containers[id].parent.map(|parent| &self.containers[parent]);
        parent.filter(is_host).map(|host| host.name.clone()).unwrap_or_default()
    }

    /// States end with their container, that with its parent, and the outermost with the trace.
    fn end_states(&mut self, id: usize) -> Result<(), Error> {
        let inherited_ns =
            self.containers[id].parent.and_then(|it| self.containers[it].destroyed_ns);
        let container = &mut self.containers[id];
        container.destroyed_ns = container.destroyed_ns.or(inherited_ns);
        let others = container.state_tracks.iter().skip(1).map(|it| it.1);
        for track in container.own_track.into_iter().chain(others) {
            container
                .created_ns
                .map(|ns| self.import.add(track, ns, What::Alive, 0))
                .transpose()?;
            let end_ns = container.destroyed_ns.or(self.ends_open.then_some(self.last_ns));
            end_ns.map(|ns| self.import.add(track, ns, What::LeaveAll, 0)).transpose()?;
        }
        Ok(())
    }

    fn threads_of(&self, id: usize, owner: Option<usize>, has_mpi: bool) -> Vec<(TrackId, Thread)> {
        let container = &self.containers[id];
        let owner_name = owner.map(|owner| &self.containers[owner].name);
        let name = owner_name.and_then(|owner| container.name.strip_prefix(&format!("{owner} ")));
        let mut thread = labels::thread_from(name.unwrap_or(&container.name));
        // A worker of a task runtime is in some state whenever it does anything.
        thread.works_only_in_regions |=
            !has_mpi && owner_name.is_some_and(|it| rank_in(it).is_none());
        let other =
            Thread { name: thread.name.clone(), kind: ThreadKind::Other, ..Thread::default() };
        if owner.is_none()
            || owner != Some(id) && container.state_tracks.is_empty() && name.is_none()
        {
            thread = other.clone();
        }
        let further = container.state_tracks.iter().skip(1).map(|&(kind, track)| {
            let name = format!("{}: {}", thread.name, self.types[kind].name);
            (track, Thread { name, works_only_in_regions: true, ..thread.clone() })
        });
        let own = container.own_track.map(|track| (track, thread.clone()));
        own.into_iter().chain(further).chain(container.event_track.map(|it| (it, other))).collect()
    }
}
