//! Reads an archive. Each location's events are in order already, so ranks are read side by side
//! and go straight to their assemblers.

mod anchor;
mod archive;
mod budget;
mod clock;
pub(super) mod definitions;
pub(super) mod events;
mod feed;
mod framing;
mod layout;
mod meanings;
mod translate;

use std::sync::atomic::Ordering::Relaxed;

use rankle_trace::{Thread, ThreadKind, Trace};
use rustc_hash::FxHashSet;

pub(crate) use anchor::{anchor_of, is_it, parts_of};

use super::binding::constants::*;
use crate::import::{Import, Positions, RankLayout};
use crate::input::Input;
use crate::limits::MAX_RANKS;
use crate::{Error, labels};
use anchor::Anchor;
use archive::Archive;
use definitions::Definitions;
use feed::Reader;
use framing::End;
use layout::Process;
use meanings::Meanings;

/// The tools whose habits need allowing for.
#[derive(Clone, Copy, PartialEq)]
enum Producer {
    ScoreP,
    EzTrace,
    Rankle,
    Other,
}

impl Producer {
    fn of(creator: &str, all: &Definitions) -> Self {
        let is_eztrace = |it: &definitions::Region| all.string(it.name) == "EZTrace finalize";
        match creator.split(' ').next() {
            Some("Score-P") => Self::ScoreP,
            Some(super::CREATOR) => Self::Rankle,
            _ if all.regions.values().any(is_eztrace) => Self::EzTrace,
            _ => Self::Other,
        }
    }
}

fn refused(name: &str, why: &str) -> Error {
    let help =
        "check that it was copied whole, and that libotf2 is as new as the tool that wrote it";
    Error::new(format!("libotf2 cannot open {name}: {why}"), help)
}

pub(crate) fn read(input: Input) -> Result<Trace, Error> {
    let (library, anchor) = (super::library()?, Anchor::open(&input)?);
    let archive = Archive::open(library, &anchor, []).map_err(|why| refused(&input.name, &why))?;
    let (all, end) = archive.definitions();
    drop(archive);

    let mut import = Import::new("otf2", &format!("{}.def", anchor.name), Positions::Events);
    check_definitions(&all, end, &anchor, &mut import)?;
    import.take_remark(anchor.description.as_bytes());
    let producer = Producer::of(&anchor.creator, &all);
    import.origin.producer = match producer {
        Producer::EzTrace => Some("EZTrace".into()),
        _ => Some(anchor.creator.clone()).filter(|it| !it.is_empty()),
    };
    let (processes, note) = layout::processes(&all);
    import.origin.notes.extend(note);
    let mut ranks = add_tracks(&all, &processes, producer, &anchor, &mut import)?;
    import.begin_file(&input.name);

    let meanings = Meanings::new(&all, producer, &ranks, &mut import);
    let mut reader = Reader::new(library, &anchor, (&all, &meanings), &processes);
    ranks[0].command = reader.command();
    if producer == Producer::EzTrace && ranks.len() > 1 {
        match reader.align_clocks() {
            Ok(note) => import.origin.notes.extend(note),
            Err(warning) => import.warnings.push(warning),
        }
    }
    let mut trace = import.finish_fed(ranks, input.progress, |rank, to| reader.feed(rank, to))?;

    let lost_receives = reader.lost_receives.load(Relaxed);
    // Rankle's exports hold the warning of their source.
    if lost_receives > 0 && producer != Producer::Rankle {
        let who = if producer == Producer::EzTrace { "EZTrace" } else { "The trace" };
        trace.warn(format!(
            "{who} omits the completions of non-blocking receives ({lost_receives} here), so their \
             messages are unmatched and the waits for them are unknown."
        ));
    }
    Ok(trace)
}

fn check_definitions(
    all: &Definitions,
    end: End,
    anchor: &Anchor,
    import: &mut Import,
) -> Result<(), Error> {
    let name = &anchor.name;
    let fault = match end {
        End::Whole => None,
        End::Missing => Some(format!("{name}.def cannot be opened")),
        End::Cut(offset) => Some(format!("{name}.def is cut at byte {offset}")),
        End::Damaged(offset) => Some(format!("{name}.def is damaged at byte {offset}")),
    };
    let is_usable = all.ticks_per_s > 0 && !all.locations.is_empty();
    // Without the communicators and regions, MPI's time would pass for computation.
    if !is_usable || fault.is_some() && all.regions.is_empty() {
        let what = fault.unwrap_or_else(|| format!("{name}.def defines no clock or no location"));
        return Err(Error::new(
            what,
            "check that the tool finished writing it, and that it was copied whole",
        ));
    }
    if all.comm_locations.get(&PARADIGM_MPI).is_some_and(|it| it.len() > MAX_RANKS) {
        return Err(import.beyond_limit(&format!("{MAX_RANKS} ranks")));
    }
    if fault.is_some() {
        import.damage("Definitions are lost", 0);
    }
    import.warnings.extend(fault.map(|it| format!("{it}, so some names or ranks may be missing.")));
    Ok(())
}

fn add_tracks(
    all: &Definitions,
    processes: &[Process],
    producer: Producer,
    anchor: &Anchor,
    import: &mut Import,
) -> Result<Vec<RankLayout>, Error> {
    let teams = team_members(all);
    let mut ranks = Vec::new();
    for Process { host, locations } in processes {
        let mut threads = Vec::new();
        for &(location, kind) in locations {
            let name = all.locations.get(&location).map_or("", |it| all.string(it.name));
            let is_helper = kind == ThreadKind::Cpu && !threads.is_empty();
            let in_teams = is_helper && teams.as_ref().is_none_or(|it| it.contains(&location));
            let works_only_in_regions = in_teams || kind == ThreadKind::Gpu;
            let thread = match producer {
                Producer::Rankle => labels::thread_from(name),
                _ => {
                    Thread { name: name.into(), kind, in_teams, works_only_in_regions, work_ns: 0 }
                }
            };
            import.begin_file(&format!("{}/{location}.evt", anchor.name));
            threads.push((import.track()?, thread));
        }
        ranks.push(RankLayout { host: host.clone(), command: Vec::new(), threads });
    }
    Ok(ranks)
}

/// The locations in OpenMP's teams. `None` if there are parallel regions and the teams are not
/// defined, so that any thread may be in them.
fn team_members(all: &Definitions) -> Option<FxHashSet<u64>> {
    let threads = all.comm_locations.get(&PARADIGM_OPENMP).map_or(&[][..], |it| it);
    let teams = all.groups.values().filter(|group| group.paradigm == PARADIGM_OPENMP);
    let members = teams.flat_map(|team| &team.members).filter_map(|&it| threads.get(it as usize));
    let members: FxHashSet<_> = members.copied().collect();
    let has_parallel_regions = all.regions.values().any(|region| {
        region.role == REGION_ROLE_PARALLEL || all.string(region.name).starts_with("OpenMP ")
    });
    (!members.is_empty() || !has_parallel_regions).then_some(members)
}
