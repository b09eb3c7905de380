// What ran, and what matters most about it.

import { html, remark, tiles } from "../dom.js";
import { baseName, counted, percent, seconds, UNKNOWN } from "../units.js";
import { finding } from "./findings.js";

/** @import { RankLoad, Report } from "../types.js" */

/** @param {Report} report */
export function masthead({ figures: { run, ranks }, title }) {
  const [program = title, ...options] = run.command;
  const facts = [counted(ranks, "rank")];
  if (run.hosts.length === 1) facts.push(run.hosts[0]);
  if (run.hosts.length > 1) facts.push(counted(run.hosts.length, "host"));
  if (run.mpi_library !== null) facts.push(run.mpi_library);
  const command = [baseName(program), " ", html("span", {}, options.join(" "))];
  return html(
    "header",
    { id: "masthead" },
    html("p", { class: "brand" }, "Rankle report"),
    html("h1", { title: run.command.join(" ") }, command),
    html("p", { class: "note" }, facts.join(" · ")),
  );
}

/**
 * @param {string} label
 * @param {RankLoad | null} load
 * @returns {[string, string, string?]}
 */
function rankTile(label, load) {
  if (load === null) return [label, UNKNOWN];
  return [label, seconds(load.useful_s), `of useful time\nrank ${load.rank} ${load.host && `on ${load.host}`}`];
}

/** @param {Report} report */
export function verdict({ figures }) {
  const { summary, findings, warnings, notes, efficiency, load } = figures;
  const headlines = new Set(findings.map(({ headline }) => headline));
  const sentences = summary.filter((it) => !headlines.has(it)).map((it) => html("li", {}, it));
  const product = figures.openmp
    ? `${percent(efficiency.mpi)} MPI\n× ${percent(efficiency.openmp)} OpenMP`
    : `${percent(efficiency.load_balance)} load balance\n× ${percent(efficiency.communication)} communication`;
  return html(
    "section",
    { id: "verdict", "aria-label": "Verdict" },
    sentences.length > 0 ? html("ul", { class: "summary" }, sentences) : null,
    tiles([
      [
        "Run time",
        seconds(figures.window.duration_s),
        `${figures.window.description}\n${seconds(figures.duration_s)} in all`,
      ],
      ["Parallel efficiency", percent(efficiency.parallel), product],
      rankTile("Heaviest rank", load.heaviest),
      rankTile("Lightest rank", load.lightest),
    ]),
    warnings.map((warning) => remark("warning", "Warning: ", warning)),
    // With shared cores, a cost is mostly waiting for one, and its share would mislead.
    findings.map((it) =>
      finding(it, figures.trust.oversubscribed ? null : figures.window.duration_s),
    ),
    notes.map((note) => remark("limit", "Note: ", note)),
  );
}
