// Load by rank and iteration.

import { choice } from "../dom.js";
import { themeColour } from "../theme.js";
import { count, rankRange, seconds, signedPercent } from "../units.js";
import { bottomAxis, countTicks, downwards, frame, leftAxis, MARGIN_PX, overlay } from "./axes.js";
import { bitmap, chart, layer } from "./chart.js";
import { divergingScale, linearScale, usualExtent } from "./colour.js";
import { tooltip } from "./tooltip.js";
import { navigable, zoomButtons } from "./zoom.js";

/** @import { Loop } from "../loop.js" */
/** @import { HeatMap } from "../types.js" */

const MAX_ROW_PX = 48;
const HEIGHT_PX = 256;

/**
 * @param {HeatMap} map
 * @param {number} ranks
 * @param {Loop} loop
 */
export function heatMap({ load_s, ranks_per_row, iterations_per_column }, ranks, loop) {
  const { view } = loop;
  const [rows, size] = [load_s.length, iterations_per_column];
  const columns = Math.ceil((loop.end - loop.first) / size);
  const means_s = Array.from({ length: columns }, (_, at) => loop.meanLoad(loop.stretch(at, size)));
  const ratios = load_s.map((row) =>
    row.map((time_s, at) => (means_s[at] > 0 ? time_s / means_s[at] - 1 : null)),
  );
  let isRelative = false;

  function paint() {
    const values = isRelative ? ratios : load_s;
    const { extent, isClipped } = usualExtent(values);
    const scale = isRelative
      ? divergingScale("load against the iteration's mean", extent)
      : linearScale("load in one iteration", extent, seconds, isClipped);
    const image = bitmap(columns, rows, (column, row) => {
      const value = values[row][column] ?? null;
      return value === null ? null : scale.colour(value);
    });
    return { scale, image };
  }
  /** @type {Map<string, ReturnType<typeof paint>>} */
  const painted = new Map();

  /** @type {(x: number, y: number) => string[]} */
  const describe = (x, y) => {
    const [{ index, name }, row] = [loop.stretchAt(view.valueAt(x), size), Math.floor(y * rows)];
    const last = Math.min((row + 1) * ranks_per_row, ranks) - 1;
    const title = `${rankRange(row * ranks_per_row, last)}, ${name}`;
    const [time_s, ratio] = [load_s[row][index], ratios[row][index]];
    if (time_s === undefined) return [title, "not recorded"];
    const load = `${ranks_per_row > 1 ? "largest load" : "load"} ${seconds(time_s)}`;
    if (ratio === null) return [title, load];
    return [title, load, `${signedPercent(ratio)} against the mean, ${seconds(means_s[index])}`];
  };

  /** @param {number} width */
  function draw(width) {
    const look = `${isRelative} ${themeColour("card")}`;
    const { scale, image } = painted.get(look) ?? paint();
    painted.set(look, { scale, image });
    // Whole pixels to a row keep the rows equally tall.
    const height = rows * Math.min(Math.max(Math.round(HEIGHT_PX / rows), 1), MAX_ROW_PX);
    const { left, right } = MARGIN_PX;
    const area = { left, top: 8, width: width - left - right, height };
    const { canvas, context } = layer(area);
    context.fillStyle = themeColour("track");
    context.fillRect(0, 0, area.width, height);
    const from = (view.from - loop.first) / size;
    const columnPx = area.width / (view.span / size);
    if (columnPx >= 1) {
      context.drawImage(image, -from * columnPx, 0, columns * columnPx, height);
    } else {
      // Columns that share a pixel are blended, since leaving some out would hide them.
      const narrow = layer({ ...area, height: rows });
      narrow.context.imageSmoothingEnabled = true;
      narrow.context.drawImage(image, -from * columnPx, 0, columns * columnPx, rows);
      context.drawImage(narrow.canvas, 0, 0, area.width, height);
    }
    const pointer = overlay(area);
    tooltip(pointer, describe);
    const across = size > 1 ? `iteration (the mean of each ${count(size)})` : "iteration";
    const down = ranks_per_row > 1 ? `rank (the heaviest of each ${count(ranks_per_row)})` : "rank";
    const axes = [
      bottomAxis(area, across, countTicks(view.from, view.to, area.width / 80)),
      leftAxis(area, down, downwards(countTicks(0, rows * ranks_per_row, height / 24))),
    ];
    return [canvas, frame(width, area, [scale], axes, pointer)];
  }

  /** @type {[string, string][]} */
  const options = [
    ["absolute", "Absolute"],
    ["relative", "Relative to the mean"],
  ];
  const measure = choice("Measure", options, (value) => {
    isRelative = value === "relative";
    it.redraw();
  });
  const it = chart("heat-map", "Load by rank and iteration", draw, measure, zoomButtons(view));
  navigable(it, view, (iteration, y) =>
    loop.pick(loop.stretchAt(iteration, size), Math.floor(y * rows) * ranks_per_row),
  );
  return it.element;
}
