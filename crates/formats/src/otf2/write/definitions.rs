//! The global definitions. Each kind is numbered from 0, and comes before whatever refers to it.

use std::ffi::CString;
use std::io;
use std::ptr::null;

use rankle_trace::{Communicator, CounterMode, Rank, ThreadKind, Trace};

use super::archive::{Archive, call};
use super::tables::{COUNT_ATTRIBUTE, ONLY, PLACE_ATTRIBUTE, Region, Table, Tables};
use super::{Location, location_number};
use crate::labels;
use crate::otf2::binding::Handle;
use crate::otf2::binding::constants::*;

const NONE: u32 = UNDEFINED_UINT32;

struct Writer<'a> {
    archive: &'a Archive,
    handle: Handle,
    tables: Tables<'a>,
    strings_written: usize,
}

macro_rules! define {
    ($writer:ident, $function:ident($($argument:expr),*)) => {
        call!($writer.archive, $function($writer.handle $(, $argument)*))
    };
}

pub(super) fn write<'a>(
    archive: &'a Archive,
    trace: &Trace,
    tables: Tables<'a>,
    locations: &[Location],
) -> io::Result<()> {
    let mut writer = Writer { archive, handle: archive.definitions()?, tables, strings_written: 0 };
    let length_ns = writer.tables.last_ns;
    define!(
        writer,
        GlobalDefWriter_WriteClockProperties(1_000_000_000, 0, length_ns, UNDEFINED_UINT64)
    )?;
    define!(
        writer,
        GlobalDefWriter_WriteParadigm(PARADIGM_MPI, writer.string("MPI")?, PARADIGM_CLASS_PROCESS)
    )?;
    writer.system(trace, locations)?;
    writer.code()?;
    writer.communicators(trace)?;
    writer.counters(trace)?;
    writer.attributes_and_files()
}

