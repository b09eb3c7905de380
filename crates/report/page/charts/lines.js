// Lines over a logarithmic axis.

import { svg } from "../dom.js";
import { bottomAxis, frame, leftAxis, MARGIN_PX, overlay, valueTicks } from "./axes.js";
import { tooltip } from "./tooltip.js";

/** @import { Key } from "./legend.js" */

const HEIGHT_PX = 240;
const TICK_PX = 76;

/** @typedef {[x: number, y: number]} Point */

/**
 * @typedef {object} Lines
 * @property {{title: string, format: (x: number) => string, base: number, falls?: boolean}} across
 *   Its ticks are powers of `base`.
 * @property {{title: string, unit: number, max?: number}} up It starts at 0.
 * @property {{series: string, points: Point[], dots?: Point[]}[]} lines
 * @property {[low: Point[], high: Point[]]} [band]
 * @property {{x: number, label: string}[]} [marks]
 * @property {Key[]} keys
 * @property {(x: number) => string[]} describe Gets the nearest point's place.
 */

/**
 * @param {Lines} plot
 * @param {number} width
 */
export function lines({ across, up, lines, band, marks = [], keys, describe }, width) {
  const { left, right } = MARGIN_PX;
  const area = { left, top: 22, width: width - left - right - 12, height: HEIGHT_PX };
  const points = lines.flatMap((line) => [...line.points, ...(line.dots ?? [])]);
  const power = (/** @type {number} */ x) => Math.log(x) / Math.log(across.base);
  const powers = points.map(([x]) => power(x));
  const [least, most] = [Math.min(...powers), Math.max(...powers)];
  const max = up.max ?? 1.05 * Math.max(...points.map(([, y]) => y));
  const part = (/** @type {number} */ x) => {
    const rising = (power(x) - least) / (most - least || 1);
    return across.falls ? 1 - rising : rising;
  };
  const place = (/** @type {Point} */ [x, y]) => [
    area.left + part(x) * area.width,
    area.top + (1 - Math.min(y / max, 1)) * area.height,
  ];
  const path = (/** @type {Point[]} */ it) => `M${it.map(place).join("L")}`;

const step = Math.ceil(((most - least) * TICK_PX) / area.width) || 1;
  const factors = across.base === 10 && 4 * (most - least) * TICK_PX < area.width ? [1, 2, 5] : [1];
  const ticks = [];
  for (let at = Math.floor(least); at <= most + 1e-9; at += step) {
    const values = factors.map((factor) => factor * across.base ** at);
    const shown = values.filter((x) => Math.abs(part(x) - 0.5) < 0.5 + 1e-9);
    ticks.push(...shown.map((x) => ({ at: part(x), label: across.format(x) })));
  }
  const shapes = lines.flatMap(({ series, points, dots = [] }) => [
    svg("path", { class: `curve ${series}`, d: path(points) }),
    ...dots.map(place).map(([cx, cy]) => svg("circle", { class: series, cx, cy, r: 4 })),
  ]);
  if (band) {
    const outline = path([...band[0], ...[...band[1]].reverse()]);
    shapes.unshift(svg("path", { class: "under", d: `${outline}Z` }));
  }
  const flags = marks.flatMap(({ x, label }, index) => {
    const [at] = place([x, 0]);
    const line = { class: "mean", x1: at, x2: at, y1: area.top - 4, y2: area.top + area.height };
    const anchor = index === 0 ? "end" : "start";
    const text = { class: "callout", x: at, y: area.top - 8, "text-anchor": anchor };
    return [svg("line", line), svg("text", text, label)];
  });
  const axes = [
    leftAxis(area, up.title, valueTicks(max / up.unit, 6), true),
    bottomAxis(area, across.title, ticks),
  ];
  const pointer = overlay(area);
  tooltip(pointer, (at) => {
    const distance = (/** @type {Point} */ [x]) => Math.abs(part(x) - at);
    return describe(points.reduce((a, b) => (distance(b) < distance(a) ? b : a))[0]);
  });
  return [frame(width, area, keys, axes, shapes, flags, pointer)];
}
