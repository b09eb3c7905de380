import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { buildExample, startBrowser } from "./browser.js";
import { explained, hybrid } from "./loops.js";
import { assertNear, colourAt, drawn, labels, pointAt, press, save, sizes } from "./probes.js";
import { text } from "./probes.js";

let browser;
before(async () => (browser = await startBrowser()));
after(() => browser?.close());

const isWarm = ([red, , blue]) => red > blue + 30;
const isCool = ([red, , blue]) => blue > red + 15;

/** The times at both ends of the timeline, from two points inside it. */
async function shownTimes(page) {
  const at = async (x) =>
    Number((await pointAt(page, "timeline", x, 0.5))[0].match(/at (\S+) s/)[1]);
  const [early, late] = [await at(0.25), await at(0.75)];
  return [early - (late - early) / 2, late + (late - early) / 2];
}

async function drag(page, chart, from, to) {
  await pointAt(page, chart, from, 0.5);
  const box = await page.locator(`[data-chart=${chart}] .overlay`).boundingBox();
  await page.mouse.down();
  await page.mouse.move(box.x + to * box.width, box.y + box.height / 2, { steps: 3 });
  await page.mouse.up();
  await drawn(page);
}

test("the heat map shows where the load is, absolute or relative", () =>
  browser.visit(explained(), async (page) => {
    const [heavy, light] = [
      [0.255, 2.5 / 6],
      [0.255, 3.5 / 6],
    ];
    assert.deepEqual(await pointAt(page, "heat-map", ...heavy), [
      "rank 2, iteration 25",
      "load 180 ms",
      "+125% against the mean, 80.0 ms",
    ]);
    const colour = (at) => colourAt(page, "heat-map", ...at);
    assert.ok((await colour(heavy))[1] > (await colour(light))[1] + 80);
    await press(page, "#iterations", "Relative to the mean");
    assert.ok(isWarm(await colour(heavy)) && isCool(await colour(light)));
    assert.ok((await labels(page, "heat-map")).includes("≥ +100%"));
  }));

test("the metrics and the grid follow the heat map's pointer and zoom", () =>
  browser.visit(explained(), async (page) => {
    await pointAt(page, "heat-map", 0.255, 0.5);
    const [above, below] = await sizes(page, "#iterations .cursor:visible", "left");
    assertNear(above, below);
    assert.ok((await labels(page, "grid-frame")).includes("iterations 24-25"));

    await page.keyboard.down("Shift");
    await drag(page, "heat-map", 0.6, 0.8);
    await page.keyboard.up("Shift");
    assert.deepEqual(await pointAt(page, "metrics", 0.525, 0.5), [
      ...["iteration 70", "Percent imbalance 125.0%", "Imbalance percentage 66.7%"],
      ...["Imbalance time 100 ms", "Standard deviation unknown", "Norm 80.0 ms", "Heaviest rank 1"],
    ]);
    await drag(page, "metrics", 0.25, 0.75);
    assert.equal((await pointAt(page, "heat-map", 0.025, 0.1))[0], "rank 0, iteration 50");
    await press(page, "#iterations", "Show all");
    assert.equal((await pointAt(page, "heat-map", 0.025, 0.1))[0], "rank 0, iteration 2");
  }));

test("the grid puts each rank at its coordinates, in one, two and three dimensions", async () => {
  for (const [sides, x, y, cell] of [
    [[6], 0.75, 0.5, "(4)"],
    [[3, 2], 0.85, 0.25, "(2, 0)"],
    [[2, 1, 3], 0.75, 0.5, "(1, 0, 1)"],
    [[2, 2, 3], 0.4, 0.75, "(0, 1, 1)"],
  ]) {
    await browser.visit(explained({ sides }), async (page) => {
      await page.getByRole("slider", { name: "Iterations" }).fill("22");
      const [where, load] = await pointAt(page, "grid-frame", x, y);
      assert.deepEqual([where, load], [`rank 4 at ${cell}`, "iterations 44-45: load 180 ms"]);
      assert.ok(isWarm(await colourAt(page, "grid-frame", x, y)));
      // In the film, the first still has rank 0 heavy, at the top left.
      const green = async (x, y) => (await colourAt(page, "grid-film", x, y))[1];
      assert.ok((await green(0.05, 0.1)) > (await green(0.95, 0.9)) + 40);
    });
  }
});

