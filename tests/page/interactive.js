// Prints the seconds from opening a page file until its charts are drawn and on the screen.
// Starting Chromium is not counted.
//
//     node tests/page/interactive.js report.html

import { existsSync } from "node:fs";

import { launchChromium, open } from "./browser.js";

const [file] = process.argv.slice(2);
if (file === undefined || !existsSync(file)) {
  console.error("usage: node tests/page/interactive.js PAGE.html");
  process.exit(2);
}
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
  await page.addInitScript(() => {
    window.shown_ms = new Promise((resolve) => {
      // The second frame begins once the first is painted.
      const afterPaint = () => requestAnimationFrame(() => resolve(performance.now()));
      const observer = new MutationObserver(() => requestAnimationFrame(afterPaint));
      observer.observe(document, { subtree: true, attributeFilter: ["data-ready"] });
    });
  });
  await open(page, file);
  if ((await page.locator("#verdict").count()) === 0) throw new Error(`${file} shows no report`);
  console.log(((await page.evaluate(() => window.shown_ms)) / 1000).toFixed(3));
} finally {
  await browser.close();
}
