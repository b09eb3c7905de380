// Puts the page together. A section is a function from the report and its main loop to an element,
// or to null where it does not apply. A new module also goes into the list in script.rs.

import { drawCharts } from "./charts/chart.js";
import { html } from "./dom.js";
import { Loop } from "./loop.js";
import { criticalPath } from "./sections/critical-path.js";
import { efficiency } from "./sections/efficiency.js";
import { comparison, flameGraph, folding, foldPage } from "./sections/fold.js";
import { gpu } from "./sections/gpu.js";
import { grid } from "./sections/grid.js";
import { halo } from "./sections/halo.js";
import { fileIo, io } from "./sections/io.js";
import { iterations } from "./sections/iterations.js";
import { lastCalls } from "./sections/last-calls.js";
import { load } from "./sections/load.js";
import { matrix } from "./sections/matrix.js";
import { callSites, functions } from "./sections/mpi-time.js";
import { network } from "./sections/network.js";
import { openmp } from "./sections/openmp.js";
import { regions, siteImbalance } from "./sections/parts.js";
import { counters, idle, regionTimes, samples, threads } from "./sections/profile.js";
import { scaling } from "./sections/scaling.js";
import { sizes } from "./sections/sizes.js";
import { timeline } from "./sections/timeline.js";
import { trust } from "./sections/trust.js";
import { masthead, verdict } from "./sections/verdict.js";
import { waits } from "./sections/waits.js";
import { whatIf } from "./sections/what-if.js";
import { themeSwitch } from "./theme.js";
import { baseName, counted } from "./units.js";
import { unpack } from "./unpack.js";

/** @import { Report } from "./types.js" */

/**
 * With their names in the table of contents. One without a name goes with the one before.
 * @type {[(report: Report, loop: Loop | null) => HTMLElement | null, string?][]}
 */
const SECTIONS = [
  [lastCalls, "Last calls"],
  [verdict, "Verdict"],
  [efficiency, "Efficiency"],
  [load],
  [iterations, "Iterations"],
  [grid, "Grid"],
  [timeline, "Timeline"],
  [({ charts }) => folding(charts.fold), "Folding"],
  [({ charts }) => flameGraph(charts.fold), "Flame graph"],
  [({ charts }) => comparison(charts.fold)],
  [gpu, "GPU"],
  [whatIf, "What if"],
  [network, "Network"],
  [waits, "Waits"],
  [criticalPath, "Critical path"],
  [matrix, "Messages"],
  [sizes],
  [callSites, "Call sites"],
  [functions],
  [siteImbalance],
  [regionTimes, "Regions"],
  [regions],
  [idle, "Idle"],
  [threads, "Threads"],
  [openmp, "OpenMP"],
  [fileIo, "File I/O"],
  [io, "MPI-IO"],
  [counters, "Counters"],
  [samples, "Samples"],
  [trust, "Trust"],
];

/** @type {Set<unknown>} */
const OF_MPI = new Set([matrix, sizes, callSites, functions]);

/** @param {Report} report */
function show(report) {
  const { run, ranks, iterations } = report.figures;
  if (run.command.length > 0) {
    document.title = `${baseName(run.command[0])} on ${counted(ranks, "rank")} · ${document.title}`;
  }
  const loop = iterations.norm_s.length > 0 ? new Loop(iterations) : null;
  const contents = html("ul");
  const hasNoMpi = run.imported && report.figures.mpi.total.count === 0;
const leads = (/** @type {(typeof SECTIONS)[0]} */ [section]) =>
    Number(report.prediction !== undefined && (section === whatIf || section === network));
  const ordered = [...SECTIONS].sort((a, b) => leads(b) - leads(a));
  const sections = ordered.map(([section, name]) => {
    const element = hasNoMpi && OF_MPI.has(section) ? null : section(report, loop);
    if (element && name)
      contents.append(html("li", {}, html("a", { href: `#${element.id}` }, name)));
    return element;
  });
  const bar = html("nav", { "aria-label": "Contents" }, contents, themeSwitch());
  document.body.prepend(html("main", {}, masthead(report), bar, sections));
  drawCharts();
  // The browser looked for the address's section before there was one.
  if (location.hash) document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

/**
 * A page that is about no single run.
 * @param {string} title
 * @param {(HTMLElement | null)[]} sections
 */
function showOther(title, sections) {
  document.title = `${title} · ${document.title}`;
  const brand = html("p", { class: "brand" }, "Rankle report");
  const header = html("header", { id: "masthead" }, brand, html("h1", {}, title));
  const bar = html("nav", { "aria-label": "Theme" }, html("ul"), themeSwitch());
  document.body.prepend(html("main", {}, header, bar, sections));
  drawCharts();
}

unpack()
  .then((report) => {
    if ("halo" in report) return showOther("Halo exchange", halo(report));
    if ("folding" in report) return showOther("Folded samples", foldPage(report.folding));
    if (!("scaling" in report)) return show(report);
    showOther(`Scaling from ${counted(report.scaling.runs.length, "run")}`, scaling(report));
  })
  .catch((error) => {
    const remedy = "Use a browser from 2023 or later, or write the page again with rankle report.";
    const text = `This page cannot be shown (${error}). ${remedy}`;
    document.body.prepend(html("p", { class: "warning" }, text));
    console.error(error);
  })
  // For tests and benchmarks: everything is drawn, and answers.
  .finally(() => (document.body.dataset.ready = ""));
