//! Made-up runs.

use rankle_analysis::figures::*;

/// Markup, terminal escapes and a right-to-left override.
pub const HOSTILE: &str = "<!--<script></script><img onerror=x>\x1b[2J\x07\r\n\u{9b}\u{7f}\u{202e}";

fn place(function: &str, source: &str) -> Place {
    Place {
        function: Some(function.into()),
        source: Some(format!("/home/ada/src/{source}")),
        address: None,
    }
}

fn mpi() -> Mpi {
    let stripped = Place { address: Some("libsolver.so+0x1a2b".into()), ..Place::default() };
    let templated = place("Kokkos::Impl::Halo<std::vector<double>, 3>::start", "halo.hpp:61");
    let mut mpi = Mpi::default();
    for (call, place, count, time_s, bytes) in [
        ("MPI_Allreduce", place("sum", "planted.c:40"), 200, 1.0, 1600),
        ("MPI_Isend", templated, 12_000, 0.6, 3 << 20),
        ("MPI_Wait", stripped, 12_000, 0.3, 0),
        ("MPI_Init", place("main", "planted.c:96"), 2, 0.09, 0),
        ("MPI_Barrier", Place::default(), 2, 0.009, 0),
        ("MPI_Finalize", place("main", "planted.c:102"), 2, 0.001, 0),
    ] {
        let totals = CallTotals { count, time_s, bytes: Some(bytes), time_share: time_s / 2.0 };
        mpi.calls.insert(call.into(), totals.clone());
        mpi.call_sites.push(CallSite { call: call.into(), place, totals });
    }
    mpi
}

fn messages(ranks: u32) -> Messages {
    let ranks_per_cell = ranks.div_ceil(256);
    let cell = |from| MatrixCell {
        from,
        to: (from + ranks_per_cell) % ranks.next_multiple_of(ranks_per_cell),
        count: 6000,
        bytes: Some(u64::from(from + 1) << 20),
    };
    let class = |min_bytes: u64, count| SizeClass {
        min_bytes,
        max_bytes: (2 * min_bytes).saturating_sub(1),
        count,
        bytes: min_bytes * count,
    };
    Messages {
        count: Some(12_000),
        bytes: Some(3 << 20),
        unmatched: Some(0),
        sizes: vec![class(0, 1000), class(8, 10_000), class(512, 1), class(4096, 999)],
        matrix: Matrix {
            ranks_per_cell,
            cells: (0..ranks).step_by(ranks_per_cell as usize).map(cell).collect(),
        },
    }
}

/// The last rank works twice as long as the first.
pub fn imbalanced(ranks: u32) -> Figures {
    let load = |rank, useful_s| Some(RankLoad { rank, host: "node1".into(), useful_s });
    Figures {
        schema: SCHEMA,
        ranks,
        complete: true,
        duration_s: 2.25,
        run: Run {
            command: vec!["./planted".into(), "imbalance".into()],
            mpi_library: Some("Open MPI 4.1.4".into()),
            hosts: vec!["node1".into()],
            imported: None,
        },
        summary: vec!["Load imbalance costs a quarter of the run time.".into()],
        window: Window {
            description: "from MPI_Init to MPI_Finalize".into(),
            start_s: 0.125,
            duration_s: 2.0,
        },
        efficiency: Efficiency {
            parallel: Some(0.75),
            load_balance: Some(0.75),
            communication: Some(1.0),
            ..Efficiency::default()
        },
        load: Load {
            mean_useful_s: Some(1.5),
            heaviest: load(ranks - 1, 2.0),
            lightest: load(0, 1.0),
            ..Load::default()
        },
        mpi: mpi(),
        messages: messages(ranks),
        trust: Trust {
            overhead_s: Some(0.002),
            overhead_share: Some(0.001),
            clock_error_s: Some(0.0),
            oversubscribed: Some(false),
            ..Trust::default()
        },
        ..Figures::default()
    }
}

/// Rank 1 waits for a message, rank 2 computes, the last left nothing, and the rest wait for them.
pub fn stalled(ranks: u32) -> Figures {
    let mut figures = imbalanced(ranks);
    let waiting = |rank| LastCall {
        rank,
        call: Some("MPI_Allreduce".into()),
        inside: true,
        place: place("sum", "planted.c:40"),
        elapsed_s: if rank == 0 { 2.5 } else { 3.0 },
        ..LastCall::default()
    };
    figures.complete = false;
    figures.last_calls = (0..ranks - 1).map(waiting).collect();
    figures.last_calls[1] = LastCall {
        call: Some("MPI_Recv".into()),
        place: place("stall", "planted.c:71"),
        peer: Some(0),
        tag: Some(99),
        ..waiting(1)
    };
    figures.last_calls[2].inside = false;
    figures.io = Io { count: 8, time_s: 0.5, read_bytes: Some(0), written_bytes: Some(1 << 30) };
    figures.trust = Trust {
        backward_messages: 2,
        oversubscribed: Some(true),
        core_wait_share: Some(0.4),
        unseen_libraries: vec!["NCCL".into()],
        missing_ranks: vec![ranks - 1],
        ..Trust::default()
    };
    figures.warnings = vec!["One rank left no recording.".into()];
    figures
}

/// A stalled run with `text` in every string, long lists, and each rank in another place.
pub fn with_text(ranks: u32, text: &str) -> Figures {
    let mut figures = stalled(ranks);
    let list = vec![text.to_owned(); 20];
    figures.run = Run {
        command: list.clone(),
        mpi_library: Some(text.into()),
        hosts: list.clone(),
        imported: None,
    };
    figures.summary = list.clone();
    figures.warnings = list.clone();
    figures.trust.unseen_libraries = list;
    figures.window.description = text.into();
    figures.load.heaviest.as_mut().unwrap().host = text.into();
    let site = &mut figures.mpi.call_sites[0];
    (site.call, site.place) = (text.into(), place(text, text));
    figures.mpi.calls.insert(text.into(), site.totals.clone());
    for last in &mut figures.last_calls {
        last.call = Some(text.into());
        last.place = place(text, &format!("{text}:{}", last.rank));
    }
    figures
}
