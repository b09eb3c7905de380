// The GPUs: their efficiencies, each one's time, the copies, and the parts of each exchange.

import { drawing } from "../charts/axes.js";
import { chart } from "../charts/chart.js";
import { numberColumn, sortableTable } from "../charts/table.js";
import { html, section, svg, titled } from "../dom.js";
import { codeColumn } from "../places.js";
import { bandwidth, bytes, count, percent, seconds, UNKNOWN } from "../units.js";
import { tree } from "./efficiency.js";

/** @import { Column } from "../charts/table.js" */
/** @import { Code, Exchange, Gpu, GpuCopies, GpuUse, Report } from "../types.js" */

const SPLIT_PX = { width: 160, height: 14 };

/** @type {["pack_s" | "copy_s" | "network_s" | "unpack_s", string, string, string][]} */
const PARTS = [
  ["pack_s", "Pack", "kernel", "kernels whose name, or whose range's name, says so"],
  ["copy_s", "Copy", "gpu_copy", "to the host and back"],
  ["network_s", "Network", "mpi", "in MPI or NCCL, waits included, while no other part runs"],
  ["unpack_s", "Unpack", "region", "kernels whose name, or whose range's name, says so"],
];

const DIRECTIONS = {
  to_device: "host to GPU",
  to_host: "GPU to host",
  on_device: "on or between GPUs",
  unknown: UNKNOWN,
};

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => string} text
 * @returns {Column<Row>}
 */
const textColumn = (title, text) => ({ title, kind: "text", key: text, cell: text });

/** @param {Exchange} exchange */
const exchangeTime = (exchange) => PARTS.reduce((sum, [key]) => sum + exchange[key], 0);

/** @param {Exchange} exchange */
function split(exchange) {
  const { width, height } = SPLIT_PX;
  let x = 0;
  const parts = PARTS.map(([key, name, series]) => {
    const share = exchange[key] / (exchangeTime(exchange) || 1);
    const place = { class: series, x, y: 0, width: share * width, height };
    x += share * width;
    return svg("rect", place, svg("title", {}, `${name} ${percent(share)}`));
  });
  const bar = drawing(width, height, parts);
  bar.setAttribute("aria-label", PARTS.map(([key, name]) => `${name} ${seconds(exchange[key])}`).join(", "));
  return bar;
}

/** @type {Column<Exchange>[]} */
const EXCHANGE_COLUMNS = [
  codeColumn("First to send", (row) => row),
  numberColumn("Time", exchangeTime, seconds, "the sum of the four parts"),
  numberColumn("Count", (row) => row.count, count),
  textColumn("From", (row) => (row.device_memory ? "device" : "host")),
  ...PARTS.map(([key, name, , meaning]) =>
    numberColumn(name, (/** @type {Exchange} */ row) => row[key], seconds, meaning),
  ),
  {
    title: "Split",
    kind: "number",
    meaning: "pack, copy, network and unpack, from the left",
    key: (row) => 1 - row.network_s / (exchangeTime(row) || 1),
    cell: split,
  },
];

/** @type {Column<GpuCopies>[]} */
const COPY_COLUMNS = [
  textColumn("Direction", (row) => DIRECTIONS[row.direction]),
  textColumn("Host memory", (row) => (row.pinned === null ? "–" : row.pinned ? "pinned" : "pageable")),
  numberColumn("Time", (row) => row.time_s, seconds),
  numberColumn("Count", (row) => row.count, count),
  numberColumn("Data", (row) => row.bytes, bytes),
  numberColumn("Rate", (row) => (row.bytes && row.time_s ? row.bytes / row.time_s : null), bandwidth),
];

/** @type {Column<Code & {count: number}>[]} */
const CALL_COLUMNS = [codeColumn("Call", (row) => row), numberColumn("Count", (row) => row.count, count)];

/**
 * @param {Gpu} gpu
 * @returns {Column<GpuUse>[]}
 */
const deviceColumns = ({ wait_s }) => [
  textColumn("GPU", (row) => `rank ${row.rank}, GPU ${row.device}`),
  numberColumn("Kernels", (row) => row.kernel_s, seconds),
  numberColumn("Active", (row) => row.active_s, seconds, "kernels, copies, fills and NCCL"),
  numberColumn("Idle", (row) => row.idle_s, seconds),
  numberColumn("Idle in MPI", (row) => row.idle_in_mpi_s, seconds, "while its rank is in MPI"),
  numberColumn("Host waits", (row) => wait_s[row.rank], seconds, "the rank waits for a GPU"),
];

/**
 * @template Row
 * @param {[id: string, title: string]} heading
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 * @param {number} order The column to sort by.
 */
const table = ([id, title], rows, columns, order) =>
  rows.length > 0 ? titled(id, title, sortableTable(rows, columns, columns[order])) : null;

/** @param {Report} report */
export function gpu({ figures: { gpu } }) {
  if (gpu === null) return null;
  const it = gpu.efficiency;
  /** @type {import("./efficiency.js").Factor[]} */
  const factors = [
    [0, "Device efficiency", it.parallel, "mean kernel time / run time"],
    [1, "Load balance", it.load_balance, "mean / largest kernel time"],
    [1, "Communication", it.communication, "largest kernel time / largest active time"],
    [1, "Orchestration", it.orchestration, "largest active time / run time"],
  ];
  const lost = `${count(gpu.dropped_records ?? 0)} of CUPTI's records are lost.`;
  return section(
    "gpu",
    "GPU",
    "Work that overlaps counts once. A rank's waits for its GPU are part of its useful time.",
    gpu.dropped_records ? html("p", { class: "warning" }, lost) : null,
    it.parallel === null
      ? null
      : chart("gpu-efficiency", "Device efficiencies", (width) => tree(factors, width)).element,
    table(["exchanges", "Exchanges, summed over ranks"], gpu.exchanges, EXCHANGE_COLUMNS, 1),
    table(["devices", "Each rank's GPUs"], gpu.devices, deviceColumns(gpu), 0),
    table(["copies", "Copies, summed over ranks"], gpu.copies, COPY_COLUMNS, 2),
    table(["device-calls", "MPI calls on device memory"], gpu.device_memory_calls, CALL_COLUMNS, 1),
  );
}
