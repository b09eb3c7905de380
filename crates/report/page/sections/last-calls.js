// Where the ranks of an unfinished run were.

import { html, section } from "../dom.js";
import { placeInWords } from "../places.js";
import { UNKNOWN } from "../units.js";

/** @import { Report, Stop } from "../types.js" */

/** @param {Stop} stop */
function place({ place }) {
  return place === null ? "" : (placeInWords(place) ?? UNKNOWN);
}

/** @param {Report} report */
export function lastCalls({ figures, stops }) {
  if (stops.length === 0) {
    const note = "The figures describe only what was recorded. The warnings say what is missing.";
    return figures.complete ? null : section("last-calls", "The recording is incomplete", note);
  }
  const row = (/** @type {Stop} */ stop) =>
    html(
      "tr",
      {},
      html("td", {}, html("b", {}, stop.ranks)),
      html("td", {}, stop.state),
      html("td", {}, html("code", { title: stop.place?.source ?? "" }, place(stop))),
      html("td", { class: "number" }, stop.elapsed),
    );
  const headings = ["Ranks", "Last call", "Called at"].map((title) => html("th", {}, title));
  const head = html("tr", {}, headings, html("th", { class: "number" }, "For"));
  const table = html("table", {}, html("thead", {}, head), html("tbody", {}, stops.map(row)));
  const until = figures.running ? "this page was made" : "their recordings ended";
  return section(
    "last-calls",
    figures.running ? "The job is still running" : "The run did not finish",
    `Where its ranks were when ${until}, the smallest group first.`,
    html("div", { class: "scroll" }, table),
  );
}
