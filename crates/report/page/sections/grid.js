// Load on the process grid: for the whole window, for one stretch of iterations, and as a film.

import { drawing, MARGIN_PX } from "../charts/axes.js";
import { chart, layer } from "../charts/chart.js";
import { divergingScale, linearScale, median, usualExtent } from "../charts/colour.js";
import { gridPanel, Shape } from "../charts/grid-panel.js";
import { legend } from "../charts/legend.js";
import { pair, section, slider, svg } from "../dom.js";
import { iterationRange, seconds, signedPercent } from "../units.js";

/** @import { Loop } from "../loop.js" */
/** @import { Grid, Report } from "../types.js" */

const MAX_PANEL_PX = 240;
const MAX_STILLS = 10;
const STILL_PX = { min: 80, max: 130, gap: 14 };
const AGAINST_MEAN = "load against the mean rank's";

/**
 * The loads of all cells in some stretch of the run.
 * @param {Grid} grid
 * @param {Shape} shape
 * @param {string} name
 * @param {(number | null)[]} loads_s
 */
function still(grid, shape, name, loads_s) {
  const known_s = loads_s.filter((time_s) => time_s !== null);
  const mean_s = known_s.reduce((a, b) => a + b, 0) / known_s.length;
  const ratios = loads_s.map((time_s) => (time_s !== null && mean_s ? time_s / mean_s - 1 : null));
  const describe = (/** @type {number} */ cell) => {
    const [rank, ratio] = [grid.ranks[cell], ratios[cell]];
    return [
      `${rank === null ? "no rank" : `rank ${rank}`} at (${shape.coordinates(cell).join(", ")})`,
      `${name}: load ${seconds(loads_s[cell])}`,
      ...(ratio === null ? [] : [`${signedPercent(ratio)} against the mean, ${seconds(mean_s)}`]),
    ];
  };
  return { name, loads_s, ratios, describe };
}

/** @typedef {ReturnType<typeof still>} Still */

/**
 * How far loads depart from their mean in a typical one. A very uneven phase then fills the
 * scale, rather than turning the others pale.
 * @param {Still[]} stills
 */
function typicalDeparture(stills) {
  return median(
    stills.map(({ ratios }) =>
      ratios.reduce((/** @type {number} */ most, it) => Math.max(most, Math.abs(it ?? 0)), 0),
    ),
  );
}

/**
 * @param {Shape} shape
 * @param {Still} shown
 * @param {number} extent
 * @param {number} width
 */
function largePanel(shape, { name, ratios, describe }, extent, width) {
  const room = width - MARGIN_PX.left - MARGIN_PX.right;
  const side = Math.floor(Math.min(room, MAX_PANEL_PX / shape.aspect));
  const height = shape.down > 1 ? Math.round(side * shape.aspect) : 56;
  const area = { left: MARGIN_PX.left, top: 24, width: side, height };
  const scale = divergingScale(AGAINST_MEAN, extent);
  const isBeside = room - side > 190;
  const keys = isBeside
    ? legend([scale], area.left + side + 20, area.top - 4, width)
    : legend([scale], area.left, area.top + height + 46, width);
  const { canvas, context } = layer({ left: 0, top: 0, width, height: area.top + height });
  const marks = gridPanel(context, shape, area, {
    values: ratios,
    scale,
    describe,
    format: signedPercent,
  });
  const caption = svg("text", { class: "strong", x: area.left, y: 14 }, name);
  const bottom = Math.max(keys.bottom, area.top + height + 46);
  return [canvas, drawing(width, bottom, keys.element, caption, marks)];
}

/**
 * A row of absolute loads, where work that spreads shows, over one of relative loads, where a
 * lasting pattern does.
 * @param {Shape} shape
 * @param {(first: number, end: number) => Still} stillOf
 * @param {number} frames
 * @param {number} width
 */
