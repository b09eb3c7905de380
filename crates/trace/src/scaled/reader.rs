//! Reads one rank's stored calls, and numbers its messages and collectives, summed ones included.

use super::loop_map::LoopMap;
use super::posts::Posts;
use super::stored::{Level, Traffic, tag_check};
use crate::ActionKind;
use crate::format::calls::{Decoder, RawAction, RawCall};
use crate::trace::Streams;

/// An end of a message, or a part in a collective.
#[derive(Clone, Copy)]
pub(super) struct Numbered {
    /// The place of its kind in [`Reader::ends`].
    pub place: usize,
    pub number: u64,
    /// The checksum of the tags of those before it.
    pub tags_check: u32,
    /// Whether this rank has all of it.
    pub is_kept: bool,
}

pub(super) struct ReadAction {
    pub raw: RawAction,
    /// The site that its data counts for.
    pub site: u32,
    pub numbered: Option<Numbered>,
    /// Whether it ends a request whose post is there.
    pub ends_post: bool,
}

#[derive(Default)]
pub(super) struct ReadCall {
    pub call: RawCall,
    pub level: Level,
    pub is_paused: bool,
    pub actions: Vec<ReadAction>,
}

#[derive(Default)]
pub(super) struct End {
    pub count: u64,
    tags_check: u32,
    thread: Option<usize>,
    /// The order of two threads' calls is lost in their sums.
    pub is_shared: bool,
}

pub(super) struct Reader<'a> {
    streams: &'a Streams,
    pub ends: LoopMap<Traffic, End>,
    pub posts: Posts,
    thread: usize,
    /// After a gap, the numbers are not known.
    has_gap: bool,
    read: ReadCall,
}

impl<'a> Reader<'a> {
    pub fn new(streams: &'a Streams) -> Self {
        let (ends, posts, thread, has_gap, read) = Default::default();
        Self { streams, ends, posts, thread, has_gap, read }
    }

    pub fn begin_thread(&mut self, thread: usize) {
        (self.thread, self.posts, self.has_gap) = (thread, Posts::default(), false);
    }

    /// Visits the calls of one of the thread's blocks, and says whether that is whole.
    pub fn read_block(&mut self, at: usize, mut visitor: impl FnMut(&ReadCall)) -> bool {
        let payload = self.streams.threads[self.thread][at].payload();
        let (mut is_whole, mut actions) = (payload.is_some(), Vec::new());
        let mut decoder = Decoder::new(payload.unwrap_or_default());
        while let Some(call) = decoder.next(|raw| actions.push(raw)).transpose() {
            is_whole = call.is_ok();
            let Ok(call) = call else { break };
            self.number(call, &actions);
            visitor(&self.read);
            actions.clear();
        }
        self.has_gap |= !is_whole;
        is_whole
    }

    pub fn read_thread(&mut self, thread: usize, mut visitor: impl FnMut(&ReadCall)) {
        self.begin_thread(thread);
        (0..self.streams.threads[thread].len())
            .for_each(|at| _ = self.read_block(at, &mut visitor));
    }

    fn number(&mut self, call: RawCall, actions: &[RawAction]) {
        let level = Level::of(actions);
        let is_paused = match level {
            Level::Summed | Level::Paused => level == Level::Paused,
            _ => self.streams.pauses.number_at(call.start_ticks) > 0,
        };
        (self.read.call, self.read.level, self.read.is_paused) = (call, level, is_paused);
        self.read.actions.clear();
        let (mut origin, mut summed_check) = (None, None);
        for mut raw in actions.iter().copied().filter(|it| it.kind != ActionKind::Detail) {
            if raw.kind == ActionKind::Origin {
                origin = Some(raw.bytes as u32);
                continue;
            }
            if raw.kind == ActionKind::Tags {
                summed_check = Some(raw.bytes as u32);
                continue;
            }
            let post = self.posts.pass(&mut raw, call.site, is_paused.into());
            let site = origin.take().or(post.map(|it| it.site)).unwrap_or(call.site);
            let ends_post = post.is_some_and(|it| it.index == 0);
            let lacks_post = raw.kind == ActionKind::Receive && raw.request != 0 && !ends_post;
            let (traffic, count) = match raw.kind {
                ActionKind::Summed => (Traffic::of_summed(&raw), raw.request),
                ActionKind::Probe => {
                    (Traffic::of(&RawAction { kind: ActionKind::Receive, ..raw }), 0)
                }
                _ => (Traffic::of(&raw), 1),
            };
            let numbered = traffic.filter(|it| it.has_partners()).map(|traffic| {
                let place = self.ends.place(traffic);
                let end = &mut self.ends[place];
                end.is_shared |=
                    end.thread.replace(self.thread).is_some_and(|it| it != self.thread);
                let (number, tags_check) = (end.count, end.tags_check);
                end.tags_check =
                    tags_check.wrapping_add(summed_check.take().unwrap_or(tag_check(&raw)));
                end.count = number.saturating_add(count);
                let is_kept =
                    raw.kind != ActionKind::Summed && !(is_paused || lacks_post || self.has_gap);
                Numbered { place, number, tags_check, is_kept }
            });
            self.read.actions.push(ReadAction { raw, site, numbered, ends_post });
        }
    }
}
