//! One rank's calls, with a view ahead.

use std::collections::VecDeque;

use rankle_trace::{Action, ActionKind, Call, Cursor, Gap};
use rustc_hash::FxHashMap;

use crate::overlap::Overlapped;

/// The most calls of other threads in one step. The main thread's call may be waiting for any.
const MAX_OTHERS: usize = 256;
const MAX_OTHERS_IN_CALL: usize = 1 << 16;

pub(crate) enum Source<'a> {
    Plain(Cursor<'a>),
    Overlapped(Box<Overlapped<'a>>),
}

impl Source<'_> {
    #[inline(always)]
    fn advance(&mut self) -> Option<&Call> {
        match self {
            Self::Plain(cursor) => cursor.advance(),
            Self::Overlapped(calls) => calls.advance(),
        }
    }

    #[inline(always)]
    fn current(&self) -> &Call {
        match self {
            Self::Plain(cursor) => cursor.current(),
            Self::Overlapped(calls) => &calls.current,
        }
    }
}

/// The calls that have been read early.
#[derive(Default)]
struct Ahead {
    calls: VecDeque<Call>,
    /// How the requests end that end in them.
    ends: FxHashMap<u64, Action>,
    /// The current call, where the source has moved on.
    held: Option<Call>,
    others: Vec<Call>,
}

pub(crate) struct Script<'a> {
    source: Source<'a>,
    has_threads: bool,
    is_read: bool,
    /// Most ranks never need it.
    ahead: Option<Box<Ahead>>,
}

fn ends_of(call: &Call) -> impl Iterator<Item = (u64, Action)> {
    let ends = call.actions.iter().filter(|action| {
        matches!(action.kind, ActionKind::Receive | ActionKind::Cancel | ActionKind::Complete)
    });
    ends.filter_map(|action| Some((action.request?, *action)))
}

impl<'a> Script<'a> {
    pub fn new(source: Source<'a>, has_threads: bool) -> Self {
        Self { source, has_threads, is_read: false, ahead: has_threads.then(Box::default) }
    }

    /// Moves to the main thread's next call, and says whether there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> bool {
        match self.ahead {
            None => self.source.advance().is_some(),
            Some(_) => self.advance_with_view(),
        }
    }

    fn advance_with_view(&mut self) -> bool {
        let ahead = self.ahead.get_or_insert_default();
        ahead.held = None;
        ahead.others.clear();
        if ahead.calls.is_empty() && !self.has_threads {
            return !self.is_read && self.source.advance().is_some();
        }
        loop {
            let has_next =
                self.ahead.as_ref().is_some_and(|it| !it.calls.is_empty()) || self.read();
            let ahead = self.ahead.get_or_insert_default();
            let is_wanted = |next: &Call| {
                ahead.held.as_ref().is_none_or(|own| next.thread != 0 && next.start_ns < own.end_ns)
            };
            let is_wanted = has_next && ahead.calls.front().is_some_and(is_wanted);
            let Some(call) = is_wanted.then(|| ahead.calls.pop_front()).flatten() else {
                return ahead.held.is_some();
            };
            ends_of(&call).for_each(|(request, _)| _ = ahead.ends.remove(&request));
            match call.thread {
                0 => ahead.held = Some(call),
                _ => ahead.others.push(call),
            }
            let max_others = if ahead.held.is_some() { MAX_OTHERS_IN_CALL } else { MAX_OTHERS };
            if let Some(last) = ahead.others.last().filter(|_| ahead.others.len() >= max_others) {
                // A step without a call carries them, where the main thread computes for long.
                let (start_ns, end_ns) = (last.start_ns, last.start_ns);
                ahead.held.get_or_insert(Call { start_ns, end_ns, ..Call::default() });
                return true;
            }
        }
    }

    fn read(&mut self) -> bool {
        let ahead = self.ahead.get_or_insert_default();
        let call = if self.is_read { None } else { self.source.advance() };
        ahead.ends.extend(call.into_iter().flat_map(ends_of));
        ahead.calls.extend(call.cloned());
        self.is_read = call.is_none();
        !self.is_read
    }

    /// Makes this the current call, after the last.
    pub fn end_with(&mut self, call: Call) {
        self.ahead.get_or_insert_default().held = Some(call);
    }

    #[inline(always)]
    pub fn call(&self) -> &Call {
        let held = self.ahead.as_ref().and_then(|ahead| ahead.held.as_ref());
        held.unwrap_or_else(|| self.source.current())
    }

    /// The other threads' calls since the main thread's call before.
    #[inline(always)]
    pub fn others(&self) -> &[Call] {
        self.ahead.as_ref().map_or(&[], |ahead| &ahead.others)
    }

    /// How a request ends, if that is within `max_calls`.
    pub fn end_of(&mut self, request: u64, max_calls: usize) -> Option<Action> {
        let ahead = self.ahead.get_or_insert_default();
        ahead.held.get_or_insert_with(|| self.source.current().clone());
        loop {
            let ahead = self.ahead.as_ref()?;
            if let Some(end) = ahead.ends.get(&request) {
                return Some(*end);
            }
            if ahead.calls.len() >= max_calls || !self.read() {
                return None;
            }
        }
    }

    pub fn gaps(&self) -> &[Gap] {
        match &self.source {
            Source::Plain(cursor) => cursor.gaps(),
            Source::Overlapped(calls) => calls.cursor.gaps(),
        }
    }
}
