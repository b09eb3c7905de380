//! The numbers under which a trace's sites are written, and the `.pcf` that names them.

use std::collections::BTreeMap;

use rankle_mpi::table::{Operation, functions};
use rankle_trace::{Counter, CounterId, CounterMode, SiteKind, Source, Trace};

use super::extrae::{self, *};
use crate::export::Sites;

/// Values from here on are not Extrae's.
const FIRST_OWN_FUNCTION: u64 = 1000;

#[derive(Clone, Copy, Default)]
pub(super) struct Numbers {
    /// Of a region it is that of depth 0.
    pub kind: u64,
    pub value: u64,
    pub state: u64,
    /// Each is 0 where it is unknown.
    pub place: (u64, u64),
}

#[derive(Default)]
struct Values(BTreeMap<String, u64>);

impl Values {
    fn number(&mut self, label: &str) -> u64 {
        let next = self.0.len() as u64 + 1;
        *self.0.entry(one_line(label)).or_insert(next)
    }
}

#[derive(Default)]
pub(super) struct Numbering {
    pub sites: Vec<Numbers>,
    pub frames: Vec<(u64, u64)>,
    /// The deepest that were written.
    pub region_depths: u64,
    pub sample_depths: u64,
    by_type: BTreeMap<u64, Values>,
}

pub(super) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(super) fn counter_type(id: CounterId, counter: &Counter) -> u64 {
    u64::from(id.0) + if counter.mode == CounterMode::Level { OWN_LEVEL } else { OWN_COUNTER }
}

/// The event type and the state that Extrae gives to such a call.
fn type_and_state(name: &str) -> (u64, u64) {
    let function = functions().iter().find(|it| it.name == name);
    let (kind, state) = match (function.map(|it| it.operation), name) {
        (_, "MPI_Barrier") => (COLLECTIVE, "Synchronization"),
        _ if name.starts_with("MPI_File_") => (MPI_IO, "I/O"),
        (Some(Operation::OneSided), _) => (ONE_SIDED, "Remote memory access"),
        _ if name.starts_with("MPI_Win_") => (ONE_SIDED, "Remote memory access"),
        (Some(Operation::Collective(_)), _) => (COLLECTIVE, "Group Communication"),
        (Some(Operation::Complete), _) if name.starts_with("MPI_Wait") => {
            (POINT_TO_POINT, "Wait/WaitAll")
        }
        (Some(Operation::Complete | Operation::Probe), _) => (POINT_TO_POINT, "Test/Probe"),
        (_, "MPI_Sendrecv" | "MPI_Sendrecv_replace") => (POINT_TO_POINT, "Send Receive"),
        (_, "MPI_Recv" | "MPI_Mrecv") => (POINT_TO_POINT, "Waiting a message"),
        (_, "MPI_Irecv" | "MPI_Imrecv") => (POINT_TO_POINT, "Immediate Receive"),
        (Some(Operation::Transfer), _) if name.starts_with("MPI_I") => {
            (POINT_TO_POINT, "Immediate Send")
        }
        (Some(Operation::Transfer), _) if name.ends_with("end") => {
            (POINT_TO_POINT, "Blocking Send")
        }
        _ => (OTHER_MPI, "Others"),
    };
    (kind, state_named(state))
}

/// Idle, unless it is one of Extrae's that are no work.
fn state_named(name: &str) -> u64 {
    STATES
        .iter()
        .position(|it| *it == name)
        .map(|at| at as u64)
        .filter(|&it| it != RUNNING)
        .unwrap_or(0)
}

