// Renders figures with the report crate, and opens the page from a file in Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const BROWSER_NAMES = ["chromium", "chromium-browser", "google-chrome"];
const OUTPUT = { encoding: "utf8", maxBuffer: 2 ** 28 };

function findChromium() {
  const folders = process.env.PATH.split(delimiter);
  const paths = BROWSER_NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env.CHROMIUM ?? paths.find((candidate) => existsSync(candidate));
  assert.ok(path, "no Chromium on PATH: install it, or set CHROMIUM to its path");
  return path;
}

export function launchChromium() {
  return chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
  });
}

/**
 * Waits until the page has drawn its charts.
 * @param {import("playwright-core").Page} page
 * @param {string} file
 */
export async function open(page, file) {
  await page.goto(pathToFileURL(file).href);
  await page.waitForSelector("body[data-ready]");
}

/**
 * With the whole workspace, dependencies get the features that `make test` has built them with.
 * @param {string} example
 */
export function buildExample(example) {
  const options = ["--quiet", "--workspace", "--example", example];
  const command = ["build", ...options, "--message-format=json-render-diagnostics"];
  const lines = execFileSync("cargo", command, { ...OUTPUT, cwd: ROOT })
    .trim()
    .split("\n");
  return lines.map((line) => JSON.parse(line)).findLast((message) => message.executable).executable;
}

export async function startBrowser() {
  const renderer = buildExample("render");
  const browser = await launchChromium();
  const folder = mkdtempSync(join(tmpdir(), "rankle-page-"));
  return {
    folder,

    /**
     * Runs `check` on the page of `figures`, or of these arguments to the renderer, and fails if
     * the page complained or loaded anything.
     */
    async visit(figures, check, options = {}) {
      const file = join(folder, "report.html");
      const isWords = typeof figures === "string" || Array.isArray(figures);
      const [run, input] = isWords ? [[figures].flat()] : [[], JSON.stringify(figures)];
      writeFileSync(file, execFileSync(renderer, run, { ...OUTPUT, input }));
      const url = pathToFileURL(file).href;
      const page = await browser.newPage({
        viewport: { width: 1200, height: 900 },
        offline: true,
        ...options,
      });
      const problems = [];
      page.on("pageerror", (error) => problems.push(error.stack));
      page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
      page.on("request", (request) => request.url() !== url && problems.push(request.url()));
      try {
        await open(page, file);
        assert.deepEqual(problems, []);
        await check(page);
        assert.deepEqual(problems, []);
      } finally {
        await page.close();
      }
    },

    newPage: () => browser.newPage(),

    async close() {
      await browser.close();
      rmSync(folder, { recursive: true });
    },
  };
}
