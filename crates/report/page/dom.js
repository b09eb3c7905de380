// Builds elements. Strings only ever become text nodes, so the program's names cannot be markup.

/** @typedef {Node | string | null} Child */
/** @typedef {Record<string, string | number>} Attributes */

export const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children.flat()) if (child !== null) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS(SVG_NAMESPACE, tag), attributes, children);
}

/**
 * A titled part of the page.
 * @param {string} id
 * @param {string} title
 * @param {string | Child[]} note What it shows, in a sentence.
 * @param {(Child | Child[])[]} children
 */
export function section(id, title, note, ...children) {
  const header = html("header", {}, html("h2", {}, title), html("p", { class: "note" }, note));
  return html("section", { id }, header, ...children);
}

/**
 * Stands in for a chart that has nothing to show.
 * @param {string} reason
 */
export function empty(reason) {
  return html("p", { class: "empty" }, reason);
}

/**
 * A warning or a note.
 * @param {"warning" | "limit"} kind
 * @param {string} label
 * @param {string} text
 */
export function remark(kind, label, text) {
  return html("p", { class: kind }, html("strong", {}, label), text);
}

/**
 * A few large figures side by side.
 * @param {[label: string, value: string, note?: string][]} entries
 */
export function tiles(entries) {
  const tile = (/** @type {(typeof entries)[0]} */ [label, value, note]) =>
    html("div", {}, html("dt", {}, label), html("dd", {}, html("b", {}, value), note ?? null));
  return html("dl", { class: "tiles" }, entries.map(tile));
}

/**
 * A bar that is filled to `ratio`, or not at all where that is unknown.
 * @param {number | null} ratio
 * @param {string} series The class that colours it.
 */
export function meter(ratio, series) {
  const bar = html("span", { class: series });
  bar.style.width = `${100 * Math.min(Math.max(ratio ?? 0, 0), 1)}%`;
  return html("span", { class: "meter", "aria-hidden": "true" }, bar);
}

/**
 * Parts that stand side by side where the window is wide.
 * @param {Child[]} children
 */
export function pair(...children) {
  return html("div", { class: "pair" }, children);
}

/**
 * A table or the like, under a title.
 * @param {string} id
 * @param {string} title
 * @param {(Child | Child[])[]} children
 */
export function titled(id, title, ...children) {
  return html("div", { id, class: "titled" }, html("h3", {}, title), ...children);
}

/**
 * @param {string} label
 * @param {string} name What it does, in words.
 * @param {() => void} act
 */
export function button(label, name, act) {
  const element = html("button", { type: "button", title: name, "aria-label": name }, label);
  element.addEventListener("click", act);
  return element;
}

/**
 * Buttons of which one is chosen, at first the first.
 * @template {string} Value
 * @param {string} name
 * @param {[Value, label: string][]} options
 * @param {(value: Value) => void} choose
 */
export function choice(name, options, choose) {
  const buttons = options.map(([value, label], index) => {
    const one = html("button", { type: "button", value, "aria-pressed": `${index === 0}` }, label);
    one.addEventListener("click", () => {
      for (const other of buttons) other.setAttribute("aria-pressed", String(other === one));
      choose(value);
    });
    return one;
  });
  return html("div", { class: "choice", role: "group", "aria-label": name }, buttons);
}

/**
 * A box that is ticked at first.
 * @param {string} label
 * @param {() => void} change
 */
export function checkbox(label, change) {
  const input = html("input", { type: "checkbox", checked: "" });
  input.addEventListener("change", change);
  return { input, element: html("label", {}, input, label) };
}

/**
 * A slider over whole numbers.
 * @param {string} label
 * @param {number} min
 * @param {number} max
 * @param {() => void} change
 */
export function slider(label, min, max, change) {
  const input = html("input", { type: "range", min, max, value: min });
  input.addEventListener("input", change);
  return { input, element: html("label", {}, label, input) };
}
