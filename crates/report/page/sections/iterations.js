// The main loop: load by rank and iteration, and its metrics on the same axis.

import { courses } from "../charts/courses.js";
import { heatMap } from "../charts/heat-map.js";
import { ZOOM_HINT } from "../charts/zoom.js";
import { empty, html, section } from "../dom.js";
import { PATTERNS } from "../metrics.js";
import { codeInWords } from "../places.js";
import { counted, percent, seconds } from "../units.js";

/** @import { Loop } from "../loop.js" */
/** @import { Figures, Report } from "../types.js" */

const TITLE = "Load over the iterations";
/** So much of a noisy imbalance must last to be mentioned. */
const LASTING_SHARE = 0.1;
const FOUND_BY = { calls: "the call", marks: "the mark", region: "the region" };

/** @param {Figures} figures */
function inWords({ iterations, ranks }) {
  const { count, time_share, found_by, anchor, pattern, lost_s, lasting_s } = iterations;
  const by =
    found_by && anchor ? `, told apart by ${FOUND_BY[found_by]} ${codeInWords(anchor)}` : "";
  const sentences = [
    `${counted(count ?? 0, "iteration")} in ${percent(time_share)} of the run${by}.`,
  ];
  if (ranks > 1 && lost_s !== null) sentences.push(`Imbalance time adds up to ${seconds(lost_s)}.`);
  if (pattern === "noise" && lost_s && lasting_s && lasting_s >= LASTING_SHARE * lost_s) {
    sentences.push(
      `${seconds(lasting_s)} of it lasts over many iterations, and the rest is noise.`,
    );
  } else if (ranks > 1 && pattern !== null) {
    sentences.push(`Its pattern is ${pattern}: ${PATTERNS[pattern]}.`);
  }
  return sentences.join(" ");
}

/**
 * @param {Report} report
 * @param {Loop | null} loop
 */
export function iterations({ figures, charts }, loop) {
  if (loop === null) {
    const reason = empty("No main loop is known, so there is nothing to show by iteration.");
    return section("iterations", TITLE, "Load is a rank's useful time.", reason);
  }
  const click = charts.timeline ? " Click an iteration to see it on the timeline." : "";
  return section(
    "iterations",
    TITLE,
    inWords(figures),
    charts.heat_map && heatMap(charts.heat_map, figures.ranks, loop),
    courses(figures.ranks, loop),
    html("p", { class: "note hint" }, `Load is a rank's useful time. ${ZOOM_HINT}${click}`),
  );
}
