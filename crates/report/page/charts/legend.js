// A legend within a chart's SVG, so that it is saved with it.

import { html, svg } from "../dom.js";
import { css } from "./colour.js";

/** @import { Scale } from "./colour.js" */

/** @typedef {[series: string, label: string, shape?: "line"] | Scale} Key */

const ROW_PX = 20;
const GAP_PX = 20;
const RAMP_PX = 176;
const RAMP_STEPS = 44;

const ruler = /** @type {CanvasRenderingContext2D} */ (html("canvas").getContext("2d"));
ruler.font = `12px ${getComputedStyle(document.body).fontFamily}`;

/**
 * The width of a chart's text.
 * @param {string} text
 */
export function textWidth(text) {
  return ruler.measureText(text).width;
}

/**
 * @param {Scale} scale
 * @param {number} x
 * @param {number} y
 */
function ramp({ title, labels, shades }, x, y) {
  const step = RAMP_PX / RAMP_STEPS;
  const steps = Array.from({ length: RAMP_STEPS }, (_, index) => {
    const fill = css(shades[Math.round((index / (RAMP_STEPS - 1)) * (shades.length - 1))]);
    return svg("rect", { x: x + index * step, y: y + 19, width: step, height: 9, fill });
  });
  const last = labels.length - 1;
  const texts = labels.map((label, index) => {
    const anchor = index === 0 ? "start" : index === last ? "end" : "middle";
    return svg(
      "text",
      { x: x + (index / last) * RAMP_PX, y: y + 42, "text-anchor": anchor },
      label,
    );
  });
  return [svg("text", { x, y: y + 13 }, title), ...steps, ...texts];
}

/**
 * Lays the keys out in rows.
 * @param {Key[]} keys
 * @param {number} left
 * @param {number} top
 * @param {number} right
 */
export function legend(keys, left, top, right) {
  const element = svg("g", { class: "legend" });
  let [x, y, bottom] = [left, top, top];
  for (const key of keys) {
    const isScale = !Array.isArray(key);
    const width = isScale ? Math.max(RAMP_PX, textWidth(key.title)) : 22 + textWidth(key[1]);
    if (x > left && x + width > right) [x, y] = [left, bottom];
    x = Math.max(Math.min(x, right - width), 0);
    if (isScale) {
      element.append(...ramp(key, x, y));
    } else {
      const [series, label, shape] = key;
      element.append(
        shape === "line"
          ? svg("line", { class: series, x1: x, x2: x + 17, y1: y + 9, y2: y + 9 })
          : svg("rect", { class: series, x: x + 4, y: y + 3, width: 12, height: 12 }),
        svg("text", { x: x + 22, y: y + 13 }, label),
      );
    }
    bottom = Math.max(bottom, y + (isScale ? 48 : ROW_PX));
    x += width + GAP_PX;
  }
  return { element, bottom };
}
