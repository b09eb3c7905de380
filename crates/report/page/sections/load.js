// Useful, MPI and file I/O time of each rank: a row each for a few ranks, columns for many.

import { bottomAxis, frame, leftAxis, MARGIN_PX, overlay } from "../charts/axes.js";
import { countTicks, downwards, valueTicks } from "../charts/axes.js";
import { chart } from "../charts/chart.js";
import { tooltip } from "../charts/tooltip.js";
import { empty, section, svg } from "../dom.js";
import { count, rankRange, seconds, timeUnit, UNKNOWN } from "../units.js";

/** @import { Load, Report } from "../types.js" */

const MAX_ROWS = 6;
const ROW_PX = 30;
const MIN_COLUMN_PX = 4;

/**
 * Neighbouring ranks that share a bar. It keeps their extremes: a mean would hide one slow rank
 * among thousands.
 * @typedef {object} Bar
 * @property {number} first
 * @property {number} last
 * @property {number} recorded How many of its ranks have figures.
 * @property {number} heaviest
 * @property {number} least_s Of useful time.
 * @property {number} most_s Of useful time.
 * @property {number} busy_s The most useful and file I/O time together.
 * @property {number} active_s The same with MPI time.
 * @property {number} total_s The same with idle time too.
 */

/**
 * @param {Load} load
 * @param {number} ranksPerBar
 * @returns {Bar[]}
 */
function toBars({ useful_s, mpi_s, file_io_s, idle_s }, ranksPerBar) {
  return Array.from({ length: Math.ceil(useful_s.length / ranksPerBar) }, (_, index) => {
    const first = index * ranksPerBar;
    const last = Math.min(first + ranksPerBar, useful_s.length) - 1;
    const times = { least_s: 0, most_s: 0, busy_s: 0, active_s: 0, total_s: 0 };
    const bar = { first, last, recorded: 0, heaviest: first, ...times };
    for (let rank = first; rank <= last; rank++) {
      const time_s = useful_s[rank];
      if (time_s === null) continue;
      bar.least_s = bar.recorded++ === 0 ? time_s : Math.min(bar.least_s, time_s);
      if (time_s > bar.most_s) [bar.most_s, bar.heaviest] = [time_s, rank];
      const busy_s = time_s + (file_io_s[rank] ?? 0);
      bar.busy_s = Math.max(bar.busy_s, busy_s);
      const active_s = busy_s + (mpi_s[rank] ?? 0);
      bar.active_s = Math.max(bar.active_s, active_s);
      bar.total_s = Math.max(bar.total_s, active_s + (idle_s[rank] ?? 0));
    }
    return bar;
  });
}

/**
 * @param {Bar} bar
 * @returns {{series: string, from_s: number, to_s: number}[]}
 */
function segments({ least_s, most_s, busy_s, active_s, total_s }) {
  return [
    { series: "useful", from_s: 0, to_s: least_s },
    { series: "spread", from_s: least_s, to_s: most_s },
    { series: "file_io", from_s: most_s, to_s: busy_s },
    { series: "mpi", from_s: busy_s, to_s: active_s },
    { series: "idle", from_s: active_s, to_s: total_s },
  ].filter(({ from_s, to_s }) => to_s > from_s);
}

/**
 * @param {Bar} bar
 * @param {Load} load
 */
function describe({ first, last, recorded, heaviest, least_s, most_s }, load) {
  const title = rankRange(first, last);
  if (recorded === 0) return [title, UNKNOWN];
  if (first === last) {
    const files = load.file_io_s[first] ? [`in file I/O ${seconds(load.file_io_s[first])}`] : [];
    const mpi = `in MPI ${seconds(load.mpi_s[first] ?? null)}`;
    const idle = load.idle_s[first] ? [`idle ${seconds(load.idle_s[first])}`] : [];
    return [title, `useful ${seconds(most_s)}`, ...files, mpi, ...idle];
  }
  const missing = last - first + 1 - recorded;
  return [
    title,
    `useful ${seconds(least_s)} to ${seconds(most_s)}`,
    `heaviest: rank ${heaviest}`,
    ...(missing > 0 ? [`${count(missing)} unknown`] : []),
  ];
}

/**
 * @param {Bar[]} bars
 * @param {number} parts
 */
function timeAxis(bars, parts) {
  const max_s = Math.max(...bars.map((bar) => bar.total_s)) || 1;
  const unit = timeUnit(max_s);
  return { max_s, title: `time (${unit.name})`, ticks: valueTicks(max_s / unit.size, parts) };
}

/**
 * @param {Load} load
 * @param {boolean} isShared Whether ranks share bars.
 */