function film(shape, stillOf, frames, width) {
  const left = width < 600 ? 0 : MARGIN_PX.left;
  const room = width - left - MARGIN_PX.right + STILL_PX.gap;
  const leastPx = STILL_PX.min * (shape.slices > 1 ? 1.5 : 1) + STILL_PX.gap;
  const across = Math.min(Math.max(Math.floor(room / leastPx), 1), MAX_STILLS, frames);
  const size = Math.ceil(frames / (across < 5 ? 2 * across : across));
  const stills = Array.from({ length: Math.ceil(frames / size) }, (_, index) =>
    stillOf(index * size, Math.min((index + 1) * size, frames)),
  );
  const perRow = Math.min(across, stills.length);
  const side = Math.min(Math.floor(room / perRow) - STILL_PX.gap, 1.5 * STILL_PX.max);
  const height = Math.round(Math.min(side * shape.aspect, STILL_PX.max));
  const rowsPx = Math.ceil(stills.length / perRow) * (height + 24);

  const loads = usualExtent(
    stills[0].loads_s.map((_, cell) => stills.map((it) => it.loads_s[cell])),
  );
  const absolute = linearScale("load in a typical iteration", loads.extent, seconds, loads.isClipped);
  const relative = divergingScale(AGAINST_MEAN, typicalDeparture(stills));
  const { canvas, context } = layer({ left: 0, top: 0, width, height: 2 * rowsPx + 12 });
  const marks = [absolute, relative].flatMap((scale, part) =>
    stills.flatMap(({ name, loads_s, ratios, describe }, index) => {
      const x = left + (index % perRow) * (side + STILL_PX.gap);
      const top = part * (rowsPx + 4) + Math.floor(index / perRow) * (height + 24) + 20;
      const panel = { values: scale === absolute ? loads_s : ratios, scale, describe };
      const caption = svg("text", { x, y: top - 5 }, name.replace(/^\D+/, ""));
      return [caption, ...gridPanel(context, shape, { left: x, top, width: side, height }, panel)];
    }),
  );
  const names = ["absolute", "relative"].map((name, part) => {
    const transform = `translate(${left - 14} ${part * (rowsPx + 4) + rowsPx / 2 + 8}) rotate(-90)`;
    return svg("text", { class: "title", transform }, left > 0 && rowsPx > 60 ? name : "");
  });
  /** @type {[string, string]} */
  const directions = ["none", shape.directions()];
  const keys = legend([absolute, relative, directions], left, 2 * rowsPx + 10, width);
  return [canvas, drawing(width, keys.bottom, keys.element, names, marks)];
}

/**
 * @param {Grid} grid
 * @param {Shape} shape
 * @param {(number | null)[]} totals_s
 * @param {Loop} loop
 */
function overTime(grid, shape, totals_s, loop) {
  const [frames, size] = [grid.load_s.length, grid.iterations_per_frame];
  /** @type {(first: number, end: number) => Still} */
  const stillOf = (first, end) => {
    const [{ from }, { to }] = [loop.stretch(first, size), loop.stretch(end - 1, size)];
    const sums_s = totals_s.map(() => 0);
    for (let frame = first; frame < end; frame++) {
      const stretch = loop.stretch(frame, size);
      const weight = (stretch.to - stretch.from) / (to - from);
      grid.load_s[frame].forEach((time_s, cell) => (sums_s[cell] += weight * time_s));
    }
    const loads_s = sums_s.map((time_s, cell) => (totals_s[cell] === null ? null : time_s));
    return still(grid, shape, iterationRange(from, to - 1), loads_s);
  };
  const stills = grid.load_s.map((_, frame) => stillOf(frame, frame + 1));
  const extent = typicalDeparture(stills);

  const { input, element } = slider("Iterations", 0, frames - 1, () => {
    const { from, to } = loop.stretch(input.valueAsNumber, size);
    loop.view.point((from + to) / 2);
    one.redraw();
  });
  input.valueAsNumber = frames - 1;
  const draw = (/** @type {number} */ width) =>
    largePanel(shape, stills[input.valueAsNumber], extent, width);
  const one = chart("grid-frame", "Load in one stretch", draw, element);
  loop.view.onPoint.push((iteration) => {
    const frame = iteration === null ? null : loop.stretchAt(iteration, size).index;
    if (frame === null || frame === input.valueAsNumber) return;
    input.valueAsNumber = frame;
    one.redraw();
  });
  const title = "Load on the grid, by range of iterations";
  const all = chart("grid-film", title, (width) => film(shape, stillOf, frames, width));
  return [one.element, all.element];
}

/**
 * @param {Report} report
 * @param {Loop | null} loop
 */
export function grid({ figures, charts }, loop) {
  const { grid } = charts;
  if (grid === null) return null;
  const shape = new Shape(grid.sides);
  const totals_s = grid.ranks.map((rank) =>
    rank === null ? null : (figures.load.useful_s[rank] ?? null),
  );
  const whole = still(grid, shape, "whole window", totals_s);
  const extent = typicalDeparture([whole]);
  const total = chart("grid", "Total load", (width) => largePanel(shape, whole, extent, width));
  const [one = null, all = null] =
    loop !== null && grid.load_s.length > 1 ? overTime(grid, shape, totals_s, loop) : [];
  const notes = [`The largest Cartesian communicator, ${grid.sides.join(" × ")}.`];
  if (shape.slices > 1) notes.push(`It is drawn in slices: ${shape.directions()}.`);
  if (one !== null) notes.push("The stretch follows the slider, and the pointer on the heat map.");
  return section(
    "grid",
    "Load on the process grid",
    notes.join(" "),
    all,
    pair(total.element, one),
  );
}
