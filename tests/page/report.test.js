import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { startBrowser } from "./browser.js";
import { nothing, run, stalled } from "./figures.js";
import { explained, hybrid } from "./loops.js";
import {
  assertNear,
  colourAt,
  labels,
  pointAt,
  press,
  save,
  sizes,
  text,
  texts,
} from "./probes.js";

let browser;
before(async () => (browser = await startBrowser()));
after(() => browser?.close());

test("the verdict comes first, and the efficiency bars are to scale", () =>
  browser.visit(run(2), async (page) => {
    assert.equal(await page.title(), "quake on 2 ranks · Rankle report");
    assert.equal(await page.locator("section").first().getAttribute("id"), "verdict");
    assert.deepEqual(await texts(page, "#verdict li"), run(2).summary);
    assert.deepEqual(await texts(page, "#verdict b"), ["20.0 s", "67.5%", "18.0 s", "9.00 s"]);
    assert.deepEqual(await page.locator("#efficiency .value").allTextContents(), [
      "67.5%",
      "75.0%",
      "90.0%",
    ]);
    assert.equal(new Set(await sizes(page, "#efficiency .track", "left")).size, 1);
    const [track] = await sizes(page, "#efficiency .track", "width");
    assertNear((await sizes(page, "#efficiency .useful", "width"))[1] / track, 0.75);
    assert.deepEqual(await texts(page, "#io b"), ["12.0 s", "47.7 MiB", "3 GiB"]);
  }));

test("findings, warnings and notes are in the verdict", () =>
  browser.visit(explained(), async (page) => {
    assert.deepEqual(await texts(page, ".finding h3"), ["The work is uneven."]);
    assert.equal(await page.locator(".summary").count(), 0);
    assert.match(await text(page, ".cost"), /5.00 s\s+25.0% of the run\s+load-imbalance/);
    assert.deepEqual(await texts(page, ".finding dd"), [
      ...["ranks 1-2, 4", "step (solver.c:12)", "It moves.", "Rebalance."],
      "in Rankle's manual: findings/load-imbalance.md",
    ]);
    assert.deepEqual(await texts(page, "#verdict .limit"), ["Note: One mark has no end."]);
    await page.getByRole("link", { name: "Waits" }).click();
    const [top] = await sizes(page, "#waits", "top");
    assert.ok(top > 0 && top < 100);
  }));

test("shared cores, lasting imbalance and spikes are not misread", () => {
  const figures = explained();
  figures.trust.oversubscribed = true;
  Object.assign(figures.iterations, { pattern: "noise", lasting_s: 2 });
  figures.iterations.imbalance_time_s[30] = 2;
  return browser.visit(figures, async (page) => {
    assert.doesNotMatch(await text(page, ".cost"), /of the run/);
    const intro = await text(page, "#iterations");
    assert.match(intro, /2.00 s of it lasts over many iterations, and the rest is noise/);
    assert.doesNotMatch(intro, /at random/);
    const shown = await labels(page, "metrics");
    assert.ok(shown.includes("Imbalance time (ms)") && shown.includes("▲ up to 2.00 s"));
    assert.equal(await page.locator(".spikes").count(), 1);
  });
});

test("waits, the critical path and the parts' imbalance are listed", () =>
  browser.visit(explained(), async (page) => {
    const words = async (selector) => (await text(page, selector)).split(/\s+/).join(" ");
    assert.deepEqual(await texts(page, "#waits .tiles b"), ["9.00 s", "0 s", "3.00 s"]);
    assert.deepEqual(await pointAt(page, "waits", 0.25, 0.5), [
      "rank 1",
      "waited 2.00 s",
      "caused 12.0 s",
    ]);
    assert.deepEqual(await pointAt(page, "wait-matrix", 0.25, 0.75), [
      "rank 4 for rank 1",
      "7.00 s",
    ]);
    assert.equal(
      await words("#causes tbody tr"),
      "late sender MPI_Recv solver.c:20 computation before MPI_Send solver.c:12 1 9.00 s 1.00 s",
    );
    assert.equal(await words("#path-sites tbody tr"), "MPI_Send solver.c:12 15.0 s 1.00 s 80.0%");
    assert.equal(
      await words("#regions tbody tr"),
      "stress solver.c:8 5.00 s moving 4 50.0% 40.0% 2.00 s 1.00 s 4.00 s 6 600",
    );
    // What is unknown stays last in either order.
    for (const first of ["MPI_Send", "MPI_Recv"]) {
      await press(page, "#site-imbalance", "Standard deviation");
      const names = await texts(page, "#site-imbalance .name");
      assert.deepEqual([names[0], names[2]], [first, "MPI_Gather"]);
    }
    assert.deepEqual(await texts(page, "#file-io .tiles b"), ["2.00 s", "0 B", "1 MiB"]);
    assert.equal(await page.locator("#openmp").count(), 0);
  }));

