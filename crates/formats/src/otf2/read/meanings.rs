//! What the numbers in events stand for in the import.

use rankle_trace::{Counter, CounterId, CounterMode, Rank, SiteKind, Source};
use rustc_hash::FxHashMap;

use super::definitions::{Definitions, Region};
use super::events::Collective;
use super::{Producer, layout};
use crate::import::{Comm, Import, Name, NameId, Names, PlaceId, RankLayout, TrackId};
use crate::otf2::COUNT_ATTRIBUTE;
use crate::otf2::binding::constants::*;

#[derive(Clone, Copy)]
pub(super) struct Entered {
    /// `None` for a region that the tracer has made up.
    pub name: Option<NameId>,
    pub is_call: bool,
    /// For the body of a parallel region, where that is.
    pub parallel_at: Option<PlaceId>,
}

pub(super) struct Context {
    pub region: u32,
    pub place: PlaceId,
    pub parent: u32,
}

struct Members {
    /// `None` if it is each rank's own.
    comm: Option<Comm>,
    groups: [Vec<TrackId>; 2],
    /// The ranks of the second group, in ascending order.
    second_ranks: Vec<Option<Rank>>,
    has_global_members: bool,
}

pub(super) struct Meanings {
    pub regions: FxHashMap<u32, Entered>,
    pub contexts: FxHashMap<u32, Context>,
    pub sources: FxHashMap<u32, PlaceId>,
    /// By class or instance, each member's counter and scale.
    pub metrics: FxHashMap<u32, Vec<(CounterId, f64)>>,
    pub count_attribute: Option<u32>,
    pub unmeasured: NameId,
    pub joining: NameId,
    comms: FxHashMap<u32, Members>,
    /// By rank, its main thread and its `MPI_COMM_SELF`.
    ranks: Vec<(TrackId, Comm)>,
    producer: Producer,
}

fn source(all: &Definitions, function: &str, (file, line): (u32, u32)) -> Source {
    let known =
        |text: &str| (!text.is_empty() && !text.starts_with("<unknown")).then(|| text.into());
    let file = known(all.string(file));
    let line = (file.is_some() && line != 0 && line != UNDEFINED_UINT32).then_some(line);
    Source { function: known(function), file: file.filter(|_| line.is_some()), line }
}

fn is_wait(region: &Region, text: &str) -> bool {
    let roles = [
        REGION_ROLE_BARRIER,
        REGION_ROLE_IMPLICIT_BARRIER,
        REGION_ROLE_TASK_WAIT,
        REGION_ROLE_THREAD_WAIT,
    ];
    let of_pthreads = ["join", "barrier_wait", "cond_wait", "cond_timedwait", "mutex_lock"];
    roles.contains(&region.role)
        || text.strip_prefix("pthread_").is_some_and(|it| of_pthreads.contains(&it))
        || text.starts_with("OpenMP ") && text.to_ascii_lowercase().ends_with("barrier")
        || matches!(text, "MEASUREMENT OFF" | "TRACE BUFFER FLUSH")
}

fn entered(all: &Definitions, region: &Region, producer: Producer, names: &mut Names) -> Entered {
    let text = all.string(region.name);
    let mut name = Name::of(text);
    let is_compiled = matches!(region.paradigm, PARADIGM_COMPILER | PARADIGM_SAMPLING);
    let mut parallel_at = None;
    if producer == Producer::Rankle {
        name.category = all.string(region.description).into();
    } else if is_compiled && name.kind == SiteKind::Mpi && !text.starts_with("MPI_") {
        // The program's own routine, or a Fortran binding around the call.
        name = Name { kind: SiteKind::RegionBegin, text: text.into(), ..name };
    } else if name.kind == SiteKind::Mpi {
    } else if region.paradigm == PARADIGM_MPI && text.starts_with("MPI_") {
        name.kind = SiteKind::Mpi;
    } else if matches!(region.role, REGION_ROLE_FILE_IO | REGION_ROLE_FILE_IO_METADATA) {
        name.kind = SiteKind::FileIo;
    } else {
        let is_parallel =
            region.role == REGION_ROLE_PARALLEL || name.kind == SiteKind::ParallelBegin;
        let function = if is_compiled && !is_parallel { text } else { "" };
        name.place = names.place(source(all, function, (region.file, region.line)));
        // The line is the function's first, and not that of its calls.
        name.place_of_calls = names.place(source(all, function, (region.file, 0)));
        name.waits |= is_wait(region, text);
        if is_parallel {
            (name.kind, parallel_at) = (SiteKind::ParallelBegin, Some(name.place));
        }
    }
    let is_call = matches!(name.kind, SiteKind::Mpi | SiteKind::FileIo);
    let is_made_up =
        producer == Producer::EzTrace && matches!(text, "Working" | "EZTrace finalize");
    Entered { name: (!is_made_up).then(|| names.add(name)), is_call, parallel_at }
}

fn metrics(all: &Definitions, names: &mut Names) -> FxHashMap<u32, Vec<(CounterId, f64)>> {
    let mut counter = |number: &u32| {
        let member = all.metric_members.get(number)?;
        let mode = match member.mode {
            METRIC_ACCUMULATED_START | METRIC_ACCUMULATED_POINT => CounterMode::Total,
            METRIC_ACCUMULATED_LAST => CounterMode::Increase,
            _ => CounterMode::Level,
        };
        let (name, unit) = (all.string(member.name).into(), all.string(member.unit));
        let unit = if unit == "#" { String::new() } else { unit.into() };
        Some((names.counter(Counter { name, unit, mode }), member.scale))
    };
    let mut metrics: FxHashMap<u32, Vec<_>> = (all.metric_classes.iter())
        .map(|(&class, members)| (class, members.iter().map_while(&mut counter).collect()))
        .collect();
    for (&instance, class) in &all.classes_of_instances {
        let members = metrics.get(class).cloned().unwrap_or_default();
        metrics.insert(instance, members);
    }
    metrics
}

