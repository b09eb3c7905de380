//! The requests in flight whose data counts for the call that posted them.

use rustc_hash::FxHashMap;

use crate::format::calls::RawAction;
use crate::{Action, ActionKind};

const SLOTS: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Post {
    pub site: u32,
    /// The call's number on its thread.
    pub index: u64,
    action: RawAction,
}

/// Requests are numbered in a row, so most find a free slot.
pub(super) struct Posts {
    slots: [Option<Post>; SLOTS],
    others: FxHashMap<u64, Post>,
}

impl Default for Posts {
    fn default() -> Self {
        Self { slots: [None; SLOTS], others: FxHashMap::default() }
    }
}

impl Posts {
    /// Gives the post that the action ends. A receive that is freed becomes one of unknown size.
    #[inline(always)]
    pub fn pass(&mut self, action: &mut RawAction, site: u32, index: u64) -> Option<Post> {
        use ActionKind::{Cancel, Complete, PostReceive, Read, Receive, Write};
        if action.request == 0
            || !matches!(action.kind, PostReceive | Receive | Complete | Cancel | Read | Write)
        {
            return None;
        }
        let ended = self.take(action.request);
        match (action.kind, ended) {
            (PostReceive, _) | (Read | Write, None) => {
                self.put(Post { site, index, action: *action });
                return None;
            }
            (Complete, Some(Post { action: posted, .. }))
                if posted.kind == PostReceive && posted.peer >= 0 && posted.tag >= 0 =>
            {
                *action = RawAction { kind: Receive, bytes: Action::UNKNOWN_BYTES, ..posted };
            }
            _ => {}
        }
        ended
    }

    #[inline(always)]
    fn take(&mut self, request: u64) -> Option<Post> {
        let slot = &mut self.slots[request as usize % SLOTS];
        let post = slot.take_if(|post| post.action.request == request);
        post.or_else(|| if self.others.is_empty() { None } else { self.others.remove(&request) })
    }

    #[inline(always)]
    fn put(&mut self, post: Post) {
        if let Some(older) = self.slots[post.action.request as usize % SLOTS].replace(post) {
            self.others.insert(older.action.request, older);
        }
    }

    /// Those posted from the call `first` on become the same of a later iteration.
    pub fn shift(&mut self, first: u64, calls: u64, requests: u64) {
        let recent =
            self.slots.iter().flatten().chain(self.others.values()).filter(|it| it.index >= first);
        let recent = Vec::from_iter(recent.copied());
        recent.iter().for_each(|post| _ = self.take(post.action.request));
        for Post { site, index, action } in recent {
            let action = RawAction { request: action.request.wrapping_add(requests), ..action };
            self.put(Post { site, index: index + calls, action });
        }
    }

    /// The requests that have not ended.
    pub fn open_requests(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().flatten().chain(self.others.values()).map(|post| post.action.request)
    }
}
