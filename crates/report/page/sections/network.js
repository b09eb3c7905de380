// The run time on slower networks.

import { chart } from "../charts/chart.js";
import { lines } from "../charts/lines.js";
import { pair, section } from "../dom.js";
import { bandwidth, seconds, signedPercent, timeUnit } from "../units.js";

/** @import { Point } from "../charts/lines.js" */
/** @import { Curve, Report } from "../types.js" */

/** The curve leaves the chart here, so that its first bend shows. */
const MAX_SLOWDOWN = 2;

/**
 * @param {string} name
 * @param {string} title
 * @param {Curve} curve
 * @param {number} base_s
 */
function curveChart(name, title, curve, base_s) {
  const falls = name === "bandwidth";
  const format = falls ? bandwidth : seconds;
  /** @type {Point[]} */
  const all = curve.values.map((value, index) => [value, curve.runtime_s[index]]);
  const beyond = all.findIndex(([, time_s]) => time_s > MAX_SLOWDOWN * base_s);
  const shown = all.slice(0, beyond < 0 ? all.length : beyond + 1);
  const points = shown.filter(([value]) => value > 0);
  const unit = timeUnit(base_s);
  const marks = [curve.at_1_percent, curve.at_5_percent].flatMap((x, index) => {
    const isShown = x !== null && (falls ? x <= points[0][0] : x >= points[0][0]);
    return isShown ? [{ x, label: `${["+1%", "+5%"][index]} at ${format(x)}` }] : [];
  });
  const describe = (/** @type {number} */ x) => {
    const time_s = points.find(([value]) => value === x)?.[1] ?? base_s;
    return [format(x), `${seconds(time_s)}, ${signedPercent(time_s / base_s - 1)}`];
  };
  const plot = {
    across: { title: `${title} (logarithmic)`, format, base: 10, falls },
    up: { title: `run time (${unit.name})`, unit: unit.size },
    lines: [{ series: "useful", points, dots: points }],
    marks,
    keys: [],
    describe,
  };
  return chart(name, `Run time against ${title}`, (width) => lines(plot, width)).element;
}

/** @param {Report} report */
export function network({ figures, prediction }) {
  const curves = prediction ? prediction.curves : figures.curves;
  if (curves === null) return null;
  const note =
    curves.level === null
      ? "Each point is a replay, with latency added to every message, or with a limit on what each rank sends."
      : `Each point is a replay, with slower links at the level "${curves.level}".`;
  const latency = curves.level === null ? "added latency" : "latency";
  return section(
    "network",
    "How slow a network it can bear",
    note,
    pair(
      curveChart("latency", latency, curves.latency, curves.base_s),
      curves.bandwidth && curveChart("bandwidth", "bandwidth", curves.bandwidth, curves.base_s),
    ),
  );
}