test("threads add a level to the tree, and thousands of ranks share rows", async () => {
  await browser.visit(hybrid(), async (page) => {
    assert.deepEqual(await page.locator("#efficiency .strong").allTextContents(), [
      ...["Parallel efficiency", "MPI", "Load balance", "Communication"],
      ...["OpenMP", "Serial parts", "Thread balance", "Scheduling"],
    ]);
    assert.deepEqual(await pointAt(page, "threads", 0.9, 0.25), ["rank 1, thread 2", "3.00 s"]);
    assert.match(await text(page, "#parallel-regions tbody"), /75.0%/);
  });
  const many = { ...run(4096), openmp: hybrid().openmp };
  many.openmp.thread_s = Array.from({ length: 4096 }, (_, rank) => [1, rank === 2050 ? 9 : 1, 1]);
  await browser.visit(many, async (page) => {
    const lines = await pointAt(page, "threads", 0.5, 128.5 / 256);
    assert.deepEqual(lines, ["ranks 2048-2063, thread 1", "9.00 s"]);
  });
});

test("a few ranks get a row each", () =>
  browser.visit(run(2), async (page) => {
    const [axis] = await sizes(page, "#load .overlay", "width");
    const [light, heavy] = await sizes(page, "#load svg > rect.useful", "width");
    assertNear(light / axis, 9 / 20);
    assertNear(heavy / axis, 18 / 20);
    assert.ok((await labels(page, "load")).includes("time (s)"));
    assert.deepEqual(await pointAt(page, "load", 0.5, 0.75), [
      "rank 1",
      "useful 18.0 s",
      "in MPI 2.00 s",
    ]);
  }));

test("one slow rank among 100,000 stays visible", () =>
  browser.visit(run(100_000), async (page) => {
    assert.ok((await page.locator("#load rect").count()) < 1000);
    const [[top], [axis]] = [
      await sizes(page, "#load .overlay", "top"),
      await sizes(page, "#load .overlay", "height"),
    ];
    assertNear(
      (Math.min(...(await sizes(page, "#load svg > rect.spread", "top"))) - top) / axis,
      2 / 20,
    );
    assert.ok((await labels(page, "load")).includes("heaviest: rank 66666"));
    assert.equal(
      (await pointAt(page, "matrix", 0.5 / 256 + 0.5, 0.5 / 256 + 0.5))[1],
      "no messages",
    );
    assert.match(await text(page, "#matrix header .note"), /391 ranks to a cell/);
  }));

test("call sites sort by any column, beyond the rows shown", () =>
  browser.visit(run(2), async (page) => {
    const first = async () => (await texts(page, "#call-sites .position")).slice(0, 2);
    const click = (name) => page.locator("#call-sites").getByRole("button", { name }).click();
    assert.deepEqual(await first(), ["solver.cpp:212", "halo.hpp:88"]);
    await click(/^Time/);
    assert.deepEqual(await first(), ["grid.cpp:9", "stations.cpp:120"]);
    assert.equal(await text(page, "#call-sites [aria-sort=ascending]"), "Time");
    await click("Calls");
    assert.deepEqual(await first(), ["halo.hpp:61", "halo.hpp:58"]);
    await click("Called at");
    assert.deepEqual(await first(), ["grid.cpp:9", "halo.hpp:58"]);
    assert.equal(await page.locator("#call-sites tbody tr").count(), 10);
    await click("Show all 12");
    assert.equal(await page.locator("#call-sites tbody tr").count(), 12);
  }));

