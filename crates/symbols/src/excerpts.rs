//! The source text around sampled lines.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use rankle_trace::{CONTEXT_LINES, Source, SourceLines};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_LINE_CHARACTERS: usize = 200;

/// Adds what can be read of the files of one binary. A file that has changed since the binary was
/// made may have other lines, and is left out.
pub(crate) fn add<'a>(
    all: &mut SourceLines,
    binary: &Path,
    frames: impl Iterator<Item = &'a Source>,
) {
    let Ok(built) = binary.metadata().and_then(|it| it.modified()) else { return };
    let mut wanted: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    for (file, line) in frames.filter_map(|it| it.file.as_deref().zip(it.line)) {
        let around = line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES);
        wanted.entry(file).or_default().extend(around);
    }
    for (file, numbers) in wanted {
        let is_usable = |it: fs::Metadata| {
            it.is_file() && it.len() <= MAX_FILE_BYTES && it.modified().is_ok_and(|it| it <= built)
        };
        // A relative path counts from where it was compiled, which is unknown.
        if !(file.starts_with('/') && fs::metadata(file).is_ok_and(is_usable)) {
            continue;
        }
        let Ok(bytes) = fs::read(file) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
        let kept = lines.filter(|(number, _)| numbers.contains(number));
        all.entry(file.into()).or_default().extend(kept.map(|(number, it)| (number, tidy(it))));
    }
}

fn tidy(line: &str) -> String {
    line.trim_end().replace('\t', "    ").chars().take(MAX_LINE_CHARACTERS).collect()
}
