// The frame of a chart: its size, its axes and their ticks.

import { svg } from "../dom.js";
import { legend } from "./legend.js";

/** @import { Key } from "./legend.js" */
/** @typedef {{left: number, top: number, width: number, height: number}} Area In pixels. */
/** @typedef {{at: number, label: string}} Tick `at` runs from 0 to 1, rightwards or upwards. */

/** Room for the labels and the title of an axis. */
export const MARGIN_PX = { left: 64, right: 20 };

const IN_FULL = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 });
const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 4,
});

/**
 * @param {number} width
 * @param {number} height
 * @param {(SVGElement | SVGElement[])[]} children
 */
export function drawing(width, height, ...children) {
  const viewBox = `0 0 ${width} ${height}`;
  return svg("svg", { width, height, viewBox, role: "img" }, ...children);
}

/**
 * The SVG element around `area`, its axes and the legend below them.
 * @param {number} width
 * @param {Area} area
 * @param {Key[]} keys
 * @param {(SVGElement | SVGElement[])[]} children
 */
export function frame(width, area, keys, ...children) {
  const { element, bottom } = legend(keys, area.left, area.top + area.height + 46, width);
  return drawing(width, Math.ceil(bottom), element, ...children);
}

/**
 * The smallest of 1, 2, 5, 10, ... that cuts `span` into at most `parts`.
 * @param {number} span
 * @param {number} parts
 */
function roundStep(span, parts) {
  const least = span / Math.max(parts, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * Round ticks for an axis from 0 to `max`.
 * @param {number} max
 * @param {number} parts
 * @param {number} [minStep] 1 for things that are counted.
 * @returns {Tick[]}
 */
export function valueTicks(max, parts, minStep = 0) {
  const step = Math.max(roundStep(max, parts), minStep);
  const format = max >= 1e6 ? COMPACT : IN_FULL;
  return Array.from({ length: Math.floor(max / step + 1e-3) + 1 }, (_, index) => ({
    at: (index * step) / max,
    label: format.format(index * step),
  }));
}

/**
 * Ticks for things that are counted, such as ranks. Number n takes up the axis from n to n + 1.
 * @param {number} from
 * @param {number} to
 * @param {number} parts
 * @returns {Tick[]}
 */
export function countTicks(from, to, parts) {
  const step = Math.max(roundStep(to - from, parts), 1);
  const ticks = [];
  for (let value = Math.ceil((from - 0.5) / step) * step; value + 0.5 <= to; value += step) {
    ticks.push({ at: (value + 0.5 - from) / (to - from), label: String(value) });
  }
  return ticks;
}

/**
 * Round ticks with as many decimals as it takes to tell them apart.
 * @param {number} from
 * @param {number} to
 * @param {number} width
 * @returns {Tick[]}
 */
export function rangeTicks(from, to, width) {
  const digits = Math.max(Math.log10(Math.max(to, 1) / (to - from)), 0) + 3;
  const step = roundStep(to - from, width / (8 * digits + 44));
  const decimals = Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => ({
    at: ((first + index) * step - from) / (to - from),
    label: ((first + index) * step).toFixed(decimals),
  }));
}

/**
 * For an axis that starts at the top.
 * @param {Tick[]} ticks
 */
export function downwards(ticks) {
  return ticks.map(({ at, label }) => ({ at: 1 - at, label }));
}

/**
 * @param {Area} area
 * @param {string} title With the unit.
 * @param {Tick[]} ticks
 * @param {boolean} grid Whether the ticks cross the area.
 */
export function bottomAxis({ left, top, width, height }, title, ticks, grid = false) {
  const y = top + height;
  const marks = ticks.flatMap(({ at, label }) => {
    const x = left + at * width;
    return [
      svg("line", { x1: x, x2: x, y1: grid ? top : y, y2: y + 4 }),
      svg("text", { x, y: y + 18, "text-anchor": "middle" }, label),
    ];
  });
  const name = svg("text", { class: "title", x: left + width / 2, y: y + 39 }, title);
  return svg("g", { class: "axis" }, marks, name);
}

/**
 * @param {Area} area
 * @param {string} title With the unit.
 * @param {Tick[]} ticks
 * @param {boolean} grid Whether the ticks cross the area.
 * @param {number} titlePx How far to the left the title stands.
 */
export function leftAxis({ left, top, width, height }, title, ticks, grid = false, titlePx = 52) {
  const marks = ticks.flatMap(({ at, label }) => {
    const y = top + (1 - at) * height;
    return [
      svg("line", { x1: left - 4, x2: grid ? left + width : left, y1: y, y2: y }),
      svg("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, label),
    ];
  });
  const transform = `translate(${left - titlePx} ${top + height / 2}) rotate(-90)`;
  return svg("g", { class: "axis" }, marks, svg("text", { class: "title", transform }, title));
}

/**
 * An invisible rectangle that catches the pointer.
 * @param {Area} area
 */
export function overlay({ left, top, width, height }) {
  return svg("rect", { class: "overlay", x: left, y: top, width, height });
}
