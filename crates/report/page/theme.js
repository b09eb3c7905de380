// Light or dark: as the system is, until the reader chooses.

import { choice } from "./dom.js";

const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");
/** @type {(() => void)[]} */
const listeners = [];
/** @type {Map<string, string>} */
const colours = new Map();
let chosen = "auto";
let isPrinting = false;

export function isDark() {
  return !isPrinting && (chosen === "auto" ? SYSTEM_IS_DARK.matches : chosen === "dark");
}

function apply() {
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
  colours.clear();
  for (const listener of listeners) listener();
}

apply();
SYSTEM_IS_DARK.addEventListener("change", apply);
for (const type of ["beforeprint", "afterprint"]) {
  addEventListener(type, () => {
    isPrinting = type === "beforeprint";
    apply();
  });
}

/**
 * For canvases, which the style sheet cannot reach.
 * @param {() => void} listener
 */
export function onThemeChange(listener) {
  listeners.push(listener);
}

/**
 * The present value of one of the style sheet's colours, as `#rrggbb`.
 * @param {string} name
 */
export function themeColour(name) {
  const colour =
    colours.get(name) ??
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  colours.set(name, colour);
  return colour;
}

export function themeSwitch() {
  /** @type {[string, string][]} */
  const options = [
    ["auto", "Auto"],
    ["light", "Light"],
    ["dark", "Dark"],
  ];
  return choice("Theme", options, (value) => {
    chosen = value;
    apply();
  });
}
