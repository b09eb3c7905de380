//! What Rankle's own exports hold beyond slices, as text that a person can read in a viewer.

use std::fmt::Write;

use rankle_trace::{Action, ActionKind, Communicator, CounterMode, Peer, Rank};

/// The category of instants that describe the trace. Their names follow.
pub(super) const NOTE: &str = "rankle.note";
/// The first event of all. Its text is the [`remark`](crate::remark).
pub(super) const TRACE: &str = "Rankle trace";
/// They count from 0, in the order in which they come.
pub(super) const COMMUNICATOR: &str = "communicator";
/// Its text is the host, and then the command, with one word to a line.
pub(super) const START: &str = "process start";
pub(super) const END: &str = "process end";

/// The category of samples. Their text has one frame to a line, the innermost first.
pub(super) const SAMPLE: &str = "rankle.sample";
/// The category of the arrows of messages. They are for the eye: the calls' actions say it all.
pub(super) const MESSAGE: &str = "rankle.message";

const ACTIONS: [(ActionKind, &str); 10] = [
    (ActionKind::Send, "send"),
    (ActionKind::PostReceive, "post"),
    (ActionKind::Receive, "receive"),
    (ActionKind::Probe, "probe"),
    (ActionKind::Collective, "collective"),
    (ActionKind::OneSided, "one-sided"),
    (ActionKind::Read, "read"),
    (ActionKind::Write, "write"),
    (ActionKind::Complete, "complete"),
    (ActionKind::Cancel, "cancel"),
];

const MODES: [(CounterMode, &str); 3] = [
    (CounterMode::Increase, "increase"),
    (CounterMode::Total, "total"),
    (CounterMode::Level, "level"),
];

pub(super) fn mode_name(mode: CounterMode) -> &'static str {
    MODES.iter().find(|it| it.0 == mode).map_or("", |it| it.1)
}

pub(super) fn mode_from(name: &[u8]) -> CounterMode {
    MODES.iter().find(|it| it.1.as_bytes() == name).map(|it| it.0).unwrap_or_default()
}

/// Appends such as "send peer=1 comm=0 tag=5 bytes=8; complete request=3".
pub(super) fn write_actions(actions: &[Action], text: &mut String) {
    let mut digits = itoa::Buffer::new();
    for (at, action) in actions.iter().enumerate() {
        text.push_str(if at > 0 { "; " } else { "" });
        text.push_str(ACTIONS.iter().find(|it| it.0 == action.kind).map_or("", |it| it.1));
        text.push_str(match action.peer {
            Peer::Any => " peer=any",
            Peer::Unknown => " peer=unknown",
            _ => "",
        });
        let numbers = [
            (" peer=", action.peer.rank().map(|it| it.0.into())),
            (" comm=", action.comm.map(|it| it.0.into())),
            (" tag=", action.tag.map(|it| it as u64)),
            (" bytes=", Some(action.bytes).filter(|&bytes| bytes > 0)),
            (" request=", action.request),
        ];
        for (key, number) in numbers.into_iter().filter_map(|(key, it)| Some((key, it?))) {
            text.push_str(key);
            text.push_str(digits.format(number));
        }
    }
}

/// The reverse of [`write_actions`].
pub(super) fn actions_from(text: &str) -> impl Iterator<Item = Action> {
    text.split("; ").filter_map(|text| {
        let mut words = text.split(' ');
        let kind = words.next().and_then(|word| ACTIONS.iter().find(|it| it.1 == word))?.0;
        let mut action =
            Action { kind, comm: None, peer: Peer::None, tag: None, bytes: 0, request: None };
        for word in words {
            match word.split_once('=')? {
                ("peer", "any") => action.peer = Peer::Any,
                ("peer", rank) => {
                    action.peer = rank.parse().map_or(Peer::Unknown, |it| Peer::Rank(Rank(it)))
                }
                ("comm", comm) => action.comm = comm.parse().ok().map(rankle_trace::CommId),
                ("tag", tag) => action.tag = tag.parse().ok(),
                ("bytes", bytes) => action.bytes = bytes.parse().ok()?,
                ("request", request) => action.request = request.parse().ok(),
                _ => {}
            }
        }
        Some(action)
    })
}

/// Such as "ranks 0 1 ?; remote 2; grid 3 1".
pub(super) fn of_communicator(Communicator { groups, grid }: &Communicator) -> String {
    let mut text = String::new();
    let [ranks, remote] =
        groups.each_ref().map(|group| Vec::from_iter(group.iter().map(|it| it.map(|it| it.0))));
    for (title, numbers) in [
        ("ranks", ranks),
        ("; remote", remote),
        ("; grid", grid.iter().copied().map(Some).collect()),
    ] {
        text.push_str(if numbers.is_empty() { "" } else { title });
        for number in numbers {
            let _ = number.map_or(Ok(()), |it| write!(text, " {it}"));
            text.push_str(if number.is_none() { " ?" } else { "" });
        }
    }
    text
}

/// The reverse of [`of_communicator`].
pub(super) fn communicator_from(text: &str) -> Communicator {
    let numbers = |title: &str| {
        let part = text.split("; ").find_map(|part| part.strip_prefix(title));
        part.unwrap_or("").split_whitespace().map(|word| word.parse::<u32>().ok())
    };
    let groups = ["ranks", "remote"].map(|title| numbers(title).map(|it| it.map(Rank)).collect());
    Communicator { groups, grid: numbers("grid").flatten().collect() }
}
