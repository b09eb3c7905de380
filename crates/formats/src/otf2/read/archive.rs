//! One of the library's readers. Each belongs to one thread, so the library needs no locks.

use std::ptr::NonNull;

use super::anchor::Anchor;
use super::definitions::{self, Definitions};
use super::events::{self, Event, Queue, What};
use super::framing::{Content, End, Framing};
use crate::otf2::binding::{Handle, Library, c_path};

const BATCH_EVENTS: u64 = 256;
/// How far the end of a receive is looked for. Beyond that, it is matched in the order of ends.
const RECEIVE_LOOKAHEAD_EVENTS: usize = 1 << 14;
/// A collective whose end is not found has no partners, so that is worth more memory.
const COLLECTIVE_LOOKAHEAD_EVENTS: usize = 1 << 20;

pub(super) struct Archive<'a> {
    library: &'static Library,
    anchor: &'a Anchor,
    reader: Handle,
}

impl Drop for Archive<'_> {
    fn drop(&mut self) {
        // SAFETY: It is open, and whatever borrowed it has gone.
        let _ = self.library.check(unsafe { (self.library.reading.Reader_Close)(self.reader) });
    }
}

impl<'a> Archive<'a> {
    /// Opens it for reading these locations.
    pub fn open(
        library: &'static Library,
        anchor: &'a Anchor,
        locations: impl IntoIterator<Item = u64>,
    ) -> Result<Self, String> {
        let (it, path) = (&library.reading, c_path(&anchor.global_file(".otf2"))?);
        // SAFETY: The anchor has been seen to be whole, and these calls are in the documented order.
        unsafe {
            let reader = library.made((it.Reader_Open)(path.as_ptr()))?;
            let archive = Self { library, anchor, reader };
            library.check((it.Reader_SetSerialCollectiveCallbacks)(reader))?;
            for location in locations {
                library.check((it.Reader_SelectLocation)(reader, location))?;
            }
            library.check((it.Reader_OpenDefFiles)(reader))?;
            library.check((it.Reader_OpenEvtFiles)(reader))?;
            Ok(archive)
        }
    }

    /// The global definitions that are intact, and how they end.
    pub fn definitions(&self) -> (Definitions, End) {
        let (Self { library, anchor, reader }, it) = (self, &self.library.reading);
        let path = anchor.global_file(".def");
        let mut framing =
            Framing::new(path, Content::GlobalDefinitions, anchor.definition_chunk_bytes);
        let (end, mut all) = (framing.finish(), Definitions::default());
        let callbacks = definitions::callbacks(library.is_version_3());
        // SAFETY: Only intact records are asked for, and `all` outlives the reading.
        let mut read = || unsafe {
            let records = library.made((it.Reader_GetGlobalDefReader)(*reader))?;
            library.with_callbacks("GlobalDefReader", &callbacks, |set| {
                (it.Reader_RegisterGlobalDefCallbacks)(*reader, records, set, (&raw mut all).cast())
            })?;
            library.check((it.Reader_ReadGlobalDefinitions)(
                *reader,
                records,
                framing.intact,
                &mut 0,
            ))
        };
        let is_refused = framing.intact > 0 && read().is_err();
        (all, if is_refused { End::Damaged(0) } else { end })
    }

    /// Has the library apply a location's mapping tables and clock offsets to its events.
    pub fn apply_local_definitions(&self, location: u64) -> End {
        let (Self { library, anchor, reader }, it) = (self, &self.library.reading);
        let mut framing = anchor.local_definitions(location);
        let end = framing.finish();
        // SAFETY: Only intact records are asked for.
        let read = || unsafe {
            let records = library.made((it.Reader_GetDefReader)(*reader, location))?;
            let status = (it.Reader_ReadLocalDefinitions)(*reader, records, framing.intact, &mut 0);
            library.check(status).and(library.check((it.Reader_CloseDefReader)(*reader, records)))
        };
        if framing.intact > 0 && read().is_err() { End::Damaged(0) } else { end }
    }
}

impl Anchor {
    pub(super) fn local_definitions(&self, location: u64) -> Framing {
        let path = self.local_file(location, ".def");
        Framing::new(path, Content::LocalDefinitions, self.definition_chunk_bytes)
    }
}

