// What is worth fixing.

import { html } from "../dom.js";
import { placeInWords } from "../places.js";
import { percent, seconds } from "../units.js";

/** @import { Child } from "../dom.js" */
/** @import { Finding } from "../types.js" */

/**
 * @param {Finding} it
 * @param {number | null} run_s Without it, no share of the run is given.
 */
export function finding(it, run_s) {
  const place = placeInWords(it);
  const full = { title: it.source ?? it.address ?? "" };
  /** @type {[string, Child][]} */
  const facts = [
    ["Cause", it.ranks_in_words],
    ["Where", place === null ? null : html("code", full, place)],
    [
      "Evidence",
      it.evidence.length > 0
        ? html(
            "ul",
            {},
            it.evidence.map((line) => html("li", {}, line)),
          )
        : null,
    ],
    ["Advice", it.advice],
  ];
  const rows = facts.flatMap(([name, fact]) =>
    fact === null ? [] : [html("dt", {}, name), html("dd", {}, fact)],
  );
  const [lead, time_s] = it.gain_s === null ? ["costs", it.cost_s] : ["a fix wins", it.gain_s];
  const share = run_s ? `${percent(time_s / run_s)} of the run` : null;
  const figure = [html("span", {}, lead), html("b", {}, seconds(time_s)), share];
  return html(
    "article",
    { class: "finding" },
    html("p", { class: "cost" }, figure, html("code", {}, it.id)),
    html(
      "div",
      {},
      html("h3", {}, it.headline),
      html(
        "dl",
        {},
        rows,
        html("dt", {}, "More"),
        html("dd", {}, "in Rankle's manual: ", html("code", {}, `findings/${it.id}.md`)),
      ),
    ),
  );
}
