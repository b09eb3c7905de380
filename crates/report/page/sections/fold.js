// What the samples show: folded regions, a flame graph, and the heavy rank beside a typical one.

import { drawing } from "../charts/axes.js";
import { chart } from "../charts/chart.js";
import { flames, flamesHeight } from "../charts/flames.js";
import { numberColumn, sortableTable } from "../charts/table.js";
import { button, html, meter, remark, section } from "../dom.js";
import { listing } from "../fold/listing.js";
import { drawRegion, linesWithin, rateInWords } from "../fold/region.js";
import { placeInWords } from "../places.js";
import { baseName, count, counted, percent, seconds, signedSeconds } from "../units.js";

/** @import { Flame } from "../charts/flames.js" */
/** @import { Column } from "../charts/table.js" */
/** @import { Compared, Fold, Outline, Phase, Region } from "../fold/region.js" */
/** @typedef {{function: string, source: string | null}} Routine */

/** @param {Outline} it */
const nameOf = (it) => (it.is_named ? `Region “${it.name}”` : `Computation ${it.name}`);

/** @param {Phase} phase */
function routineOf(phase) {
  const otherwise = phase.samples > 0 ? "several routines" : "no samples";
  return { ...phase, function: phase.stack.at(-1) ?? otherwise };
}

/**
 * @template Row
 * @template {Routine} Chosen
 * @param {(row: Row) => Chosen} routine
 * @param {(routine: Chosen) => void} choose
 * @returns {Column<Row>}
 */
function routineColumn(routine, choose) {
  const words = (/** @type {Row} */ row) => placeInWords({ ...routine(row), address: null }) ?? "";
  const cell = (/** @type {Row} */ row) => {
    const link = html("button", { type: "button", class: "link" }, html("code", {}, words(row)));
    link.addEventListener("click", () => choose(routine(row)));
    return link;
  };
  return { title: "Routine", kind: "text", key: words, cell };
}

/**
 * @param {Region} region
 * @param {(routine: Omit<Flame, "depth">) => void} choose
 */
function phaseTable(region, choose) {
  /** @type {Column<Phase>[]} */
  const columns = [
    {
      title: "From, to",
      kind: "text",
      key: (row) => row.start.toFixed(4),
      cell: (row) => `${row.start.toFixed(2)}–${row.end.toFixed(2)}`,
    },
    routineColumn(routineOf, choose),
    numberColumn("Time", (row) => (row.end - row.start) * region.duration_s, seconds, "in one instance"),
    numberColumn("Samples", (row) => row.samples, count),
    ...region.counters.map((counter, at) =>
      numberColumn(
        counter.name,
        (/** @type {Phase} */ row) => row.rates[at].per_s,
        (per_s) => rateInWords(counter, per_s),
      ),
    ),
  ];
  return sortableTable(region.phases, columns, columns[0]);
}

/** @param {Fold} fold */
function regionView({ regions, charts }) {
  let region = regions[0];
  const source = listing(charts.source_lines);
  const choose = (/** @type {Omit<Flame, "depth">} */ it) =>
    source.show(it, linesWithin(region, it), `the samples from ${it.start.toFixed(2)} to ${it.end.toFixed(2)}`);
  const picture = chart("folded-region", "Rates and routines along the region", (width) =>
    drawRegion(region, width, choose),
  );
  const options = regions.map((it, value) =>
    html("option", { value }, `${percent(it.time_share)} · ${nameOf(it)} · ${seconds(it.duration_s)}`),
  );
  const menu = html("select", { "aria-label": "Region" }, options);
  const [facts, table] = [html("p", { class: "note" }), html("div", { id: "phases", class: "titled" })];
  function update() {
    region = regions[menu.selectedIndex];
    facts.textContent =
      `${counted(region.instances, "instance")} on ${counted(region.ranks.length, "rank")}, with ` +
      `${counted(region.samples, "sample")}. Dropped for their length: ${count(region.outliers)}.`;
    table.replaceChildren(html("h3", {}, "Phases"), ...phaseTable(region, choose).flatMap((it) => it ?? []));
    choose(routineOf(region.phases.reduce((a, b) => (b.samples > a.samples ? b : a))));
    picture.redraw();
  }
  menu.addEventListener("change", update);
  update();
  return [html("div", {}, menu), facts, picture.element, source.element, table];
}

