// The critical path, by rank and by call site.

import { rankBars } from "../charts/bars.js";
import { chart } from "../charts/chart.js";
import { numberColumn, sortableTable } from "../charts/table.js";
import { pair, section, tiles, titled } from "../dom.js";
import { codeColumn } from "../places.js";
import { counted, percent, seconds } from "../units.js";

/** @import { Column } from "../charts/table.js" */
/** @import { PathSite, Report } from "../types.js" */

/** @param {Report} report */
export function criticalPath({ figures }) {
  const path = figures.critical_path;
  if (path === null || figures.ranks < 2 || path.length_s === 0) return null;
  /** @type {(label: string, time_s: number) => [string, string, string]} */
  const part = (label, time_s) => [
    label,
    seconds(time_s),
    `${percent(time_s / path.length_s)} of it`,
  ];
  /** @type {Column<PathSite>[]} */
  const columns = [
    codeColumn("Call", (row) => row),
    numberColumn("Before it", (row) => row.useful_s, seconds, "computation since the call before"),
    numberColumn("Inside it", (row) => row.call_s, seconds),
    numberColumn("Share", (row) => (row.useful_s + row.call_s) / path.length_s, percent),
  ];
  const bars = (/** @type {number} */ width) =>
    rankBars(
      [["useful", "on the path", path.rank_s]],
      width,
      Math.min(120 + 30 * Math.min(path.call_sites.length, 10), width - 84),
    );
  const sampled = path.is_sampled ? " All but its length is estimated from a sample." : "";
  return section(
    "critical-path",
    "Critical path",
    `The chain of work, free of waits, that sets the run time.${sampled}`,
    tiles([
      ["Length", seconds(path.length_s), `${counted(path.hops, "hop")} between ranks`],
      part("Computation", path.useful_s),
      part("MPI", path.mpi_s),
      part("File I/O", path.file_io_s),
      ...(path.idle_s > 0 ? [part("Idle", path.idle_s)] : []),
    ]),
    pair(
      chart("critical-path", "Critical path by rank", bars).element,
      titled("path-sites", "By call site", sortableTable(path.call_sites, columns, columns[3])),
    ),
  );
}
