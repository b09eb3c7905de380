//! A message and its two ends, as the matcher gives them.

use serde::{Deserialize, Serialize};

use crate::{Rank, SiteId};

/// The sending side of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct SendEnd<Note = ()> {
    /// The call that sent it.
    pub site: SiteId,
    /// When that call was entered.
    pub start_ns: u64,
    /// The size sent.
    pub bytes: u64,
    /// The request that the call began, if it did not block.
    pub request: Option<u64>,
    /// What was noted with that call.
    pub note: Note,
}

/// The receiving side of a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct ReceiveEnd<Note = ()> {
    /// The call that posted the receive.
    pub site: SiteId,
    /// When that call was entered.
    pub posted_ns: u64,
    /// When the call that completed it returned. `None` if the program freed the request instead.
    pub end_ns: Option<u64>,
    /// The size received, where the program was told.
    pub bytes: Option<u64>,
    /// What was noted with the call that posted it.
    pub posted_note: Note,
    /// What was noted with the call that completed it.
    pub end_note: Note,
}

/// A message, of which at least one end was recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Message<Note = ()> {
    /// The sender.
    pub from: Option<Rank>,
    /// The receiver.
    pub to: Option<Rank>,
    /// The tag, where an end gives it.
    pub tag: Option<i32>,
    /// Its sending.
    pub send: Option<SendEnd<Note>>,
    /// Its receiving.
    pub receive: Option<ReceiveEnd<Note>>,
}
