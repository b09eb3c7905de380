// The five imbalance metrics.

import { percent, seconds } from "./units.js";

/**
 * @typedef {object} Metric
 * @property {Exclude<keyof import("./types.js").Metrics, "heaviest_rank">} key
 * @property {string} name
 * @property {string} meaning
 * @property {(value: number | null) => string} format
 */

/** @type {[Metric["key"], string, string][]} */
const DEFINITIONS = [
  ["percent_imbalance", "Percent imbalance", "max / mean − 1"],
  ["imbalance_percentage", "Imbalance percentage", "(max − mean) / max × n / (n − 1)"],
  ["imbalance_time_s", "Imbalance time", "max − mean"],
  ["std_dev_s", "Standard deviation", "of the ranks' loads"],
  ["norm_s", "Norm", "mean load"],
];

/** @type {Metric[]} */
export const METRICS = DEFINITIONS.map(([key, name, meaning]) => {
  return { key, name, meaning, format: key.endsWith("_s") ? seconds : percent };
});

export const PATTERNS = {
  even: "there is next to no imbalance",
  static: "the same ranks are heavy throughout",
  moving: "the heavy ranks change, but one iteration foretells the next",
  noise: "the heavy ranks change at random",
};
