// Parallel efficiency and the factors whose product it is.

import { drawing } from "../charts/axes.js";
import { chart } from "../charts/chart.js";
import { textWidth } from "../charts/legend.js";
import { section, svg } from "../dom.js";
import { percent } from "../units.js";

/** @import { Efficiency, Report } from "../types.js" */

const ROW_PX = 46;
const INDENT_PX = 22;

/** @typedef {[depth: number, name: string, ratio: number | null, meaning: string]} Factor */

/**
 * @param {Efficiency} it
 * @param {boolean} hasThreads
 * @returns {Factor[]} Each after the one that it is a factor of.
 */
function factors(it, hasThreads) {
  const depth = hasThreads ? 2 : 1;
  /** @type {Factor[]} */
  const ofCommunication = [
    [depth + 1, "Serialisation", it.serialisation, "on an ideal network"],
    [depth + 1, "Transfer", it.transfer, "what the network leaves"],
  ];
  /** @type {Factor[]} */
  const ofMpi = [
    [depth, "Load balance", it.load_balance, "mean / largest useful time"],
    [depth, "Communication", it.communication, "largest useful time / run time"],
    ...ofCommunication.filter(([, , ratio]) => ratio !== null),
  ];
  if (!hasThreads)
    return [[0, "Parallel efficiency", it.parallel, "mean useful time / run time"], ...ofMpi];
  return [
    [0, "Parallel efficiency", it.parallel, "the threads' work / their time"],
    [1, "MPI", it.mpi, "mean useful time / run time"],
    ...ofMpi,
    [1, "OpenMP", it.openmp, "of useful time, the threads' work"],
    [2, "Serial parts", it.openmp_serial, "threads idle outside regions"],
    [2, "Thread balance", it.openmp_load_balance, "threads wait for the slowest"],
    [2, "Scheduling", it.openmp_scheduling, "starting and ending regions"],
  ];
}

/**
 * @param {Factor[]} rows
 * @param {number} width
 */
export function tree(rows, width) {
  // Only the names are indented: the bars share one axis, so that they compare.
  const left = Math.max(...rows.map(([depth]) => depth)) * INDENT_PX;
  const barPx = width - left;
  const marks = rows.flatMap(([depth, name, ratio, meaning], row) => {
    const [x, y] = [depth * INDENT_PX, row * ROW_PX];
    const parent = rows
      .slice(0, row)
      .map(([above]) => above)
      .lastIndexOf(depth - 1);
    const branch = `M${x - INDENT_PX + 6.5} ${parent * ROW_PX + 21}V${y + 10.5}H${x - 3}`;
    const after = 1.25 * textWidth(name) + 10;
    const fits = after + textWidth(meaning) + 76 < width - x;
    const bar = { x: left, y: y + 21, height: 14 };
    const value = { class: "value", x: width, y: y + 15, "text-anchor": "end" };
    return [
      svg("path", { class: "branch", d: depth > 0 ? branch : "" }),
      svg("text", { class: "strong", x, y: y + 15 }, name),
      svg("text", { x: x + after, y: y + 15 }, fits ? meaning : ""),
      svg("text", value, percent(ratio)),
      svg("rect", { class: "track", ...bar, width: barPx }),
      svg("rect", { class: "useful", ...bar, width: Math.min(ratio ?? 0, 1) * barPx }),
    ];
  });
  return [drawing(width, rows.length * ROW_PX - 8, marks)];
}

/** @param {Report} report */
export function efficiency({ figures }) {
  const rows = factors(figures.efficiency, figures.openmp !== null);
  return section(
    "efficiency",
    "Efficiency",
    "Each is the product of those that branch from it. Useful time is time outside MPI and file I/O.",
    chart("efficiency", "Efficiency tree", (width) => tree(rows, width)).element,
  );
}
