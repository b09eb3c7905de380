//! The messages between the timeline's lanes: the earliest, as many as a page can hold.

use rankle_trace::{Message, Rank};

use super::Layout;
use crate::crew::Crew;
use crate::figures::Arrows;

const MAX_MESSAGES: usize = 60_000;

/// When it was sent and received, from whom, to whom, and its bytes.
type Arrow = (u64, u64, Rank, Rank, u64);

pub(crate) struct MessageSketch<'a> {
    layout: &'a Layout,
    arrows: Vec<Arrow>,
    /// One that is sent later than this is not among the earliest.
    until_ns: u64,
}

/// Leaves one more than fit, which tells where they end.
fn keep_earliest(arrows: &mut Vec<Arrow>) {
    arrows.sort_unstable();
    arrows.truncate(MAX_MESSAGES + 1);
}

impl<'a> MessageSketch<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, arrows: Vec::new(), until_ns: u64::MAX }
    }

    #[inline]
    pub fn add<Note>(&mut self, message: &Message<Note>) -> Option<()> {
        let (layout, send) = (self.layout, message.send.as_ref()?);
        let (from, to, received_ns) =
            (message.from?, message.to?, message.receive.as_ref()?.end_ns?);
        let is_shown = |rank: Rank| layout.room[rank.index()] > 0;
        let is_within = layout.detail.contains(&send.start_ns) && send.start_ns <= self.until_ns;
        (is_within && is_shown(from) && is_shown(to)).then_some(())?;
        self.arrows.push((send.start_ns, received_ns, from, to, send.bytes));
        if self.arrows.len() == 2 * MAX_MESSAGES {
            keep_earliest(&mut self.arrows);
            self.until_ns = self.arrows[MAX_MESSAGES].0;
        }
        Some(())
    }

    /// Those of all members, and where the first is sent that did not fit.
    pub fn finish(mut self, crew: Crew) -> (Arrows, u64) {
        keep_earliest(&mut self.arrows);
        let all = crew.merged(self.arrows, |own, more| {
            own.extend(more);
            keep_earliest(own);
        });
        let mut arrows = Arrows::default();
        for &(sent_ns, received_ns, from, to, bytes) in all.iter().take(MAX_MESSAGES) {
            arrows.from.push(from.0);
            arrows.to.push(to.0);
            arrows.sent_ns.push(self.layout.offset_ns(sent_ns));
            arrows.received_ns.push(self.layout.offset_ns(received_ns));
            arrows.bytes.push(bytes);
        }
        (arrows, all.get(MAX_MESSAGES).map_or(u64::MAX, |arrow| arrow.0))
    }
}