test("a click on an iteration shows its calls, regions, messages and path", () =>
  browser.visit(explained(), async (page) => {
    assert.match(await text(page, "#timeline"), /Every call of ranks 0-5[^]*the 500 messages/);
    await pointAt(page, "heat-map", 0.255, 0.5);
    await page.mouse.down();
    await page.mouse.up();
    await drawn(page);
    const [top] = await sizes(page, "#timeline .overlay", "top");
    assert.ok(top > 0 && top < 600);
    const [from_s, to_s] = await shownTimes(page);
    assertNear(from_s, 5.65);
    assertNear(to_s, 5.95);
    assert.deepEqual((await pointAt(page, "timeline", 0.6, 2.5 / 6)).slice(1), [
      "in no call",
      "within stress in step (solver.c:8): 180 ms",
      "on the critical path",
    ]);
    assert.deepEqual((await pointAt(page, "timeline", 0.6, 5.5 / 6)).slice(1), [
      "MPI_Recv in step (solver.c:20): 140 ms",
      "8 GiB from rank 2",
    ]);
    assert.ok(isWarm(await colourAt(page, "timeline", 0.6, 5.8 / 6)));
    assert.ok(isCool(await colourAt(page, "timeline", 0.6, 2.8 / 6)));
    const picture = () => page.locator("#timeline canvas").evaluate((it) => it.toDataURL());
    for (const [name, key] of [
      ["Messages", "message"],
      ["Critical path", "critical path"],
    ]) {
      const before = await picture();
      assert.ok((await labels(page, "timeline")).includes(key));
      await page.getByRole("checkbox", { name }).uncheck();
      await drawn(page);
      assert.notEqual(await picture(), before);
    }
  }));

test("an iteration without calls names the window that has them", () => {
  const figures = explained();
  figures.charts.timeline.detail_end_ns = 4e9;
  return browser.visit(figures, async (page) => {
    await pointAt(page, "metrics", 0.505, 0.5);
    await page.mouse.down();
    await page.mouse.up();
    await drawn(page);
    assert.match(await text(page, "[role=status]"), /no calls .* --window 10.650:10.950 /);
    assert.equal((await pointAt(page, "timeline", 0.5, 0.9))[1], "90% computation");
  });
});

test("the timeline zooms by button, key and Ctrl + wheel, and leaves the wheel to the page", () =>
  browser.visit(explained(), async (page) => {
    const rounded = async () =>
      (await shownTimes(page)).map((time_s) => Math.round(time_s - 0.7) + 0);
    await press(page, "#timeline", "Zoom in");
    assert.deepEqual(await rounded(), [5, 15]);
    await page.locator("#timeline .plot").focus();
    for (const key of ["ArrowRight", "ArrowRight", "ArrowRight"]) await page.keyboard.press(key);
    assert.deepEqual(await rounded(), [10, 20]);

    const scrolled = await page.evaluate(() => scrollY);
    await page.mouse.wheel(0, 100);
    await page.waitForFunction((before) => scrollY >= before + 100, scrolled);
    assert.deepEqual(await rounded(), [10, 20]);
    await page.keyboard.down("Control");
    await page.mouse.wheel(0, -100);
    await page.keyboard.up("Control");
    await drawn(page);
    assert.deepEqual(await rounded(), [13, 19]);
  }));

