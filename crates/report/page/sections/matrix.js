// The communication matrix.

import { cellMap } from "../charts/cells.js";
import { chart } from "../charts/chart.js";
import { wideScale } from "../charts/colour.js";
import { choice, empty, section } from "../dom.js";
import { bytes, count, counted, rankRange } from "../units.js";

/** @import { Matrix, Report } from "../types.js" */

/**
 * @param {Matrix} matrix
 * @param {number} ranks
 */
function matrixChart({ cells, ranks_per_cell: perCell }, ranks) {
  const byRanks = new Map(cells.map((cell) => [cell.from * ranks + cell.to, cell]));
  const cellAt = (/** @type {number[]} */ ...[column, row]) =>
    byRanks.get((row * ranks + column) * perCell);
  const group = (/** @type {number} */ at) =>
    rankRange(at * perCell, Math.min((at + 1) * perCell, ranks) - 1);
  const hasSizes = cells.every((cell) => cell.bytes !== null);
  /** @type {"bytes" | "count"} */
  let measure = hasSizes ? "bytes" : "count";

  /** @param {number} width */
  function draw(width) {
    const [format, title] = measure === "bytes" ? [bytes, "data"] : [count, "messages"];
    const values = cells.map((cell) => cell[measure] ?? 0);
    /** @type {import("../charts/cells.js").Cells} */
    const map = {
      across: { title: "receiving rank", count: ranks, perCell },
      down: { title: "sending rank", count: ranks, perCell },
      value: (column, row) => cellAt(column, row)?.[measure] ?? null,
      format,
      describe(column, row) {
        const cell = cellAt(column, row);
        const lines = cell ? [bytes(cell.bytes), counted(cell.count, "message")] : ["no messages"];
        return [`${group(row)} → ${group(column)}`, ...lines];
      },
      scale: wideScale(title, values, format),
    };
    return cellMap(map, width);
  }

  /** @type {["bytes" | "count", string][]} */
  const options = [
    ["bytes", "Bytes"],
    ["count", "Messages"],
  ];
  const buttons = choice("Measure", options, (chosen) => {
    measure = chosen;
    it.redraw();
  });
  const it = chart("matrix", "Traffic by pair of ranks", draw, hasSizes ? buttons : null);
  return it.element;
}

/** @param {Report} report */
export function matrix({ figures: { messages, ranks } }) {
  if (messages.count === null) return null;
  const { cells, ranks_per_cell } = messages.matrix;
  const grouping = ranks_per_cell > 1 ? `, ${count(ranks_per_cell)} ranks to a cell` : "";
  return section(
    "matrix",
    "Communication matrix",
    `Who sent to whom${grouping}.`,
    cells.length > 0
      ? matrixChart(messages.matrix, ranks)
      : empty("No point-to-point message was recorded."),
  );
}
