import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { startBrowser } from "./browser.js";
import { explained } from "./loops.js";
import { assertNear, colourAt, pointAt, sizes, text, texts } from "./probes.js";

let browser;
before(async () => (browser = await startBrowser()));
after(() => browser?.close());

/** One rank, whose GPU computes in the first half of the run and copies in the last quarter. */
function withGpu() {
  const figures = explained({ sides: [1, 1] });
  const { timeline } = figures.charts;
  const code = timeline.codes.length;
  timeline.codes.push({ kind: "kernel", call: "<b>step</b>" }, { kind: "gpu_copy", call: "Memcpy" });
  const row = (kind, start_ns, duration_ns, at) => ({
    ...{ device: 2, kind },
    spans: { start_ns: [start_ns], duration_ns: [duration_ns], code: [code + at] },
  });
  timeline.lanes[0].gpu = [row("kernel", 0, 10e9, 0), row("gpu_copy", 15e9, 5e9, 1)];
  const idle = { idle_s: 5, idle_in_mpi_s: 1, idle_in_file_io_s: 0 };
  const parts = { pack_s: 1, copy_s: 5, network_s: 3, unpack_s: 1 };
  figures.gpu = {
    efficiency: { parallel: 0.5, load_balance: 1, communication: 2 / 3, orchestration: 0.75 },
    devices: [{ rank: 0, device: 2, kernel_s: 10, active_s: 15, ...idle }],
    wait_s: [null],
    copies: [{ direction: "to_host", pinned: false, count: 100, bytes: 1e10, time_s: 5 }],
    exchanges: [{ call: "MPI_Isend", count: 100, device_memory: false, ...parts }],
    dropped_records: 1200,
  };
  return figures;
}

test("the GPU's efficiencies, copies and exchanges are shown", () =>
  browser.visit(withGpu(), async (page) => {
    const values = await page.locator("#gpu .value").allTextContents();
    assert.deepEqual(values, ["50.0%", "100.0%", "66.7%", "75.0%"]);
    assert.deepEqual(await texts(page, "#copies td"), [
      ...["GPU to host", "pageable", "5.00 s", "100", "9.31 GiB", "2.00 GB/s"],
    ]);
    const widths = await sizes(page, "#exchanges rect", "width");
    widths.forEach((width, part) => assertNear(width / widths[0], [1, 5, 3, 1][part]));
    assert.match(await text(page, "#gpu .warning"), /^1,200 of/);
  }));

test("the timeline has a row of kernels and one of copies", () =>
  browser.visit(withGpu(), async (page) => {
    assert.ok((await pointAt(page, "timeline", 0.1, 0.7)).includes("GPU 2: <b>step</b>: 10.0 s"));
    const isGreen = ([red, green, blue]) => green > red + 20 && green > blue + 20;
    const isPink = ([red, green, blue]) => red > green + 50 && blue > green + 20;
    const colours = async (y) => [
      await colourAt(page, "timeline", 0.1, y),
      await colourAt(page, "timeline", 0.8, y),
    ];
    assert.deepEqual((await colours(0.7)).map(isGreen), [true, false]);
    assert.deepEqual((await colours(0.88)).map(isPink), [false, true]);
  }));
