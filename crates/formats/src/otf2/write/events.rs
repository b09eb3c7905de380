//! One lane's events.

use std::io;

use rankle_trace::{Action, ActionKind, Reading, ReadingCursor, SiteId, Trace};
use rustc_hash::FxHashMap;

use super::archive::{Archive, call};
use super::tables::{COUNT_ATTRIBUTE, ONLY, PLACE_ATTRIBUTE, Tables, operation};
use super::{Location, location_number};
use crate::export::{Edge, Lane, Sites, walk};
use crate::otf2::binding::Handle;
use crate::otf2::binding::constants::*;

/// What a request has started, where its end needs to know.
#[derive(Clone, Copy)]
enum Started {
    Receive,
    Collective(u8, Action),
    File(u64),
}

struct Writer<'a, 'b> {
    archive: &'a Archive,
    handle: Handle,
    sites: &'a Sites,
    tables: &'a mut Tables<'b>,
    readings: Option<ReadingCursor<'a>>,
    reading: Option<Reading>,
    started: FxHashMap<u64, Started>,
    now_ns: u64,
    has_regions: bool,
}

/// Writes an event at the writer's time.
macro_rules! event {
    ($writer:ident, $function:ident($($argument:expr),*)) => {
        call!($writer.archive, $function($writer.handle, $writer.archive.attributes, $writer.now_ns $(, $argument)*))
    };
}

pub(super) fn write(
    archive: &Archive,
    (trace, sites): (&Trace, &Sites),
    lane: Lane,
    tables: &mut Tables,
) -> io::Result<Location> {
    let handle = archive.events_of(location_number(&lane))?;
    let process = trace.processes()[lane.rank.index()].as_ref();
    let mut readings = (process.is_some() && lane.teammate.is_none())
        .then(|| trace.readings(lane.rank, lane.number));
    let reading = readings.as_mut().and_then(|it| it.advance().cloned());
    let (started, now_ns, has_regions) = Default::default();
    let mut writer =
        Writer { archive, handle, sites, tables, readings, reading, started, now_ns, has_regions };

    let own = process.filter(|_| lane.number == 0);
    if let Some(process) = own {
        let mut words: Vec<_> = process.command.iter().map(|it| writer.tables.string(it)).collect();
        let name = if words.is_empty() { writer.tables.string("") } else { words.remove(0) };
        writer.reach(process.first_ns)?;
        event!(writer, EvtWriter_ProgramBegin(name, words.len() as u32, words.as_ptr()))?;
    }
    if process.is_some() {
        walk(trace, sites, &lane, |edge| writer.edge(edge))?;
    }
    if let Some(process) = own {
        writer.reach(process.last_ns.max(process.work_end_ns))?;
        event!(writer, EvtWriter_ProgramEnd(UNDEFINED_INT64))?;
    }
    writer.pass_readings(u64::MAX)?;

    let (mut events, has_regions) = (0, writer.has_regions);
    tables.last_ns = writer.now_ns.max(writer.tables.last_ns);
    call!(archive, EvtWriter_GetNumberOfEvents(handle, &raw mut events))?;
    call!(archive, Archive_CloseEvtWriter(archive.handle, handle))?;
    Ok(Location { lane, events, has_regions })
}

impl Writer<'_, '_> {
    #[inline]
    fn reach(&mut self, time_ns: u64) -> io::Result<()> {
        if self.reading.is_some() {
            self.pass_readings(time_ns)?;
        }
        self.now_ns = self.now_ns.max(time_ns);
        Ok(())
    }

    fn pass_readings(&mut self, until_ns: u64) -> io::Result<()> {
        while let Some(reading) = self.reading.take_if(|it| it.time_ns <= until_ns) {
            self.now_ns = self.now_ns.max(reading.time_ns);
            for (counter, value) in reading.values {
                let (kind, bits) = (TYPE_DOUBLE, value.to_bits());
                event!(self, EvtWriter_Metric(counter.0, 1, &raw const kind, &raw const bits))?;
            }
            if !reading.stack.is_empty() {
                // No frame is known to have stayed since the sample before.
                let distance = reading.stack.len() as u32 + 1;
                let context = self.tables.stack(&reading.stack);
                event!(self, EvtWriter_CallingContextSample(context, distance, ONLY))?;
            }
            self.reading = self.readings.as_mut().and_then(|it| it.advance().cloned());
        }
        Ok(())
    }

    fn edge(&mut self, edge: Edge) -> io::Result<()> {
        match edge {
            Edge::Begin { site, time_ns } => self.enter(site, time_ns, 1),
            Edge::End { site, time_ns } => self.leave(site, time_ns),
            Edge::Call { site, start_ns, end_ns, count, actions } => {
                self.enter(site, start_ns, count)?;
                actions.iter().try_for_each(|action| self.at_start(site, action))?;
                self.reach(end_ns)?;
                actions.iter().try_for_each(|action| self.at_end(site, action))?;
                self.leave(site, end_ns)
            }
        }
    }

    fn enter(&mut self, site: SiteId, time_ns: u64, count: u64) -> io::Result<()> {
        self.reach(time_ns)?;
        let ((region, place), list) = (self.tables.site(site), self.archive.attributes);
        if let Some(context) = place {
            call!(
                self.archive,
                AttributeList_AddCallingContextRef(list, PLACE_ATTRIBUTE, context)
            )?;
        }
        if count > 1 {
            call!(self.archive, AttributeList_AddUint64(list, COUNT_ATTRIBUTE, count))?;
        }
        self.has_regions = true;
        event!(self, EvtWriter_Enter(region))
    }

