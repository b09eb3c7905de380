// Ways to read and work the page as a reader would.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** @typedef {import("playwright-core").Page} Page */

/** @type {(page: Page, selector: string) => Promise<string>} */
export const text = (page, selector) => page.locator(selector).innerText();

/** @type {(page: Page, selector: string) => Promise<string[]>} */
export const texts = (page, selector) => page.locator(selector).allInnerTexts();

/** @type {(page: Page, chart: string) => Promise<string[]>} */
export const labels = (page, chart) =>
  page.locator(`[data-chart=${chart}] svg text`).allTextContents();

/** @type {(page: Page, selector: string, side: keyof DOMRect) => Promise<number[]>} */
export const sizes = (page, selector, side) =>
  page
    .locator(selector)
    .evaluateAll((all, key) => all.map((one) => one.getBoundingClientRect()[key]), side);

/** Waits until what was asked for is drawn. @param {Page} page */
export const drawn = (page) =>
  page.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve))),
  );

/** @type {(page: Page, selector: string, name: string) => Promise<void>} */
export async function press(page, selector, name) {
  await page.locator(selector).getByRole("button", { name }).click();
  await drawn(page);
}

/**
 * The tooltip's lines with the pointer at a fraction of a chart's width and height.
 * @type {(page: Page, chart: string, x: number, y: number) => Promise<string[]>}
 */
export async function pointAt(page, chart, x, y) {
  const overlay = page.locator(`[data-chart=${chart}] .overlay`).first();
  await overlay.evaluate((element) => element.scrollIntoView({ block: "center" }));
  await drawn(page);
  const box = await overlay.boundingBox();
  await page.mouse.move(box.x + x * box.width, box.y + y * box.height);
  await drawn(page);
  return texts(page, "#tooltip:visible > *");
}

/**
 * Red, green and blue on a chart's canvas, at a fraction of one of its overlays.
 * @type {(page: Page, chart: string, x: number, y: number, panel?: number) => Promise<number[]>}
 */
export const colourAt = (page, chart, x, y, panel = 0) =>
  page.locator(`[data-chart=${chart}]`).evaluate(
    (figure, [x, y, panel]) => {
      const canvas = figure.querySelector("canvas");
      const origin = canvas.getBoundingClientRect();
      const box = figure.querySelectorAll(".overlay")[panel].getBoundingClientRect();
      const at = [box.x - origin.x + x * box.width, box.y - origin.y + y * box.height];
      return [
        ...canvas
          .getContext("2d")
          .getImageData(...at, 1, 1)
          .data.slice(0, 3),
      ];
    },
    [x, y, panel],
  );

/**
 * The file that a chart's button saves: text for SVG, and base64 for PNG.
 * @type {(page: Page, chart: string, format: "SVG" | "PNG") => Promise<string>}
 */
export async function save(page, chart, format) {
  // Chromium silently drops a page's eleventh download within a second.
  await page.waitForTimeout(120);
  const saving = page.waitForEvent("download");
  await press(page, `[data-chart=${chart}]`, `Save as ${format}`);
  const file = await saving;
  assert.equal(file.suggestedFilename(), `rankle-${chart}.${format.toLowerCase()}`);
  return readFileSync(await file.path(), format === "SVG" ? "utf8" : "base64");
}

/** @type {(actual: number, expected: number) => void} */
export function assertNear(actual, expected) {
  assert.ok(Math.abs(actual - expected) < 0.01, `${actual} is not near ${expected}`);
}
