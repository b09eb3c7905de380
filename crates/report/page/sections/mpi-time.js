// MPI time by function and by call site.

import { sortableTable } from "../charts/table.js";
import { empty, html, meter, section } from "../dom.js";
import { placeColumn } from "../places.js";
import { bytes, count, counted, percent, seconds } from "../units.js";

/** @import { CallSite, Report, Totals } from "../types.js" */
/** @import { Column } from "../charts/table.js" */

/** @type {Column<Totals>} */
export const TIME = {
  title: "Time",
  kind: "number",
  key: (row) => row.time_s,
  cell: (row) => seconds(row.time_s),
};

/**
 * @param {string} whole The time that the shares are of.
 * @param {string} series The class that colours them.
 * @returns {Column<Totals>[]}
 */
function totalColumns(whole, series) {
  return [
    {
      title: `Share of ${whole} time`,
      kind: "number",
      key: (row) => row.time_share,
      cell: ({ time_share }) =>
        html("span", { class: "share" }, meter(time_share, series), percent(time_share)),
    },
    TIME,
    { title: "Calls", kind: "number", key: (row) => row.count, cell: (row) => count(row.count) },
    {
      title: "Data",
      kind: "number",
      key: (row) => row.bytes,
      cell: (row) => (row.bytes === 0 ? "–" : bytes(row.bytes)),
    },
  ];
}

/**
 * @param {string} title
 * @returns {Column<{call: string}>}
 */
function callColumn(title) {
  const cell = (/** @type {{call: string}} */ row) => html("code", { class: "call" }, row.call);
  return { title, kind: "text", key: (row) => row.call, cell };
}

/** @type {(title: string, whole: string, series: string) => Column<CallSite>[]} */
export const siteColumns = (title, whole, series) => [
  callColumn(title),
  placeColumn("Called at"),
  ...totalColumns(whole, series),
];

/** @param {Report} report */
export function functions({ figures: { mpi } }) {
  const rows = Object.entries(mpi.calls).map(([call, totals]) => ({ call, ...totals }));
  /** @type {Column<(typeof rows)[0]>[]} */
  const columns = [callColumn("MPI function"), ...totalColumns("MPI", "mpi")];
  return section(
    "functions",
    "MPI time by function",
    `${seconds(mpi.total.time_s)} in ${counted(mpi.total.count, "call")}, summed over all ranks and threads for the whole run.`,
    rows.length > 0 ? sortableTable(rows, columns, TIME) : empty("No MPI call was recorded."),
  );
}

/** @param {Report} report */
export function callSites({ figures }) {
  const sites = figures.mpi.call_sites;
  const columns = siteColumns("MPI function", "MPI", "mpi");
  const hint = sites.some((site) => site.address !== null)
    ? " Build with -g to see lines in place of addresses."
    : "";
  return section(
    "call-sites",
    "MPI time by call site",
    `Summed over all ranks and threads for the whole run.${hint}`,
    sites.length > 0 ? sortableTable(sites, columns, TIME) : empty("No call site was recorded."),
  );
}
