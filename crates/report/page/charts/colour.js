// Colour scales. The sequential one rises steadily in lightness, and the diverging one runs from
// blue to orange, so both read with any colour vision.

import { isDark } from "../theme.js";

const SEQUENTIAL = [
  [62, 48, 132],
  [44, 112, 172],
  [34, 160, 145],
  [120, 200, 90],
  [250, 226, 50],
];
/** The middle is close to the ground, so that only what departs from it stands out. */
const DIVERGING_ON_LIGHT = [
  [26, 88, 160],
  [130, 182, 222],
  [244, 243, 240],
  [246, 162, 88],
  [176, 52, 10],
];
const DIVERGING_ON_DARK = [
  [130, 200, 255],
  [48, 112, 178],
  [46, 51, 61],
  [196, 98, 34],
  [255, 196, 110],
];
const SHADES = 256;

/** Beyond this ratio of largest to smallest, a linear scale would hide the small values. */
const MAX_LINEAR_RATIO = 100;

/**
 * @typedef {object} Scale
 * @property {string} title With the unit, unless the labels have it.
 * @property {string[]} labels Evenly spaced from end to end.
 * @property {number[][]} shades
 * @property {(value: number) => number[]} colour
 */

/**
 * @param {number[][]} stops
 * @param {(value: number) => number} level From 0 to 1.
 */
export function shading(stops, level) {
  const shades = Array.from({ length: SHADES }, (_, shade) => {
    const position = (shade / (SHADES - 1)) * (stops.length - 1);
    const index = Math.min(Math.floor(position), stops.length - 2);
    const mix = (/** @type {number} */ low, /** @type {number} */ channel) =>
      Math.round(low + (stops[index + 1][channel] - low) * (position - index));
    return stops[index].map(mix);
  });
  const colour = (/** @type {number} */ value) =>
    shades[Math.round(Math.min(Math.max(level(value) || 0, 0), 1) * (SHADES - 1))];
  return { shades, colour };
}

/** @param {number[]} colour */
export function css(colour) {
  return `rgb(${colour.join(",")})`;
}

/** @param {string} hex As `#rrggbb`. */
export function channels(hex) {
  return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

/**
 * The colour of text on a ground.
 * @param {number[]} ground
 */
export function inkOn([red, green, blue]) {
  return 0.3 * red + 0.59 * green + 0.11 * blue < 125 ? "#fff" : "#000";
}

/**
 * From 0 to `max`.
 * @param {string} title
 * @param {number} max
 * @param {(value: number) => string} format
 * @param {boolean} isClipped Whether some values are larger.
 * @returns {Scale}
 */
export function linearScale(title, max, format, isClipped = false) {
  const labels = [format(0), (isClipped ? "≥ " : "") + format(max)];
  return { title, labels, ...shading(SEQUENTIAL, (value) => value / max) };
}

/**
 * From 0 to the largest value, or logarithmic from the smallest where they span a wide range.
 * @param {string} title
 * @param {number[]} values
 * @param {(value: number) => string} format
 * @returns {Scale}
 */
export function wideScale(title, values, format) {
  const max = values.reduce((a, b) => Math.max(a, b), 0);
  const least = values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), max);
  if (!(max / least > MAX_LINEAR_RATIO)) return linearScale(title, max, format);
  const level = (/** @type {number} */ value) => Math.log(value / least) / Math.log(max / least);
  const labels = [least, max].map(format);
  return { title: `${title}, logarithmic`, labels, ...shading(SEQUENTIAL, level) };
}

/**
 * For departures from a mean, as ratios. It spans a round range that holds `extent`, but so
 * much that an even load looks even, and no more than the -100% that a load can reach.
 * @param {string} title
 * @param {number} extent
 * @returns {Scale}
 */
export function divergingScale(title, extent) {
  const limit = [20, 30, 40, 50, 75].find((percent) => percent >= 100 * extent) ?? 100;
  const stops = isDark() ? DIVERGING_ON_DARK : DIVERGING_ON_LIGHT;
  const level = (/** @type {number} */ ratio) => 0.5 + (50 * ratio) / limit;
  return { title, labels: [`≤ −${limit}%`, "mean", `≥ +${limit}%`], ...shading(stops, level) };
}

/** @param {number[]} values */
export function median(values) {
  return Float64Array.from(values).sort()[(values.length - 1) >> 1] ?? 0;
}

/**
 * The size of the values in a table, were it not for spikes, which would leave the rest one
 * colour. What is large throughout a row, or somewhere in most columns, is no spike.
 * @param {(number | null)[][]} rows
 */
export function usualExtent(rows) {
  const sizes = new Float32Array(rows.reduce((size, row) => size + row.length, 0));
  const byColumn = Array(Math.max(0, ...rows.map((row) => row.length))).fill(0);
  let [filled, byRow] = [0, 0];
  for (const row of rows) {
    let sum = 0;
    row.forEach((value, column) => {
      if (value === null) return;
      sum += sizes[filled++] = Math.abs(value);
      byColumn[column] = Math.max(byColumn[column], Math.abs(value));
    });
    byRow = Math.max(byRow, sum / row.length || 0);
  }
  const sorted = sizes.subarray(0, filled).sort();
  const usual = Math.max(sorted[Math.floor(0.9 * filled)] ?? 0, byRow, median(byColumn));
  const max = sorted[filled - 1] ?? 0;
  const isClipped = usual > 0 && max > 1.5 * usual;
  return { extent: isClipped ? 1.25 * usual : max, isClipped };
}
