//! Takes out of the figures what another tool's trace, or a paused one, cannot tell, and says why.

use rankle_trace::{SiteKind, Trace};

use crate::figures::{Figures, WaitKind, Waits};
use crate::to_s;
use crate::units::seconds;

/// Clocks that differ by more than this part of the run time leave nothing of the waits.
const MAX_CLOCK_SHARE: f64 = 0.01;
/// Ranks whose pauses differ by more than this part of the run time cannot be compared.
const MAX_PAUSE_SHARE: f64 = 0.05;

pub(crate) fn pauses_unevenly(trace: &Trace) -> bool {
    let (mut least_ns, mut most_ns, mut run_ns) = (u64::MAX, 0, 0);
    let stop_ns = trace.first_stop_ns().unwrap_or(u64::MAX);
    for (rank, process) in trace.recorded() {
        let end_ns = process.work_end_ns.min(stop_ns);
        let work = process.init_end_ns..end_ns.max(process.init_end_ns);
        let paused_ns = trace.paused_ns(rank, &work);
        (least_ns, most_ns) = (least_ns.min(paused_ns), most_ns.max(paused_ns));
        run_ns = run_ns.max(work.end - work.start);
    }
    most_ns.saturating_sub(least_ns) as f64 > MAX_PAUSE_SHARE * run_ns as f64
}

/// Whether any rank calls MPI. The first site only stands in for lost ones.
pub(crate) fn has_mpi(trace: &Trace) -> bool {
    trace.origin().is_none() || trace.sites().iter().skip(1).any(|site| site.kind == SiteKind::Mpi)
}

pub(crate) fn tells_waits(trace: &Trace, kind: WaitKind) -> bool {
    let lacks = trace.lacks();
    let is_lacking = match kind {
        WaitKind::LateSender => lacks.arrivals,
        WaitKind::LateReceiver => lacks.requests,
        WaitKind::Collective => lacks.collective_partners,
    };
    !is_lacking && has_mpi(trace)
}

/// Without late receivers the path is still nearly right, and a note says that they are missing.
pub(crate) fn tells_path(trace: &Trace) -> bool {
    tells_waits(trace, WaitKind::LateSender) && tells_waits(trace, WaitKind::Collective)
}

pub(crate) fn clear_totals(trace: &Trace, figures: &mut Figures) {
    let (lacks, messages) = (trace.lacks(), &mut figures.messages);
    if lacks.messages {
        (messages.count, messages.unmatched) = (None, None);
    }
    if lacks.messages || lacks.message_sizes {
        (messages.bytes, messages.sizes) = (None, Vec::new());
        messages.matrix.cells.iter_mut().for_each(|cell| cell.bytes = None);
    }
    for io in [&mut figures.io, &mut figures.file_io.total] {
        if trace.origin().is_some()
            && io.count > 0
            && [io.read_bytes, io.written_bytes] == [Some(0); 2]
        {
            (io.read_bytes, io.written_bytes) = (None, None);
        }
    }
    if pauses_unevenly(trace) {
        figures.efficiency = Default::default();
    }
    if lacks.waiting {
        figures.efficiency = Default::default();
        let whose = if figures.gpu.is_some() { " of the host" } else { "" };
        figures.notes.push(format!("The trace shows no MPI calls and no waiting, so there are no efficiencies{whose}, and all of a rank's time counts as useful."));
    }
}

pub(crate) fn clear_waits(trace: &Trace, figures: &mut Figures) {
    let waits = &mut figures.waits;
    let Waits { late_sender_s, late_receiver_s, collective_s, .. } = waits;
    let mut tells_any = false;
    for (kind, time_s) in [
        (WaitKind::LateSender, late_sender_s),
        (WaitKind::LateReceiver, late_receiver_s),
        (WaitKind::Collective, collective_s),
    ] {
        *time_s = time_s.filter(|_| tells_waits(trace, kind));
        tells_any |= time_s.is_some();
    }
    if !tells_any {
        *waits = Waits::default();
    }
    let lacks = trace.lacks();
    let notes = [
        (
            lacks.arrivals && lacks.messages,
            "The trace holds no messages, so there are no waits for them, and no critical path.",
        ),
        (
            lacks.arrivals && !lacks.messages,
            "The trace does not show where each message is received, so there are no waits for messages, and no critical path.",
        ),
        (
            lacks.requests && !lacks.arrivals,
            "The trace does not say which calls post non-blocking receives or complete non-blocking sends, so waits for late receivers are not counted.",
        ),
        (
            lacks.collective_partners,
            "The trace does not show which collective calls belong together, so there are no waits in them, and no critical path.",
        ),
    ];
    figures.notes.extend(
        notes.iter().filter(|note| note.0 && figures.ranks > 1).map(|note| note.1.to_owned()),
    );
}

/// Where all time passes for work, the loads would be even whatever the program did.
pub(crate) fn clear_course(trace: &Trace, figures: &mut Figures) {
    if trace.lacks().waiting {
        figures.iterations.course = Default::default();
    }
}

/// It comes after the findings, which hold for the least possible run time too.
pub(crate) fn clear_run_time(trace: &Trace, Figures { efficiency, .. }: &mut Figures) {
    if trace.lacks().run_time {
        (efficiency.parallel, efficiency.mpi, efficiency.communication) = (None, None, None);
    }
}

pub(crate) fn pause_warning(trace: &Trace) -> Option<String> {
    pauses_unevenly(trace).then(|| {
        "Some ranks were paused longer than others, so their times cannot be compared, and there are no efficiencies, iterations, waits or findings. Call MPI_Pcontrol on all ranks alike.".into()
    })
}

/// Nobody has aligned another tool's clocks.
pub(crate) fn clock_warning(trace: &Trace, early_exit_ns: u64, run_s: f64) -> Option<String> {
    trace.origin().filter(|_| trace.clock_error_ns().is_none())?;
    let last_start_ns = trace.recorded().map(|(_, it)| it.first_ns).max()?;
    let first_end_ns = trace.recorded().map(|(_, it)| it.last_ns).min()?;
    let apart_ns = if has_mpi(trace) { last_start_ns.saturating_sub(first_end_ns) } else { 0 };
    let error_s = to_s(early_exit_ns.max(apart_ns));
    (error_s > MAX_CLOCK_SHARE * run_s).then(|| {
        format!(
            "The ranks' clocks differ by at least {}, so there are no waits and no critical path. Times within each rank are unaffected.",
            seconds(error_s)
        )
    })
}
