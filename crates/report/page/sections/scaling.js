// The page of `rankle scale`: measured runs, and their fits carried on to more ranks.

import { chart } from "../charts/chart.js";
import { lines } from "../charts/lines.js";
import { numberColumn, sortableTable } from "../charts/table.js";
import { html, pair, remark, section } from "../dom.js";
import { count, counted, percent, seconds, timeUnit } from "../units.js";

/** @import { Column } from "../charts/table.js" */
/** @import { Key } from "../charts/legend.js" */
/** @import { Lines, Point } from "../charts/lines.js" */
/** @import { ScalePoint, ScaleReport } from "../types.js" */

const ACROSS = { title: "ranks (logarithmic)", format: count, base: 2 };
const SERIES = ["useful", "collective", "mpi", "region", "file_io"];

/** @type {(runs: ScalePoint[], value: (it: ScalePoint) => number) => Point[]} */
const pointsOf = (runs, value) => runs.map((it) => [it.ranks, value(it)]);
const nameOf = (/** @type {{name: string}} */ { name }) => name.replace("_", " ");

/**
 * @param {ScaleReport} report
 * @param {(it: ScalePoint) => number} value
 * @param {(it: ScalePoint) => number[] | undefined} interval
 * @param {(value: number) => string} format
 * @returns {Omit<Lines, "up">}
 */
function withInterval({ scaling: { runs }, curve }, value, interval, format) {
  const [low, high] = [0, 1].map((end) => pointsOf(curve, (it) => interval(it)?.[end] ?? value(it)));
  const inWords = (/** @type {ScalePoint} */ it) => {
    const ends = interval(it)?.map(format).join(" to ");
    return ends ? `predicted ${format(value(it))} (${ends})` : `measured ${format(value(it))}`;
  };
  return {
    across: ACROSS,
    lines: [{ series: "useful", points: pointsOf(curve, value), dots: pointsOf(runs, value) }],
    band: [low, high],
    keys: [
      ["useful", "runs and their fit"],
      ["under", "interval"],
    ],
    describe: (ranks) => [
      counted(ranks, "rank"),
      ...[...runs, ...curve].filter((it) => it.ranks === ranks).map(inWords),
    ],
  };
}

/** @param {ScaleReport} report */
function factorLines({ scaling: { runs, factors }, curve }) {
  const largest = Math.max(1, ...[...runs, ...curve].flatMap((it) => it.factors));
  /** @type {Key[]} */
  const keys = factors.map((it, at) => [SERIES[at], `${nameOf(it)} (${it.model})`]);
  const describe = (/** @type {number} */ ranks) => {
    const values = [...runs, ...curve].find((it) => it.ranks === ranks)?.factors ?? [];
    const words = values.map((value, at) => `${nameOf(factors[at])} ${percent(value)}`);
    return [counted(ranks, "rank"), ...words];
  };
  const ofFactors = factors.map((_, at) => {
    const [points, dots] = [curve, runs].map((all) => pointsOf(all, (it) => it.factors[at]));
    return { series: SERIES[at], points, dots };
  });
  const up = { title: "factor (%)", unit: 0.01, max: largest };
  return { across: ACROSS, up, lines: ofFactors, keys, describe };
}

/** @param {ScaleReport} report */
function table({ scaling: { runs, predictions, factors } }) {
  /** @type {(title: string, key: (it: ScalePoint) => number | null, format: typeof count) => Column<ScalePoint>} */
  const column = numberColumn;
  const source = (/** @type {ScalePoint} */ it) => it.name ?? "predicted";
  const ranks = column("Ranks", (it) => it.ranks, count);
  /** @type {Column<ScalePoint>[]} */
  const columns = [
    { title: "Run", kind: "text", key: source, cell: source },
    ranks,
    column("Run time", (it) => it.runtime_s, seconds),
    column("Parallel efficiency", (it) => it.parallel_efficiency, percent),
    column("Low", (it) => it.parallel_efficiency_interval?.[0] ?? null, percent),
    column("High", (it) => it.parallel_efficiency_interval?.[1] ?? null, percent),
    ...factors.map((factor, at) => column(nameOf(factor), (it) => it.factors[at], percent)),
  ];
  return sortableTable([...runs, ...predictions], columns, ranks);
}

/** @param {ScaleReport} report */
export function scaling(report) {
  const { mode, summary, warnings, notes, runs } = report.scaling;
  const unit = timeUnit(runs[0].runtime_s);
  const efficiency = {
    ...withInterval(
      report,
      (it) => it.parallel_efficiency,
      (it) => it.parallel_efficiency_interval,
      percent,
    ),
    up: { title: "parallel efficiency (%)", unit: 0.01, max: 1 },
  };
  const time = {
    ...withInterval(
      report,
      (it) => it.runtime_s,
      (it) => it.runtime_interval_s,
      seconds,
    ),
    up: { title: `run time (${unit.name})`, unit: unit.size },
  };
  /** @type {(name: string, title: string, plot: Lines) => HTMLElement} */
  const figure = (name, title, plot) => chart(name, title, (width) => lines(plot, width)).element;
  const sentences = summary.map((it) => html("li", {}, it));
  return [
    html(
      "section",
      { id: "verdict", "aria-label": "Verdict" },
      html("ul", { class: "summary" }, sentences),
      warnings.map((it) => remark("warning", "Warning: ", it)),
      table(report),
      notes.map((it) => remark("limit", "Note: ", it)),
    ),
    section(
      "scaling",
      mode === "strong" ? "Strong scaling" : "Weak scaling",
      "Dots are measured. Each factor is fitted on its own, and the interval covers every fit that the runs allow.",
      pair(figure("efficiency", "Parallel efficiency", efficiency), figure("time", "Run time", time)),
      figure("factors", "The factors", factorLines(report)),
    ),
  ];
}
