import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { startBrowser } from "./browser.js";
import { explained } from "./loops.js";
import { assertNear, sizes, text, texts } from "./probes.js";

let browser;
before(async () => (browser = await startBrowser()));
after(() => browser?.close());

const FILE = "/src/a.c";
const HOSTILE = "<img src=x onerror=alert(1)>";

function region(name, time_share) {
  const phase = (start, end, routine, line, per_s) => ({
    ...{ start, end, samples: 100, stack: ["main", routine], source: `${FILE}:${line}` },
    rates: [{ counter: "cells", per_s, error_per_s: 0 }],
    routines: [],
    lines: [{ source: `${FILE}:${line}`, share: 0.9 }],
  });
  const phases = [phase(0, 0.25, "stress", 10, 1e6), phase(0.25, 1, HOSTILE, 30, 4e6)];
  const nested = phases.map((it) => ({ ...it, depth: 1, function: it.stack[1] }));
  return {
    ...{ name, is_named: true, instances: 50, time_s: 1, time_share, samples: 200, routines: [] },
    ...{ outliers: 2, outliers_s: 0.1, duration_s: 0.02, ranks: [0], phases },
    counters: [{ name: "cells", unit: null, per_s: 3.25e6, samples: 200 }],
    nesting: [{ depth: 0, start: 0, end: 1, function: "main" }, ...nested],
  };
}

function withFold() {
  const figures = explained({ sides: [1, 1] });
  const regions = [region("solve", 0.6), region("output", 0.2)];
  regions[1].instances = 7;
  const compared = { function: "stress", source: `${FILE}:10`, heavy_s: 3, typical_s: 1, error_s: 0.1 };
  figures.charts.fold = {
    samples: 400,
    regions,
    comparison: { heavy_rank: 5, typical_rank: 2, routines: [compared] },
    charts: {
      flames: regions[0].nesting,
      lines: [{ source: `${FILE}:10`, share: 0.25 }],
      source_lines: { [FILE]: { 9: "for (;;)", 10: "a[i] = b[i];", 30: HOSTILE } },
    },
  };
  return figures;
}

test("rates stand above the routines, which lead to their source", () =>
  browser.visit(withFold(), async (page) => {
    const widths = await sizes(page, "#folding .flame rect", "width");
    widths.forEach((width, at) => assertNear(width / widths[0], [1, 0.25, 0.75][at]));
    const [slow, fast] = await page.$$eval("#folding path.curve", (all) => all.map((it) => it.getBBox().y));
    assert.ok(fast < slow);
    assert.deepEqual((await texts(page, "#phases td")).slice(0, 5), [
      ...["0.00–0.25", "stress (a.c:10)", "5.00 ms", "100", "1 M/s"],
    ]);
    await page.locator("#folding .flame").nth(2).click();
    assert.deepEqual(await texts(page, "#folding .chosen td"), ["90.0%", "30", HOSTILE]);
    await page.locator("#folding .flame").nth(1).click();
    assert.deepEqual(await texts(page, "#folding .listing code"), ["for (;;)", "a[i] = b[i];"]);
    await page.selectOption("#folding select", "1");
    assert.match(await text(page, "#folding > .note"), /^7 instances/);
  }));

test("the flame graph zooms, and the heavy rank stands beside a typical one", () =>
  browser.visit(withFold(), async (page) => {
    await page.locator("#flames .flame").nth(1).click();
    await page.waitForFunction(() => document.querySelectorAll("#flames .flame").length === 2);
    assert.deepEqual(await texts(page, "#flames .chosen td"), ["25.0%", "10", "a[i] = b[i];"]);
    assert.deepEqual(await texts(page, "#heavy-rank tbody td"), [
      ...["stress (a.c:10)", "3.00 s", "1.00 s", "", "2.00 s", "200 ms"],
    ]);
  }));
