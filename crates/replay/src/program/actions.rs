//! Turns the actions of a call into what its step starts and waits for.

use rankle_trace::{Action, ActionKind, Rank, SiteId, Trace};

use super::{Channel, Line, Meetings, MessageId, Messages, Seat, Sending, Start, Wait};
use crate::meaning::{Class, Meanings, Mode};
use crate::{Lack, Trouble, Troubles};

/// All ranks together read at most so many calls ahead.
const MAX_CALLS_AHEAD: usize = 1 << 22;

/// What a request stands for.
#[derive(Clone, Copy, Default)]
pub(super) enum Request {
    #[default]
    Nothing,
    Send(MessageId),
    Receive(MessageId),
    /// A receive whose source is not known yet, and when it was posted.
    Unmatched(u64),
    Seat(Seat),
}

/// The send of an `MPI_Isendrecv` shares its request with the receive, and is kept with this bit.
const TWIN: u64 = 1 << 63;

/// The call that an action belongs to.
#[derive(Clone, Copy)]
struct Caller {
    site: SiteId,
    class: Class,
    at_ns: u64,
    is_main: bool,
}

pub(super) struct Translator<'a, 'b, M, G> {
    pub trace: &'a Trace,
    pub rank: Rank,
    pub line: &'b mut Line<'a>,
    pub messages: &'b mut Messages<M>,
    pub meetings: &'b mut Meetings<'a, G>,
    pub troubles: &'b mut Troubles,
    pub meanings: &'b Meanings,
}

impl<M: Default, G: Default> Translator<'_, '_, M, G> {
    #[inline(always)]
    pub fn translate(&mut self, meets_at_the_end: bool) {
        let step = &self.line.step;
        let own =
            Caller { site: step.site, class: step.class, at_ns: step.start_ns, is_main: true };
        if self.line.script.others().is_empty() {
            self.add_own(own);
        } else {
            self.add_with_others(own);
        }
        if own.class == Class::Finalize && meets_at_the_end {
            self.meet(own, Some(Meetings::<G>::EVERYONE), None);
        }
    }

    #[inline(always)]
    fn add_own(&mut self, own: Caller) {
        for index in 0..self.line.call().actions.len() {
            let action = self.line.call().actions[index];
            self.add(own, &action);
        }
    }

    #[inline(never)]
    fn add_with_others(&mut self, own: Caller) {
        let others = self.line.script.others().iter().flat_map(|call| {
            let (site, class) = (call.site, self.meanings.class(call.site));
            let caller = Caller { site, class, at_ns: call.start_ns, is_main: false };
            call.actions.iter().map(move |action| (caller, *action))
        });
        let own = self.line.call().actions.iter().map(|action| (own, *action));
        let mut actions = Vec::from_iter(others.chain(own));
        let is_in_mpi =
            |it: &Caller| !it.is_main && !matches!(it.class, Class::Io { .. } | Class::Mark);
        self.troubles.has_other_threads |= actions.iter().any(|(caller, _)| is_in_mpi(caller));
        actions.sort_by_key(|(caller, _)| caller.at_ns);
        actions.iter().for_each(|(caller, action)| self.add(*caller, action));
    }

