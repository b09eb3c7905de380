// The imbalance of each part of the program.

import { numberColumn, sortableTable } from "../charts/table.js";
import { html, section } from "../dom.js";
import { METRICS, PATTERNS } from "../metrics.js";
import { codeColumn } from "../places.js";
import { count, seconds } from "../units.js";

/** @import { Column } from "../charts/table.js" */
/** @import { Part, Report } from "../types.js" */

/** @type {Column<Part>} */
const LOST = numberColumn(
  "Lost",
  (row) => row.lost_s,
  seconds,
  "the iterations' imbalance times, summed",
);

/** @type {Column<Part>[]} */
const FIGURES = [
  LOST,
  {
    title: "Pattern",
    kind: "text",
    key: (row) => row.pattern,
    cell: ({ pattern }) =>
      pattern === null ? "–" : html("span", { title: PATTERNS[pattern] }, pattern),
  },
  numberColumn("Heaviest rank", (row) => row.heaviest_rank, String),
  ...METRICS.map(({ key, name, meaning, format }) =>
    numberColumn(name, (/** @type {Part} */ row) => row[key], format, meaning),
  ),
  numberColumn("Ranks", (row) => row.ranks, count, "that enter it"),
  numberColumn("Count", (row) => row.count, count, "over all ranks"),
];

const NOTE =
  "The metrics are of the ranks' totals. Lost is summed over the iterations, so it also shows imbalance that moves.";

/**
 * @param {string} title
 * @param {Part[]} parts
 */
function table(title, parts) {
  return sortableTable(
    parts,
    [codeColumn(title, (/** @type {Part} */ row) => row), ...FIGURES],
    LOST,
  );
}

/** @param {Report} report */
export function siteImbalance({ figures: { imbalance } }) {
  if (imbalance.call_sites.length === 0) return null;
  const note = `The computation that leads up to each call, since the call before. ${NOTE}`;
  return section(
    "site-imbalance",
    "Imbalance by call site",
    note,
    table("Before", imbalance.call_sites),
  );
}

/** @param {Report} report */
export function regions({ figures: { imbalance } }) {
  if (imbalance.regions.length === 0) return null;
  const note = `The computation within each named region, nested ones included. ${NOTE}`;
  return section("regions", "Imbalance by region", note, table("Region", imbalance.regions));
}
