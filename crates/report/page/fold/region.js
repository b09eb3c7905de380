// One folded region: the rates along it, above its routines.

import { bottomAxis, drawing, leftAxis, MARGIN_PX, overlay, valueTicks } from "../charts/axes.js";
import { flames, flamesHeight } from "../charts/flames.js";
import { tooltip } from "../charts/tooltip.js";
import { svg } from "../dom.js";
import { amount, baseName, counted, percent, seconds, UNKNOWN } from "../units.js";

/** @import { Area } from "../charts/axes.js" */
/** @import { Flame } from "../charts/flames.js" */
/** @import { LineShare, SourceLines } from "./listing.js" */

/**
 * @typedef {{function: string, source: string | null, share: number}} RoutineShare
 * @typedef {{name: string, unit: string | null, per_s: number}} Counter
 * @typedef {{per_s: number | null, error_per_s: number | null}} Rate
 * @typedef {{start: number, end: number, samples: number, stack: string[], source: string | null,
 *   rates: Rate[], routines: RoutineShare[], lines: LineShare[]}} Phase
 * @typedef {{name: string, is_named: boolean, instances: number, time_s: number,
 *   time_share: number, samples: number}} Outline
 * @typedef {Outline & {outliers: number, duration_s: number, ranks: number[], counters: Counter[],
 *   phases: Phase[], nesting: Flame[]}} Region
 * @typedef {{function: string, source: string | null, heavy_s: number, typical_s: number,
 *   error_s: number}} Compared
 */

/**
 * @typedef {object} Fold
 * @property {number} samples
 * @property {number | null} lost_samples
 * @property {string[]} warnings
 * @property {string[]} notes
 * @property {Region[]} regions
 * @property {(Outline & {why: string})[]} unfolded
 * @property {{heavy_rank: number, typical_rank: number, routines: Compared[]} | null} comparison
 * @property {{flames: Flame[], lines: LineShare[], source_lines: SourceLines}} charts
 */

const RATE_PX = 64;
const TITLE_PX = 26;

/** @param {Counter} counter */
const isTime = (counter) => counter.unit === "ns";

/**
 * @param {Counter} counter
 * @param {number | null} per_s
 */
export function rateInWords(counter, per_s) {
  if (per_s === null) return UNKNOWN;
  return isTime(counter) ? percent(per_s / 1e9) : `${amount(per_s)}/s`;
}

/**
 * @param {Region} region
 * @param {{start: number, end: number}} part
 */
function extent({ duration_s }, { start, end }) {
  return `${start.toFixed(2)} to ${end.toFixed(2)}, ${seconds((end - start) * duration_s)}`;
}

/**
 * One counter's rate in each phase, with a band of two standard errors.
 * @param {Region} region
 * @param {number} index
 * @param {Area} area
 */
function rates({ counters, phases }, index, area) {
  const counter = counters[index];
  const max = 1.1 * Math.max(counter.per_s, ...phases.map((it) => it.rates[index].per_s ?? 0));
  const y = (/** @type {number} */ per_s) =>
    area.top + area.height * (1 - Math.min(Math.max(per_s / max, 0), 1));
  const marks = phases.flatMap(({ start, end, rates }) => {
    const { per_s, error_per_s } = rates[index];
    if (per_s === null) return [];
    const [x, width] = [area.left + start * area.width, (end - start) * area.width];
    const [top, bottom] = [2, -2].map((errors) => y(per_s + errors * (error_per_s ?? 0)));
    return [
      svg("rect", { class: "under", x, y: top, width, height: bottom - top }),
      svg("path", { class: "curve", d: `M${x},${y(per_s)}h${width}` }),
    ];
  });
  const ticks = valueTicks(max, 3).map(({ at }) => ({
    at,
    label: isTime(counter) ? `${Math.round((at * max) / 1e7)}%` : amount(at * max),
  }));
  const mean = rateInWords(counter, counter.per_s);
  const name = { class: "callout", x: area.left, y: area.top - 7 };
  return [leftAxis(area, "", ticks, true), ...marks, svg("text", name, `${counter.name}, mean ${mean}`)];
}

/**
 * @param {Region} region
 * @param {Phase} phase
 */
function describePhase(region, phase) {
  return [
    `${extent(region, phase)}, ${counted(phase.samples, "sample")}`,
    ...region.counters.map((it, at) => `${it.name} ${rateInWords(it, phase.rates[at].per_s)}`),
    ...phase.routines.slice(0, 3).map((it) => `${percent(it.share)} in ${it.function}`),
  ];
}

/**
 * @param {Region} region
 * @param {number} width
 * @param {(routine: Omit<Flame, "depth">) => void} choose
 */
export function drawRegion(region, width, choose) {
  const { phases, nesting, counters } = region;
  const across = { left: MARGIN_PX.left, width: width - MARGIN_PX.left - MARGIN_PX.right };
  const shown = [...counters.keys()].filter((at) => counters[at].per_s > 0);
  const rows = shown.flatMap((index, row) =>
    rates(region, index, { ...across, top: TITLE_PX + row * (TITLE_PX + RATE_PX), height: RATE_PX }),
  );
  const above = { ...across, top: 0, height: shown.length * (TITLE_PX + RATE_PX) };
  const below = { ...across, top: above.height + 14, height: flamesHeight(nesting) };
  const cuts = phases.slice(1).map(({ start }) => {
    const x = across.left + start * across.width;
    return svg("line", { class: "outline", x1: x, x2: x, y1: TITLE_PX, y2: below.top + below.height });
  });
  const phaseAt = (/** @type {number} */ at) => phases.find((it) => at < it.end) ?? phases[0];
  const pointer = overlay(above);
  tooltip(pointer, (at) => describePhase(region, phaseAt(at)));
  pointer.addEventListener("click", ({ clientX }) => {
    const box = pointer.getBoundingClientRect();
    const phase = phaseAt((clientX - box.left) / box.width);
    choose({ ...phase, function: phase.stack.at(-1) ?? UNKNOWN });
  });
  const describe = (/** @type {Flame} */ it) => [
    it.function,
    ...(it.source === null ? [] : [baseName(it.source)]),
    extent(region, it),
  ];
  const blocks = flames(nesting, below, { start: 0, end: 1 }, describe, choose);
  const title = `part of an instance, which takes ${seconds(region.duration_s)}`;
  const axis = bottomAxis(below, title, valueTicks(1, across.width / 70));
  return [drawing(width, below.top + below.height + 46, cuts, rows, axis, blocks, pointer)];
}

/**
 * The lines of the phases within a part of the region.
 * @param {Region} region
 * @param {{start: number, end: number}} part
 * @returns {LineShare[]}
 */
export function linesWithin({ phases }, { start, end }) {
  const own = phases.filter((it) => start <= (it.start + it.end) / 2 && (it.start + it.end) / 2 < end);
  const all = own.reduce((sum, { samples }) => sum + samples, 0);
  const shares = new Map();
  for (const { lines, samples } of own) {
    for (const it of lines) shares.set(it.source, (shares.get(it.source) ?? 0) + (it.share * samples) / all);
  }
  return [...shares].map(([source, share]) => ({ source, share }));
}