test("every chart saves as an SVG and a PNG file that look alike", () =>
  browser.visit(hybrid(), async (page) => {
    const charts = await page
      .locator("figure")
      .evaluateAll((all) => all.map((it) => it.dataset.chart));
    assert.equal(charts.length, 15);
    // A page without a policy, as any other program that opens the files.
    const viewer = await browser.newPage();
    const compare = async (urls) => {
      const images = urls.map((src) => Object.assign(new Image(), { src }));
      await Promise.all(images.map((image) => image.decode()));
      const [{ width, height }] = images;
      const [a, b] = images.map((image) => {
        const context = new OffscreenCanvas(2 * width, 2 * height).getContext("2d");
        context.drawImage(image, 0, 0, 2 * width, 2 * height);
        return context.getImageData(0, 0, 2 * width, 2 * height).data;
      });
      let [ink, differing] = [0, 0];
      for (let at = 0; at < a.length; at += 4) {
        ink += a[at] < 235 || a[at + 2] < 235;
        differing += Math.abs(a[at] - b[at]) > 100;
      }
      return {
        density: images[1].width / width,
        ink: (4 * ink) / a.length,
        unlike: differing / ink,
      };
    };
    for (const chart of charts) {
      const [drawing, png] = [await save(page, chart, "SVG"), await save(page, chart, "PNG")];
      const title = await text(page, `[data-chart=${chart}] h3`);
      for (const words of [title, "quake on 6 ranks", ...(await labels(page, chart))]) {
        assert.ok(drawing.includes(words), `${chart} lacks ${words}`);
      }
      assert.doesNotMatch(drawing, /var\(|class=|href="(?!data:)/);
      const urls = [
        `data:image/svg+xml,${encodeURIComponent(drawing)}`,
        `data:image/png;base64,${png}`,
      ];
      const { density, ink, unlike } = await viewer.evaluate(compare, urls);
      assert.ok(
        density === 2 && ink > 0.03 && unlike < 0.15,
        `${chart}: ${[density, ink, unlike]}`,
      );
    }
    await viewer.close();
  }));

test("canvases follow the system's theme, until the switch overrides it", () =>
  browser.visit(explained(), async (page) => {
    const isDark = async () => (await colourAt(page, "matrix", 0.05, 0.05))[0] < 100;
    assert.equal(await isDark(), false);
    await page.emulateMedia({ colorScheme: "dark" });
    await page.waitForSelector("[data-theme=dark]");
    assert.equal(await isDark(), true);
    await press(page, "nav", "Light");
    assert.equal(await isDark(), false);
    await press(page, "nav", "Auto");
    assert.equal(await isDark(), true);
  }));

test("one rank, one iteration, no loop and a missing rank all make sense", async () => {
  const noLoop = explained();
  delete noLoop.iterations;
  noLoop.charts.heat_map = null;
  noLoop.charts.grid.load_s = [];
  const missing = { ...explained(), critical_path: null, waits: undefined, efficiency: {} };
  const { heat_map, timeline } = missing.charts;
  heat_map.load_s[5] = timeline.useful_percent[5] = [];
  missing.load.useful_s[5] = null;
  timeline.lanes.pop();
  for (const [figures, absent, probe, expected] of [
    [explained({ sides: [1] }), "#grid, #waits, #critical-path", "metrics", "Norm 180 ms"],
    [explained({ count: 1 }), "[data-chart=grid-film]", "heat-map", "load 60.0 ms"],
    [noLoop, "#iterations figure, [data-chart=grid-frame]", "grid", /^whole window/],
    [missing, "#waits, #critical-path", "heat-map", "not recorded"],
    [missing, "#waits", "timeline", "not recorded"],
    [missing, "#waits", "grid-frame", /load unknown/],
  ]) {
    await browser.visit(figures, async (page) => {
      assert.equal(await page.locator(absent).count(), 0);
      assert.match((await pointAt(page, probe, 0.9, 0.9))[1], new RegExp(expected));
      assert.doesNotMatch(await page.locator("main").innerHTML(), /NaN|undefined|null|Infinity/);
    });
  }
});

test("a run too large for every call says which it has, and leads there", () => {
  const run = join(browser.folder, "run");
  execFileSync(buildExample("generate"), [run, "400", "2000000"]);
  return browser.visit(run, async (page) => {
    const note = await text(page, "#timeline header");
    const [first, last, from_s, to_s] = note
      .match(/ranks (\d+)-(\d+) from (\S+) s to (\S+) s.*--window START:END/)
      .slice(1)
      .map(Number);
    assert.match((await pointAt(page, "timeline", 0.5, 0.5)).join(), /^ranks .*% computation$/);
    await press(page, "#timeline", "Call by call");
    const shown_s = await shownTimes(page);
    assertNear((shown_s[1] - shown_s[0]) / (to_s - from_s) / 3, 1 / 3);
    assert.match((await pointAt(page, "timeline", 0.5, 0.01))[0], new RegExp(`^rank ${first} `));
    assert.match((await pointAt(page, "timeline", 0.5, 0.99))[0], new RegExp(`^rank ${last} `));
    // The generator makes the edges heavy.
    assert.ok(isWarm(await colourAt(page, "grid", 0.01, 0.01)));
    assert.doesNotMatch(await page.locator("main").innerHTML(), /NaN|undefined|null|Infinity/);
  });
});
