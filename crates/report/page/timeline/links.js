// What joins the timeline's rows: messages, and the critical path.

import { themeColour } from "../theme.js";
import { layoutOfLane } from "./lanes.js";

/** @import { Scene } from "./lanes.js" */

/** More arrows than one to so many pixels of width hide the calls. */
const PX_PER_ARROW = 3;
const PX_PER_HOP = 6;
const HEAD_PX = 7;

/** @param {Scene} scene */
function projection({ timeline, view, area, first, rankPx }) {
  const { rows, rowPx } = layoutOfLane(timeline.lanes, rankPx);
  const middlePx = 0.62 * (rankPx - rows * rowPx);
  return {
    x: (/** @type {number} */ time_ns) => view.partAt(time_ns) * area.width,
    y: (/** @type {number} */ rank) => (rank - first) * rankPx + middlePx,
  };
}

/**
 * Paints the messages between the shown ranks, if they are few enough to read.
 * @param {Scene} scene
 */
export function paintMessages(scene) {
  const { timeline, view, area, context, first, end } = scene;
  const { from, to, sent_ns, received_ns } = timeline.messages;
  const isShown = (/** @type {number} */ rank) => rank >= first && rank < end;
  const until_ns = Math.min(view.to, timeline.detail_end_ns);
  const shown = [...from.keys()].filter(
    (at) =>
      sent_ns[at] <= until_ns &&
      received_ns[at] >= view.from &&
      isShown(from[at]) &&
      isShown(to[at]),
  );
  const isPainted = shown.length * PX_PER_ARROW <= area.width;
  const { x, y } = projection(scene);
  context.save();
  context.strokeStyle = context.fillStyle = themeColour("arrow");
  context.globalAlpha = shown.length > 60 ? 0.7 : 1;
  for (const at of isPainted ? shown : []) {
    const [x0, y0, x1, y1] = [x(sent_ns[at]), y(from[at]), x(received_ns[at]), y(to[at])];
    context.beginPath();
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    context.stroke();
    const angle = Math.atan2(y1 - y0, x1 - x0);
    context.beginPath();
    context.moveTo(x1, y1);
    for (const side of [angle - 0.35, angle + 0.35]) {
      context.lineTo(x1 - HEAD_PX * Math.cos(side), y1 - HEAD_PX * Math.sin(side));
    }
    context.fill();
  }
  context.restore();
  return { count: shown.length, isPainted };
}

/**
 * Paints the critical path on the shown ranks, and its hops if they are few.
 * @param {Scene} scene
 */
export function paintPath(scene) {
  const { timeline, view, area, context, rankPx } = scene;
  const { x, y } = projection(scene);
  const shown = timeline.path.filter(([, start, end]) => end >= view.from && start <= view.to);
  const [stays, hops] = [new Path2D(), new Path2D()];
  const within = (/** @type {number} */ time_ns) =>
    Math.min(Math.max(x(time_ns), -1), area.width + 1);
  shown.forEach(([rank, start_ns, end_ns], index) => {
    stays.moveTo(within(start_ns), y(rank));
    stays.lineTo(within(end_ns), y(rank));
    const next = shown[index + 1];
    // A sampled path has holes, across which nothing is known.
    if (next === undefined || x(next[1]) - x(end_ns) > 1) return;
    hops.moveTo(within(end_ns), y(rank));
    hops.lineTo(within(next[1]), y(next[0]));
  });
  context.strokeStyle = themeColour("ink");
  if (shown.length * PX_PER_HOP <= area.width) context.stroke(hops);
  context.lineWidth = rankPx >= 16 ? 3 : 2;
  context.stroke(stays);
  context.lineWidth = 1;
}
