// Who waits for whom.

import { rankBars } from "../charts/bars.js";
import { cellMap } from "../charts/cells.js";
import { chart } from "../charts/chart.js";
import { linearScale } from "../charts/colour.js";
import { numberColumn, sortableTable } from "../charts/table.js";
import { empty, pair, section, tiles, titled } from "../dom.js";
import { codeColumn } from "../places.js";
import { rankRange, seconds } from "../units.js";

/** @import { Column } from "../charts/table.js" */
/** @import { Charts, Report, WaitCause } from "../types.js" */

const KINDS = {
  late_sender: "late sender",
  late_receiver: "late receiver",
  collective: "collective",
};
const LISTED_RANKS = 4;

/** @type {Column<WaitCause>} */
const TIME = numberColumn("Time", (row) => row.time_s, seconds, "summed over the waiting ranks");

/** @type {Column<WaitCause>[]} */
const COLUMNS = [
  { title: "Kind", kind: "text", key: (row) => row.kind, cell: (row) => KINDS[row.kind] },
  codeColumn("Waits in", (row) => row.waits_in),
  {
    title: "For",
    kind: "text",
    key: (row) => `${row.is_file_io}`,
    cell: (row) => (row.is_file_io ? "file I/O in" : "computation before"),
  },
  codeColumn("Late rank's call", (row) => row.caused_by),
  {
    title: "Late ranks",
    kind: "text",
    meaning: "the worst first",
    key: (row) => row.ranks[0]?.rank ?? null,
    cell: ({ ranks }) =>
      ranks
        .slice(0, LISTED_RANKS)
        .map((it) => it.rank)
        .join(", ") + (ranks.length > LISTED_RANKS ? ", …" : ""),
  },
  TIME,
  numberColumn(
    "Passed on",
    (row) => row.passed_on_s,
    seconds,
    "by ranks that had waited themselves",
  ),
];

/**
 * @param {Charts["waits"]} matrix
 * @param {number} ranks
 */
function waitMatrix({ ranks_per_cell: perCell, cells }, ranks) {
  const times_s = new Map(cells.map(([waits, causes, time_s]) => [waits * ranks + causes, time_s]));
  /** @type {(column: number, row: number) => number | null} */
  const value = (column, row) => times_s.get((row * ranks + column) * perCell) ?? null;
  const group = (/** @type {number} */ at) =>
    rankRange(at * perCell, Math.min((at + 1) * perCell, ranks) - 1);
  /** @type {import("../charts/cells.js").Cells} */
  const map = {
    across: { title: "rank that causes the wait", count: ranks, perCell },
    down: { title: "waiting rank", count: ranks, perCell },
    value,
    format: seconds,
    describe: (column, row) => [
      `${group(row)} for ${group(column)}`,
      seconds(value(column, row) ?? 0),
    ],
    scale: linearScale("waiting time", Math.max(...times_s.values()), seconds),
  };
  return chart("wait-matrix", "Waiting by pair of ranks", (width) => cellMap(map, width)).element;
}

/** @param {Report} report */
export function waits({ figures, charts }) {
  const { late_sender_s, late_receiver_s, collective_s, waited_s, caused_s, causes } =
    figures.waits;
  const kinds_s = [late_sender_s, late_receiver_s, collective_s];
  if (figures.ranks < 2 || kinds_s.every((time_s) => time_s === null)) return null;
  const title = "Who waits for whom";
  const note =
    "Time in MPI because another rank is late, summed over ranks. Each wait is charged to the rank and the code where the delay began.";
  if (!kinds_s.some(Boolean))
    return section("waits", title, note, empty("No rank waited for another."));
  /** @type {import("../charts/bars.js").Series[]} */
  const series = [
    ["mpi", "waited", waited_s],
    ["useful", "caused", caused_s],
  ];
  const bars = (/** @type {number} */ width) =>
    rankBars(series, width, Math.min(Math.max(110 * figures.ranks, 200), width - 84, 440));
  return section(
    "waits",
    title,
    note,
    tiles([
      ["Late senders", seconds(late_sender_s), "the message was not yet sent"],
      ["Late receivers", seconds(late_receiver_s), "the receive was not yet posted"],
      ["In collectives", seconds(collective_s), "a rank had not yet entered"],
    ]),
    pair(
      chart("waits", "Waiting by rank", bars).element,
      charts.waits.cells.length > 0 ? waitMatrix(charts.waits, figures.ranks) : null,
    ),
    causes.length > 0 ? titled("causes", "Causes", sortableTable(causes, COLUMNS, TIME)) : null,
  );
}
