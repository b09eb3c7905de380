// How far the figures can be trusted.

import { html, section } from "../dom.js";

/** @import { Report } from "../types.js" */

/** @param {Report} report */
export function trust({ checks }) {
  const entries = checks.map(({ topic, text, is_doubt }) =>
    html("div", is_doubt ? { class: "doubt" } : {}, html("dt", {}, topic), html("dd", {}, text)),
  );
  return section(
    "trust",
    "How far to trust this",
    "Overhead is an estimate, and both it and the wait for a core are those of the worst rank.",
    html("dl", { class: "checks" }, entries),
  );
}
