// Numbers with their units, to three digits, spelled as units.rs does for the terminal.

export const UNKNOWN = "unknown";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const THOUSANDS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @typedef {{name: string, size: number}} Unit */

/** @param {number} value */
function threeDigits(value) {
  if (value >= 99.95) return count(value);
  return value.toFixed(value < 9.995 ? 2 : 1);
}

/** @param {number} number */
export function count(number) {
  return THOUSANDS.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number} time_s
 * @returns {Unit}
 */
export function timeUnit(time_s) {
  const units = ["s", "ms", "µs", "ns"].map((name, power) => ({ name, size: 1000 ** -power }));
  return units.find(({ size }) => time_s === 0 || time_s >= 0.9995 * size) ?? units[3];
}

/**
 * @param {number} size_bytes
 * @returns {Unit}
 */
export function byteUnit(size_bytes) {
  const power = Math.floor(Math.log2(Math.max(size_bytes, 1)) / 10);
  return { name: BYTE_UNITS[power], size: 1024 ** power };
}

/** @param {number | null} time_s */
export function seconds(time_s) {
  if (time_s === null) return UNKNOWN;
  const { name, size } = timeUnit(time_s);
  return `${time_s === 0 ? 0 : threeDigits(time_s / size)} ${name}`;
}

/** @param {number} time_s */
export function signedSeconds(time_s) {
  return `${time_s < 0 ? "−" : ""}${seconds(Math.abs(time_s))}`;
}

/** @param {number | null} bytes_per_s */
export function bandwidth(bytes_per_s) {
  if (bytes_per_s === null) return "no limit";
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes_per_s, 1) / 0.9995) / 3), 4);
  return `${threeDigits(bytes_per_s / 1000 ** power)} ${["", "k", "M", "G", "T"][power]}B/s`;
}

/**
 * A counter's value, such as 84.8 G.
 * @param {number} value
 */
export function amount(value) {
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(value), 1) / 0.9995) / 3), 6);
  const prefix = ["", " k", " M", " G", " T", " P", " E"][power];
  return `${Number((value / 1000 ** power).toPrecision(3))}${prefix}`;
}

/** @param {number | null} size_bytes */
export function bytes(size_bytes) {
  if (size_bytes === null) return UNKNOWN;
  const { name, size } = byteUnit(size_bytes);
  const value = size_bytes / size;
  return `${Number.isInteger(value) ? count(value) : threeDigits(value)} ${name}`;
}

/** @param {number | null} ratio */
export function percent(ratio) {
  if (ratio === null) return UNKNOWN;
  return ratio > 0 && ratio < 0.0005 ? "<0.1%" : `${(ratio * 100).toFixed(1)}%`;
}

/**
 * A departure from a mean, such as "+12%".
 * @param {number} ratio
 */
export function signedPercent(ratio) {
  const rounded = Math.round(100 * ratio);
  return `${rounded < 0 ? "−" : rounded > 0 ? "+" : ""}${count(Math.abs(rounded))}%`;
}

/**
 * @param {number} first
 * @param {number} last
 */
export function iterationRange(first, last) {
  return last > first ? `iterations ${first}-${last}` : `iteration ${first}`;
}

/**
 * @param {number} first
 * @param {number} last
 */
export function rankRange(first, last) {
  return last > first ? `ranks ${first}-${last}` : `rank ${first}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}