test("functions are listed by time", () =>
  browser.visit(run(2), async (page) => {
    const row = await texts(page, "#functions tbody tr:first-child td");
    assert.deepEqual(row, ["MPI_Allreduce", "44.0%", "44.0 s", "16,000", "125 KiB"]);
  }));

test("the histogram shows messages or bytes", () =>
  browser.visit(run(2), async (page) => {
    const tallest = async () => {
      const heights = await sizes(page, "#sizes rect.data", "height");
      return heights.indexOf(Math.max(...heights));
    };
    assert.equal(await tallest(), 3);
    assert.deepEqual(await pointAt(page, "sizes", 0.02, 0.5), [
      "8 B to under 16 B",
      "4,000 messages",
      "31.3 KiB in all",
    ]);
    await press(page, "#sizes", "Bytes");
    assert.equal(await tallest(), 4);
    assert.ok((await labels(page, "sizes")).includes("data (MiB)"));
  }));

test("the matrix has senders in rows, and shows bytes or messages", () =>
  browser.visit(run(2), async (page) => {
    const green = async (x, y) => (await colourAt(page, "matrix", x, y))[1];
    assert.ok((await green(0.75, 0.25)) > (await green(0.25, 0.75)));
    assert.deepEqual(await pointAt(page, "matrix", 0.75, 0.25), [
      "rank 0 → rank 1",
      "1 MiB",
      "10 messages",
    ]);
    await press(page, "#matrix", "Messages");
    assert.ok((await green(0.75, 0.25)) < (await green(0.25, 0.75)));
  }));

test("an unfinished run opens with where its ranks were", () =>
  browser.visit(stalled(), async (page) => {
    assert.equal(await page.locator("section").first().getAttribute("id"), "last-calls");
    assert.deepEqual(await texts(page, "#last-calls td"), [
      ...["rank 1", "in MPI_Recv from rank 0, tag 99", "stall (planted.c:72)", "3.00 s"],
      ...["ranks 0, 2", "in MPI_Allreduce", "sum (planted.c:40)", "3.00 s"],
    ]);
    assert.deepEqual(await pointAt(page, "load", 0.5, 0.9), ["rank 3", "unknown"]);
    assert.deepEqual(await texts(page, "#trust .doubt dd"), ["no recording of rank 3"]);
    assert.deepEqual(await texts(page, "#verdict .warning"), [`Warning: ${stalled().warnings[0]}`]);
  }));

test("what is not known is never shown as zero", () =>
  browser.visit(nothing(), async (page) => {
    assert.deepEqual(await page.locator("#efficiency .value").allTextContents(), [
      "unknown",
      "unknown",
      "unknown",
    ]);
    assert.equal(await page.locator(".empty").count(), 6);
    assert.doesNotMatch(await text(page, "main"), /NaN|undefined|null|0\.0%/);
  }));

