// A time for each rank, as columns.

import { svg } from "../dom.js";
import { count, rankRange, seconds, timeUnit } from "../units.js";
import { bottomAxis, countTicks, frame, leftAxis, MARGIN_PX, overlay, valueTicks } from "./axes.js";
import { tooltip } from "./tooltip.js";

const MIN_BAR_PX = 3;
const MAX_BAR_PX = 56;

/** @typedef {[series: string, label: string, times_s: (number | null)[]]} Series */

/**
 * The series stand side by side. Ranks that share a column show their largest time.
 * @param {Series[]} series
 * @param {number} width
 * @param {number} height
 */
export function rankBars(series, width, height) {
  const ranks = series[0][2].length;
  const area = { left: MARGIN_PX.left, top: 10, width: width - MARGIN_PX.left - 20, height };
  const perBar = Math.ceil(ranks / Math.max(area.width / MIN_BAR_PX / series.length, 1));
  const groups = Math.ceil(ranks / perBar);
  const largest = series.map(([, , times_s]) =>
    Array.from({ length: groups }, (_, group) => {
      let most = group * perBar;
      for (let rank = most; rank < Math.min((group + 1) * perBar, ranks); rank++) {
        if ((times_s[rank] ?? -1) > (times_s[most] ?? -1)) most = rank;
      }
      return { rank: most, time_s: times_s[most] ?? null };
    }),
  );
  const max_s = Math.max(...largest.flat().map(({ time_s }) => time_s ?? 0)) || 1;
  const step = area.width / groups;
  const barPx = Math.min((step >= 10 ? 0.8 * step : step) / series.length, MAX_BAR_PX);
  const marks = series.flatMap(([name], index) =>
    largest[index].flatMap(({ time_s }, group) => {
      if (!time_s) return [];
      const x = area.left + (group + 0.5) * step + (index - series.length / 2) * barPx;
      const tall = (time_s / max_s) * height;
      const y = area.top + height - tall;
      return [svg("rect", { class: name, x, y, width: barPx, height: tall })];
    }),
  );
  const pointer = overlay(area);
  tooltip(pointer, (x) => {
    const group = Math.floor(x * groups);
    const lines = series.map(([, label], index) => {
      const { rank, time_s } = largest[index][group];
      return `${label} ${seconds(time_s)}${perBar > 1 && time_s ? ` (rank ${rank})` : ""}`;
    });
    return [rankRange(group * perBar, Math.min((group + 1) * perBar, ranks) - 1), ...lines];
  });
  const unit = timeUnit(max_s);
  const title = perBar > 1 ? `rank (the largest of each ${count(perBar)})` : "rank";
  const ticks = countTicks(0, groups * perBar, area.width / (ranks > 100 ? 60 : 26));
  const axes = [
    leftAxis(area, `time (${unit.name})`, valueTicks(max_s / unit.size, height / 40), true),
    bottomAxis(area, title, ticks),
  ];
  /** @type {[string, string][]} */
  const keys = series.map(([name, label]) => [name, label]);
  return [frame(width, area, keys, axes, marks, pointer)];
}
