//! The plain names under which sites, places and threads travel through other formats. Writers
//! make them here, and readers understand them here, so that a round trip keeps their meaning.

use rankle_trace::{Site, SiteKind, Source, Thread, ThreadKind};

use crate::import::mpi_spelling;

pub(crate) const PARALLEL: &str = "!$omp parallel";
pub(crate) const ITERATION_BEGIN: &str = "rankle_iteration_begin";
pub(crate) const ITERATION_END: &str = "rankle_iteration_end";
pub(crate) const MESSAGE: &str = "(message)";
const IDLE: &str = "idle: ";
/// Before an MPI function that is not known by its name.
const MPI: &str = "mpi: ";
const FILE_IO: &str = "file: ";
/// Before a region's name that would otherwise mean something else.
const REGION: &str = "region: ";

/// What a name says of its calls, and the name that they get in the trace.
pub(crate) fn meaning(label: &str) -> (SiteKind, String) {
    let prefixed = [
        (MPI, SiteKind::Mpi),
        (IDLE, SiteKind::Idle),
        (FILE_IO, SiteKind::FileIo),
        (REGION, SiteKind::RegionBegin),
    ];
    let found =
        prefixed.iter().find_map(|(start, kind)| Some((*kind, label.strip_prefix(start)?.into())));
    found.or_else(|| Some((SiteKind::Mpi, mpi_spelling(label)?))).unwrap_or_else(|| {
        let kind = match label {
            ITERATION_BEGIN => SiteKind::IterationBegin,
            ITERATION_END => SiteKind::IterationEnd,
            MESSAGE => SiteKind::Message,
            _ if label.starts_with(PARALLEL) => SiteKind::ParallelBegin,
            _ => SiteKind::RegionBegin,
        };
        (kind, label.into())
    })
}

/// Whether OpenMP makes a thread wait in the region that Score-P names so.
pub(crate) fn is_openmp_wait(name: &str) -> bool {
    let waits = ["implicit barrier", "barrier", "ibarrier", "taskwait", "critical", "ordered"];
    let is_wait =
        |rest: &str| waits.iter().any(|it| rest.starts_with(it)) && !rest.contains("sblock");
    name.strip_prefix("!$omp ").is_some_and(is_wait)
        || matches!(name, "omp_set_lock" | "omp_set_nest_lock")
}

/// Whether a state or a timer of this name is no work: a wait, or a task runtime's own upkeep.
pub(crate) fn is_waiting_state(name: &str) -> bool {
    const WORDS: [&str; 8] =
        ["idle", "sleep", "sleeping", "wait", "waiting", "waitall", "barrier", "blocked"];
    const UPKEEP: [&str; 8] = [
        "Overhead",
        "Scheduling",
        "Progressing",
        "FetchingInput",
        "PushingOutput",
        "Initializing",
        "Deinitializing",
        "Unpartitioning",
    ];
    let mut words = name.split(|letter: char| !letter.is_alphanumeric());
    // "sync_fields" is work.
    let last = words.clone().next_back().unwrap_or_default().to_lowercase();
    UPKEEP.contains(&name)
        || matches!(&*last, "sync" | "synchronization" | "synchronisation")
        || words.any(|word| WORDS.iter().any(|it| it.eq_ignore_ascii_case(word)))
}

/// The name under which a site is written. A region's begin and end have the same.
pub(crate) fn of_site(site: &Site) -> String {
    let name = &site.call;
    match site.kind {
        SiteKind::Mpi if mpi_spelling(name).is_some() => name.clone(),
        SiteKind::Mpi => format!("{MPI}{name}"),
        SiteKind::FileIo => format!("{FILE_IO}{name}"),
        SiteKind::Idle => format!("{IDLE}{name}"),
        SiteKind::Message => MESSAGE.into(),
        SiteKind::IterationBegin => ITERATION_BEGIN.into(),
        SiteKind::IterationEnd => ITERATION_END.into(),
        SiteKind::ParallelBegin | SiteKind::ParallelEnd => PARALLEL.into(),
        SiteKind::RegionBegin | SiteKind::RegionEnd => {
            let is_plain = |name: &str| {
                let is_wait = is_waiting_state(name) || is_openmp_wait(name);
                meaning(name) == (SiteKind::RegionBegin, name.into())
                    && !is_wait
                    && !name.is_empty()
            };
            // Some formats have no control characters, and no spaces at a name's ends.
            if is_plain(name) && is_plain(name.replace(char::is_control, " ").trim()) {
                name.clone()
            } else {
                format!("{REGION}{name}")
            }
        }
    }
}

