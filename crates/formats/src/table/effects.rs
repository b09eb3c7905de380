//! A call's effects as text, such as `send comm=0 peer=1 tag=7 bytes=8 request=3|complete request=2`.

use std::fmt::Write;

use rankle_trace::format::calls::{ANY_PEER, RawAction};
use rankle_trace::{Action, ActionKind, Call, Peer};

/// No rank has this number.
const UNKNOWN_PEER: i32 = i32::MAX;

const WORDS: [(&str, ActionKind); 11] = [
    ("send", ActionKind::Send),
    ("post", ActionKind::PostReceive),
    ("receive", ActionKind::Receive),
    ("probe", ActionKind::Probe),
    ("collective", ActionKind::Collective),
    ("one_sided", ActionKind::OneSided),
    ("read", ActionKind::Read),
    ("write", ActionKind::Write),
    ("complete", ActionKind::Complete),
    ("cancel", ActionKind::Cancel),
    ("copy", ActionKind::Copy),
];

pub(super) fn write(call: &Call, text: &mut String) -> std::fmt::Result {
    for action in &call.actions {
        let word = WORDS.iter().find(|it| it.1 == action.kind).map_or("", |it| it.0);
        text.extend([if text.is_empty() { "" } else { "|" }, word]);
        if let Some(comm) = action.comm {
            write!(text, " comm={}", comm.0)?;
        }
        match action.peer {
            Peer::None => {}
            Peer::Any => text.push_str(" peer=any"),
            Peer::Unknown => text.push_str(" peer=?"),
            Peer::Rank(rank) => write!(text, " peer={}", rank.0)?,
        }
        if let Some(tag) = action.tag {
            write!(text, " tag={tag}")?;
        }
        match action.bytes {
            0 => {}
            Action::UNKNOWN_BYTES => text.push_str(" bytes=?"),
            bytes => write!(text, " bytes={bytes}")?,
        }
        if let Some(request) = action.request {
            write!(text, " request={request}")?;
        }
    }
    if !call.team_ns.is_empty() {
        text.push_str(if text.is_empty() { "team_ns" } else { "|team_ns" });
    }
    call.team_ns.iter().try_for_each(|work_ns| write!(text, " {work_ns}"))
}

/// Undoes [`write`], and gives communicators the numbers that `comm_number` has for them.
pub(super) fn parse(
    text: &str,
    mut comm_number: impl FnMut(u32) -> u32,
    actions: &mut Vec<RawAction>,
) -> Option<()> {
    for effect in text.split('|') {
        let mut words = effect.split_whitespace();
        let kind = match words.next() {
            None => continue,
            Some("team_ns") => {
                for work_ns in words {
                    actions.push(RawAction::thread_work(work_ns.parse().ok()?));
                }
                continue;
            }
            Some(word) => WORDS.iter().find(|it| it.0 == word)?.1,
        };
        let mut action = RawAction::new(kind);
        for word in words {
            match word.split_once('=')? {
                ("comm", comm) => action.comm = comm_number(comm.parse().ok()?),
                ("peer", "any") => action.peer = ANY_PEER,
                ("peer", "?") => action.peer = UNKNOWN_PEER,
                ("peer", rank) => action.peer = rank.parse().ok().filter(|&rank| rank >= 0)?,
                ("tag", tag) => action.tag = tag.parse().ok()?,
                ("bytes", "?") => action.bytes = Action::UNKNOWN_BYTES,
                ("bytes", bytes) => action.bytes = bytes.parse().ok()?,
                ("request", request) => action.request = request.parse().ok()?,
                _ => return None,
            }
        }
        actions.push(action);
    }
    Some(())
}