impl Writer<'_> {
    /// Also writes all strings that have not been written.
    fn string(&mut self, text: &str) -> io::Result<u32> {
        let wanted = self.tables.string(text);
        for (number, string) in
            self.tables.strings.all.iter().enumerate().skip(self.strings_written)
        {
            let string = CString::new(string.as_str())?;
            define!(self, GlobalDefWriter_WriteString(number as u32, string.as_ptr()))?;
        }
        self.strings_written = self.tables.strings.all.len();
        Ok(wanted)
    }

    /// Node 0 is the machine, and the hosts follow. The ranks' groups come before those of GPUs.
    fn system(&mut self, trace: &Trace, locations: &[Location]) -> io::Result<()> {
        let (mut hosts, machine) = (Table::default(), self.string("machine")?);
        let host_of =
            |process: &Option<rankle_trace::Process>| process.as_ref().map(|it| it.host.clone());
        let nodes: Vec<_> = trace
            .processes()
            .iter()
            .map(|it| 1 + hosts.number(host_of(it).unwrap_or_default()))
            .collect();
        define!(self, GlobalDefWriter_WriteSystemTreeNode(0, machine, machine, NONE))?;
        for (node, host) in (1..).zip(&hosts.all) {
            define!(
                self,
                GlobalDefWriter_WriteSystemTreeNode(
                    node,
                    self.string(host)?,
                    self.string("node")?,
                    0
                )
            )?;
            define!(
                self,
                GlobalDefWriter_WriteSystemTreeNodeDomain(node, SYSTEM_TREE_DOMAIN_SHARED_MEMORY)
            )?;
        }
        for (rank, &node) in (0..).zip(&nodes) {
            let name = self.string(&format!("MPI Rank {rank}"))?;
            define!(
                self,
                GlobalDefWriter_WriteLocationGroup(
                    rank,
                    name,
                    LOCATION_GROUP_TYPE_PROCESS,
                    node,
                    NONE
                )
            )?;
        }

        let is_stream =
            |it: &&Location| it.lane.thread.kind == ThreadKind::Gpu && it.lane.number > 0;
        let mut with_gpus = Table::default();
        for location in locations.iter().filter(is_stream) {
            with_gpus.number(location.lane.rank);
        }
        for (group, Rank(rank)) in (nodes.len() as u32..).zip(with_gpus.all.clone()) {
            let (name, node) =
                (self.string(&format!("GPUs of rank {rank}"))?, nodes[rank as usize]);
            define!(
                self,
                GlobalDefWriter_WriteLocationGroup(
                    group,
                    name,
                    LOCATION_GROUP_TYPE_ACCELERATOR,
                    node,
                    rank
                )
            )?;
        }
        for location @ Location { lane, events, has_regions } in locations {
            let (kind, group) = match lane.thread.kind {
                _ if is_stream(&location) => (
                    LOCATION_TYPE_ACCELERATOR_STREAM,
                    nodes.len() as u32 + with_gpus.number(lane.rank),
                ),
                ThreadKind::Other if !has_regions && lane.number > 0 => {
                    (LOCATION_TYPE_METRIC, lane.rank.0)
                }
                _ => (LOCATION_TYPE_CPU_THREAD, lane.rank.0),
            };
            let name = self.string(&labels::of_thread(&lane.thread))?;
            define!(
                self,
                GlobalDefWriter_WriteLocation(location_number(lane), name, kind, *events, group)
            )?;
        }
        Ok(())
    }

    fn code(&mut self) -> io::Result<()> {
        for (number, &Region { name, category, role, paradigm }) in
            (0..).zip(&self.tables.regions.all)
        {
            define!(
                self,
                GlobalDefWriter_WriteRegion(
                    number, name, name, category, role, paradigm, 0, NONE, 0, 0
                )
            )?;
        }
        for (number, &(file, line)) in (0..).zip(&self.tables.sources.all) {
            define!(self, GlobalDefWriter_WriteSourceCodeLocation(number, file, line))?;
        }
        for (number, &(region, source, parent)) in (0..).zip(&self.tables.contexts.all) {
            define!(self, GlobalDefWriter_WriteCallingContext(number, region, source, parent))?;
        }
        if self.tables.has_samples {
            let (name, mode) = (self.string("samples")?, INTERRUPT_GENERATOR_MODE_TIME);
            define!(
                self,
                GlobalDefWriter_WriteInterruptGenerator(ONLY, name, mode, BASE_DECIMAL, -9, 0)
            )?;
        }
        Ok(())
    }

    fn group(&mut self, number: u32, kind: u8, members: &[u64]) -> io::Result<()> {
        let (name, count) = (self.string("")?, members.len() as u32);
        define!(
            self,
            GlobalDefWriter_WriteGroup(
                number,
                name,
                kind,
                PARADIGM_MPI,
                0,
                count,
                members.as_ptr()
            )
        )
    }

    fn communicators(&mut self, trace: &Trace) -> io::Result<()> {
        let world: Vec<_> = (0..trace.processes().len() as u64).collect();
        self.group(0, GROUP_TYPE_COMM_LOCATIONS, &world)?;
        let members =
            |group: &Vec<Option<Rank>>| group.iter().flatten().map(|it| it.0.into()).collect();
        let mut groups: Table<Vec<u64>> = Table::default();
        let world_group = 1 + groups.number(world);
        let of_comm = |comm: &Communicator| {
            let [first, second] = comm.groups.each_ref().map(members);
            (1 + groups.number(first), (!second.is_empty()).then(|| 1 + groups.number(second)))
        };
        let comms: Vec<_> = trace.communicators().iter().map(of_comm).collect();
        for (number, members) in (1..).zip(&groups.all) {
            self.group(number, GROUP_TYPE_COMM_GROUP, members)?;
        }

        let first_world = comms.iter().position(|&it| it == (world_group, None));
        for (number, &(first, second)) in (0..).zip(&comms) {
            let name = match first_world == Some(number as usize) {
                true => self.string("MPI_COMM_WORLD")?,
                false => self.string(&format!("Comm {number}"))?,
            };
            match second {
                None => define!(self, GlobalDefWriter_WriteComm(number, name, first, NONE, 0))?,
                Some(second) => define!(
                    self,
                    GlobalDefWriter_WriteInterComm(number, name, first, second, NONE, 0)
                )?,
            }
        }
        for (number, comm) in (0..).zip(self.tables.windows.all.clone()) {
            define!(
                self,
                GlobalDefWriter_WriteRmaWin(
                    number,
                    self.string(&format!("Win {number}"))?,
                    comm,
                    0
                )
            )?;
        }
        self.grids(trace)
    }

    fn grids(&mut self, trace: &Trace) -> io::Result<()> {
        let is_whole = |comm: &Communicator| {
            (1..=usize::from(u8::MAX)).contains(&comm.grid.len())
                && comm.grid.iter().all(|&side| side > 0)
                && comm.groups[0].iter().all(Option::is_some)
        };
        let (name, mut first_dimension) = (self.string("")?, 0);
        let grids = (0..).zip(trace.communicators()).filter(|(_, comm)| is_whole(comm));
        for (topology, (comm, Communicator { groups, grid })) in (0..).zip(grids) {
            let (dimensions, count) =
                (Vec::from_iter((first_dimension..).take(grid.len())), grid.len() as u8);
            first_dimension += u32::from(count);
            for (&dimension, &side) in dimensions.iter().zip(grid) {
                define!(self, GlobalDefWriter_WriteCartDimension(dimension, name, side, 0))?;
            }
            define!(
                self,
                GlobalDefWriter_WriteCartTopology(topology, name, comm, count, dimensions.as_ptr())
            )?;
            for member in 0..groups[0].len() as u32 {
                let (mut at, mut rest) = (grid.clone(), member);
                for side in at.iter_mut().rev() {
                    (*side, rest) = (rest % *side, rest / *side);
                }
                define!(
                    self,
                    GlobalDefWriter_WriteCartCoordinate(topology, member, count, at.as_ptr())
                )?;
            }
        }
        Ok(())
    }

    /// Each counter is a class of its own, since they are not always read together.
    fn counters(&mut self, trace: &Trace) -> io::Result<()> {
        for (number, counter) in (0..).zip(trace.counters()) {
            let mode = match counter.mode {
                CounterMode::Increase => METRIC_ACCUMULATED_LAST,
                CounterMode::Total => METRIC_ACCUMULATED_START,
                CounterMode::Level => METRIC_ABSOLUTE_POINT,
            };
            let (name, unit) = (self.string(&counter.name)?, self.string(&counter.unit)?);
            let (kind, value) = (METRIC_TYPE_OTHER, TYPE_DOUBLE);
            define!(
                self,
                GlobalDefWriter_WriteMetricMember(
                    number,
                    name,
                    name,
                    kind,
                    mode,
                    value,
                    BASE_DECIMAL,
                    0,
                    unit
                )
            )?;
            define!(
                self,
                GlobalDefWriter_WriteMetricClass(
                    number,
                    1,
                    &raw const number,
                    METRIC_ASYNCHRONOUS,
                    RECORDER_KIND_CPU
                )
            )?;
        }
        Ok(())
    }

    fn attributes_and_files(&mut self) -> io::Result<()> {
        for (number, name, description, kind) in [
            (PLACE_ATTRIBUTE, "caller", "Where it is called from", TYPE_CALLING_CONTEXT),
            (
                COUNT_ATTRIBUTE,
                crate::otf2::COUNT_ATTRIBUTE,
                "For how many calls it stands",
                TYPE_UINT64,
            ),
        ] {
            define!(
                self,
                GlobalDefWriter_WriteAttribute(
                    number,
                    self.string(name)?,
                    self.string(description)?,
                    kind
                )
            )?;
        }
        if self.tables.has_files {
            let (name, class) = (self.string("files")?, IO_PARADIGM_CLASS_SERIAL);
            define!(
                self,
                GlobalDefWriter_WriteIoParadigm(0, name, name, class, 0, 0, null(), null(), null())
            )?;
            define!(
                self,
                GlobalDefWriter_WriteIoHandle(
                    ONLY,
                    name,
                    NONE,
                    0,
                    IO_HANDLE_FLAG_PRE_CREATED,
                    NONE,
                    NONE
                )
            )?;
            define!(
                self,
                GlobalDefWriter_WriteIoPreCreatedHandleState(ONLY, IO_ACCESS_MODE_READ_WRITE, 0)
            )?;
        }
        Ok(())
    }
}
