// Paints the timeline's rows, and finds what is at a point in them.

import { bitmap } from "../charts/chart.js";
import { channels, shading } from "../charts/colour.js";
import { textWidth } from "../charts/legend.js";
import { cellLabel } from "../charts/cells.js";
import { themeColour } from "../theme.js";

/** @import { Area } from "../charts/axes.js" */
/** @import { View } from "../charts/zoom.js" */
/** @import { Spans, Timeline } from "../types.js" */

/** Deeper regions are in the tooltip only. */
const MAX_LEVELS = 3;
export const GPU_ROW_PX = 16;
const MIN_LABELLED_PX = { width: 30, height: 13 };

/**
 * What is on the screen. The view counts nanoseconds from the window's start.
 * @typedef {object} Scene
 * @property {Timeline} timeline
 * @property {View} view
 * @property {Area} area
 * @property {CanvasRenderingContext2D} context Over `area`.
 * @property {number} first The rank at the top.
 * @property {number} end
 * @property {number} rankPx
 */

/** @type {WeakMap<Spans, number[][]>} */
const nestings = new WeakMap();

/**
 * The regions' indices by how deep they nest.
 * @param {Spans} regions
 */
function levels(regions) {
  const known = nestings.get(regions);
  if (known) return known;
  const { start_ns, duration_ns } = regions;
  const order = [...start_ns.keys()];
  order.sort((a, b) => start_ns[a] - start_ns[b] || duration_ns[b] - duration_ns[a]);
  /** @type {number[][]} */
  const found = [];
  /** @type {number[]} */
  const ends_ns = [];
  for (const index of order) {
    while (ends_ns.length > 0 && ends_ns[ends_ns.length - 1] <= start_ns[index]) ends_ns.pop();
    (found[ends_ns.length] ??= []).push(index);
    ends_ns.push(start_ns[index] + duration_ns[index]);
  }
  nestings.set(regions, found);
  return found;
}

/**
 * The spans that hold a time, or come within `slack_ns` of it, the shortest first.
 * @param {Spans} spans
 * @param {number} time_ns
 * @param {number} slack_ns
 */
export function spansAt({ start_ns, duration_ns }, time_ns, slack_ns) {
  const holds = (/** @type {number} */ at) =>
    start_ns[at] - slack_ns <= time_ns && time_ns < start_ns[at] + duration_ns[at] + slack_ns;
  return [...start_ns.keys()].filter(holds).sort((a, b) => duration_ns[a] - duration_ns[b]);
}

/**
 * The most rows that any lane has for its GPUs.
 * @param {Timeline["lanes"]} lanes
 */
export function gpuRows(lanes) {
  return Math.max(0, ...lanes.map((lane) => lane.gpu.length));
}

/**
 * From the top, a lane has the host, the rows of its GPUs, and a gap.
 * @param {Timeline["lanes"]} lanes
 * @param {number} rankPx
 */
export function layoutOfLane(lanes, rankPx) {
  const [gap, rows] = [rankPx >= 24 ? 3 : 1, gpuRows(lanes)];
  const rowPx = Math.min((rankPx - gap) / (rows + 2), GPU_ROW_PX);
  return { hostPx: rankPx - gap - rows * rowPx, rows, rowPx, gap };
}

/** @returns {import("../charts/colour.js").Scale} */
export function overviewScale() {
  const stops = ["any_call", "compute"].map((name) => channels(themeColour(name)));
  const shades = shading(stops, (percent) => percent / 100);
  return { title: "share of computation", labels: ["0%", "100%"], ...shades };
}

/**
 * Paints every row's share of computation.
 * @param {Scene} scene
 */
export function paintOverview({ timeline, view, area, context, first, end, rankPx }) {
  const { useful_percent, ranks_per_row } = timeline;
  const top = Math.floor(first / ranks_per_row);
  const rows = useful_percent.slice(top, Math.ceil(end / ranks_per_row));
  const [slices, { colour }] = [Math.max(0, ...rows.map((row) => row.length)), overviewScale()];
  const image = bitmap(slices, rows.length, (slice, row) =>
    rows[row].length > 0 ? colour(rows[row][slice]) : null,
  );
  const part = (/** @type {number} */ time_ns) => (time_ns / view.max) * slices;
  const [y, height] = [
    (top * ranks_per_row - first) * rankPx,
    rows.length * ranks_per_row * rankPx,
  ];
  context.fillStyle = themeColour("track");
  context.fillRect(0, 0, area.width, area.height);
  context.drawImage(
    image,
    part(view.from),
    0,
    part(view.span),
    rows.length,
    0,
    y,
    area.width,
    height,
  );
}

/**
 * Paints spans as a strip. Where several share a pixel, each tints it by the part that it covers.
 * @param {Scene} scene
 * @param {Spans} spans
 * @param {Iterable<number>} indices
 * @param {number[][]} colours By code.
 * @param {{top: number, height: number, ground: number[]}} strip
 */