impl Meanings {
    pub fn new(
        all: &Definitions,
        producer: Producer,
        ranks: &[RankLayout],
        import: &mut Import,
    ) -> Self {
        let names = &mut import.names;
        let regions =
            all.regions.iter().map(|(&it, region)| (it, entered(all, region, producer, names)));
        let regions = regions.collect();
        let sources = all.sources.iter().map(|(&it, &at)| (it, names.place(source(all, "", at))));
        let sources = sources.collect();
        let contexts = all.contexts.iter().map(|(&number, it)| {
            let function = all.regions.get(&it.region).map_or("", |region| all.string(region.name));
            let at = all.sources.get(&it.source).copied().unwrap_or((UNDEFINED_UINT32, 0));
            let place = names.place(source(all, function, at));
            (number, Context { region: it.region, place, parent: it.parent })
        });
        let contexts = contexts.collect();
        let metrics = metrics(all, names);
        let is_count = |it: &(&u32, &u32)| all.string(*it.1) == COUNT_ATTRIBUTE;
        let count_attribute = all.attribute_names.iter().find(is_count).map(|it| *it.0);
        let [unmeasured, joining] =
            ["measurement off", "OpenMP join"].map(|it| names.add(Name::idle(it)));

        let main = |rank: &RankLayout| rank.threads.first().map_or(TrackId::UNKNOWN, |it| it.0);
        let track =
            |rank: &Option<Rank>| rank.map_or(TrackId::UNKNOWN, |it| main(&ranks[it.index()]));
        let comms = layout::comms(all, ranks.len()).map(|(number, it)| {
            let layout::Comm { communicator, is_self, has_global_members } = it;
            let groups = communicator.groups.each_ref().map(|it| it.iter().map(track).collect());
            let comm = (!is_self).then(|| import.communicator(groups.clone(), communicator.grid));
            let [_, mut second_ranks] = communicator.groups;
            second_ranks.sort_unstable();
            (number, Members { comm, groups, second_ranks, has_global_members })
        });
        let comms: FxHashMap<_, _> = comms.collect();
        let has_self = comms.values().any(|it| it.comm.is_none());
        let own =
            |main| has_self.then(|| import.communicator([vec![main], Vec::new()], Vec::new()));
        let ranks = ranks.iter().map(main).zip(ranks.iter().map(main).map(own));
        let ranks = ranks.map(|(main, own)| (main, own.unwrap_or_default())).collect();
        Self {
            regions,
            contexts,
            sources,
            metrics,
            count_attribute,
            unmeasured,
            joining,
            comms,
            ranks,
            producer,
        }
    }

    /// The communicator and the peer that one rank means, if the communicator is MPI's.
    #[inline]
    pub fn address(&self, rank: usize, comm: u32, peer: u32) -> Option<(Comm, TrackId)> {
        let Members { comm, groups, second_ranks, has_global_members } = self.comms.get(&comm)?;
        let Some(comm) = *comm else { return Some((self.ranks[rank].1, self.ranks[rank].0)) };
        let peer = if *has_global_members {
            self.ranks.get(peer as usize).map(|it| it.0)
        } else {
            let is_second = || second_ranks.binary_search(&Some(Rank(rank as u32))).is_ok();
            let other = usize::from(!second_ranks.is_empty() && !is_second());
            groups[other].get(peer as usize).copied()
        };
        Some((comm, peer.unwrap_or(TrackId::UNKNOWN)))
    }

    /// The number of a communicator's members, or of those in its first group.
    fn size(&self, comm: u32) -> u64 {
        self.comms.get(&comm).map_or(0, |it| it.groups[0].len() as u64).max(1)
    }

    /// Whether no rank of the job can leave it before all have entered.
    pub fn holds_all(&self, it: &Collective) -> bool {
        let kinds = [COLLECTIVE_OP_ALLREDUCE, COLLECTIVE_OP_ALLGATHER, COLLECTIVE_OP_ALLTOALL];
        self.size(it.comm) == self.ranks.len() as u64
            && (it.operation == COLLECTIVE_OP_BARRIER
                || kinds.contains(&it.operation) && it.sent_bytes > 0)
    }

    /// The rank's own share. Score-P counts a block once for each member that it goes to.
    pub fn own_bytes(&self, it: &Collective) -> u64 {
        let Collective { sent_bytes, received_bytes, .. } = *it;
        let both_bytes = sent_bytes.saturating_add(received_bytes);
        match it.operation {
            COLLECTIVE_OP_BCAST | COLLECTIVE_OP_SCATTER | COLLECTIVE_OP_SCATTERV => received_bytes,
            _ if self.producer != Producer::ScoreP => sent_bytes,
            COLLECTIVE_OP_ALLREDUCE | COLLECTIVE_OP_ALLGATHER | COLLECTIVE_OP_ALLGATHERV => {
                sent_bytes / self.size(it.comm)
            }
            COLLECTIVE_OP_SCAN => both_bytes / (self.size(it.comm) + 1),
            COLLECTIVE_OP_EXSCAN => both_bytes / (self.size(it.comm) - 1).max(1),
            _ => sent_bytes,
        }
    }
}
