//! The applications, tasks and threads of a `.prv`, and the ranks that they make.

use rankle_trace::{Thread, ThreadKind};

use super::header::{Header, Task};
use super::side_files::Rows;
use crate::import::{Import, RankLayout, TrackId};
use crate::limits::{MAX_RANKS, MAX_THREADS};
use crate::{Error, labels};

/// A task's threads that have records, in the order of their numbers.
type Tracks = Vec<(u32, TrackId)>;

/// By application and task. A thread gets its track with its first record.
pub(super) struct Objects(Vec<Vec<(Task, Tracks)>>);

impl Objects {
    pub fn new(header: Header, import: &Import) -> Result<Self, Error> {
        if header.applications.iter().map(Vec::len).sum::<usize>() > MAX_RANKS {
            return Err(import.beyond_limit(&format!("{MAX_RANKS} ranks")));
        }
        if header.applications.iter().flatten().any(|task| task.threads as usize > MAX_THREADS) {
            return Err(import.beyond_limit(&format!("{MAX_THREADS} threads in a rank")));
        }
        let tasks = |tasks: Vec<Task>| tasks.into_iter().map(|task| (task, Vec::new())).collect();
        Ok(Self(header.applications.into_iter().map(tasks).collect()))
    }

    /// All three count from 1. `None` if the header has no such thread.
    #[inline(always)]
    pub fn track(
        &mut self,
        object: [u64; 3],
        import: &mut Import,
    ) -> Result<Option<TrackId>, Error> {
        let [application, task, thread] = object.map(|number| number.wrapping_sub(1) as usize);
        let task = self.0.get_mut(application).and_then(|tasks| tasks.get_mut(task));
        let Some((_, tracks)) = task.filter(|(task, _)| thread < task.threads as usize) else {
            return Ok(None);
        };
        match tracks.get(thread) {
            Some(&(number, track)) if number as usize == thread => Ok(Some(track)),
            _ => Self::find_or_add(tracks, thread as u32, import).map(Some),
        }
    }

    #[cold]
    fn find_or_add(
        tracks: &mut Tracks,
        thread: u32,
        import: &mut Import,
    ) -> Result<TrackId, Error> {
        let at = tracks.partition_point(|it| it.0 < thread);
        if tracks.get(at).is_none_or(|it| it.0 != thread) {
            tracks.insert(at, (thread, import.track()?));
        }
        Ok(tracks[at].1)
    }

    /// A further application holds ranks only if it calls MPI. Otherwise it measures the machine,
    /// and its threads join rank 0.
    pub fn into_ranks(
        self,
        import: &mut Import,
        rows: &Rows,
        is_own: bool,
    ) -> Result<Vec<RankLayout>, Error> {
        let (mut ranks, mut meters, mut first_row) = (Vec::<RankLayout>::new(), Vec::new(), 0);
        for (application, tasks) in self.0.into_iter().enumerate() {
            let has_calls = tasks.iter().flat_map(|it| &it.1).any(|it| import.has_calls(it.1));
            if has_calls && application > 0 {
                let (number, first) = (application + 1, ranks.len());
                import.origin.notes.push(format!(
                    "The tasks of application {number} count as the ranks from {first} on."
                ));
            }
            if !has_calls && application > 0 && tasks.iter().any(|it| !it.1.is_empty()) {
                import.origin.notes.push(format!("Application {} calls no MPI, so it holds no ranks. The counters and samples include its own.", application + 1));
            }
            for (number, (task, mut tracks)) in tasks.into_iter().enumerate() {
                if tracks.first().is_some_and(|first| first.0 > 0) {
                    tracks.insert(0, (0, import.track()?));
                }
                let threads = tracks.into_iter().map(|(thread, track)| {
                    let plain =
                        || format!("THREAD {}.{}.{}", application + 1, number + 1, thread + 1);
                    let name = rows
                        .threads
                        .get(first_row + thread as usize)
                        .cloned()
                        .unwrap_or_else(plain);
                    (
                        track,
                        if is_own && !rows.threads.is_empty() {
                            labels::thread_from(
                                name.strip_prefix(&format!("rank {number} ")).unwrap_or(&name),
                            )
                        } else {
                            of_extrae(name)
                        },
                    )
                });
                if has_calls || application == 0 {
                    let node = rows.nodes.get((task.node as usize).wrapping_sub(1)).cloned();
                    let host = node.unwrap_or_else(|| format!("node {}", task.node));
                    ranks.push(RankLayout {
                        host,
                        command: Vec::new(),
                        threads: threads.collect(),
                    });
                } else {
                    let other = |Thread { name, .. }| Thread {
                        name,
                        kind: ThreadKind::Other,
                        ..Thread::default()
                    };
                    meters.extend(threads.map(|(track, thread)| (track, other(thread))));
                }
                first_row += task.threads as usize;
            }
        }
        if let Some(first) = ranks.iter_mut().find(|rank| !rank.threads.is_empty()) {
            first.threads.extend(meters);
        }
        Ok(ranks)
    }
}

fn of_extrae(name: String) -> Thread {
    let is_gpu = ["CUDA", "GPU", "HIP", "OpenCL"].iter().any(|start| name.starts_with(start));
    let kind = if is_gpu { ThreadKind::Gpu } else { ThreadKind::Cpu };
    Thread { name, kind, in_teams: !is_gpu, ..Thread::default() }
}
