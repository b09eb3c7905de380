import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { buildExample, startBrowser } from "./browser.js";
import { sizes, text, texts } from "./probes.js";

let browser;
const runs = [];
before(async () => {
  browser = await startBrowser();
  const generate = buildExample("generate");
  for (const ranks of [16, 36, 64]) {
    runs.push(join(browser.folder, `run-${ranks}`));
    execFileSync(generate, [runs.at(-1), `${ranks}`, `${ranks * 910}`]);
  }
});
after(() => browser?.close());

/** The part of a chart's canvas, from the left, that is painted. */
const paintedShare = (page, name) =>
  page.locator(`[data-chart=${name}] canvas`).evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 1, canvas.width, 1);
    return data.filter((value, at) => at % 4 === 3 && value > 0).length / canvas.width;
  });
const milliseconds = async (page, name) =>
  Number((await text(page, `[data-chart=${name}] h3`)).match(/([\d.]+) ms$/)[1]);

test("a finding leads with its gain, and the predicted runs are drawn to the measured scale", () =>
  browser.visit(runs[2], async (page) => {
    assert.match(await text(page, ".cost"), /^a fix wins\s+[\d.]+ ms/);
    for (const title of ["without load-imbalance", "on an ideal network"]) {
      await page.getByRole("button", { name: title }).click();
      await page.evaluate(() => new Promise(requestAnimationFrame));
      assert.ok((await text(page, "[data-chart=predicted] h3")).includes(title));
      const ratio = (await milliseconds(page, "predicted")) / (await milliseconds(page, "measured"));
      const drawn = (await paintedShare(page, "predicted")) / (await paintedShare(page, "measured"));
      assert.ok(Math.abs(drawn - ratio) < 0.02 && ratio <= 1, `${drawn} for ${ratio}`);
    }
    for (const name of ["latency", "bandwidth"]) {
      const [one, five] = await sizes(page, `[data-chart=${name}] line.mean`, "left");
      assert.ok(one < five, name);
    }
  }));

test("the page of a prediction opens with it", () =>
  browser.visit(["--predict", runs[0]], async (page) => {
    assert.equal(await page.locator("section").first().getAttribute("id"), "what-if");
    assert.match(await text(page, "#what-if h2"), /on ethernet, with ideal overlap/);
    assert.deepEqual((await texts(page, "#overlap td:nth-child(2)")).sort(), [
      "sending early",
      "waiting late",
    ]);
  }));

test("the page of several runs plots them, their fits and the interval", () =>
  browser.visit(["--scale", ...runs], async (page) => {
    assert.match(await text(page, ".summary"), /On 1,024 ranks/);
    assert.equal(await page.locator("[data-chart=efficiency] circle").count(), 3);
    assert.ok((await sizes(page, "[data-chart=efficiency] path.under", "height"))[0] > 1);
    assert.equal(await page.locator("[data-chart=factors] path.curve").count(), 4);
  }));
