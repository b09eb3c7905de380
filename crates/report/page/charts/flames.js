// Routines as blocks, each below its caller.

import { svg } from "../dom.js";
import { textWidth } from "./legend.js";
import { tooltip } from "./tooltip.js";

/** @import { Area } from "./axes.js" */

export const FLAME_PX = 20;

/**
 * @typedef {object} Flame
 * @property {number} depth
 * @property {number} start From 0 to 1.
 * @property {number} end
 * @property {string} function
 * @property {string | null} source
 */

/**
 * A light colour that follows from the name, so that a routine has it in every chart.
 * @param {string} name
 */
function tint(name) {
  let hash = 0;
  for (const letter of name) hash = (Math.imul(hash, 31) + (letter.codePointAt(0) ?? 0)) >>> 0;
  return `hsl(${(Math.imul(hash, 2654435761) >>> 8) % 360} 58% 79%)`;
}

/**
 * Gives up a name's scopes first, and then its end.
 * @param {string} name
 * @param {number} room
 */
function fitted(name, room) {
  if (textWidth(name) <= room) return name;
  const last = name.replace(/<.*>/, "").split("::").pop() ?? name;
  const fits = Math.floor((last.length * room) / textWidth(last));
  return fits >= last.length ? last : fits < 4 ? "" : `${last.slice(0, fits - 2)}…`;
}

/**
 * @param {Flame[]} all
 * @param {Area} area
 * @param {{start: number, end: number}} shown The part that fills the area.
 * @param {(flame: Flame) => string[]} describe
 * @param {(flame: Flame) => void} choose
 */
export function flames(all, area, shown, describe, choose) {
  const place = (/** @type {number} */ at) =>
    area.left + area.width * Math.min(Math.max((at - shown.start) / (shown.end - shown.start), 0), 1);
  return all.flatMap((flame) => {
    const [x, y] = [place(flame.start), area.top + flame.depth * FLAME_PX];
    const width = place(flame.end) - x;
    if (width < 0.5) return [];
    const name = fitted(flame.function, width - 8);
    const block = svg(
      "g",
      { class: "flame", role: "button", "aria-label": flame.function, tabindex: name ? 0 : -1 },
      svg("rect", { x, y, width, height: FLAME_PX, fill: tint(flame.function) }),
      name ? svg("text", { x: x + 4, y: y + 14 }, name) : null,
    );
    tooltip(block, () => describe(flame));
    block.addEventListener("click", () => choose(flame));
    block.addEventListener("keydown", (event) => event.key === "Enter" && choose(flame));
    return [block];
  });
}

/** @param {Flame[]} all */
export function flamesHeight(all) {
  return FLAME_PX * all.reduce((most, { depth }) => Math.max(most, depth + 1), 1);
}
