// Source text, with each line's share of the samples.

import { empty, html, meter } from "../dom.js";
import { baseName, percent } from "../units.js";

/** @typedef {{source: string, share: number}} LineShare */
/** @typedef {Record<string, Record<string, string>>} SourceLines */

/** As many as the run has kept. */
const CONTEXT_LINES = 5;

/** @param {string} source */
function split(source) {
  const colon = source.lastIndexOf(":");
  return { file: source.slice(0, colon), line: Number(source.slice(colon + 1)) };
}

/**
 * The sampled lines of one file, with the text around them.
 * @param {string} chosen
 * @param {LineShare[]} lines
 * @param {SourceLines} texts
 */
function rows(chosen, lines, texts) {
  const { file, line } = split(chosen);
  const text = Object.hasOwn(texts, file) ? texts[file] : {};
  const own = lines.filter((it) => split(it.source).file === file);
  const shares = new Map(own.map((it) => [split(it.source).line, it.share]));
  const numbers = new Set([line, ...shares.keys()]);
  for (const number of [...numbers]) {
    for (let near = number - CONTEXT_LINES; near <= number + CONTEXT_LINES; near++) {
      if (near in text) numbers.add(near);
    }
  }
  return [...numbers]
    .sort((a, b) => a - b)
    .flatMap((number, at, all) => {
      const share = shares.get(number);
      const bar = share && html("span", { class: "share" }, meter(share, "useful"), percent(share));
      const row = html(
        "tr",
        number === line ? { class: "chosen" } : {},
        html("td", { class: "number" }, bar || null),
        html("td", { class: "number" }, String(number)),
        html("td", {}, html("code", {}, text[number] ?? "")),
      );
      const isApart = at > 0 && all[at - 1] < number - 1 && number in text;
      const gap = html("tr", { class: "gap" }, html("td"), html("td", { class: "number" }, "⋮"));
      return isApart ? [gap, row] : [row];
    });
}

/**
 * A panel that shows one routine's line at a time.
 * @param {SourceLines} texts
 */
export function listing(texts) {
  const element = html("div", { class: "titled source" });

  /**
   * @param {{function: string, source: string | null}} routine
   * @param {LineShare[]} lines
   * @param {string} whole What the shares are of.
   */
  function show({ function: name, source }, lines, whole) {
    if (source === null) {
      const reason = "It has no source lines. Compile it with -g, or install its debug files.";
      return element.replaceChildren(html("h3", {}, name), empty(reason));
    }
    const hasText = Object.hasOwn(texts, split(source).file);
    const lacking = " The file was not found, or has changed since the program was built.";
    const note = `Shares are of ${whole}, with the calls that a line makes.${hasText ? "" : lacking}`;
    const table = html("table", { class: "listing" }, html("tbody", {}, rows(source, lines, texts)));
    const frame = html("div", { class: "scroll" }, table);
    const title = html("h3", { title: source }, `${name} (${baseName(source)})`);
    element.replaceChildren(title, html("p", { class: "note" }, note), frame);
    requestAnimationFrame(() => {
      const chosen = /** @type {HTMLElement} */ (table.querySelector(".chosen"));
      frame.scrollTop = chosen.offsetTop - frame.clientHeight / 2;
    });
  }
  return { element, show };
}
