//! Makes a trace of a table of starts and ends.

use rankle_trace::Trace;

use super::timings::Timings;
use super::tracks::Tracks;
use crate::import::{Event, NameId, PlaceId, What};
use crate::{Error, Progress};

pub(super) fn trace(
    timings: Timings,
    mut tracks: Tracks,
    progress: Progress,
) -> Result<Trace, Error> {
    let has_waits = tracks.names.iter().any(|&name| !tracks.is_work(name));
    tracks.import.origin.notes.push(match has_waits {
        true => "The table has MPI calls or waits, so the time between its rows is work.".into(),
        false => "The table has no MPI calls or waits, so its rows are work and the time between them is idle.".into(),
    });
    let (layouts, sorted) = (tracks.layouts(&timings, !has_waits), timings.sorter.finish());
    let Tracks { import, names, by_rank, .. } = tracks;
    import.finish_fed(layouts, &|done| progress(0.7 + 0.3 * done), |rank, assembler| {
        let mut push = |thread, name, (start_ns, end_ns), position| {
            let what = What::Span { name, place: PlaceId::NONE, end_ns };
            assembler.push(thread, start_ns, Event { what, position });
        };
        let (mut iteration, mut last_ns) = (None, i64::MIN);
        sorted.merge(by_rank[rank].iter().copied(), |thread, start_ns, row| {
            if thread == 0 && row.iteration > iteration {
                if std::mem::replace(&mut iteration, row.iteration).is_some() {
                    push(0, NameId::ITERATION_END, (start_ns, start_ns), row.line);
                }
                push(0, NameId::ITERATION_BEGIN, (start_ns, start_ns), row.line);
            }
            let end_ns = start_ns + row.length_ns;
            last_ns = last_ns.max(if thread == 0 { end_ns } else { start_ns });
            push(thread, names[row.name as usize], (start_ns, end_ns), row.line);
            Ok(())
        })?;
        if iteration.is_some() {
            push(0, NameId::ITERATION_END, (last_ns, last_ns), 0);
        }
        Ok(())
    })
}
