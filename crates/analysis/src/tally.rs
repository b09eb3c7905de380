//! The pass over all ranks together, and the sums that it leaves.

use std::ops::Range;

use rankle_trace::{
    ActionKind, Call, CallKind, CommId, Gap, Matcher, Message, Rank, SiteId, Summed,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::codes::Role;
use crate::crew::Wire;
use crate::messages::MessageTally;
use crate::regions::RegionTally;
use crate::rounds::{Owners, Rounds};
use crate::steps::{Subject, part_within};

const TIGHT_POLLING_NS: u64 = 5_000;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct SiteTally {
    pub count: u64,
    pub time_ns: u64,
    pub bytes: u64,
    /// Whether the trace does not tell them.
    pub lacks_bytes: bool,
    /// When its last collective began, and on which communicator.
    pub last_collective: Option<(u64, u32)>,
}

impl SiteTally {
    pub fn merge(&mut self, other: &Self) {
        add(&mut self.count, other.count);
        add(&mut self.time_ns, other.time_ns);
        add(&mut self.bytes, other.bytes);
        self.lacks_bytes |= other.lacks_bytes;
        self.last_collective = self.last_collective.max(other.last_collective);
    }

    /// That of its last collective.
    pub fn comm(&self) -> Option<CommId> {
        self.last_collective.map(|(_, comm)| CommId(comm))
    }

    fn note_collective(&mut self, call: &Call, comm: Option<CommId>) {
        self.last_collective = self.last_collective.max(comm.map(|comm| (call.start_ns, comm.0)));
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct RankTally {
    /// On the main thread.
    pub mpi_ns: u64,
    /// The same, within the rank's span.
    pub mpi_in_span_ns: u64,
    /// The part of that in calls which move no data between ranks.
    pub not_transfer_in_span_ns: u64,
    pub file_io_in_span_ns: u64,
    pub idle_in_span_ns: u64,
    /// With MPI-IO.
    pub all_io_in_span_ns: u64,
    /// In point-to-point messages.
    pub sent_bytes: u64,
    pub other_threads_mpi_ns: u64,
    /// The main thread's time in loops that poll so often that work and waiting blur.
    pub tight_polling_ns: u64,
    /// The last that is known of the rank.
    pub last_ns: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct IoTally {
    /// Time in waits that completed nothing but file requests.
    pub wait_ns: u64,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// The sites that posted the file requests in flight.
    #[serde(skip)]
    posted: FxHashMap<(Rank, u64), SiteId>,
}

impl IoTally {
    fn merge(&mut self, other: &Self) {
        add(&mut self.wait_ns, other.wait_ns);
        add(&mut self.read_bytes, other.read_bytes);
        add(&mut self.written_bytes, other.written_bytes);
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tally {
    pub sites: Vec<SiteTally>,
    pub ranks: Vec<RankTally>,
    pub io: IoTally,
    pub file_io: IoTally,
    pub messages: MessageTally,
    pub regions: RegionTally,
    pub gaps: Vec<Gap>,
    is_imported: bool,
    /// Where the ends of messages cannot be paired, counting both would count each twice.
    counts_only_sends: bool,
}

/// Follows the pass, and may note with each call what it wants to know again with its messages.
pub(crate) trait Listener {
    type Note: Copy + Default + Wire;

    fn call(&mut self, rank: Rank, call: &Call) -> Self::Note;
    fn message(&mut self, message: &Message<Self::Note>);
    /// All members call it together, once all ranks have been read up to `level_ns`.
    fn end_round(&mut self, _level_ns: Option<u64>) {}
}

impl Listener for () {
    type Note = ();

    fn call(&mut self, _: Rank, _: &Call) {}
    fn message(&mut self, _: &Message) {}
}

/// Whether an MPI function may move data between ranks. Those that make communicators and windows
/// only set up.
pub(crate) fn moves_data(call: &str) -> bool {
    let sets_up = ["MPI_Comm_", "MPI_Intercomm_", "MPI_Cart_", "MPI_Graph_", "MPI_Dist_graph_"];
    let makes_window = ["MPI_Win_create", "MPI_Win_allocate", "MPI_Win_free"];
    !matches!(CallKind::of(call), CallKind::Lifetime | CallKind::Io)
        && !sets_up.iter().chain(&makes_window).any(|start| call.starts_with(start))
}

/// A checksum does not vouch for a file's author, so no sum may overflow.
pub(crate) fn add(sum: &mut u64, amount: u64) {
    *sum = sum.saturating_add(amount);
}

impl Tally {
    pub fn of(
        subject: Subject,
        listener: &mut impl Listener,
        mut progress: impl FnMut(f64),
    ) -> Self {
        let Subject { trace, codes, spans, crew } = subject;
        let rank_tally = |process: &Option<rankle_trace::Process>| RankTally {
            last_ns: process.as_ref().map_or(0, |process| process.last_ns),
            ..RankTally::default()
        };
        let mut tally = Self {
            sites: vec![SiteTally::default(); trace.sites().len()],
            ranks: trace.processes().iter().map(rank_tally).collect(),
            io: IoTally::default(),
            file_io: IoTally::default(),
            messages: MessageTally::new(trace.processes().len()),
            regions: RegionTally::new(subject),
            gaps: Vec::new(),
            is_imported: trace.origin().is_some(),
            counts_only_sends: trace.lacks().arrivals,
        };
        let transfers: Vec<_> = trace.sites().iter().map(|site| moves_data(&site.call)).collect();
        let owners = Owners::new(crew, trace.processes().len());
        let (mut matcher, mut rounds) = (Matcher::for_trace(trace), Rounds::new(trace, &owners));
        matcher.own = owners.own.clone();
        loop {
            let reading = rounds.read(|rank, call| {
                let (meaning, span) = (codes.of(call.site), &spans.by_rank[rank.index()]);
                let role = meaning.role;
                tally.regions.observe(rank, call, meaning);
                tally.add_time(rank, call, (role, transfers[call.site.index()]), span);
                tally.add_data(rank, call, role);
                call.summed.iter().for_each(|summed| tally.add_summed(rank, (call, role), summed));
                let note = listener.call(rank, call);
                matcher.observe_noted(rank, call, note, &mut |it| tally.add_message(&it, listener));
            });
            let mut parcels = Vec::from_iter((0..crew.size).map(|_| (reading, Vec::new())));
            matcher.passed.drain(..).for_each(|send| parcels[owners.of(send.to())].1.push(send));
            let (readings, sends): (Vec<_>, Vec<_>) = crew.swap(parcels).into_iter().unzip();
            for send in sends.into_iter().flatten() {
                matcher.take_in(send, &mut |it| tally.add_message(&it, listener));
            }
            let Some(level_ns) = rounds.end(&readings) else { break };
            listener.end_round(Some(level_ns));
            progress(rounds.done());
        }
        matcher.finish(&mut |message| tally.add_message(&message, listener));
        listener.end_round(None);
        tally.regions.finish();
        crew.merged(Self { gaps: rounds.gaps(), ..tally }, Self::merge)
    }

    /// Each rank's calls were seen by one of the two, and its messages by either.
    fn merge(&mut self, other: Self) {
        self.sites.iter_mut().zip(&other.sites).for_each(|(own, more)| own.merge(more));
        for (own, more) in self.ranks.iter_mut().zip(other.ranks) {
            for (sum, more) in [
                (&mut own.mpi_ns, more.mpi_ns),
                (&mut own.mpi_in_span_ns, more.mpi_in_span_ns),
                (&mut own.not_transfer_in_span_ns, more.not_transfer_in_span_ns),
                (&mut own.file_io_in_span_ns, more.file_io_in_span_ns),
                (&mut own.idle_in_span_ns, more.idle_in_span_ns),
                (&mut own.all_io_in_span_ns, more.all_io_in_span_ns),
                (&mut own.sent_bytes, more.sent_bytes),
                (&mut own.other_threads_mpi_ns, more.other_threads_mpi_ns),
                (&mut own.tight_polling_ns, more.tight_polling_ns),
            ] {
                add(sum, more);
            }
            own.last_ns = own.last_ns.max(more.last_ns);
        }
        self.io.merge(&other.io);
        self.file_io.merge(&other.file_io);
        self.messages.merge(&other.messages);
        self.regions.merge(&other.regions);
        self.gaps.extend(other.gaps);
    }

    #[inline]
    fn add_time(
        &mut self,
        rank: Rank,
        call: &Call,
        (role, is_transfer): (Role, bool),
        span: &Range<u64>,
    ) {
        let (site, rank) = (&mut self.sites[call.site.index()], &mut self.ranks[rank.index()]);
        // Some tools show one worker on two rows, so only the main one's idle time counts.
        if call.thread == 0 || role != Role::Idle {
            add(&mut site.count, call.count);
            add(&mut site.time_ns, call.busy_ns);
        }
        if call.thread == 0 || !self.is_imported {
            rank.last_ns = rank.last_ns.max(call.end_ns);
        }
        let in_span_ns = part_within(call.busy_ns, &call.time(), span);
        if role.is_io() && call.thread == 0 {
            add(&mut rank.all_io_in_span_ns, in_span_ns);
        }
        if role == Role::FileIo {
            add(&mut rank.file_io_in_span_ns, if call.thread == 0 { in_span_ns } else { 0 });
        } else if role == Role::Idle {
            add(&mut rank.idle_in_span_ns, if call.thread == 0 { in_span_ns } else { 0 });
        } else if call.thread == 0 {
            if call.count > 1
                && call.detail.is_whole()
                && (call.end_ns - call.start_ns) / call.count < TIGHT_POLLING_NS
            {
                add(&mut rank.tight_polling_ns, call.end_ns - call.start_ns);
            }
            add(&mut rank.mpi_ns, call.busy_ns);
            add(&mut rank.mpi_in_span_ns, in_span_ns);
            add(&mut rank.not_transfer_in_span_ns, if is_transfer { 0 } else { in_span_ns });
        } else {
            add(&mut rank.other_threads_mpi_ns, call.busy_ns);
        }
    }

    /// Data is charged to the call that asked for it, never to the one that waited for it.
    #[inline]
    fn add_data(&mut self, rank: Rank, call: &Call, role: Role) {
        let mut file_requests_ended = 0;
        let io = if role == Role::FileIo { &mut self.file_io } else { &mut self.io };
        for action in &call.actions {
            let mut site = call.site;
            let io_bytes = match action.kind {
                ActionKind::Collective => {
                    self.sites[site.index()].note_collective(call, action.comm);
                    None
                }
                ActionKind::OneSided => None,
                ActionKind::Read => Some(&mut io.read_bytes),
                ActionKind::Write => Some(&mut io.written_bytes),
                _ => continue,
            };
            if let Some(io_bytes) = io_bytes {
                add(io_bytes, action.bytes);
                match action.request.map(|request| (rank, request)) {
                    Some(key) if role == Role::MpiIo => drop(io.posted.insert(key, site)),
                    Some(key) => {
                        site = io.posted.remove(&key).unwrap_or(site);
                        file_requests_ended += 1;
                    }
                    None => {}
                }
            }
            add(&mut self.sites[site.index()].bytes, action.bytes);
        }
        if file_requests_ended > 0 && file_requests_ended == call.actions.len() {
            add(&mut self.io.wait_ns, call.busy_ns);
        }
    }

    fn add_summed(
        &mut self,
        rank: Rank,
        (call, role): (&Call, Role),
        &Summed { action, count }: &Summed,
    ) {
        let site = &mut self.sites[call.site.index()];
        let io = if role == Role::FileIo { &mut self.file_io } else { &mut self.io };
        add(&mut site.bytes, action.bytes);
        match action.kind {
            ActionKind::Send => {
                add(&mut self.ranks[rank.index()].sent_bytes, action.bytes);
                self.messages.count(Some(rank).zip(action.peer.rank()), count, action.bytes);
            }
            ActionKind::Collective => site.note_collective(call, action.comm),
            ActionKind::Read => add(&mut io.read_bytes, action.bytes),
            ActionKind::Write => add(&mut io.written_bytes, action.bytes),
            _ => {}
        }
    }

    #[inline]
    fn add_message<L: Listener>(&mut self, message: &Message<L::Note>, listener: &mut L) {
        listener.message(message);
        let sent_bytes = message.send.map(|send| send.bytes);
        let received_bytes = message.receive.and_then(|receive| receive.bytes);
        if let Some((send, from)) = message.send.zip(message.from) {
            add(&mut self.ranks[from.index()].sent_bytes, send.bytes);
            add(&mut self.sites[send.site.index()].bytes, send.bytes);
        }
        if let Some(receive) = message.receive {
            add(
                &mut self.sites[receive.site.index()].bytes,
                received_bytes.or(sent_bytes).unwrap_or(0),
            );
        }
        if sent_bytes.is_some() || !self.counts_only_sends {
            self.messages.add(message, sent_bytes.or(received_bytes).unwrap_or(0));
        }
    }
}
