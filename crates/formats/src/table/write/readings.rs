//! The tables of counters and of samples.

use std::io;

use rankle_trace::{CounterMode, Reading, Trace};

use super::sheet::{Sheet, Value};
use crate::Progress;
use crate::table::columns::source_text;

fn visit(
    trace: &Trace,
    progress: Progress,
    mut visitor: impl FnMut([Value; 3], &Reading) -> io::Result<()>,
) -> io::Result<()> {
    for (rank, _) in trace.recorded() {
        progress(f64::from(rank.0) / trace.processes().len() as f64);
        for thread in 0..trace.threads(rank) {
            let mut readings = trace.readings(rank, thread);
            while let Some(reading) = readings.advance() {
                visitor([rank.0.into(), thread.into(), Value::Ns(reading.time_ns)], reading)?;
            }
        }
    }
    Ok(())
}

pub(super) fn counters(trace: &Trace, sheet: &mut dyn Sheet, progress: Progress) -> io::Result<()> {
    visit(trace, progress, |[rank, thread, time], reading| {
        for &(id, value) in &reading.values {
            let Some(counter) = trace.counters().get(id.0 as usize) else { continue };
            let mode = match counter.mode {
                CounterMode::Increase => "increase",
                CounterMode::Total => "total",
                CounterMode::Level => "level",
            };
            let (name, unit) = (counter.name.as_str().into(), counter.unit.as_str().into());
            sheet.row(&[rank, thread, time, name, Value::Real(value), unit, mode.into()])?;
        }
        Ok(())
    })
}

pub(super) fn samples(trace: &Trace, sheet: &mut dyn Sheet, progress: Progress) -> io::Result<()> {
    visit(trace, progress, |[rank, thread, time], reading| {
        let frames = reading.stack.iter().filter_map(|id| trace.frames().get(id.0 as usize));
        let Some(innermost) = frames.clone().next() else { return Ok(()) };
        let names = frames.rev().map(|frame| frame.function.as_deref().unwrap_or("?"));
        let (source, stack) = (source_text(innermost), Vec::from_iter(names).join(";"));
        let function = innermost.function.as_deref().into();
        sheet.row(&[rank, thread, time, function, source.as_str().into(), stack.as_str().into()])
    })
}
