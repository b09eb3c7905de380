// OpenMP: the work of each thread, and the parallel regions.

import { rankBars } from "../charts/bars.js";
import { cellMap } from "../charts/cells.js";
import { chart } from "../charts/chart.js";
import { linearScale } from "../charts/colour.js";
import { numberColumn, sortableTable } from "../charts/table.js";
import { pair, section, titled } from "../dom.js";
import { codeInWords, placeColumn } from "../places.js";
import { count, counted, percent, rankRange, seconds } from "../units.js";

/** @import { Column } from "../charts/table.js" */
/** @import { OpenMp, ParallelRegion, Report } from "../types.js" */

/** @type {Column<ParallelRegion>[]} */
const COLUMNS = [
  placeColumn("Begins at"),
  numberColumn("Time", (row) => row.time_s, seconds, "from begin to end, less MPI and file I/O"),
  numberColumn("Runs", (row) => row.count, count),
  numberColumn("Mean thread", (row) => row.mean_work_s, seconds),
  numberColumn("Slowest thread", (row) => row.max_work_s, seconds),
  numberColumn(
    "Balance",
    (row) => (row.max_work_s > 0 ? row.mean_work_s / row.max_work_s : null),
    percent,
    "mean / slowest",
  ),
  numberColumn("Heaviest thread", (row) => row.heaviest_thread, String),
];

/**
 * @param {OpenMp} openmp
 * @param {number} ranks
 */
function threadMap({ threads, thread_s, ranks_per_row: perCell }, ranks) {
  /** @type {(thread: number, row: number) => number | null} */
  const value = (thread, row) => thread_s[row]?.[thread] ?? null;
  const max_s = thread_s.flat().reduce((a, b) => Math.max(a, b), 0);
  const down = perCell > 1 ? `rank (the most of each ${count(perCell)})` : "rank";
  /** @type {import("../charts/cells.js").Cells} */
  const map = {
    across: { title: "thread", count: threads, perCell: 1 },
    down: { title: down, count: ranks, perCell },
    value,
    format: seconds,
    describe: (thread, row) => [
      `${rankRange(row * perCell, Math.min((row + 1) * perCell, ranks) - 1)}, thread ${thread}`,
      value(thread, row) === null ? "no such thread was recorded" : seconds(value(thread, row)),
    ],
    scale: linearScale("work in parallel regions", max_s, seconds),
    rowPx: 48,
  };
  return chart("threads", "Work by thread", (width) => cellMap(map, width)).element;
}

/** @param {Report} report */
export function openmp({ figures: { openmp, ranks } }) {
  if (openmp === null) return null;
  const { threads, serial_s, longest_serial, regions } = openmp;
  const serial = longest_serial
    ? ` Most serial time leads up to ${codeInWords(longest_serial)}.`
    : "";
  const bars = (/** @type {number} */ width) =>
    rankBars([["useful", "serial", serial_s]], width, 190);
  return section(
    "openmp",
    "OpenMP",
    `Teams of up to ${counted(threads, "thread")}.${serial}`,
    pair(threadMap(openmp, ranks), chart("serial", "Time outside parallel regions", bars).element),
    titled(
      "parallel-regions",
      "Parallel regions, summed over ranks",
      sortableTable(regions, COLUMNS, COLUMNS[1]),
    ),
  );
}