/// A position in one location's events.
pub(super) struct Events<'a> {
    archive: &'a Archive<'a>,
    location: u64,
    /// Null before the first event and after the last, when it would only hold a file and memory.
    reader: Handle,
    /// The library holds its address, and writes through it during `read_batch` alone.
    queue: NonNull<Queue>,
    framing: Framing,
    asked: u64,
    /// Why the library has stopped before the intact events did.
    pub refusal: Option<String>,
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        self.close();
        // SAFETY: It came from a box, and the library no longer knows it.
        drop(unsafe { Box::from_raw(self.queue.as_ptr()) });
    }
}

impl<'a> Events<'a> {
    pub fn new(archive: &'a Archive, location: u64) -> Self {
        let path = archive.anchor.local_file(location, ".evt");
        let framing = Framing::new(path, Content::Events, archive.anchor.event_chunk_bytes);
        let queue = Box::leak(Box::new(Queue::new(&archive.library.reading))).into();
        let reader = std::ptr::null_mut();
        Self { archive, location, reader, queue, framing, asked: 0, refusal: None }
    }

    /// How the file ends, once all has been read.
    pub fn end(&self) -> End {
        self.framing.end.unwrap_or(End::Damaged(self.framing.offset))
    }

    #[inline(always)]
    fn queue(&mut self) -> &mut Queue {
        // SAFETY: The library is not running, since that too needs `self`.
        unsafe { self.queue.as_mut() }
    }

    /// The next event. `window` is room for a piece of the file.
    #[inline(always)]
    pub fn peek(&mut self, window: &mut Vec<u8>) -> Option<&Event> {
        match self.queue().events.front().map(|event| &event.what) {
            None | Some(What::OpenReceive(_) | What::OpenCollective(_)) => self.read_on(window),
            _ => {}
        }
        self.queue().events.front()
    }

    /// Passes the event that [`Self::peek`] gave.
    #[inline(always)]
    pub fn step(&mut self) {
        self.queue().events.pop_front();
    }

    /// Reads until the first event is complete, or cannot become so.
    #[inline(never)]
    fn read_on(&mut self, window: &mut Vec<u8>) {
        loop {
            let (request, most_events) = match self.queue().events.front().map(|event| event.what) {
                Some(What::OpenReceive(request)) => (request, RECEIVE_LOOKAHEAD_EVENTS),
                Some(What::OpenCollective(request)) => (request, COLLECTIVE_LOOKAHEAD_EVENTS),
                Some(_) => return,
                None => (0, 1),
            };
            if self.queue().events.len() >= most_events || !self.read_batch(window) {
                return self.queue().forget(request);
            }
        }
    }

    /// False at the end.
    fn read_batch(&mut self, window: &mut Vec<u8>) -> bool {
        while self.asked == self.framing.intact && self.framing.end.is_none() {
            self.framing.advance(window);
        }
        let count = (self.framing.intact - self.asked).min(BATCH_EVENTS);
        if count == 0 || self.refusal.is_some() {
            self.close();
            return false;
        }
        self.asked += count;
        self.refusal = self.ask_for(count).err();
        true
    }

    fn ask_for(&mut self, count: u64) -> Result<(), String> {
        let (Archive { library, reader, .. }, it) = (self.archive, &self.archive.library.reading);
        // SAFETY: Only intact records are asked for, and the queue outlives the library's reader.
        unsafe {
            if self.reader.is_null() {
                self.reader = library.made((it.Reader_GetEvtReader)(*reader, self.location))?;
                let queue = self.queue.as_ptr().cast();
                library.with_callbacks("EvtReader", &events::callbacks(), |set| {
                    (it.Reader_RegisterEvtCallbacks)(*reader, self.reader, set, queue)
                })?;
            }
            library.check((it.Reader_ReadLocalEvents)(*reader, self.reader, count, &mut 0))
        }
    }

    fn close(&mut self) {
        let Archive { library, reader, .. } = self.archive;
        let events = std::mem::replace(&mut self.reader, std::ptr::null_mut());
        if !events.is_null() {
            // SAFETY: It is open, and is not used again.
            let _ =
                library.check(unsafe { (library.reading.Reader_CloseEvtReader)(*reader, events) });
        }
    }
}