/// Where a site is. Without a line its address joins the function, to keep sites apart.
pub(crate) fn source_of(site: &Site) -> Source {
    let address = site.address.as_ref().filter(|_| site.source.line.is_none());
    let Some(address) = address else { return site.source.clone() };
    let module = address.module.rsplit('/').next().unwrap_or_default();
    let function = match &site.source.function {
        Some(function) => format!("{function} ({module}+{:#x})", address.offset),
        None => format!("{module}+{:#x}", address.offset),
    };
    Source { function: Some(function), ..Source::default() }
}

/// Such as "solve at solver.c:40", "at solver.c:40" or "solve". Empty if nothing is known.
pub(crate) fn of_source(source: &Source) -> String {
    let function = source.function.as_deref().unwrap_or_default();
    match source.file.as_ref().zip(source.line) {
        Some((file, line)) => format!("{function} at {file}:{line}").trim_start().into(),
        None => function.into(),
    }
}

/// The reverse of [`of_source`].
pub(crate) fn source_from(label: &str) -> Source {
    let parts = label.rsplit_once(':').and_then(|(start, line)| {
        let (function, file) =
            start.strip_prefix("at ").map(|it| ("", it)).or(start.split_once(" at "))?;
        Some((function, Some(file.to_owned()), Some(line.parse().ok()?)))
    });
    let (function, file, line) = parts.unwrap_or((label, None, None));
    Source { function: (!function.is_empty()).then(|| function.into()), file, line }
}

const THREAD_TAGS: [&str; 4] = [" [GPU]", " [other]", " [team]", " [tasks]"];

/// A thread's name, with a tag for each way in which it differs from a plain one.
pub(crate) fn of_thread(thread: &Thread) -> String {
    let Thread { kind, in_teams, works_only_in_regions, .. } = *thread;
    let holds =
        [kind == ThreadKind::Gpu, kind == ThreadKind::Other, in_teams, works_only_in_regions];
    let tags = THREAD_TAGS.iter().zip(holds).filter(|(_, holds)| *holds);
    tags.fold(thread.name.clone(), |label, (tag, _)| label + tag)
}

/// The reverse of [`of_thread`].
pub(crate) fn thread_from(mut label: &str) -> Thread {
    let mut holds = [false; 4];
    for (tag, holds) in THREAD_TAGS.iter().zip(&mut holds).rev() {
        (*holds, label) = label.strip_suffix(tag).map_or((false, label), |rest| (true, rest));
    }
    let [is_gpu, is_other, in_teams, works_only_in_regions] = holds;
    let kind = match (is_gpu, is_other) {
        (true, _) => ThreadKind::Gpu,
        (_, true) => ThreadKind::Other,
        _ => ThreadKind::Cpu,
    };
    Thread { name: label.into(), kind, in_teams, works_only_in_regions, work_ns: 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_stays_one_whatever_its_name() {
        for name in ["solve", "MPI_Send", "idle: x", "!$omp parallel", "(message)", "halo wait", ""]
        {
            let site = Site { kind: SiteKind::RegionBegin, call: name.into(), ..Site::default() };
            assert_eq!(meaning(&of_site(&site)), (SiteKind::RegionBegin, name.into()));
        }
    }

    #[test]
    fn places_come_back() {
        for label in ["a::b at /x at y/z.c:4", "at z.c:4", "a::b", "app+0x1f", ""] {
            assert_eq!(of_source(&source_from(label)), label);
        }
        assert_eq!(source_from("f at z.c:4").line, Some(4));
    }
}