function paintStrip({ timeline, view, area, context }, spans, indices, colours, strip) {
  const { top, height, ground } = strip;
  const pixels = context.canvas.width;
  const [perNs, perPixel] = [pixels / view.span, area.width / pixels];
  const sums = new Float32Array(4 * pixels);
  const labels = [];
  const [from_ns, to_ns] = [
    Math.max(view.from, timeline.detail_start_ns),
    Math.min(view.to, timeline.detail_end_ns),
  ];
  for (const index of indices) {
    const start_ns = spans.start_ns[index];
    const left = (Math.max(start_ns, from_ns) - view.from) * perNs;
    const right = (Math.min(start_ns + spans.duration_ns[index], to_ns) - view.from) * perNs;
    if (right <= left) continue;
    const colour = colours[spans.code[index]];
    for (let pixel = Math.floor(left); pixel < right; pixel++) {
      const part = Math.min(right, pixel + 1) - Math.max(left, pixel);
      for (let at = 0; at < 3; at++) sums[4 * pixel + at] += part * colour[at];
      sums[4 * pixel + 3] += part;
    }
    const width = (right - left) * perPixel;
    if (width < MIN_LABELLED_PX.width || height < MIN_LABELLED_PX.height) continue;
    const { call } = timeline.codes[spans.code[index]];
    const [x, y] = [area.left + left * perPixel + width / 2, area.top + top + height / 2];
    if (textWidth(call) + 6 < width) labels.push(cellLabel(call, x, y, colour));
  }
  const mixed = [0, 0, 0];
  const image = bitmap(pixels, 1, (pixel) => {
    const part = sums[4 * pixel + 3];
    for (let at = 0; at < 3; at++) {
      mixed[at] = sums[4 * pixel + at] / Math.max(part, 1) + Math.max(1 - part, 0) * ground[at];
    }
    return mixed;
  });
  context.drawImage(image, 0, top, area.width, height);
  return labels;
}

/**
 * Paints the lanes' calls, with their regions above and their GPUs below, and gives the labels that fit.
 * @param {Scene} scene
 */
export function paintLanes(scene) {
  const { timeline, view, area, context, first, end, rankPx } = scene;
  const colourOf = (/** @type {string} */ name) => channels(themeColour(name));
  const [compute, card, track] = ["compute", "card", "track"].map(colourOf);
  const kinds = new Map(
    [...new Set(timeline.codes.map((it) => it.kind))].map((it) => [it, colourOf(it)]),
  );
  // Regions and kernels that follow each other get different tints.
  let regions = 0;
  const colours = timeline.codes.map(({ kind }) => {
    const paleness = ["region", "parallel", "kernel"].includes(kind) ? 0.25 * (regions++ % 3) : 0;
    return (kinds.get(kind) ?? card).map((value, at) => value + paleness * (card[at] - value));
  });
  const lanes = timeline.lanes.filter(({ rank }) => rank >= first && rank < end);
  const depth = Math.max(0, ...lanes.map((lane) => levels(lane.regions).length));
  const { hostPx, rows, rowPx, gap } = layoutOfLane(timeline.lanes, rankPx);
  const bands = Math.min(depth, MAX_LEVELS, Math.ceil((hostPx + gap) / 20));
  const bandPx = Math.min(Math.floor(hostPx / (bands + 1.5)), 16);

  const [left, right] = [timeline.detail_start_ns, timeline.detail_end_ns].map(
    (time_ns) => Math.min(Math.max(view.partAt(time_ns), 0), 1) * area.width,
  );
  context.save();
  context.beginPath();
  context.rect(left, 0, right - left, area.height);
  context.clip();
  const labels = lanes.flatMap(({ rank, calls, regions, gpu }) => {
    const top = (rank - first) * rankPx;
    const upper = Array.from({ length: bands }, (_, level) => {
      const band = { top: top + level * bandPx, height: bandPx, ground: card };
      return paintStrip(scene, regions, levels(regions)[level] ?? [], colours, band);
    });
    const lower = Array.from({ length: rows }, (_, row) => {
      const spans = gpu[row]?.spans ?? { start_ns: [], duration_ns: [], code: [] };
      const band = { top: top + hostPx + row * rowPx, height: rowPx, ground: track };
      return paintStrip(scene, spans, spans.code.keys(), colours, band);
    });
    const strip = { top: top + bands * bandPx, height: hostPx - bands * bandPx, ground: compute };
    const middle = paintStrip(scene, calls, calls.code.keys(), colours, strip);
    return [...upper.flat(), ...middle, ...lower.flat()];
  });
  context.restore();
  context.fillStyle = themeColour("card");
  for (let row = 1; row <= end - first; row++)
    context.fillRect(0, row * rankPx - gap, area.width, gap);
  return labels;
}
