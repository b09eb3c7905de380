// The measured run beside a predicted one.

import { bottomAxis, countTicks, downwards, frame, leftAxis, MARGIN_PX } from "../charts/axes.js";
import { overlay, rangeTicks } from "../charts/axes.js";
import { bitmap, chart, layer } from "../charts/chart.js";
import { numberColumn, sortableTable } from "../charts/table.js";
import { tooltip } from "../charts/tooltip.js";
import { navigable, View, ZOOM_HINT, zoomButtons } from "../charts/zoom.js";
import { choice, html, pair, remark, section, tiles, titled } from "../dom.js";
import { codeInWords } from "../places.js";
import { overviewScale } from "../timeline/lanes.js";
import { bandwidth, percent, rankRange, seconds, signedSeconds } from "../units.js";

/** @import { Column } from "../charts/table.js" */
/** @import { Outlook, Overlap, Prediction, Report, SiteGain } from "../types.js" */

const HEIGHT_PX = 256;
const MAX_RANK_PX = 56;
/** Zooming stops at so small a part of the longer run. */
const MIN_SHARE = 1 / 50;

/**
 * @param {Outlook} run
 * @param {number} ranks
 * @param {View} view In seconds.
 * @param {number} width
 */
function picture({ useful_percent, slice_s, ranks_per_row }, ranks, view, width) {
  const { left, right } = MARGIN_PX;
  const height = Math.min(HEIGHT_PX, ranks * MAX_RANK_PX);
  const area = { left, top: 8, width: width - left - right, height };
  const slices = Math.max(0, ...useful_percent.map((row) => row.length));
  const scale = overviewScale();
  const image = bitmap(slices, useful_percent.length, (slice, row) =>
    slice < useful_percent[row].length ? scale.colour(useful_percent[row][slice]) : null,
  );
  const { canvas, context } = layer(area);
  const [from, to] = [0, slices * slice_s].map((time_s) => view.partAt(time_s) * area.width);
  const rowsPx = (useful_percent.length * ranks_per_row * height) / ranks;
  context.drawImage(image, from, 0, to - from, rowsPx);

  const pointer = overlay(area);
  tooltip(pointer, (x, y) => {
    const [row, time_s] = [Math.floor((y * ranks) / ranks_per_row), view.valueAt(x)];
    const share = useful_percent[row]?.[Math.floor(time_s / slice_s)];
    const who = rankRange(row * ranks_per_row, Math.min((row + 1) * ranks_per_row, ranks) - 1);
    return share === undefined ? [] : [who, `${share}% computation at ${seconds(time_s)}`];
  });
  const axes = [
    bottomAxis(area, "time in the window (s)", rangeTicks(view.from, view.to, area.width)),
    leftAxis(area, "rank", downwards(countTicks(0, ranks, height / 24))),
  ];
  return [canvas, frame(width, area, [scale], axes, pointer)];
}

/** @param {Overlap} overlap */
function siteGains({ call_sites }) {
  const how = (/** @type {SiteGain} */ it) =>
    [it.sends && "sending early", it.receives && "waiting late"].filter(Boolean).join(" and ");
  const gain = numberColumn("Wins", (/** @type {SiteGain} */ it) => it.gain_s, signedSeconds);
  /** @type {Column<SiteGain>[]} */
  const columns = [
    { title: "Call", kind: "text", key: codeInWords, cell: codeInWords },
    { title: "By", kind: "text", key: how, cell: how },
    gain,
  ];
  const table = sortableTable(call_sites, columns, gain);
  return call_sites.length > 0 ? titled("overlap", "Overlap at one call site alone", table) : null;
}

/** @param {Prediction} prediction */
function headline({ measured_s, predicted_s, gain_s, machine, overlap }) {
  /** @type {[string, string, string?][]} */
  const entries = [
    ["Measured", seconds(measured_s)],
    ["Predicted", seconds(predicted_s)],
    [gain_s < 0 ? "Loss" : "Gain", seconds(Math.abs(gain_s)), percent(Math.abs(gain_s) / measured_s)],
  ];
  if (overlap?.bearable_slowdown) {
    const slowdown = `${overlap.bearable_slowdown.toFixed(1)} times`;
    entries.push(["Overlap makes up for", slowdown, "less bandwidth"]);
  }
  const levels = (machine?.levels ?? []).map(
    (it) => `${it.name}: ${seconds(it.latency_s)}, ${bandwidth(it.bandwidth_bytes_per_s)}`,
  );
  const facts = machine && [machine.name, machine.placement, ...levels].join(" · ");
  return [tiles(entries), facts === null ? null : html("p", { class: "note" }, facts)];
}

/** @param {Report} report */
export function whatIf({ figures, charts: { timeline, outlooks }, prediction }) {
  if (timeline === null || outlooks.length === 0) return null;
  const slices = Math.max(1, ...timeline.useful_percent.map((row) => row.length));
  const slice_s = timeline.duration_s / slices;
  const measured = { ...timeline, title: "", predicted_s: figures.window.duration_s, slice_s };
  const ends_s = outlooks.map((it) => it.slice_s * it.useful_percent[0].length);
  const end_s = Math.max(timeline.duration_s, ...ends_s);
  const view = new View(0, end_s, end_s * MIN_SHARE);
  let [chosen] = outlooks;

  const change = () => (prediction ? "" : ` ${chosen.title}`);
  const title = () => `Predicted${change()}: ${seconds(chosen.predicted_s)}`;
  /** @type {(name: string, title: string, run: () => Outlook) => ReturnType<typeof chart>} */
  const side = (name, title, run) =>
    chart(name, title, (width) => picture(run(), figures.ranks, view, width));
  const before = side("measured", `Measured: ${seconds(measured.predicted_s)}`, () => measured);
  const after = side("predicted", title(), () => chosen);
  for (const it of [before, after]) navigable(it, view);
  /** @type {[string, string][]} */
  const options = outlooks.map((it, index) => [`${index}`, it.title]);
  const buttons = choice("Prediction", options, (index) => {
    chosen = outlooks[Number(index)];
    after.retitle(title());
  });
  return section(
    "what-if",
    prediction ? `What if: ${chosen.title}` : "What if",
    "The run is replayed with the change, and both are drawn to the same scale.",
    prediction ? headline(prediction) : null,
    (prediction?.warnings ?? []).map((it) => remark("warning", "Warning: ", it)),
    html("div", { class: "controls" }, outlooks.length > 1 ? buttons : null, zoomButtons(view)),
    pair(before.element, after.element),
    prediction?.overlap ? siteGains(prediction.overlap) : null,
    (prediction?.notes ?? []).map((it) => remark("limit", "Note: ", it)),
    html("p", { class: "note hint" }, ZOOM_HINT),
  );
}
