// Made-up figures of a run with a main loop, with the charts that `--json` leaves out.

import { run } from "./figures.js";

const STEP_NS = 200e6;
const [LIGHT_S, HEAVY_S] = [0.06, 0.18];

/** @type {<T>(length: number, item: (index: number) => T) => T[]} */
const list = (length, item) => Array.from({ length }, (_, index) => item(index));
/** @type {(call: string, line: number) => object} */
const code = (call, line) => ({ call, function: "step", source: `/src/solver.c:${line}` });

/**
 * Iterations of 200 ms from 0.7 s on. The heavy rank moves on with every ten of them, and all
 * wait for it in MPI_Recv. The ranks form a grid with these sides.
 * @param {{sides?: number[], count?: number}} options
 */
export function explained({ sides = [3, 2], count = 100 } = {}) {
  const ranks = sides.reduce((a, b) => a * b);
  const heavy = (step) => Math.floor(step / 10) % ranks;
  const load_s = (rank, step) => (rank === heavy(step) ? HEAVY_S : LIGHT_S);
  const mean_s = LIGHT_S + (HEAVY_S - LIGHT_S) / ranks;
  const each = (value) => list(count, () => value);
  const spans = (start_ns, duration_ns, code) => ({
    start_ns: list(count, (step) => step * STEP_NS + Math.round(start_ns(step))),
    duration_ns: list(count, (step) => Math.round(duration_ns(step))),
    code: each(code),
  });
  const lane = (rank) => {
    const load_ns = (step) => load_s(rank, step) * 1e9;
    const calls = spans(load_ns, (step) => STEP_NS - load_ns(step), 0);
    return { rank, calls, regions: spans(() => 0, load_ns, 1) };
  };
  const sends = list(count * ranks, (at) => [Math.floor(at / ranks), at % ranks]).filter(
    ([step, rank]) => rank !== heavy(step),
  );
  const part = (call, line, std_dev_s) => ({
    ...code(call, line),
    ...{ ranks, count: ranks * count, percent_imbalance: 0.5, imbalance_percentage: 0.4 },
    ...{
      imbalance_time_s: 2,
      std_dev_s,
      norm_s: 4,
      heaviest_rank: 4,
      lost_s: 5,
      pattern: "moving",
    },
  });
  const writes = { count: 4, time_s: 2 };
  return {
    ...run(ranks),
    notes: ["One mark has no end."],
    summary: ["The work is uneven."],
    findings: [
      {
        ...{ id: "load-imbalance", headline: "The work is uneven.", cost_s: 5, ranks: [4, 1, 2] },
        ...{ ...code("", 12), evidence: ["It moves."], advice: "Rebalance." },
      },
    ],
    iterations: {
      ...{ count, first: 0, group_size: 1, found_by: "calls", anchor: code("MPI_Recv", 20) },
      ...{ time_share: 1, lost_s: 10, pattern: count > 1 ? "moving" : null },
      start_s: list(count, (step) => 0.7 + (step * STEP_NS) / 1e9),
      duration_s: each(STEP_NS / 1e9),
      percent_imbalance: each(HEAVY_S / mean_s - 1),
      imbalance_percentage: each(ranks > 1 ? 2 / 3 : null),
      imbalance_time_s: each(HEAVY_S - mean_s),
      std_dev_s: list(count, (step) => (ranks > 1 && step !== 70 ? 0.049 : null)),
      norm_s: each(mean_s),
      heaviest_rank: list(count, heavy),
    },
    imbalance: {
      regions: [part("stress", 8, 1)],
      call_sites: [part("MPI_Gather", 30, null), part("MPI_Recv", 20, 1), part("MPI_Send", 12, 2)],
    },
    waits: {
      ...{ late_sender_s: 9, late_receiver_s: 0, collective_s: 3 },
      waited_s: list(ranks, () => 2),
      caused_s: list(ranks, (rank) => (rank === 1 ? 12 : 0)),
      causes: [
        {
          ...{
            kind: "late_sender",
            waits_in: code("MPI_Recv", 20),
            caused_by: code("MPI_Send", 12),
          },
          ...{ is_file_io: false, time_s: 9, passed_on_s: 1, ranks: [{ rank: 1, time_s: 9 }] },
        },
      ],
    },
    critical_path: {
      ...{ length_s: 20, useful_s: 18, mpi_s: 2, file_io_s: 0, hops: 9, is_sampled: false },
      rank_s: list(ranks, () => 20 / ranks),
      call_sites: [{ ...code("MPI_Send", 12), useful_s: 15, call_s: 1 }],
    },
    file_io: {
      ...{ ...writes, read_bytes: 0, written_bytes: 2 ** 20 },
      call_sites: [{ ...code("fwrite", 40), ...writes, bytes: 2 ** 20, time_share: 1 }],
    },
    charts: {
      heat_map: {
        ranks_per_row: 1,
        iterations_per_column: 1,
        load_s: list(ranks, (rank) => list(count, (step) => load_s(rank, step))),
      },
      grid:
        ranks === 1
          ? null
          : {
              sides,
              ranks: list(ranks, (rank) => rank),
              iterations_per_frame: 2,
              load_s: list(Math.ceil(count / 2), (frame) =>
                list(ranks, (rank) => load_s(rank, 2 * frame)),
              ),
            },
      timeline: {
        ...{ start_s: 0.7, duration_s: (count * STEP_NS) / 1e9, ranks_per_row: 1 },
        useful_percent: list(ranks, (rank) =>
          list(count, (step) => Math.round(500 * load_s(rank, step))),
        ),
        ...{ detail_start_ns: 0, detail_end_ns: count * STEP_NS },
        codes: [
          { kind: "point_to_point", ...code("MPI_Recv", 20) },
          { kind: "region", ...code("stress", 8) },
        ],
        lanes: list(ranks, lane),
        messages: {
          from: sends.map(([step]) => heavy(step)),
          to: sends.map(([, rank]) => rank),
          sent_ns: sends.map(([step]) => step * STEP_NS + 180e6),
          received_ns: sends.map(([step]) => (step + 1) * STEP_NS),
          bytes: sends.map(() => 2 ** 33),
        },
        path: list(count, (step) => [heavy(step), step * STEP_NS, (step + 1) * STEP_NS]),
      },
      waits: {
        ranks_per_cell: 1,
        cells:
          ranks > 4
            ? [
                [0, 1, 5],
                [4, 1, 7],
              ]
            : [],
      },
    },
  };
}

/** The same with three threads on each rank. */
export function hybrid() {
  const figures = explained();
  const threads = {
    openmp: 0.6,
    openmp_serial: 0.8,
    openmp_load_balance: 0.75,
    openmp_scheduling: 1,
  };
  const mpi = figures.efficiency.parallel;
  const times = { time_s: 24, mean_work_s: 18, max_work_s: 24 };
  return {
    ...figures,
    efficiency: { ...figures.efficiency, ...threads, mpi, parallel: 0.6 * mpi },
    openmp: {
      threads: 3,
      serial_s: list(6, () => 1),
      longest_serial: code("MPI_Send", 12),
      thread_s: list(6, (rank) => [4, 2, 2 + (rank % 2)]),
      regions: [{ ...code("", 50), ...times, count: 600, heaviest_thread: 0 }],
    },
  };
}
