//! Each rank's useful time, and the efficiencies of the POP model that follow from it.

use rankle_trace::Trace;

use crate::figures::{Efficiency, Load, RankLoad};
use crate::tally::Tally;
use crate::to_s;
use crate::window::Spans;

pub(crate) fn figures(trace: &Trace, spans: &Spans, tally: &Tally) -> (Load, Efficiency) {
    let ranks = trace.processes().len();
    let mut load = Load {
        useful_s: vec![None; ranks],
        mpi_s: vec![None; ranks],
        file_io_s: vec![None; ranks],
        idle_s: vec![None; ranks],
        ..Load::default()
    };
    let run_s = to_s(spans.length_ns());
    if run_s == 0.0 {
        return (load, Efficiency::default());
    }

    let mut loads = Vec::new();
    for (rank, process) in trace.recorded() {
        let (span, sums) = (&spans.by_rank[rank.index()], &tally.ranks[rank.index()]);
        let (mpi_ns, file_io_ns) = (sums.mpi_in_span_ns, sums.file_io_in_span_ns);
        let others_ns = [mpi_ns, file_io_ns, sums.idle_in_span_ns];
        let useful_s = to_s(others_ns.into_iter().fold(span.end - span.start, u64::saturating_sub));
        load.idle_s[rank.index()] = Some(to_s(sums.idle_in_span_ns));
        load.file_io_s[rank.index()] = Some(to_s(file_io_ns));
        (load.useful_s[rank.index()], load.mpi_s[rank.index()]) =
            (Some(useful_s), Some(to_s(mpi_ns)));
        loads.push((useful_s, rank, process));
    }
    let mean_s = loads.iter().map(|(useful_s, ..)| useful_s).sum::<f64>() / loads.len() as f64;
    let ranked = || {
        loads.iter().map(|(useful_s, rank, it)| RankLoad {
            rank: rank.0,
            host: it.host.clone(),
            useful_s: *useful_s,
        })
    };
    load.mean_useful_s = Some(mean_s);
    load.lightest = ranked().min_by(|a, b| a.useful_s.total_cmp(&b.useful_s));
    load.heaviest = ranked().min_by(|a, b| b.useful_s.total_cmp(&a.useful_s));

    // A missing rank may have been the heaviest, so the others tell nothing of the whole.
    let max_s = load.heaviest.as_ref().map(|it| it.useful_s).filter(|_| loads.len() == ranks);
    let efficiency = Efficiency {
        parallel: max_s.map(|_| mean_s / run_s),
        mpi: max_s.map(|_| mean_s / run_s),
        load_balance: max_s.filter(|&max_s| max_s > 0.0).map(|max_s| mean_s / max_s),
        communication: max_s.map(|max_s| max_s / run_s),
        ..Efficiency::default()
    };
    (load, efficiency)
}
