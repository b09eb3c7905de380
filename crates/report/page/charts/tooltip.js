// The one tooltip that all charts share.

import { html } from "../dom.js";

const GAP_PX = 14;
const tip = html("div", { id: "tooltip", role: "tooltip", hidden: "" });
document.body.append(tip);
// A chart that is drawn again takes away the element that the pointer would have left.
for (const type of ["pointermove", "scroll", "keydown"]) {
  addEventListener(type, () => (tip.hidden = true), { capture: true });
}

/**
 * Shows lines of text, the first in bold, while the pointer is over `element`.
 * @param {HTMLElement | SVGElement} element
 * @param {(x: number, y: number) => string[]} describe Gets the position within `element`, from 0
 *   up to but not including 1. With no lines, there is no tooltip.
 */
export function tooltip(element, describe) {
  const show = (/** @type {Event} */ event) => {
    const { clientX, clientY } = /** @type {PointerEvent} */ (event);
    const box = element.getBoundingClientRect();
    const within = (/** @type {number} */ part) => Math.min(Math.max(part, 0), 1 - 1e-9);
    const [title, ...lines] = describe(
      within((clientX - box.left) / box.width),
      within((clientY - box.top) / box.height),
    );
    if (title === undefined) return;
    tip.replaceChildren(html("b", {}, title), ...lines.map((line) => html("div", {}, line)));
    tip.hidden = false;
    const beside = (/** @type {number[]} */ ...[pointer, size, room]) =>
      Math.max(0, pointer + 2 * GAP_PX + size < room ? pointer + GAP_PX : pointer - GAP_PX - size);
    tip.style.left = `${beside(clientX, tip.offsetWidth, innerWidth)}px`;
    tip.style.top = `${beside(clientY, tip.offsetHeight, innerHeight)}px`;
  };
  element.addEventListener("pointermove", show);
  element.addEventListener("pointerdown", show);
  element.addEventListener("pointerleave", () => (tip.hidden = true));
}
