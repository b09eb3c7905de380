// An axis that zooms and pans, and that several charts can share.

import { button, html } from "../dom.js";

const STEP = 2;
/** A pointer that moves less than this has clicked. */
const DRAG_PX = 4;

/** The part of an axis that is shown, and the place on it that the reader points at. */
export class View {
  /**
   * @param {number} min
   * @param {number} max
   * @param {number} minSpan
   */
  constructor(min, max, minSpan) {
    this.min = min;
    this.max = max;
    this.minSpan = Math.min(minSpan, max - min);
    this.from = min;
    this.to = max;
    /** @type {(() => void)[]} */
    this.onChange = [];
    /** @type {((value: number | null) => void)[]} */
    this.onPoint = [];
  }

  get span() {
    return this.to - this.from;
  }

  /** @param {number} part Of what is shown, from 0 to 1. */
  valueAt(part) {
    return this.from + part * this.span;
  }

  /** @param {number} value */
  partAt(value) {
    return (value - this.from) / this.span;
  }

  /**
   * Shows as nearly this range as the axis allows.
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const span = Math.min(Math.max(to - from, this.minSpan), this.max - this.min);
    this.from = Math.max(Math.min((from + to - span) / 2, this.max - span), this.min);
    this.to = this.from + span;
    for (const listener of this.onChange) listener();
  }

  /**
   * @param {number} factor Above 1 zooms in.
   * @param {number} part What stays in place.
   */
  zoom(factor, part = 0.5) {
    const [fixed, span] = [this.valueAt(part), Math.max(this.span / factor, this.minSpan)];
    this.show(fixed - part * span, fixed + (1 - part) * span);
  }

  /** @param {number} part */
  pan(part) {
    this.show(this.valueAt(part), this.valueAt(1 + part));
  }

  /** @param {number | null} value */
  point(value) {
    for (const listener of this.onPoint) listener(value);
  }
}

/** @type {[label: string, name: string, keys: string[], act: (view: View) => void][]} */
const MOVES = [
  ["←", "Earlier", ["ArrowLeft"], (view) => view.pan(-0.25)],
  ["→", "Later", ["ArrowRight"], (view) => view.pan(0.25)],
  ["−", "Zoom out", ["-"], (view) => view.zoom(1 / STEP)],
  ["+", "Zoom in", ["+", "="], (view) => view.zoom(STEP)],
  ["All", "Show all", ["0"], (view) => view.show(view.min, view.max)],
];

export const ZOOM_HINT = "Ctrl + wheel or Shift + drag zooms, and dragging pans.";

/** @param {View} view */
export function zoomButtons(view) {
  const buttons = MOVES.map(([label, name, , act]) => button(label, name, () => act(view)));
  return html("div", { class: "choice", role: "group", "aria-label": "Zoom" }, buttons);
}

/**
 * Ties a chart to `view`. The plain wheel is left to the page.
 * @param {{plot: HTMLElement, redraw: () => void}} chart Its picture has one overlay.
 * @param {View} view
 * @param {(value: number, y: number) => void} [pick] Hears clicks, with y from 0 to 1.
 */
export function navigable({ plot, redraw }, view, pick) {
  const box = () => /** @type {Element} */ (plot.querySelector(".overlay")).getBoundingClientRect();
  const partAt = (/** @type {MouseEvent} */ event) => (event.clientX - box().left) / box().width;
  const isOver = (/** @type {Event} */ { target }) =>
    target instanceof Element && target.matches(".overlay");

  const cursor = html("div", { class: "cursor", hidden: "" });
  /** @type {(from: number, to: number) => void} */
  const mark = (from, to) => {
    const [area, origin] = [box(), plot.getBoundingClientRect()];
    const [left, right] = [Math.max(Math.min(from, to), 0), Math.min(Math.max(from, to), 1)];
    cursor.hidden = left > right;
    cursor.style.left = `${area.left - origin.left + left * area.width}px`;
    cursor.style.width = `${(right - left) * area.width}px`;
    cursor.style.top = `${area.top - origin.top}px`;
    cursor.style.height = `${area.height}px`;
  };
  plot.append(cursor);
  plot.tabIndex = 0;
  plot.classList.add("navigable");
  view.onChange.push(redraw, () => (cursor.hidden = true));
  view.onPoint.push((value) => {
    if (value === null) cursor.hidden = true;
    else mark(view.partAt(value), view.partAt(value));
  });

  /** @type {{first: number, last: number, selects: boolean, hasMoved: boolean} | null} */
  let drag = null;
  plot.addEventListener("pointerdown", (event) => {
    if (!isOver(event) || event.button !== 0) return;
    drag = { first: partAt(event), last: partAt(event), selects: event.shiftKey, hasMoved: false };
    // The overlay is replaced with every drawing.
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    const part = partAt(event);
    if (drag === null) return view.point(isOver(event) ? view.valueAt(part) : null);
    drag.hasMoved ||= Math.abs(part - drag.first) * box().width > DRAG_PX;
    if (!drag.hasMoved) return;
    if (drag.selects) mark(drag.first, part);
    else view.pan(drag.last - part);
    drag.last = part;
  });
  plot.addEventListener("pointerup", (event) => {
    if (drag === null) return;
    const { first, last, selects, hasMoved } = drag;
    drag = null;
    const [from, to] = [Math.max(Math.min(first, last), 0), Math.min(Math.max(first, last), 1)];
    if (!hasMoved) pick?.(view.valueAt(first), (event.clientY - box().top) / box().height);
    else if (selects) view.show(view.valueAt(from), view.valueAt(to));
  });
  plot.addEventListener("pointercancel", () => (drag = null));
  plot.addEventListener("pointerleave", () => view.point(null));

  /** @param {WheelEvent} event */
  const wheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!isOver(event) || !(zooms || Math.abs(event.deltaX) > Math.abs(event.deltaY))) return;
    event.preventDefault();
    const px = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
    // A pinch comes in small steps, and a wheel's notch in one large step.
    const amount = Math.max(Math.min(event.deltaY * px, 50), -50);
    if (zooms) view.zoom(STEP ** (-amount / 80), partAt(event));
    else view.pan((event.deltaX * px) / box().width);
  };
  plot.addEventListener("wheel", wheel, { passive: false });
  plot.addEventListener("keydown", (event) => {
    const move = MOVES.find(([, , keys]) => keys.includes(event.key));
    if (move === undefined || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move[3](view);
  });
}
