// Takes the README's picture of a page: its verdict, heat map and grid over time.
//
//     node tests/page/screenshot.js RUN/report.html docs/images/report.png

import { launchChromium, open } from "./browser.js";

const LEFT_OUT = [
  "main > section:not(#verdict, #iterations, #grid)",
  "[data-chart=metrics], #grid .pair, #grid > header, .hint",
].join(", ");

const [file, path] = process.argv.slice(2);
if (path === undefined) {
  console.error("usage: node tests/page/screenshot.js PAGE.html PICTURE.png");
  process.exit(2);
}
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1160, height: 900 } });
  await open(page, file);
  await page.locator(LEFT_OUT).evaluateAll((all) => all.forEach((it) => (it.hidden = true)));
  await page.screenshot({ path, fullPage: true });
} finally {
  await browser.close();
}
