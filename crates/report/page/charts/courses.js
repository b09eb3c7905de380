// The five metrics and the heaviest rank over the iterations, one panel each.

import { svg } from "../dom.js";
import { METRICS } from "../metrics.js";
import { count, timeUnit, UNKNOWN } from "../units.js";
import { bottomAxis, countTicks, downwards, frame, leftAxis, MARGIN_PX } from "./axes.js";
import { overlay, valueTicks } from "./axes.js";
import { chart } from "./chart.js";
import { usualExtent } from "./colour.js";
import { textWidth } from "./legend.js";
import { tooltip } from "./tooltip.js";
import { navigable } from "./zoom.js";

/** @import { Loop } from "../loop.js" */
/** @import { Area } from "./axes.js" */

const PANEL_PX = 48;
const TITLE_PX = 26;

/** @typedef {{index: number, left: number, right: number}} Slot A group, and its pixels. */

/**
 * @param {Loop} loop
 * @param {Area} area
 * @returns {Slot[]}
 */
function shownSlots(loop, area) {
  const { view, groupSize } = loop;
  const x = (/** @type {number} */ at) =>
    Math.round(10 * (area.left + Math.min(Math.max(view.partAt(at), 0), 1) * area.width)) / 10;
  const [first, last] = [view.from, view.to - 1e-6].map(
    (at) => loop.stretchAt(at, groupSize).index,
  );
  return Array.from({ length: last - first + 1 }, (_, step) => {
    const { index, from, to } = loop.stretch(first + step, groupSize);
    return { index, left: x(from), right: x(to) };
  });
}

/**
 * @param {Area} area
 * @param {string} name
 * @param {string} meaning
 */
function heading(area, name, meaning) {
  const [y, right] = [area.top - 8, area.left + area.width];
  const fits = 1.2 * textWidth(name) + textWidth(meaning) + 16 < area.width;
  const note = svg("text", { x: right, y, "text-anchor": "end" }, fits ? meaning : "");
  return [svg("text", { class: "strong", x: area.left, y }, name), note];
}

/**
 * Steps, with a gap where a value is unknown. Rare spikes are cut off and marked.
 * @param {import("../metrics.js").Metric} metric
 * @param {(number | null)[]} values
 * @param {Slot[]} slots
 * @param {Area} area
 */
function metricPanel({ key, name, meaning, format }, values, slots, area) {
  const known = slots.filter(({ index }) => values[index] !== null);
  if (known.length === 0) {
    const absent = svg("text", { x: area.left, y: area.top + area.height / 2 }, UNKNOWN);
    return [...heading(area, name, meaning), absent];
  }
  const shown = known.map(({ index }) => values[index] ?? 0);
  const peak = shown.reduce((a, b) => Math.max(a, b));
  const { extent, isClipped } = usualExtent([shown]);
  const max = (isClipped ? extent : peak) || 1;
  const unit = key.endsWith("_s") ? timeUnit(max) : { name: "%", size: 0.01 };
  const bottom = area.top + area.height;
  let [line, fill, spikes, before] = ["", "", "", NaN];
  for (const { index, left, right } of known) {
    const part = (values[index] ?? 0) / max;
    const y = (bottom - Math.min(part, 1) * area.height).toFixed(1);
    if (part > 1) spikes += `M${(left + right) / 2} ${area.top - 5}l3.5 6h-7z`;
    line += index === before + 1 ? `V${y}H${right}` : `M${left} ${y}H${right}`;
    fill += index === before + 1 ? "" : `${fill && `V${bottom}`}M${left} ${bottom}`;
    fill += `V${y}H${right}`;
    before = index;
  }
  return [
    ...heading(area, `${name} (${unit.name})`, isClipped ? `▲ up to ${format(peak)}` : meaning),
    leftAxis(area, "", valueTicks(max / unit.size, 2.6), true),
    svg("path", { class: "under", d: `${fill}V${bottom}` }),
    svg("path", { class: "course", d: line }),
    ...(isClipped ? [svg("path", { class: "spikes", d: spikes })] : []),
  ];
}

/**
 * @param {(number | null)[]} heaviest
 * @param {number} ranks
 * @param {Slot[]} slots
 * @param {Area} area
 */
function rankPanel(heaviest, ranks, slots, area) {
  const dashes = slots.map(({ index, left, right }) => {
    const rank = heaviest[index];
    if (rank === null) return "";
    const y = area.top + ((rank + 0.5) / ranks) * area.height;
    return `M${left} ${y.toFixed(1)}H${Math.max(right, left + 2)}`;
  });
  return [
    ...heading(area, "Heaviest rank", ""),
    leftAxis(area, "", downwards(countTicks(0, ranks, 4.5)), true),
    svg("path", { class: "dashes", d: dashes.join("") }),
  ];
}

/**
 * @param {number} ranks
 * @param {Loop} loop
 */
export function courses(ranks, loop) {
  const { iterations, view, groupSize } = loop;
  // One rank has only a load.
  const metrics = METRICS.filter(({ key }) => ranks > 1 || key === "norm_s");

  /** @param {number} x */
  function describe(x) {
    const { index, name } = loop.stretchAt(view.valueAt(x), groupSize);
    const lines = metrics.map((it) => `${it.name} ${it.format(iterations[it.key][index])}`);
    return [name, ...lines, `Heaviest rank ${iterations.heaviest_rank[index] ?? UNKNOWN}`];
  }

  /** @param {number} width */
  function draw(width) {
    const across = { left: MARGIN_PX.left, width: width - MARGIN_PX.left - MARGIN_PX.right };
    let bottom = -4;
    const panel = (/** @type {number} */ height) => {
      bottom += TITLE_PX + height;
      return { ...across, top: bottom - height, height };
    };
    const slots = shownSlots(loop, { ...across, top: 0, height: 0 });
    const marks = metrics.flatMap((it) =>
      metricPanel(it, iterations[it.key], slots, panel(PANEL_PX)),
    );
    if (ranks > 1) marks.push(...rankPanel(iterations.heaviest_rank, ranks, slots, panel(72)));
    const area = { ...across, top: 0, height: bottom };
    const title = groupSize > 1 ? `iteration (loads summed over ${count(groupSize)})` : "iteration";
    const axis = bottomAxis(area, title, countTicks(view.from, view.to, area.width / 80));
    const pointer = overlay(area);
    tooltip(pointer, describe);
    return [frame(width, area, [], axis, marks, pointer)];
  }

  const it = chart("metrics", "Imbalance by iteration", draw);
  navigable(it, view, (iteration) => {
    const stretch = loop.stretchAt(iteration, groupSize);
    loop.pick(stretch, iterations.heaviest_rank[stretch.index]);
  });
  return it.element;
}
