// A table that sorts by any column, and starts with its first rows only.

import { html } from "../dom.js";
import { count, UNKNOWN } from "../units.js";

const FIRST_ROWS = 10;
const TEXT_ORDER = new Intl.Collator("en", { numeric: true });

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {"text" | "number"} kind Text sorts upwards at first, numbers downwards.
 * @property {(row: Row) => string | number | null} key What is unknown sorts last.
 * @property {string} [meaning]
 * @property {(row: Row) => import("../dom.js").Child | import("../dom.js").Child[]} cell
 */

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number | null} key
 * @param {(value: number) => string} format
 * @param {string} [meaning]
 * @returns {Column<Row>}
 */
export function numberColumn(title, key, format, meaning) {
  const cell = (/** @type {Row} */ row) => {
    const value = key(row);
    return value === null ? html("span", { title: UNKNOWN }, "–") : format(value);
  };
  return { title, kind: "number", key, cell, meaning };
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {Column<Row>} firstOrder
 */
export function sortableTable(rows, columns, firstOrder) {
  let order = firstOrder;
  let isReversed = false;
  let showsAll = false;

  const body = html("tbody");
  const more = html("button", { type: "button", class: "more" });
  more.addEventListener("click", () => {
    showsAll = !showsAll;
    update();
  });
  const headings = columns.map((column) => {
    const button = html("button", { type: "button", title: column.meaning ?? "" }, column.title);
    button.addEventListener("click", () => {
      isReversed = column === order && !isReversed;
      order = column;
      update();
    });
    return html("th", { scope: "col", class: column.kind }, button);
  });

  /** @type {(a: Row, b: Row) => number} */
  const compare = (a, b) =>
    order.kind === "text"
      ? TEXT_ORDER.compare(String(order.key(a)), String(order.key(b)))
      : Number(order.key(b)) - Number(order.key(a));

  function update() {
    const isUnknown = (/** @type {Row} */ row) => Number(order.key(row) === null);
    const sorted = [...rows].sort(
      (a, b) => isUnknown(a) - isUnknown(b) || (isReversed ? compare(b, a) : compare(a, b)),
    );
    body.replaceChildren();
    for (const row of showsAll ? sorted : sorted.slice(0, FIRST_ROWS)) {
      const cells = columns.map(({ kind, cell }) => html("td", { class: kind }, cell(row)));
      body.append(html("tr", {}, cells));
    }
    const direction = (order.kind === "text") === isReversed ? "descending" : "ascending";
    headings.forEach((heading, index) => {
      heading.setAttribute("aria-sort", columns[index] === order ? direction : "none");
    });
    more.textContent = showsAll ? `Show the first ${FIRST_ROWS}` : `Show all ${count(rows.length)}`;
  }

  update();
  const table = html("table", {}, html("thead", {}, html("tr", {}, headings)), body);
  return [html("div", { class: "scroll" }, table), rows.length > FIRST_ROWS ? more : null];
}