function keys(load, isShared) {
  /** @type {import("../charts/legend.js").Key[]} */
  const entries = [["useful", "useful"]];
  if (isShared) entries.push(["spread", "least to most in a column"]);
  if (load.file_io_s.some(Boolean)) entries.push(["file_io", "file I/O"]);
  entries.push(["mpi", "in MPI"]);
  if (load.idle_s.some(Boolean)) entries.push(["idle", "idle"]);
  entries.push(["mean", `mean useful, ${seconds(load.mean_useful_s)}`, "line"]);
  return entries;
}

/**
 * @param {Load} load
 * @param {number} width
 */
function rows(load, width) {
  const bars = toBars(load, 1);
  const area = { left: MARGIN_PX.left, top: 6, width: width - 84, height: bars.length * ROW_PX };
  const { max_s, title, ticks } = timeAxis(bars, width / 90);
  const x = (/** @type {number} */ time_s) => area.left + (time_s / max_s) * area.width;

  /** @type {SVGElement[]} */
  const marks = bars.flatMap((bar, index) => {
    const y = area.top + index * ROW_PX + 4;
    const rects = segments(bar).map(({ series, from_s, to_s }) =>
      svg("rect", {
        class: series,
        x: x(from_s),
        y,
        width: x(to_s) - x(from_s),
        height: ROW_PX - 8,
      }),
    );
    const absent = svg("text", { x: area.left + 8, y: y + 15 }, UNKNOWN);
    return bar.recorded > 0 ? rects : /** @type {SVGElement[]} */ ([absent]);
  });
  if (load.mean_useful_s !== null) {
    const at = x(load.mean_useful_s);
    marks.push(svg("line", { class: "mean", x1: at, x2: at, y1: 0, y2: area.top + area.height }));
  }
  const ranks = downwards(countTicks(0, bars.length, bars.length));
  const pointer = overlay(area);
  tooltip(pointer, (_, y) => describe(bars[Math.floor(y * bars.length)], load));
  const axes = [bottomAxis(area, title, ticks, true), leftAxis(area, "rank", ranks)];
  return [frame(width, area, keys(load, false), axes, marks, pointer)];
}

/**
 * @param {Load} load
 * @param {number} width
 */
function columns(load, width) {
  const ranks = load.useful_s.length;
  const area = { left: MARGIN_PX.left, top: 26, width: width - MARGIN_PX.left - 16, height: 130 };
  const ranksPerBar = Math.ceil(ranks / Math.max(area.width / MIN_COLUMN_PX, 1));
  const bars = toBars(load, ranksPerBar);
  const { max_s, title, ticks } = timeAxis(bars, 4);
  const x = (/** @type {number} */ rank) => area.left + (rank / ranks) * area.width;
  const y = (/** @type {number} */ time_s) => area.top + (1 - time_s / max_s) * area.height;
  const gap = area.width / bars.length >= 8 ? 1 : 0;

  /** @type {SVGElement[]} */
  const marks = bars.flatMap((bar) =>
    segments(bar).map(({ series, from_s, to_s }) =>
      svg("rect", {
        class: series,
        x: x(bar.first) + gap,
        y: y(to_s),
        width: Math.max(x(bar.last + 1) - x(bar.first) - 2 * gap, 1),
        height: y(from_s) - y(to_s),
      }),
    ),
  );
  if (load.mean_useful_s !== null) {
    const at = y(load.mean_useful_s);
    marks.push(svg("line", { class: "mean", x1: x(0), x2: x(ranks), y1: at, y2: at }));
  }
  if (load.heaviest !== null) {
    const { rank } = load.heaviest;
    const at = x(rank + 0.5);
    const [anchor, shift] = rank < ranks / 2 ? ["start", 9] : ["end", -9];
    const label = { class: "callout", x: at + shift, y: area.top - 6, "text-anchor": anchor };
    marks.push(
      svg("path", { class: "callout", d: `M${at} ${area.top - 4}l-5 -9h10z` }),
      svg("text", label, `heaviest: rank ${rank}`),
    );
  }
  const pointer = overlay(area);
  tooltip(pointer, (at) => describe(bars[Math.floor((at * ranks) / ranksPerBar)], load));
  const name = ranksPerBar > 1 ? `rank (${count(ranksPerBar)} to a column)` : "rank";
  const axes = [
    leftAxis(area, title, ticks, true),
    bottomAxis(area, name, countTicks(0, ranks, width / 70)),
  ];
  return [frame(width, area, keys(load, ranksPerBar > 1), axes, marks, pointer)];
}

/** @param {Report} report */
export function load({ figures }) {
  const { useful_s } = figures.load;
  const draw = useful_s.length <= MAX_ROWS ? rows : columns;
  return section(
    "load",
    "Time by rank",
    `Within the window: ${figures.window.description || UNKNOWN}.`,
    useful_s.some((time_s) => time_s !== null)
      ? chart("load", "Time of the main threads", (width) => draw(figures.load, width)).element
      : empty("No rank's time is known."),
  );
}
