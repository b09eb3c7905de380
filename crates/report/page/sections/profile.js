// What a trace holds besides MPI: regions, idle time, threads, counters and samples.

import { numberColumn, sortableTable } from "../charts/table.js";
import { html, section, titled } from "../dom.js";
import { placeColumn } from "../places.js";
import { amount, count, counted, percent, seconds } from "../units.js";

/** @import { Column } from "../charts/table.js" */
/** @import { Counter, Figures, Region, Report, ThreadWork } from "../types.js" */

const WHOLE = "Summed over all ranks and threads for the whole run.";
/** A kernel's name can fill a screen. */
const MAX_NAME_LETTERS = 90;

/**
 * @param {string} title
 * @returns {Column<{name: string}>}
 */
function nameColumn(title) {
  const cell = (/** @type {{name: string}} */ { name }) =>
    name.length > MAX_NAME_LETTERS
      ? html("span", { class: "name", title: name }, `${name.slice(0, MAX_NAME_LETTERS)}…`)
      : html("span", { class: "name" }, name);
  return { title, kind: "text", key: (row) => row.name, cell };
}

/** @param {Region[]} regions */
function regionTable(regions) {
  /** @type {Column<Region>[]} */
  const columns = [
    nameColumn("Region"),
    numberColumn("Own time", (row) => row.self_s, seconds, "less the regions and calls within it"),
    numberColumn("In all", (row) => row.time_s, seconds),
    numberColumn("Runs", (row) => row.count, count),
  ];
  return sortableTable(regions, columns, columns[1]);
}

/** @param {Report} report */
export function regionTimes({ figures }) {
  const [onHost, onGpu] = [false, true].map((side) =>
    figures.regions.filter((it) => it.on_gpu === side),
  );
  if (figures.regions.length === 0) return null;
  return section(
    "region-times",
    "Time by region",
    WHOLE,
    onHost.length > 0 ? regionTable(onHost) : null,
    onGpu.length > 0 ? titled("gpu-regions", "On the GPU", regionTable(onGpu)) : null,
  );
}

/** @param {Report} report */
export function idle({ figures }) {
  if (figures.idle.length === 0) return null;
  /** @type {Column<Figures["idle"][0]>[]} */
  const columns = [nameColumn("State"), numberColumn("Time", (row) => row.time_s, seconds)];
  const note = "Time outside MPI in which the ranks' main threads do no work, over the whole run.";
  return section("idle", "Idle time", note, sortableTable(figures.idle, columns, columns[1]));
}

/** @param {Report} report */
export function threads({ figures }) {
  if (figures.threads.length === 0) return null;
  /** @type {Column<ThreadWork>[]} */
  const columns = [
    nameColumn("Thread"),
    { title: "On", kind: "text", key: (row) => row.kind, cell: (row) => row.kind.toUpperCase() },
    numberColumn("Rank", (row) => row.rank, String),
    numberColumn("Work", (row) => row.work_s, seconds, "outside MPI, file I/O and waits"),
    numberColumn("Share", (row) => row.work_s / (figures.duration_s || 1), percent, "of the trace"),
  ];
  const table = sortableTable(figures.threads, columns, columns[3]);
  return section("threads", "Threads and GPU streams", "For the whole run.", table);
}

/** @param {Report} report */
export function counters({ figures }) {
  if (figures.counters.length === 0) return null;
  /** @type {Column<Counter>[]} */
  const columns = [
    nameColumn("Counter"),
    { title: "Unit", kind: "text", key: (row) => row.unit, cell: (row) => row.unit ?? "–" },
    numberColumn("Total", (row) => row.total, amount, "while it was being read"),
    numberColumn("Mean", (row) => row.mean, amount, "of a level, over time"),
    numberColumn("Lowest", (row) => row.min, amount),
    numberColumn("Highest", (row) => row.max, amount),
    numberColumn("Readings", (row) => row.readings, count),
  ];
  const table = sortableTable(figures.counters, columns, columns[6]);
  return section("counters", "Counters", "Over all ranks and threads for the whole run.", table);
}

/** @param {Report} report */
export function samples({ figures: { samples } }) {
  if (samples.count === 0) return null;
  /** @type {Column<Figures["samples"]["functions"][0]>[]} */
  const columns = [
    placeColumn("Function, and its busiest line"),
    numberColumn("Share", (row) => row.count / samples.count, percent),
    numberColumn("Samples", (row) => row.count, count),
  ];
  const note = `Where ${counted(samples.count, "sample")} found the threads.`;
  return section("samples", "Samples", note, sortableTable(samples.functions, columns, columns[1]));
}
