// The ranks over time: all of them roughly, or a screenful call by call.

import { bottomAxis, countTicks, downwards, frame, leftAxis, MARGIN_PX } from "../charts/axes.js";
import { overlay, rangeTicks } from "../charts/axes.js";
import { chart, layer } from "../charts/chart.js";
import { tooltip } from "../charts/tooltip.js";
import { navigable, View, ZOOM_HINT, zoomButtons } from "../charts/zoom.js";
import { checkbox, choice, html, section, slider, svg } from "../dom.js";
import { GPU_ROW_PX, gpuRows, overviewScale, paintLanes, paintOverview } from "../timeline/lanes.js";
import { paintMessages, paintPath } from "../timeline/links.js";
import { absenceInWords, describePoint, detailInWords } from "../timeline/words.js";
import { isDetailedThroughout } from "../timeline/words.js";
import { counted } from "../units.js";

/** @import { Key } from "../charts/legend.js" */
/** @import { Loop } from "../loop.js" */
/** @import { Scene } from "../timeline/lanes.js" */
/** @import { Report, SpanKind, Timeline } from "../types.js" */

const MAX_LANES = 64;
const HEIGHT_PX = 512;
const MAX_LANE_PX = 56;
const MIN_SPAN_NS = 200;
const MIN_ITERATION_PX = 40;

/** @type {[SpanKind, string][]} */
const KINDS = [
  ["point_to_point", "point-to-point"],
  ["collective", "collective"],
  ["file_io", "file I/O"],
  ["other_mpi", "other MPI"],
  ["idle", "idle"],
  ["region", "named region"],
  ["parallel", "parallel region"],
  ["kernel", "GPU kernel"],
  ["gpu_copy", "GPU copy or NCCL"],
];

/**
 * The iterations' numbers along the top, where they have room.
 * @param {Scene} scene
 * @param {Loop} loop
 */
function iterationMarks({ timeline, view, area }, loop) {
  const starts = loop.iterations.start_s.map((time_s) =>
    view.partAt((time_s - timeline.start_s) * 1e9),
  );
  const shown = [...starts.keys()].filter((group) => starts[group] >= 0 && starts[group] < 1);
  if (shown.length === 0 || shown.length * MIN_ITERATION_PX > area.width) return [];
  let free = 0;
  const marks = shown.flatMap((group) => {
    const [x, name] = [
      area.left + starts[group] * area.width,
      loop.stretch(group, loop.groupSize).from,
    ];
    const label = x >= free ? `${name}` : "";
    if (label) free = x + 8 * label.length + 4;
    const tick = svg("line", { class: "tick", x1: x, x2: x, y1: area.top - 16, y2: area.top });
    return [tick, svg("text", { x: x + 4, y: area.top - 6 }, label)];
  });
  const name = { x: area.left - 6, y: area.top - 6, "text-anchor": "end" };
  return [svg("text", name, "iteration"), ...marks];
}

/**
 * A frame around the ranks and the stretch that have calls.
 * @param {Scene} scene
 */
function detailFrame({ timeline, view, area, first, end, rankPx }) {
  const { lanes, detail_start_ns, detail_end_ns } = timeline;
  if (lanes.length === 0 || detail_end_ns < view.from || detail_start_ns > view.to) return [];
  const [left, right] = [detail_start_ns, detail_end_ns].map(
    (time_ns) => area.left + Math.min(Math.max(view.partAt(time_ns), 0), 1) * area.width,
  );
  const [top, bottom] = [lanes[0].rank, lanes[lanes.length - 1].rank + 1].map(
    (rank) => area.top + (Math.min(Math.max(rank, first), end) - first) * rankPx,
  );
  const size = { width: right - left, height: bottom - top };
  return [svg("rect", { class: "detail", x: left, y: top, ...size })];
}

/**
 * @param {Timeline} timeline
 * @param {number} ranks
 * @param {Loop | null} loop
 */
