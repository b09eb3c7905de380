//! Pajé, and the CSV that pj_dump makes of it. Both readers put what they find on a `stage` of
//! containers, which `ranks` then turns into ranks.

mod definitions;
mod dump;
mod fields;
mod ranks;
mod read;
mod stage;
mod word_map;
mod write;

use rankle_trace::ActionKind;

pub(crate) use dump::{is_dump, read_dump};
pub(crate) use read::{is_it, read};
pub(crate) use write::write;

/// The value of the links that are messages. Others belong to collectives, or to a runtime.
const MESSAGE_LINK: &str = "PTP";
/// Starts a comment of Rankle's that lists a communicator's number and its ranks.
const COMMUNICATOR_COMMENT: &str = "# Rankle communicator ";
/// What a call does besides its messages, as Rankle writes it.
const EFFECTS: [(ActionKind, &str); 4] = [
    (ActionKind::Collective, "collective"),
    (ActionKind::OneSided, "one-sided"),
    (ActionKind::Read, "read"),
    (ActionKind::Write, "write"),
];
