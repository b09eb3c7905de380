// MPI-IO, and file I/O outside MPI.

import { sortableTable } from "../charts/table.js";
import { section, tiles } from "../dom.js";
import { bytes, counted, seconds } from "../units.js";
import { siteColumns, TIME } from "./mpi-time.js";

/** @import { Io, Report } from "../types.js" */

const SUMMED = "Summed over all ranks and threads for the whole run.";

/** @param {Io} io */
function totals({ count, time_s, read_bytes, written_bytes }) {
  return tiles([
    ["Time", seconds(time_s), `in ${counted(count, "call")}`],
    ["Read", bytes(read_bytes)],
    ["Written", bytes(written_bytes)],
  ]);
}

/** @param {Report} report */
export function fileIo({ figures: { file_io } }) {
  if (file_io.count === 0) return null;
  return section(
    "file-io",
    "File I/O",
    `Through the C library, outside MPI. It is not useful time. ${SUMMED}`,
    totals(file_io),
    sortableTable(file_io.call_sites, siteColumns("Function", "file I/O", "file_io"), TIME),
  );
}

/** @param {Report} report */
export function io({ figures }) {
  return figures.io.count === 0 ? null : section("io", "MPI-IO", SUMMED, totals(figures.io));
}
