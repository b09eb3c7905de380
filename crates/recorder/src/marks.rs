//! The program's own marks of iterations and regions.

use std::sync::{LazyLock, Mutex, Once};

use rankle_hooks::table::{Kind, Mark, Text};
use rankle_trace::format::calls::RawCall;
use rankle_trace::{SiteKind, Source};
use rustc_hash::FxHashSet;

use crate::Caller;
use crate::recording::{self, Recording};
use crate::sites::{Place, site_at};
use crate::threads::{Recorder, with_recorder};
use crate::trouble::lock;

/// A longer name is cut.
const MAX_NAME_BYTES: usize = 255;
/// Regions with further names are left out.
const MAX_NAMES: usize = 4096;
/// So are marks with further pairs of place and name. A program can compile new code for ever.
const MAX_SITES: usize = 65_536;

/// Each kind, and what its sites are called unless they have a name.
const KINDS: [(Kind, SiteKind, &str); 4] = [
    (Kind::IterationBegin, SiteKind::IterationBegin, "rankle_iteration_begin"),
    (Kind::IterationEnd, SiteKind::IterationEnd, "rankle_iteration_end"),
    (Kind::RegionBegin, SiteKind::RegionBegin, "(unnamed)"),
    (Kind::RegionEnd, SiteKind::RegionEnd, "(unnamed)"),
];

#[derive(Default)]
struct Seen {
    names: FxHashSet<String>,
    sites: FxHashSet<u32>,
}

static SEEN: LazyLock<Mutex<Seen>> = LazyLock::new(Mutex::default);

unsafe fn bytes_of<'a>(text: Text) -> &'a [u8] {
    match text.start.is_null() {
        true => &[],
        // SAFETY: The caller vouches for the text.
        false => unsafe { std::slice::from_raw_parts(text.start, text.size_bytes) },
    }
}

/// Records a mark on the calling thread.
///
/// # Safety
/// Each of its texts must be null or readable.
pub unsafe fn mark(mark: &Mark, caller: &Caller) {
    let Some(recording) = recording::active() else { return };
    // SAFETY: The caller vouches for the texts.
    let texts = [mark.name, mark.file, mark.function].map(|text| unsafe { bytes_of(text) });
    with_recorder(
        recording,
        || true,
        |recorder| {
            let site = site_of(mark, texts, caller, recorder)?;
            let ticks = recording.clock.ticks();
            recorder.lane.push(&RawCall::single(site, ticks, ticks), &[]);
            if mark.kind == Kind::RegionBegin as u32 {
                recorder.edges.begin_region(site, ticks);
            } else if mark.kind == Kind::RegionEnd as u32 {
                recorder.edges.end_region(ticks);
            }
            Some(())
        },
    );
}

fn site_of(
    mark: &Mark,
    [name, file, function]: [&[u8]; 3],
    caller: &Caller,
    Recorder { places, lane, .. }: &mut Recorder,
) -> Option<u32> {
    let (_, role, nameless) = KINDS.into_iter().find(|it| it.0 as u32 == mark.kind)?;
    let address = if file.is_empty() { places.user_address(caller) } else { 0 };
    let kept = &name[..name.len().min(MAX_NAME_BYTES)];

    // The name's content counts, since its buffer may be used again.
    let key = &mut places.mark_key;
    key.clear();
    key.extend([role as u8, kept.len() as u8]);
    for part in [&address.to_ne_bytes()[..], &mark.line.to_ne_bytes(), kept, file] {
        key.extend_from_slice(part);
    }
    if let Some(&site) = places.marks.get(&key[..]) {
        return Some(site);
    }

    let (recording, start_ticks) = (lane.recording, lane.recording.clock.ticks());
    if kept.len() < name.len() {
        static WARNING: Once = Once::new();
        WARNING.call_once(|| {
            recording.warn(format!("names of regions were cut to {MAX_NAME_BYTES} bytes"))
        });
    }
    let text = |bytes: &[u8]| (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into());
    let name: String = text(kept).unwrap_or_else(|| nameless.into());
    let is_region = matches!(role, SiteKind::RegionBegin | SiteKind::RegionEnd);
    let site = admits(is_region.then_some(&name), recording).then(|| {
        let line = (mark.line > 0).then_some(mark.line);
        let source = Source { function: text(function), file: text(file), line };
        let place = if file.is_empty() { Place::Code(address) } else { Place::Source(source) };
        site_at(place, role, &name, recording)
    });
    if let Some(site) = site {
        lock(&SEEN).sites.insert(site);
        places.marks.insert(key[..].into(), site);
    }
    lane.charge_slow_step(start_ticks);
    site
}

/// Whether there is room for another site, with this name if it is a region's.
fn admits(name: Option<&String>, recording: &Recording) -> bool {
    static WARNING: Once = Once::new();
    let mut seen = lock(&SEEN);
    if seen.names.len() < MAX_NAMES {
        seen.names.extend(name.cloned());
    }
    let has_room = seen.sites.len() < MAX_SITES && name.is_none_or(|it| seen.names.contains(it));
    if !has_room {
        WARNING.call_once(|| {
            recording.warn(format!(
                "marks are missing, because there were more than {MAX_NAMES} names of regions or \
                 {MAX_SITES} pairs of name and place; leave step numbers out of the names"
            ))
        });
    }
    has_room
}
