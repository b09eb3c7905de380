// The histogram of message sizes.

import { bottomAxis, frame, leftAxis, MARGIN_PX, overlay } from "../charts/axes.js";
import { valueTicks } from "../charts/axes.js";
import { chart } from "../charts/chart.js";
import { tooltip } from "../charts/tooltip.js";
import { choice, empty, section, svg } from "../dom.js";
import { bytes, byteUnit, count, counted } from "../units.js";

/** @import { Report, SizeClass } from "../types.js" */

/** With fewer, one class would fill the chart. */
const MIN_CLASSES = 6;
const LABEL_PX = 56;

/**
 * Every class from the smallest that holds a message to the largest, so that the axis is even.
 * @param {SizeClass[]} sizes
 */
function withGapsFilled(sizes) {
  const classes = [];
  const last = sizes[sizes.length - 1].min_bytes;
  for (let min = sizes[0].min_bytes; min <= last || classes.length < MIN_CLASSES;) {
    const next = Math.max(2 * min, 1);
    const none = { min_bytes: min, max_bytes: next - 1, count: 0, bytes: 0 };
    classes.push(sizes.find((size) => size.min_bytes === min) ?? none);
    min = next;
  }
  return classes;
}

/** @param {SizeClass} size */
function describe(size) {
  const isOneSize = size.min_bytes === size.max_bytes;
  const range = isOneSize ? "" : ` to under ${bytes(size.max_bytes + 1)}`;
  return [
    bytes(size.min_bytes) + range,
    counted(size.count, "message"),
    `${bytes(size.bytes)} in all`,
  ];
}

/**
 * @param {SizeClass[]} classes
 * @param {"count" | "bytes"} measure
 * @param {number} width
 */
function histogram(classes, measure, width) {
  const area = {
    left: MARGIN_PX.left,
    top: 12,
    width: width - MARGIN_PX.left - 20,
    height: Math.min(width - 84, 436),
  };
  const max = Math.max(1, ...classes.map((size) => size[measure]));
  const unit = measure === "bytes" ? byteUnit(max) : { name: "", size: 1 };
  const step = area.width / classes.length;

  const bars = classes.flatMap((size, index) => {
    if (size[measure] === 0) return [];
    // A rare class stays visible beside one with millions.
    const height = Math.max((size[measure] / max) * area.height, 2);
    const [x, y] = [area.left + index * step + 1, area.top + area.height - height];
    return [svg("rect", { class: "data", x, y, width: Math.max(step - 2, 1), height })];
  });
  const edges = classes
    .map((size, index) => ({ at: index / classes.length, label: bytes(size.min_bytes) }))
    .filter((_, index) => index % Math.ceil(LABEL_PX / step) === 0);
  const title = measure === "bytes" ? `data (${unit.name})` : "messages";
  const axes = [
    leftAxis(area, title, valueTicks(max / unit.size, 7, 1 / unit.size), true),
    bottomAxis(area, "message size (logarithmic)", edges),
  ];
  const pointer = overlay(area);
  tooltip(pointer, (x) => describe(classes[Math.floor(x * classes.length)]));
  return [frame(width, area, [], axes, bars, pointer)];
}

/** @param {Report} report */
export function sizes({ figures: { messages } }) {
  if (messages.count === null || messages.bytes === null) return null;
  const note = `Point-to-point: ${count(messages.count)}, with ${bytes(messages.bytes)} in all.`;
  if (messages.sizes.length === 0) {
    return section(
      "sizes",
      "Message sizes",
      note,
      empty("No point-to-point message was recorded."),
    );
  }
  const classes = withGapsFilled(messages.sizes);
  /** @type {"count" | "bytes"} */
  let measure = "count";
  /** @type {["count" | "bytes", string][]} */
  const options = [
    ["count", "Messages"],
    ["bytes", "Bytes"],
  ];
  const buttons = choice("Measure", options, (chosen) => {
    measure = chosen;
    it.redraw();
  });
  const it = chart(
    "sizes",
    "Traffic by size",
    (width) => histogram(classes, measure, width),
    buttons,
  );
  return section("sizes", "Message sizes", note, it.element);
}
