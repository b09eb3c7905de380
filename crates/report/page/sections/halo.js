// The page of `rankle bench halo`: each method's bandwidth over the sizes, and its stages.

import { chart } from "../charts/chart.js";
import { lines } from "../charts/lines.js";
import { numberColumn, sortableTable } from "../charts/table.js";
import { html, remark, section } from "../dom.js";
import { bandwidth, bytes, percent, seconds } from "../units.js";

/** @import { Column } from "../charts/table.js" */
/** @import { Key } from "../charts/legend.js" */
/** @import { Lines, Point } from "../charts/lines.js" */

/** @typedef {Record<"median_s" | "lower_quartile_s" | "upper_quartile_s", number>} Spread */

/**
 * @typedef {Record<"memory" | "method", string> & Record<"verified" | "is_best", boolean>
 *   & Record<"size_bytes" | "bandwidth_bytes_per_s", number>
 *   & {size: number[], face: string | null, time: Spread, stages: Record<string, Spread | null>}
 * } Measurement
 */

/**
 * @typedef {Record<`${"copy" | "pack" | "unpack"}_bytes_per_s` | "size_bytes" | "run_bytes", number>
 *   & {size: number[], face: string}} Kernels
 */

/**
 * @typedef {object} HaloReport
 * @property {Record<"summary" | "notes" | "failures", string[]>
 *   & {results: Measurement[], kernels: Kernels[]}} halo
 * @property {string} setting
 * @property {string} legend
 */

/** @type {Record<string, string>} */
const SERIES = {
  subarray: "mpi",
  packed: "useful",
  staged: "region",
  pipelined: "collective",
  shared: "file_io",
};
const STAGES = ["pack", "to_host", "network", "to_device", "unpack", "compute"];

/** @type {<Row>(title: string, text: (row: Row) => string) => Column<Row>} */
const textColumn = (title, text) => ({ title, kind: "text", key: text, cell: text });

/** @param {Spread} spread */
function withSpread({ median_s, lower_quartile_s, upper_quartile_s }) {
  const part = median_s > 0 ? (upper_quartile_s - lower_quartile_s) / 2 / median_s : 0;
  return `${seconds(median_s)} ±${Math.round(100 * part)}%`;
}

/**
 * @param {Measurement[]} results
 * @returns {Lines}
 */
function plot(results) {
  const methods = [...new Set(results.map((it) => it.method))];
  const ofMethod = (/** @type {string} */ method) => {
    /** @type {Point[]} */
    const points = results
      .filter((it) => it.method === method)
      .map((it) => [it.size_bytes, it.bandwidth_bytes_per_s]);
    points.sort((a, b) => a[0] - b[0]);
    return { series: SERIES[method], points, dots: points };
  };
  return {
    across: { title: "bytes sent (logarithmic)", format: bytes, base: 2 },
    up: { title: "bandwidth (GB/s)", unit: 1e9 },
    lines: methods.map(ofMethod),
    keys: methods.map((method) => /** @type {Key} */ ([SERIES[method], method])),
    describe: (size_bytes) => [
      bytes(size_bytes),
      ...results
        .filter((it) => it.size_bytes === size_bytes)
        .map((it) => `${it.method} ${bandwidth(it.bandwidth_bytes_per_s)}, ${withSpread(it.time)}`),
    ],
  };
}

/** @param {Measurement[]} results */
function table(results) {
  /** @type {(title: string, of: (it: Measurement) => Spread | null) => Column<Measurement>} */
  const timeColumn = (title, of) => ({
    ...numberColumn(title, (it) => of(it)?.median_s ?? null, seconds),
    cell: (it) => {
      const spread = of(it);
      return spread ? withSpread(spread) : "–";
    },
  });
  const mark = (/** @type {Measurement} */ it) =>
    !it.verified ? " (wrong)" : it.is_best ? " (best)" : "";
  const stages = STAGES.filter((stage) => results.some((it) => it.stages[stage]));
  /** @type {Column<Measurement>[]} */
  const columns = [
    textColumn("Size", (it) => it.size.join("×")),
    textColumn("Method", (it) => it.method + mark(it)),
    numberColumn("Sent", (it) => it.size_bytes, bytes),
    timeColumn("Time", (it) => it.time),
    ...stages.map((stage) => timeColumn(stage.replace("_", " "), (it) => it.stages[stage])),
    numberColumn("Bandwidth", (it) => it.bandwidth_bytes_per_s, bandwidth),
  ];
  return sortableTable(results, columns, columns[2]);
}

/** @param {Kernels[]} kernels */
function kernelSection(kernels) {
  /** @type {Column<Kernels>[]} */
  const columns = [
    textColumn("Size", (it) => it.size.join("×")),
    textColumn("Face", (it) => it.face),
    numberColumn("Bytes", (it) => it.size_bytes, bytes),
    numberColumn("Runs of", (it) => it.run_bytes, bytes),
    numberColumn("Device copy", (it) => it.copy_bytes_per_s, bandwidth),
    numberColumn("Pack", (it) => it.pack_bytes_per_s / it.copy_bytes_per_s, percent),
    numberColumn("Unpack", (it) => it.unpack_bytes_per_s / it.copy_bytes_per_s, percent),
  ];
  const note = "Pack and unpack as a part of the device's copy bandwidth.";
  return section("kernels", "The kernels alone", note, sortableTable(kernels, columns, columns[2]));
}

/** @param {HaloReport} report */
export function halo({ halo: { results, kernels, summary, notes, failures }, setting, legend }) {
  const titleOf = (/** @type {Measurement} */ it) =>
    `In ${it.memory} memory${it.face ? `, the ${it.face} face` : ""}`;
  const sweeps = [...new Set(results.map(titleOf))].map((title) => {
    const own = results.filter((it) => titleOf(it) === title);
    const right = own.filter((it) => it.verified);
    const name = `${own[0].memory}-${own[0].face ?? "all"}`;
    const draw = (/** @type {number} */ width) => lines(plot(right), width);
    const figure = right.length > 0 ? chart(name, "Bandwidth by method", draw).element : null;
    return section(name, title, legend, figure, table(own));
  });
  const sentences = summary.map((it) => html("li", {}, it));
  const verdict = html(
    "section",
    { id: "verdict", "aria-label": "Verdict" },
    html("ul", { class: "summary" }, sentences),
    html("p", {}, setting, failures.length > 0 ? "" : " Every ghost cell is right."),
    failures.map((it) => remark("warning", "Failed: ", it)),
    notes.map((it) => remark("limit", "Note: ", it)),
  );
  return [verdict, ...sweeps, kernels.length > 0 ? kernelSection(kernels) : null];
}