    #[inline(always)]
    fn add(&mut self, caller: Caller, action: &Action) {
        let comm = action.comm.map(|comm| comm.0);
        match action.kind {
            ActionKind::Send => self.send(caller, action),
            ActionKind::PostReceive => self.post_request(caller, action),
            ActionKind::Receive | ActionKind::Complete => self.complete(caller, action),
            ActionKind::Cancel => self.cancel(action),
            ActionKind::Probe => self.probe(caller, action),
            ActionKind::Collective => self.meet(caller, comm, Some(action)),
            ActionKind::OneSided => {
                let start = action.peer.rank().map(|to| Start::OneSided(to, action.bytes));
                self.line.step.starts.extend(start.map(|start| (start, caller.at_ns)));
            }
            ActionKind::Read | ActionKind::Write => {
                let is_collective = caller.class == Class::Io { is_collective: true };
                if is_collective && action.request.is_none() && comm.is_some() {
                    self.meet(caller, comm, None);
                }
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn wait(&mut self, waits: bool, wait: Wait) {
        let step = &mut self.line.step;
        if waits { &mut step.waits } else { &mut step.dropped }.push(wait);
    }

    #[cold]
    fn lack(&mut self, caller: Caller, lack: Lack) {
        let step = &mut self.line.step;
        let is_new = caller.is_main && step.class != Class::Kept;
        let trouble = Trouble { rank: self.rank, site: caller.site, at_ns: caller.at_ns, lack };
        self.troubles.add(trouble, if is_new { step.busy_ns } else { 0 });
        step.class = if is_new { Class::Kept } else { step.class };
    }

    /// The other side, and the channel of a message from it.
    #[inline(always)]
    fn channel(&self, action: &Action) -> Option<Channel> {
        let from = action.peer.rank().filter(|it| self.trace.processes()[it.index()].is_some())?;
        Some(Channel { from, comm: action.comm?.0, tag: action.tag? })
    }

    #[inline(always)]
    fn send(&mut self, caller: Caller, action: &Action) {
        let Some(back) = self.channel(action) else {
            return self.lack(caller, Lack::Receive(action.peer.rank()));
        };
        let (mode, blocks) = match caller.class {
            Class::Transfer { mode, blocks } => (mode, blocks),
            _ => (Mode::Unattended { parts: 1 }, false),
        };
        let sending =
            Sending { site: caller.site, at_ns: caller.at_ns, size_bytes: action.bytes, mode };
        let message = self.messages.send(back.from, Channel { from: self.rank, ..back }, sending);
        self.line.step.starts.push((Start::Send(message), caller.at_ns));
        match action.request.filter(|_| !self.trace.lacks().requests) {
            Some(request) => {
                let twin = if self.meanings.has_twins { TWIN } else { 0 };
                self.begin_request(request | twin, Request::Send(message));
            }
            None => self.wait(caller.is_main && blocks, Wait::Sent(message)),
        }
    }

    #[inline(always)]
    fn post(&mut self, channel: Channel, at_ns: u64) -> MessageId {
        let probed = self.line.probed.iter().position(|&it| self.messages[it].channel == channel);
        let message = match probed {
            Some(at) => self.line.probed.swap_remove(at),
            None => self.messages.receive(self.rank, channel),
        };
        self.messages[message].posted_ns = Some(at_ns);
        self.line.step.starts.push((Start::Post(message), at_ns));
        message
    }

    #[inline(always)]
    fn post_request(&mut self, caller: Caller, action: &Action) {
        let Some(request) = action.request else { return };
        let mut channel = self.channel(action);
        if channel.is_none() || self.meanings.has_cancels {
            channel = self.channel_in_the_end(request, channel);
        }
        // It takes over the message that a matched probe found.
        if self.line.requests.get(request).is_some() {
            return;
        }
        let receive = channel.map(|channel| self.post(channel, caller.at_ns));
        self.line
            .requests
            .insert(request, receive.map_or(Request::Unmatched(caller.at_ns), Request::Receive));
        if let Some(message) = receive.filter(|_| caller.class == Class::Probe) {
            self.wait(caller.is_main, Wait::Probed(message));
        }
    }

    /// A receive from any source joins its channel now, and a cancelled one never does.
    #[inline(never)]
    fn channel_in_the_end(&mut self, request: u64, posted: Option<Channel>) -> Option<Channel> {
        let max_calls = (MAX_CALLS_AHEAD / self.trace.processes().len()).clamp(32, 1 << 14);
        match self.line.script.end_of(request, max_calls) {
            Some(end) if end.kind == ActionKind::Cancel => None,
            Some(end) if end.kind == ActionKind::Receive => self.channel(&end),
            _ => posted,
        }
    }

    #[inline(always)]
    fn complete(&mut self, caller: Caller, action: &Action) {
        // `MPI_Request_free` ends a request too, and does not wait.
        let (waits, has_arrived) =
            (caller.is_main && caller.class != Class::Setup, action.kind == ActionKind::Receive);
        match self.end_request(action, 0) {
            Request::Receive(message) => self.wait(waits && has_arrived, Wait::Received(message)),
            Request::Send(message) => self.wait(waits, Wait::Sent(message)),
            Request::Seat(seat) => self.wait(waits, Wait::Met(seat)),
            Request::Unmatched(posted_ns) if has_arrived => self.receive(caller, action, posted_ns),
            _ if has_arrived => self.receive(caller, action, caller.at_ns),
            _ => {}
        }
        if self.meanings.has_twins
            && let Request::Send(message) = self.end_request(action, TWIN)
        {
            self.wait(waits, Wait::Sent(message));
        }
    }

    #[inline(always)]
    fn receive(&mut self, caller: Caller, action: &Action, posted_ns: u64) {
        let Some(channel) = self.channel(action) else {
            return self.lack(caller, Lack::Send(action.peer.rank()));
        };
        let message = self.post(channel, posted_ns);
        self.wait(caller.is_main, Wait::Received(message));
    }

    /// Another tool may use a request's number again without having ended it.
    #[inline(always)]
    fn begin_request(&mut self, request: u64, meaning: Request) {
        match self.line.requests.get(request) {
            Some(known) => *known = meaning,
            None => self.line.requests.insert(request, meaning),
        }
    }

    #[inline(always)]
    fn end_request(&mut self, action: &Action, twin: u64) -> Request {
        action
            .request
            .and_then(|request| self.line.requests.remove(request | twin))
            .unwrap_or_default()
    }

    #[cold]
    fn cancel(&mut self, action: &Action) {
        for twin in [0, TWIN] {
            if let Request::Send(message) | Request::Receive(message) =
                self.end_request(action, twin)
            {
                self.messages.withdraw(message);
                self.wait(false, Wait::Sent(message));
            }
        }
    }

    #[inline(never)]
    fn probe(&mut self, caller: Caller, action: &Action) {
        let Some(channel) = self.channel(action) else {
            return self.lack(caller, Lack::Send(action.peer.rank()));
        };
        let known =
            self.line.probed.iter().copied().find(|&it| self.messages[it].channel == channel);
        let message = known.unwrap_or_else(|| self.messages.receive(self.rank, channel));
        self.line.probed.extend(known.is_none().then_some(message));
        self.wait(caller.is_main, Wait::Probed(message));
    }

    #[inline(never)]
    fn meet(&mut self, caller: Caller, comm: Option<u32>, action: Option<&Action>) {
        let collective = match caller.class {
            Class::Collective(collective) => Some(collective),
            Class::Fence => Some(rankle_topology::schedule::Collective::Barrier),
            Class::Transfer { .. } => Some(self.meanings.unnamed_collective),
            _ => None,
        };
        let root = action.and_then(|action| action.peer.rank());
        let Some(seat) = comm.and_then(|it| self.meetings.join((it, self.rank), collective, root))
        else {
            return self.lack(caller, Lack::Members);
        };
        self.meetings[seat.meeting].is_blocking = self.meanings.is_blocking_collective(caller.site);
        let size_bytes = action.map_or(0, |action| action.bytes);
        self.line.step.starts.push((Start::Enter(seat, size_bytes), caller.at_ns));
        match action.and_then(|action| action.request) {
            Some(request) => self.begin_request(request, Request::Seat(seat)),
            None => self.wait(caller.is_main, Wait::Met(seat)),
        }
    }
}
