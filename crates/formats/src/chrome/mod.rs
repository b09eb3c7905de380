//! Chrome's trace events in JSON, which PyTorch, rocprof, TensorFlow and many scripts write.

mod document;
mod events;
mod json;
mod samples;
mod write;

use std::path::PathBuf;

use rankle_trace::Trace;

pub(crate) use write::write;

use crate::detect::several;
use crate::import::{Import, Positions};
use crate::input::Input;
use crate::slices::{Timeline, are_nearly_all, number_after, renumbered};
use crate::{Error, Options, Progress};
use document::Header;

pub(crate) fn is_it(input: &Input) -> bool {
    let has =
        |key: &&str| memchr::memmem::find(input.head(), format!("\"{key}\"").as_bytes()).is_some();
    // What comes before the events can be longer than the head.
    let of_objects = ["traceEvents", "ph", "stackFrames", "distributedInfo", "deviceProperties"];
    match &input.head()[document::start_of(input.head())..] {
        [b'[', rest @ ..] => rest.trim_ascii_start().starts_with(b"{") && has(&"ph"),
        [b'{', ..] => of_objects.iter().any(has),
        _ => false,
    }
}

fn timeline_for(file: &str) -> Timeline {
    Timeline::new(Import::new("chrome", file, Positions::Bytes))
}

/// Says which ranks of their job the files hold, if those are not all.
fn note_part(headers: &[Header], timeline: &mut Timeline) {
    let ranks: Option<Vec<_>> = headers.iter().map(|it| u32::try_from(it.rank?).ok()).collect();
    let (Some(mut ranks), job_ranks) = (ranks, headers[0].job_ranks) else { return };
    ranks.sort_unstable();
    let keeps_numbers =
        ranks[0] == 0 && are_nearly_all(&Vec::from_iter(ranks.iter().map(|&it| it.into())));
    if keeps_numbers {
        ranks = (0..=ranks[ranks.len() - 1]).collect();
    }
    let count = ranks.len() as u32;
    if job_ranks.is_some_and(|it| it > count.into()) || ranks.iter().copied().ne(0..count) {
        timeline.import.origin.notes.push(renumbered(&ranks, job_ranks));
    }
}

pub(crate) fn read(mut input: Input, options: Options) -> Result<Trace, Error> {
    let mut timeline = timeline_for(&input.name);
    let header = document::read(&mut input, options, 0, &mut timeline)?;
    note_part(&[header], &mut timeline);
    timeline.finish(&[], input.progress)
}

/// The number in a file's name that is its rank, and the rest of the name.
fn number_in(path: &std::path::Path) -> Option<(u64, String)> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let last = name.rsplit(|it: char| !it.is_ascii_digit()).find_map(|digits| digits.parse().ok());
    Some((number_after("rank", name).or(last)?, name.replace(|it: char| it.is_ascii_digit(), "")))
}

/// Files that are each one rank of a job.
pub(crate) fn read_several(
    paths: &[PathBuf],
    options: Options,
    progress: Progress,
) -> Result<Trace, Error> {
    let read_all = |shifts_ns: &[i64]| {
        let (mut timeline, mut headers) = (None::<Timeline>, Vec::new());
        for (at, path) in paths.iter().enumerate() {
            let own_progress = |done| progress((0.7 * at as f64 + done) / paths.len() as f64);
            let mut input = Input::open(path, &own_progress)?;
            timeline.iter_mut().for_each(|it| it.next_file(&input.name));
            let timeline = timeline.get_or_insert_with(|| timeline_for(&input.name));
            let shift_ns = shifts_ns.get(at).copied().unwrap_or(0);
            headers.push(document::read(&mut input, options, shift_ns, timeline)?);
            if timeline.is_own {
                return Err(several(paths));
            }
        }
        Ok((timeline.ok_or_else(|| several(paths))?, headers))
    };
    let (mut timeline, mut headers) = read_all(&[])?;

    let stated: Option<Vec<_>> = headers.iter().map(|it| it.rank).collect();
    let ranks = stated.or_else(|| {
        let named: Vec<_> = paths.iter().map(|path| number_in(path)).collect::<Option<_>>()?;
        named.iter().all(|it| it.1 == named[0].1).then(|| named.iter().map(|it| it.0).collect())
    });
    let is_distinct = |ranks: &Vec<u64>| {
        ranks.iter().collect::<std::collections::BTreeSet<_>>().len() == ranks.len()
    };
    let ranks = ranks.filter(is_distinct).ok_or_else(|| several(paths))?;

    // A file may give its base only at its end. The bases seldom differ, and then all is read again.
    let least_ns = headers.iter().map(|it| it.base_ns).min().unwrap_or(0);
    let shifts_ns: Vec<_> = headers.iter().map(|it| it.base_ns - least_ns).collect();
    if shifts_ns.iter().any(|&ns| ns > 0) {
        drop(timeline);
        (timeline, headers) = read_all(&shifts_ns)?;
    }
    note_part(&headers, &mut timeline);
    if headers.iter().any(|it| it.rank.is_none()) {
        let note = format!(
            "The {} files are taken for ranks, in the order of the numbers in their names.",
            paths.len()
        );
        timeline.import.origin.notes.push(note);
    }
    timeline.finish(&ranks, progress)
}
