//! The columns of the tables that Rankle writes, and the words in them.

use rankle_trace::{Address, Site, SiteKind, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Whole,
    Real,
    Text,
}

pub(super) struct Column(pub &'static str, pub Kind);

use Kind::{Real, Text, Whole};

pub(super) const CALLS: [Column; 18] = [
    Column("rank", Whole),
    Column("thread", Whole),
    Column("start_s", Real),
    Column("end_s", Real),
    Column("name", Text),
    Column("kind", Text),
    Column("count", Whole),
    Column("time_s", Real),
    Column("depth", Whole),
    Column("source", Text),
    Column("function", Text),
    Column("address", Text),
    Column("category", Text),
    Column("peer", Whole),
    Column("tag", Whole),
    Column("bytes", Whole),
    Column("effects", Text),
    Column("context", Text),
];

pub(super) const MESSAGES: [Column; 13] = [
    Column("sender", Whole),
    Column("sender_thread", Whole),
    Column("receiver", Whole),
    Column("receiver_thread", Whole),
    Column("sent_s", Real),
    Column("posted_s", Real),
    Column("received_s", Real),
    Column("bytes", Whole),
    Column("tag", Whole),
    Column("send_call", Text),
    Column("send_source", Text),
    Column("receive_call", Text),
    Column("receive_source", Text),
];

pub(super) const COUNTERS: [Column; 7] = [
    Column("rank", Whole),
    Column("thread", Whole),
    Column("time_s", Real),
    Column("counter", Text),
    Column("value", Real),
    Column("unit", Text),
    Column("mode", Text),
];

pub(super) const SAMPLES: [Column; 6] = [
    Column("rank", Whole),
    Column("thread", Whole),
    Column("time_s", Real),
    Column("function", Text),
    Column("source", Text),
    Column("stack", Text),
];

/// Without these, a table is read as anybody's.
const TELLING: [&str; 7] = ["rank", "thread", "start_s", "end_s", "name", "kind", "effects"];

pub(super) fn is_calls_header<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let cells: Vec<_> = cells.take(64).collect();
    TELLING.iter().all(|name| cells.iter().any(|cell| cell.eq_ignore_ascii_case(name)))
}

/// Each kind of row, its first call, and the mark that ends it if it has two.
const KINDS: [(&str, SiteKind, Option<SiteKind>); 12] = [
    ("mpi", SiteKind::Mpi, None),
    ("file_io", SiteKind::FileIo, None),
    ("idle", SiteKind::Idle, None),
    ("message", SiteKind::Message, None),
    ("region", SiteKind::RegionBegin, Some(SiteKind::RegionEnd)),
    ("parallel", SiteKind::ParallelBegin, Some(SiteKind::ParallelEnd)),
    ("iteration_begin", SiteKind::IterationBegin, None),
    ("iteration_end", SiteKind::IterationEnd, None),
    ("region_begin", SiteKind::RegionBegin, None),
    ("region_end", SiteKind::RegionEnd, None),
    ("parallel_begin", SiteKind::ParallelBegin, None),
    ("parallel_end", SiteKind::ParallelEnd, None),
];

pub(super) fn kind_word(kind: SiteKind, is_paired: bool) -> &'static str {
    let found = KINDS.iter().find(|it| it.1 == kind && it.2.is_some() == is_paired);
    found.map_or("", |it| it.0)
}

pub(super) fn kind_named(word: &str) -> Option<(SiteKind, Option<SiteKind>)> {
    KINDS.iter().find(|it| it.0.eq_ignore_ascii_case(word)).map(|it| (it.1, it.2))
}

/// Such as "solver.c:40".
pub(super) fn source_text(source: &Source) -> String {
    let line = source.line.map(|line| format!(":{line}"));
    source.file.clone().unwrap_or_default() + &line.unwrap_or_default()
}

/// A site's name, source, function, address and category.
pub(super) fn site_texts(site: &Site) -> [String; 5] {
    let address = site.address.as_ref().map(|at| format!("{}+{:#x}", at.module, at.offset));
    let function = site.source.function.clone().unwrap_or_default();
    let (name, category) = (site.call.clone(), site.category.clone());
    [name, source_text(&site.source), function, address.unwrap_or_default(), category]
}

/// Undoes [`site_texts`].
pub(super) fn site_of(
    kind: SiteKind,
    [name, source, function, address, category]: [&str; 5],
) -> Site {
    let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
    let numbered =
        source.rsplit_once(':').and_then(|(file, line)| Some((file, Some(line.parse().ok()?))));
    let (file, line) = numbered.unwrap_or((source, None));
    let address = address.rsplit_once("+0x").and_then(|(module, offset)| {
        let offset = u64::from_str_radix(offset, 16).ok()?;
        Some(Address { module: module.into(), build_id: None, offset })
    });
    let source = Source { function: given(function), file: given(file), line };
    Site { kind, call: name.into(), address, source, category: category.into() }
}