impl Numbering {
    pub fn new(trace: &Trace, sites: &Sites) -> Self {
        let mut all = Self::default();
        for (site, label) in sites.all.iter().zip(&sites.labels) {
            let (kind, state) = match site.kind {
                SiteKind::Mpi => type_and_state(label),
                SiteKind::ParallelBegin | SiteKind::ParallelEnd => (PARALLEL, RUNNING),
                SiteKind::RegionBegin | SiteKind::RegionEnd => (OWN_REGION, RUNNING),
                SiteKind::FileIo => (OWN_CALL, state_named("I/O")),
                _ => (OWN_CALL, state_named(&site.call)),
            };
            let values = all.by_type.entry(kind).or_default();
            let value = match site.kind {
                SiteKind::Mpi => {
                    let value = extrae::function_value(label)
                        .unwrap_or(FIRST_OWN_FUNCTION + values.0.len() as u64);
                    *values.0.entry(one_line(label)).or_insert(value)
                }
                _ => values.number(label),
            };
            let place = all.place(&site.source);
            all.sites.push(Numbers { kind, value, state, place });
        }
        all.frames = trace.frames().iter().map(|frame| all.place(frame)).collect();
        all
    }

    fn place(&mut self, source: &Source) -> (u64, u64) {
        let line =
            source.file.as_ref().zip(source.line).map(|(file, line)| format!("{line} ({file}, -)"));
        let mut number = |kind, label: Option<&String>| {
            label.map_or(0, |label| self.by_type.entry(kind).or_default().number(label))
        };
        (number(CALLER, source.function.as_ref()), number(CALLER_LINE, line.as_ref()))
    }

    pub fn pcf(&self, trace: &Trace) -> String {
        let mut text = String::from("DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\n\n\n");
        text += "DEFAULT_SEMANTIC\n\nTHREAD_FUNC State As Is\n\n\nSTATES\n";
        (0..).zip(STATES).for_each(|(number, state)| text += &format!("{number} {state}\n"));
        let mut block = |types: Vec<(u64, String)>, values: Option<&Values>| {
            text += "\n\nEVENT_TYPE\n";
            types
                .iter()
                .for_each(|(kind, label)| text += &format!("0 {kind} {}\n", one_line(label)));
            if let Some(Values(values)) = values {
                text += "VALUES\n0 End\n";
                values.iter().for_each(|(label, value)| text += &format!("{value} {label}\n"));
            }
        };
        let by_depth = |first: u64, depths, label: &str| {
            Vec::from_iter(
                (0..depths).map(|depth| (first + depth, format!("{label} at depth {depth}"))),
            )
        };
        for (&kind, values) in &self.by_type {
            let (label, mut types) = match kind {
                POINT_TO_POINT => ("MPI Point-to-point", Vec::new()),
                COLLECTIVE => ("MPI Collective Comm", Vec::new()),
                OTHER_MPI => ("MPI Other", Vec::new()),
                ONE_SIDED => ("MPI One-sided", Vec::new()),
                MPI_IO => ("MPI I/O", Vec::new()),
                PARALLEL => ("Parallel (OMP)", Vec::new()),
                CALLER => {
                    ("Caller", by_depth(SAMPLED_FUNCTION, self.sample_depths, "Sampled function"))
                }
                CALLER_LINE => {
                    ("Caller line", by_depth(SAMPLED_LINE, self.sample_depths, "Sampled line"))
                }
                OWN_REGION => (
                    "Region",
                    by_depth(kind, self.region_depths, "Region").into_iter().skip(1).collect(),
                ),
                _ => ("Idle time, file I/O and marks", Vec::new()),
            };
            types.insert(0, (kind, label.into()));
            block(types, Some(values));
        }
        let numbers = [
            (APPLICATION, "Application"),
            (SENT_BYTES, "Size in a collective"),
            (IS_ROOT, "Root of a collective"),
            (COMMUNICATOR, "Communicator of a collective"),
            (OWN_COUNT, "Calls merged into this one"),
            (OWN_READ_BYTES, "Bytes read"),
            (OWN_WRITTEN_BYTES, "Bytes written"),
            (OWN_ONE_SIDED_BYTES, "Bytes in a one-sided operation"),
        ];
        let counters = (0..).map(CounterId).zip(trace.counters()).map(|(id, counter)| {
            let absolute = if counter.mode == CounterMode::Total { "Absolute " } else { "" };
            (counter_type(id, counter), format!("{absolute}{}", counter.name))
        });
        block(
            numbers.map(|(kind, label)| (kind, label.into())).into_iter().chain(counters).collect(),
            None,
        );
        text
    }
}