test("hostile names stay text", () => {
  const markup = "<!--<script></script><img src=x onerror=console.error(1)>\"'&amp;";
  const name = `${markup}\u202e\u001b`;
  const { complete, last_calls } = stalled();
  const figures = { ...hybrid(), complete, last_calls };
  figures.notes = [name];
  const { findings, iterations, imbalance, waits, critical_path, openmp, file_io, charts } =
    figures;
  Object.assign(findings[0], { id: name, headline: name, evidence: [name], advice: name });
  for (const code of [
    ...[findings[0], iterations.anchor, imbalance.regions[0], imbalance.call_sites[0]],
    ...[waits.causes[0].caused_by, critical_path.call_sites[0], openmp.regions[0]],
    ...[file_io.call_sites[0], ...charts.timeline.codes],
  ]) {
    Object.assign(code, { call: name, function: name, source: name });
  }
  figures.run = { command: [name, name], mpi_library: name, hosts: [name] };
  figures.summary = figures.warnings = figures.trust.unseen_libraries = [name];
  figures.window.description = figures.load.heaviest.host = name;
  figures.mpi.calls[name] = figures.mpi.total;
  for (const site of [figures.mpi.call_sites[0], figures.last_calls[0]]) {
    Object.assign(site, { call: name, function: name, source: name });
  }
  return browser.visit(figures, async (page) => {
    assert.equal(await page.locator("img, main script").count(), 0);
    for (const id of [
      "masthead",
      "last-calls",
      "verdict",
      "load",
      "functions",
      "call-sites",
      ..."iterations waits critical-path site-imbalance regions openmp file-io".split(" "),
    ]) {
      assert.ok((await text(page, `#${id}`)).includes(`${markup}\\u{202e}\\u{1b}`), id);
    }
    assert.ok((await pointAt(page, "timeline", 0.009, 0.3))[1].includes(markup));
    assert.ok((await text(page, "#trust")).includes(markup.slice(0, 12)));
    const file = await save(page, "timeline", "SVG");
    assert.ok(file.includes("&lt;img") && !/<(img|script)/.test(file));
    assert.ok(!(await page.content()).includes("\u202e"));
  });
});

test("the policy stops a script that is added to the page", async () => {
  const add = (page) => page.addScriptTag({ content: "document.title = 'added'" });
  await assert.rejects(browser.visit(run(1), add), /TrustedScript|Content Security Policy/);
});

test("light and dark pages have opposite grounds", async () => {
  for (const [colorScheme, isLight] of [
    ["light", true],
    ["dark", false],
  ]) {
    const check = async (page) => {
      const [ground, ink] = await page.locator("#verdict").evaluate((element) => {
        const { backgroundColor, color } = getComputedStyle(element);
        return [backgroundColor, color].map((rgb) => Number(rgb.match(/\d+/g)[1]));
      });
      assert.ok((isLight ? ground - ink : ink - ground) > 180);
    };
    await browser.visit(run(1), check, { colorScheme });
  }
});

test("charts follow a narrowing window", () =>
  browser.visit(hybrid(), async (page) => {
    await page.setViewportSize({ width: 400, height: 800 });
    await page.waitForFunction(() => document.documentElement.scrollWidth <= 400, null, {
      timeout: 10_000,
    });
    assert.ok(Math.max(...(await sizes(page, "svg", "right"))) <= 400);
  }));

test("another tool's trace shows what it holds, and not 0 for what it lacks", () => {
  const figures = run(2);
  figures.run = { command: [], hosts: [], imported: { format: "chrome", producer: "PyTorch" } };
  figures.messages = { sizes: [], matrix: { ranks_per_cell: 1, cells: [] } };
  const region = (name, on_gpu) => ({ name, on_gpu, count: 4, time_s: 3, self_s: 2 });
  Object.assign(figures, {
    regions: [region("forward", false), region("gemm<float>", true)],
    idle: [{ name: "Sleeping", time_s: 1.5 }],
    threads: [{ rank: 1, thread: 1, name: "stream 7", kind: "gpu", work_s: 3 }],
    counters: [{ name: "power", unit: "W", readings: 9, mean: 250, min: 90, max: 300 }],
    samples: { count: 8, functions: [{ function: "solve", count: 6 }] },
  });
  return browser.visit(figures, async (page) => {
    assert.match(await text(page, "h1"), /^PyTorch trace/);
    for (const [id, row] of [
      ["region-times", /forward\s*2.00 s\s*3.00 s\s*4/],
      ["gpu-regions", /gemm<float>/],
      ["idle", /Sleeping\s*1.50 s/],
      ["threads", /stream 7/],
      ["counters", /power.*250/s],
      ["samples", /solve.*75.0%/s],
    ]) {
      assert.match(await text(page, `#${id}`), row);
    }
    assert.doesNotMatch(await text(page, "body"), /null|undefined|NaN|\b0 (point|messages)/);
  });
});