function timelineChart(timeline, ranks, loop) {
  const { lanes, start_s, detail_start_ns, detail_end_ns } = timeline;
  const view = new View(0, timeline.duration_s * 1e9, MIN_SPAN_NS);
  const fits = ranks <= MAX_LANES;
  const [firstLane, endLane] =
    fits || lanes.length === 0 ? [0, ranks] : [lanes[0].rank, lanes[lanes.length - 1].rank + 1];
  const hasCalls = lanes.length > 0 && detail_end_ns > detail_start_ns;
  const hasAll = isDetailedThroughout(timeline) && lanes.length === ranks;
  const maxLanePx = MAX_LANE_PX + GPU_ROW_PX * gpuRows(lanes);
  let showsCalls = fits && hasCalls;

  const redraw = () => it.redraw();
  const [messages, path] = [checkbox("Messages", redraw), checkbox("Critical path", redraw)];
  const top = slider("First rank", firstLane, Math.max(endLane - MAX_LANES, firstLane), redraw);
  const status = html("p", { class: "note", role: "status" });
  const shownRanks = () => {
    const first = top.input.valueAsNumber;
    return showsCalls ? [first, Math.min(first + MAX_LANES, endLane)] : [0, ranks];
  };

  /** @param {number} width */
  function draw(width) {
    const [first, end] = shownRanks();
    const rankPx = showsCalls
      ? Math.min(Math.floor(HEIGHT_PX / (end - first)), maxLanePx)
      : Math.min(HEIGHT_PX / ranks, MAX_LANE_PX);
    const { left, right } = MARGIN_PX;
    const area = { left, top: 22, width: width - left - right, height: (end - first) * rankPx };
    const { canvas, context } = layer(area);
    const scene = { timeline, view, area, context, first, end, rankPx };
    /** @type {Key[]} */
    const keys = [];
    /** @type {SVGElement[]} */
    const marks = loop ? iterationMarks(scene, loop) : [];
    paintOverview(scene);
    status.textContent = absenceInWords(timeline, view);
    if (showsCalls) {
      marks.push(...paintLanes(scene));
      const kinds = new Set(timeline.codes.map(({ kind }) => kind));
      keys.push(["compute", "computation"], ...KINDS.filter(([kind]) => kinds.has(kind)));
    }
    if (showsCalls && messages.input.checked) {
      const { count, isPainted } = paintMessages(scene);
      if (isPainted && count > 0) keys.push(["arrow", "message", "line"]);
      if (!isPainted)
        status.textContent = `Zoom in to see the ${counted(count, "message")} as arrows.`;
    }
    if (path.input.checked && timeline.path.length > 0) {
      paintPath(scene);
      keys.push(["path", "critical path", "line"]);
    }
    if (!hasAll || !showsCalls) {
      marks.push(...detailFrame(scene));
      keys.push(["detail", "call by call"], overviewScale());
    }
    top.element.hidden = !showsCalls || endLane - firstLane <= MAX_LANES;
    messages.element.hidden = !showsCalls || timeline.messages.from.length === 0;

    const pointer = overlay(area);
    tooltip(pointer, (x, y) => {
      const [rank, pixel_ns] = [first + Math.floor(y * (end - first)), view.span / area.width];
      return describePoint(timeline, {
        rank,
        ranks,
        time_ns: view.valueAt(x),
        pixel_ns,
        showsCalls,
      });
    });
    const times = rangeTicks(start_s + view.from / 1e9, start_s + view.to / 1e9, area.width);
    const axes = [
      bottomAxis(area, "time after the first event (s)", times),
      leftAxis(area, "rank", downwards(countTicks(first, end, area.height / 24))),
    ];
    return [canvas, frame(width, area, keys, axes, marks, pointer)];
  }

  /** @type {["all" | "calls", string][]} */
  const options = [
    ["all", "All ranks"],
    ["calls", "Call by call"],
  ];
  const modes = choice("Ranks", options, (mode) => {
    showsCalls = mode === "calls";
    const hasNone = view.from > detail_end_ns || view.to < detail_start_ns;
    if (!showsCalls) view.show(view.min, view.max);
    else if (hasNone || view.span === view.max) view.show(detail_start_ns, detail_end_ns);
    redraw();
  });
  const hasModes = !fits && hasCalls;
  path.element.hidden = timeline.path.length === 0;
  const controls = [hasModes ? modes : null, top.element, messages.element, path.element];
  const it = chart("timeline", "Ranks over time", draw, ...controls, zoomButtons(view));
  navigable(it, view);

  loop?.onPick.push((stretch, rank) => {
    const [from_ns, to_ns] = loop.time(stretch).map((time_s) => (time_s - start_s) * 1e9);
    if (hasModes) {
      // A row of the heat map may stand for several ranks.
      const isLane = rank === null || (rank + timeline.ranks_per_row > firstLane && rank < endLane);
      const hasDetail = isLane && to_ns > detail_start_ns && from_ns < detail_end_ns;
      modes.querySelectorAll("button")[hasDetail ? 1 : 0].click();
      top.input.valueAsNumber = (rank ?? 0) - MAX_LANES / 2;
    }
    const margin_ns = 0.25 * (to_ns - from_ns);
    view.show(from_ns - margin_ns, to_ns + margin_ns);
    it.element.scrollIntoView({ block: "center" });
    it.plot.focus({ preventScroll: true });
  });
  return [it.element, status];
}

/**
 * @param {Report} report
 * @param {Loop | null} loop
 */
export function timeline({ figures, charts: { timeline } }, loop) {
  if (timeline === null || timeline.duration_s === 0) return null;
  return section(
    "timeline",
    "Timeline",
    detailInWords(timeline, figures.ranks)
      .split("`")
      .map((words, index) => (index % 2 === 0 ? words : html("code", {}, words))),
    timelineChart(timeline, figures.ranks, loop),
    html("p", { class: "note hint" }, `${ZOOM_HINT} The keys are + − ← → and 0.`),
  );
}
