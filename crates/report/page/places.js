// Places in the program, as text and as table columns.

import { html } from "./dom.js";
import { baseName, UNKNOWN } from "./units.js";

/** @import { Code, Place } from "./types.js" */
/** @import { Column } from "./charts/table.js" */

/** @param {Place} place */
const position = (place) => place.source ?? place.address;

/**
 * Such as "solve (heat.c:72)", or null where nothing is known.
 * @param {Place} place
 */
export function placeInWords(place) {
  const at = position(place);
  if (at === null) return place.function;
  return place.function === null ? baseName(at) : `${place.function} (${baseName(at)})`;
}

/** @param {Code} code */
export function codeInWords(code) {
  const place = placeInWords(code);
  return place === null ? code.call : `${code.call} in ${place}`;
}

/**
 * The function above the source line. Pointing at either shows it in full.
 * @param {Place} place
 */
function placeCell(place) {
  const at = position(place) ?? UNKNOWN;
  return [
    place.function === null
      ? null
      : html("code", { class: "name", title: place.function }, place.function),
    html("code", { class: "position", title: at }, baseName(at)),
  ];
}

/**
 * @param {string} title
 * @returns {Column<Place>}
 */
export function placeColumn(title) {
  const key = (/** @type {Place} */ it) => `${baseName(position(it) ?? UNKNOWN)} ${it.function}`;
  return { title, kind: "text", key, cell: placeCell };
}

/**
 * A call above its source line, for tables that have no room for two columns.
 * @template Row
 * @param {string} title
 * @param {(row: Row) => Code} codeOf
 * @returns {Column<Row>}
 */
export function codeColumn(title, codeOf) {
  const cell = (/** @type {Code} */ code) => {
    const at = position(code);
    const full = [code.function, at].filter((part) => part !== null).join("\n");
    return [
      html("code", { class: "name", title: code.call }, code.call),
      html("code", { class: "position", title: full }, at ? baseName(at) : code.function),
    ];
  };
  const key = (/** @type {Code} */ code) => `${code.call} ${baseName(position(code) ?? "")}`;
  return { title, kind: "text", key: (row) => key(codeOf(row)), cell: (row) => cell(codeOf(row)) };
}