/** @param {Fold | null} fold */
export function folding(fold) {
  if (fold === null) return null;
  const unfolded = (/** @type {Fold["unfolded"][0]} */ it) =>
    remark("limit", "Not folded: ", `${nameOf(it)}, ${percent(it.time_share)} of the run: ${it.why}.`);
  return section(
    "folding",
    "Folding",
    "The samples of many instances, laid over each other. Choose a routine to see its source.",
    fold.warnings.map((text) => remark("warning", "Warning: ", text)),
    fold.regions.length > 0 ? regionView(fold) : null,
    fold.unfolded.map(unfolded),
    fold.notes.map((text) => remark("limit", "Note: ", text)),
  );
}

/** @param {Fold | null} fold */
export function flameGraph(fold) {
  if (fold === null || fold.charts.flames.length === 0) return null;
  const { flames: all, lines, source_lines } = fold.charts;
  const source = listing(source_lines);
  let shown = { start: 0, end: 1 };
  const describe = (/** @type {Flame} */ it) => [
    it.function,
    `${percent(it.end - it.start)} of the samples`,
    ...(it.source === null ? [] : [`most at ${baseName(it.source)}`]),
  ];
  /** @param {Flame | null} flame */
  function zoom(flame) {
    shown = flame ?? { start: 0, end: 1 };
    if (flame) source.show(flame, lines, "all samples outside MPI");
    picture.redraw();
  }
  const height = flamesHeight(all);
  const draw = (/** @type {number} */ width) => [
    drawing(width, height + 2, flames(all, { left: 1, top: 1, width: width - 2, height }, shown, describe, zoom)),
  ];
  const reset = html("span", { class: "save" }, button("Reset", "Show everything", () => zoom(null)));
  const picture = chart("flame-graph", "Each routine below its caller", draw, reset);
  const lost = fold.lost_samples ? ` ${count(fold.lost_samples)} more are lost.` : "";
  const note = `${counted(fold.samples, "sample")} of all threads, outside MPI.${lost} Choose a routine to zoom in.`;
  return section("flames", "Flame graph", note, picture.element, source.element);
}

/** @param {Fold | null} fold */
export function comparison(fold) {
  if (!fold?.comparison) return null;
  const { heavy_rank, typical_rank, routines } = fold.comparison;
  const source = listing(fold.charts.source_lines);
  const most_s = Math.max(...routines.flatMap((it) => [it.heavy_s, it.typical_s]));
  const extra_s = (/** @type {Compared} */ row) => row.heavy_s - row.typical_s;
  /** @type {Column<Compared>[]} */
  const columns = [
    routineColumn(
      (/** @type {Compared} */ row) => row,
      (it) => source.show(it, fold.charts.lines, "all samples outside MPI"),
    ),
    numberColumn(`Rank ${heavy_rank}`, (row) => row.heavy_s, seconds),
    numberColumn(`Rank ${typical_rank}`, (row) => row.typical_s, seconds),
    {
      title: "Both",
      kind: "number",
      meaning: "the heavy rank above the typical one",
      key: (row) => row.heavy_s + row.typical_s,
      cell: (row) =>
        html("span", { class: "sides" }, meter(row.heavy_s / most_s, "useful"), meter(row.typical_s / most_s, "spread")),
    },
    numberColumn("Extra", extra_s, signedSeconds),
    numberColumn("Uncertain by", (row) => 2 * row.error_s, seconds, "two standard errors of the sampling"),
  ];
  const note = `Rank ${heavy_rank} computes most, and rank ${typical_rank} is the median of the others. The line is the one with the most extra time.`;
  const table = sortableTable(routines, columns, columns[4]);
  return section("heavy-rank", "The heavy rank beside a typical one", note, table, source.element);
}

/** @param {Fold} fold */
export function foldPage(fold) {
  return [folding(fold), flameGraph(fold), comparison(fold)];
}
