//! A trace's messages, with the threads of their ends.

use std::io;

use rankle_trace::{ActionKind, Call, Matcher, Message, Rank, Trace};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Progress;

/// Visits every call, and every message once it is settled. An end's notes are threads.
pub(crate) fn messages<State>(
    trace: &Trace,
    progress: Progress,
    state: &mut State,
    mut on_call: impl FnMut(&mut State, Rank, &Call) -> io::Result<()>,
    mut on_message: impl FnMut(&mut State, &Message<u32>) -> io::Result<()>,
) -> io::Result<()> {
    let (mut matcher, mut result) = (Matcher::for_trace(trace), Ok(()));
    let mut settle = |state: &mut State, result: &mut io::Result<()>, message| {
        if result.is_ok() {
            *result = on_message(state, &message);
        }
    };
    trace.visit(progress, |rank, call| {
        if result.is_ok() {
            result = on_call(state, rank, call);
            matcher
                .observe_noted(rank, call, call.thread, &mut |it| settle(state, &mut result, it));
        }
    });
    matcher.finish(&mut |message| settle(state, &mut result, message));
    result
}

/// A message with both its ends. Ranks come with their threads.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Transfer {
    pub from: (u32, u32),
    pub to: (u32, u32),
    pub tag: i32,
    pub bytes: u64,
    /// The start of the sending call.
    pub sent_ns: u64,
    /// The end of the call that completes a non-blocking send, or else `sent_ns`.
    pub completed_ns: u64,
    /// The start of the call that posts the receive.
    pub posted_ns: u64,
    /// The end of the call that completes it.
    pub received_ns: u64,
}

/// A non-blocking send, whose end and whose receive can be seen in either order.
enum OpenSend {
    Started,
    Completed(u64),
    Received(Transfer),
}

/// Visits the messages that have both ends. Gives notes on what a format loses that has
/// only those, and no requests.
pub(crate) fn transfers<Visitor: FnMut(Transfer) -> io::Result<()>>(
    trace: &Trace,
    progress: Progress,
    visitor: Visitor,
) -> io::Result<Vec<String>> {
    let (mut state, mut left_out) = ((visitor, FxHashMap::default()), 0_u64);
    let mut starts_collectives = false;
    messages(
        trace,
        progress,
        &mut state,
        |(visitor, open), rank, call| {
            for (action, request) in
                call.actions.iter().filter_map(|it| Some((it, (rank, it.request?))))
            {
                match (action.kind, open.get(&request)) {
                    (ActionKind::Collective, _) => starts_collectives = true,
                    (ActionKind::Send, _) => drop(open.insert(request, OpenSend::Started)),
                    (ActionKind::Complete, Some(&OpenSend::Received(transfer))) => {
                        open.remove(&request);
                        visitor(Transfer { completed_ns: call.end_ns, ..transfer })?;
                    }
                    (ActionKind::Complete, Some(_)) => {
                        open.insert(request, OpenSend::Completed(call.end_ns));
                    }
                    _ => {}
                }
            }
            Ok(())
        },
        |(visitor, open), message| {
            let request = message.from.zip(message.send.and_then(|send| send.request));
            match (Transfer::of(message), request.and_then(|it| Some((it, open.remove(&it)?)))) {
                (None, _) => left_out += 1,
                (Some(transfer), Some((request, OpenSend::Started))) => {
                    open.insert(request, OpenSend::Received(transfer));
                }
                (Some(transfer), Some((_, OpenSend::Completed(completed_ns)))) => {
                    visitor(Transfer { completed_ns, ..transfer })?;
                }
                (Some(transfer), _) => visitor(transfer)?,
            }
            Ok(())
        },
    )?;
    let (mut visitor, open) = state;
    for send in open.into_values() {
        if let OpenSend::Received(transfer) = send {
            visitor(transfer)?;
        }
    }
    let notes = [
        (left_out > 0)
            .then(|| format!("Messages of which only one end is known are left out: {left_out}.")),
        starts_collectives.then(|| {
            "The ends of non-blocking collectives are left out, and so are the waits for them."
                .into()
        }),
    ];
    Ok(notes.into_iter().flatten().collect())
}

impl Transfer {
    fn of(message: &Message<u32>) -> Option<Self> {
        let (send, receive) = message.send.zip(message.receive)?;
        Some(Self {
            from: (message.from?.0, send.note),
            to: (message.to?.0, receive.end_note),
            tag: message.tag?,
            bytes: send.bytes,
            sent_ns: send.start_ns,
            completed_ns: send.start_ns,
            posted_ns: receive.posted_ns,
            received_ns: receive.end_ns?,
        })
    }
}
