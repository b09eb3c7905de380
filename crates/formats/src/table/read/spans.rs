//! Makes a trace of a table of starts and ends.

use rankle_trace::Trace;

use super::timings::Timings;
use super::tracks::{Tracks, is_total};
use crate::import::{Event, Name, NameId, PlaceId, What};
use crate::{Error, Progress};

pub(super) fn trace(
    timings: Timings,
    mut tracks: Tracks,
    progress: Progress,
) -> Result<Trace, Error> {
    let named = || timings.names.all.iter().zip(&tracks.names);
    let waits = Vec::from_iter(
        named().filter(|it| !tracks.is_work(*it.1)).map(|it| super::quoted(it.0)).take(3),
    );
    let has_waits = !waits.is_empty();
    tracks.import.origin.notes.push(match has_waits {
   true => format!("The table has MPI calls or waits, such as {}, so the time between its rows is work.", waits.join(", ")),
   false => "The table has no MPI calls or waits, so its rows are work and the time between them is idle.".into(),
 });
    for (text, name) in timings.names.all.iter().zip(&mut tracks.names) {
        if is_total(text) && !has_waits && timings.names.all.len() > 1 {
            *name = tracks.import.names.add(Name::idle("between the timers"));
            tracks.import.origin.notes.push(format!(
                "\"{text}\" is taken to hold the other rows, and is no work itself."
            ));
        }
    }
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