    fn leave(&mut self, site: SiteId, time_ns: u64) -> io::Result<()> {
        self.reach(time_ns)?;
        event!(self, EvtWriter_Leave(self.tables.site(site).0))
    }

    /// The peer, the communicator and the tag.
    fn envelope(&mut self, action: &Action) -> (u32, u32, u32) {
        let comm = action.comm.map_or(UNDEFINED_UINT32, |it| it.0);
        let tag = action.tag.map_or(UNDEFINED_UINT32, |it| it as u32);
        (self.tables.member(action.comm, action.peer), comm, tag)
    }

    fn at_start(&mut self, site: SiteId, action: &Action) -> io::Result<()> {
        let ((peer, comm, tag), bytes) = (self.envelope(action), action.bytes);
        let call = &self.sites.all[site.index()].call;
        match (action.kind, action.request) {
            (ActionKind::Send, None) => event!(self, EvtWriter_MpiSend(peer, comm, tag, bytes)),
            (ActionKind::Send, Some(id)) => {
                event!(self, EvtWriter_MpiIsend(peer, comm, tag, bytes, id))
            }
            // A matched probe has posted it already.
            (ActionKind::PostReceive, Some(id))
                if self.started.insert(id, Started::Receive).is_none() =>
            {
                event!(self, EvtWriter_MpiIrecvRequest(id))
            }
            (ActionKind::Collective, None) if action.comm.is_some() => {
                event!(self, EvtWriter_MpiCollectiveBegin())
            }
            (ActionKind::Collective, Some(id)) if action.comm.is_some() => {
                self.started.insert(id, Started::Collective(operation(call), *action));
                event!(self, EvtWriter_NonBlockingCollectiveRequest(id))
            }
            (ActionKind::OneSided, _) if action.comm.is_some() && bytes > 0 => {
                let window = self.tables.windows.number(comm);
                match call.ends_with("_Get") || call.ends_with("_Rget") {
                    true => event!(self, EvtWriter_RmaGet(window, peer, bytes, 0))?,
                    false => event!(self, EvtWriter_RmaPut(window, peer, bytes, 0))?,
                }
                event!(self, EvtWriter_RmaOpCompleteBlocking(window, 0))
            }
            (ActionKind::Read | ActionKind::Write, request) => self.file_operation(action, request),
            _ => Ok(()),
        }
    }

    fn file_operation(&mut self, action: &Action, request: Option<u64>) -> io::Result<()> {
        let is_read = action.kind == ActionKind::Read;
        let (mode, bytes) =
            (if is_read { IO_OPERATION_MODE_READ } else { IO_OPERATION_MODE_WRITE }, action.bytes);
        self.tables.has_files = true;
        let Some(id) = request else {
            event!(self, EvtWriter_IoOperationBegin(ONLY, mode, 0, bytes, 0))?;
            return event!(self, EvtWriter_IoOperationComplete(ONLY, bytes, 0));
        };
        if let Some(Started::File(asked_bytes)) = self.started.remove(&id) {
            return event!(self, EvtWriter_IoOperationComplete(ONLY, bytes.max(asked_bytes), id));
        }
        self.started.insert(id, Started::File(bytes));
        event!(
            self,
            EvtWriter_IoOperationBegin(ONLY, mode, IO_OPERATION_FLAG_NON_BLOCKING, bytes, id)
        )?;
        event!(self, EvtWriter_IoOperationIssued(ONLY, id))
    }

    fn at_end(&mut self, site: SiteId, action: &Action) -> io::Result<()> {
        let ((peer, comm, tag), bytes) = (self.envelope(action), action.bytes);
        match (action.kind, action.request) {
            (ActionKind::Receive, None) => event!(self, EvtWriter_MpiRecv(peer, comm, tag, bytes)),
            (ActionKind::Receive, Some(id)) => {
                self.started.remove(&id);
                event!(self, EvtWriter_MpiIrecv(peer, comm, tag, bytes, id))
            }
            (ActionKind::Collective, None) if action.comm.is_some() => {
                let operation = operation(&self.sites.all[site.index()].call);
                event!(self, EvtWriter_MpiCollectiveEnd(operation, comm, peer, bytes, bytes))
            }
            (ActionKind::Complete, Some(id)) => match self.started.remove(&id) {
                Some(Started::Collective(operation, start)) => {
                    let ((root, comm, _), bytes) = (self.envelope(&start), start.bytes);
                    event!(
                        self,
                        EvtWriter_NonBlockingCollectiveComplete(
                            operation, comm, root, bytes, bytes, id
                        )
                    )
                }
                Some(Started::File(bytes)) => {
                    event!(self, EvtWriter_IoOperationComplete(ONLY, bytes, id))
                }
                // OTF2 has no word for a receive that the program has freed.
                Some(Started::Receive) => Ok(()),
                None => event!(self, EvtWriter_MpiIsendComplete(id)),
            },
            (ActionKind::Cancel, Some(id)) => {
                self.started.remove(&id);
                event!(self, EvtWriter_MpiRequestCancelled(id))
            }
            _ => Ok(()),
        }
    }
}
