// A table of coloured cells whose rows are ranks: the matrices, and the threads' work.

import { svg } from "../dom.js";
import { bottomAxis, countTicks, downwards, frame, leftAxis, MARGIN_PX, overlay } from "./axes.js";
import { bitmap, layer } from "./chart.js";
import { inkOn } from "./colour.js";
import { textWidth } from "./legend.js";
import { tooltip } from "./tooltip.js";
import { themeColour } from "../theme.js";

/** @import { Scale } from "./colour.js" */

const MAX_SIDE_PX = 440;
const MAX_CELL_PX = 110;

/**
 * @typedef {object} Side
 * @property {string} title
 * @property {number} count Of ranks or threads.
 * @property {number} perCell
 */

/**
 * @typedef {object} Cells
 * @property {Side} across
 * @property {Side} down
 * @property {(column: number, row: number) => number | null} value
 * @property {(value: number) => string} format
 * @property {(column: number, row: number) => string[]} describe
 * @property {Scale} scale
 * @property {number} [rowPx] The most that a row takes, where cells need not be square.
 */

/**
 * @param {Cells} cells
 * @param {number} width
 */
export function cellMap({ across, down, value, format, describe, scale, rowPx }, width) {
  const [columns, rows] = [across, down].map((it) => Math.ceil(it.count / it.perCell) || 1);
  const room = Math.min(width - MARGIN_PX.left - 20, columns * MAX_CELL_PX);
  const side = Math.min(room, MAX_SIDE_PX);
  const size = rowPx
    ? { width: room, height: Math.min(rows * rowPx, MAX_SIDE_PX) }
    : { width: side, height: side };
  const area = { left: MARGIN_PX.left, top: 8, ...size };
  const [cellWidth, cellHeight] = [area.width / columns, area.height / rows];

  /** @type {SVGElement[]} */
  const labels = [];
  const image = bitmap(columns, rows, (column, row) => {
    const it = value(column, row);
    if (it === null) return null;
    if (cellHeight >= 16 && cellWidth >= 44 && textWidth(format(it)) + 4 < cellWidth) {
      const [x, y] = [area.left + (column + 0.5) * cellWidth, area.top + (row + 0.5) * cellHeight];
      labels.push(cellLabel(format(it), x, y, scale.colour(it)));
    }
    return scale.colour(it);
  });
  const { canvas, context } = layer(area);
  context.fillStyle = themeColour("track");
  context.fillRect(0, 0, area.width, area.height);
  context.drawImage(image, 0, 0, area.width, area.height);

  // The last row and column may hold fewer ranks than the others, but are as wide.
  const ticks = (/** @type {Side} */ it, /** @type {number[]} */ ...[cells, parts]) =>
    countTicks(0, cells * it.perCell, parts).filter(({ label }) => Number(label) < it.count);
  const xTicks = ticks(across, columns, area.width / (across.count > 100 ? 56 : 24));
  const axes = [
    bottomAxis(area, across.title, xTicks),
    leftAxis(
      area,
      down.title,
      downwards(ticks(down, rows, area.height / (down.count > 100 ? 40 : 20))),
    ),
  ];
  const pointer = overlay(area);
  tooltip(pointer, (x, y) => describe(Math.floor(x * columns), Math.floor(y * rows)));
  return [canvas, frame(width, area, [scale], axes, labels, pointer)];
}

/**
 * Text that is centred on a coloured cell.
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number[]} ground
 */
export function cellLabel(text, x, y, ground) {
  const label = svg("text", { class: "cell", x, y: y + 4 }, text);
  label.style.fill = inkOn(ground);
  return label;
}
