// What the timeline says: in its tooltip, and about what it has in detail.

import { codeInWords } from "../places.js";
import { bytes, rankRange, seconds } from "../units.js";
import { spansAt } from "./lanes.js";

/** @import { Timeline } from "../types.js" */

const MAX_MESSAGE_LINES = 4;
const MAX_KERNEL_LETTERS = 100;

/**
 * A time as `--window` takes it, with enough decimals for a stretch of `span_ns`.
 * @param {Timeline} timeline
 * @param {number} time_ns
 * @param {number} span_ns
 */
function moment({ start_s }, time_ns, span_ns) {
  const decimals = Math.min(Math.max(Math.ceil(11 - Math.log10(span_ns)), 0), 9);
  return (start_s + time_ns / 1e9).toFixed(decimals);
}

/**
 * @param {Timeline} timeline
 */
export function isDetailedThroughout({ detail_start_ns, detail_end_ns, duration_s }) {
  return detail_start_ns === 0 && detail_end_ns >= 0.999999 * duration_s * 1e9;
}

/**
 * With the command between backquotes.
 * @param {Timeline} timeline
 * @param {number} ranks
 */
export function detailInWords(timeline, ranks) {
  const { lanes, detail_start_ns: from_ns, detail_end_ns: to_ns } = timeline;
  const remedy = "`rankle report RUN --window START:END --html FILE`, in seconds on this axis,";
  if (lanes.length === 0 || to_ns <= from_ns) {
    return `Only the share of computation is shown. ${remedy} gives the calls of a shorter stretch.`;
  }
  const [first, last] = [lanes[0].rank, lanes[lanes.length - 1].rank];
  const who = rankRange(first, last);
  const hasAllRanks = first === 0 && last === ranks - 1;
  if (hasAllRanks && isDetailedThroughout(timeline)) {
    return `Every call of ${who} is shown, for the whole window.`;
  }
  const [from, to] = [from_ns, to_ns].map((time_ns) => moment(timeline, time_ns, to_ns - from_ns));
  return `Calls are shown for ${who} from ${from} s to ${to} s, and elsewhere only the share of computation. ${remedy} moves that stretch.`;
}

/**
 * How to get the calls of a stretch that has none, or nothing if it has some.
 * @param {Timeline} timeline
 * @param {{from: number, to: number}} stretch In nanoseconds.
 */
export function absenceInWords(timeline, { from, to }) {
  if (to > timeline.detail_start_ns && from < timeline.detail_end_ns) return "";
  const window = [from, to].map((time_ns) => moment(timeline, time_ns, to - from)).join(":");
  return `This page has no calls for this stretch. A page made with --window ${window} has.`;
}

/**
 * @param {Timeline} timeline
 * @param {number} rank
 * @param {number} start_ns
 * @param {number} end_ns
 */
function messagesOfCall({ messages }, rank, start_ns, end_ns) {
  const isWithin = (/** @type {number} */ time_ns) => time_ns >= start_ns && time_ns <= end_ns;
  const lines = messages.from.flatMap((from, at) => {
    const [to, size] = [messages.to[at], messages.bytes[at]];
    if (from === rank && messages.sent_ns[at] === start_ns) return [`${bytes(size)} to rank ${to}`];
    return to === rank && isWithin(messages.received_ns[at])
      ? [`${bytes(size)} from rank ${from}`]
      : [];
  });
  const more = lines.length - MAX_MESSAGE_LINES;
  return more > 0 ? [...lines.slice(0, MAX_MESSAGE_LINES), `and ${more} more`] : lines;
}

/**
 * @param {Timeline} timeline
 * @param {{rank: number, ranks: number, time_ns: number, pixel_ns: number, showsCalls: boolean}} at
 */
export function describePoint(timeline, { rank, ranks, time_ns, pixel_ns, showsCalls }) {
  const { lanes, codes, ranks_per_row, detail_start_ns, detail_end_ns } = timeline;
  const when = `at ${moment(timeline, time_ns, 100 * pixel_ns)} s`;
  const lane = lanes.find((it) => it.rank === rank);
  if (!showsCalls || !lane || time_ns < detail_start_ns || time_ns > detail_end_ns) {
    const row = Math.floor(rank / ranks_per_row);
    const slices = timeline.useful_percent[row] ?? [];
    const share = slices[Math.floor((time_ns / 1e9 / timeline.duration_s) * slices.length)];
    const who = rankRange(row * ranks_per_row, Math.min((row + 1) * ranks_per_row, ranks) - 1);
    return [`${who} ${when}`, share === undefined ? "not recorded" : `${share}% computation`];
  }
  const { calls, regions } = lane;
  const [call] = [...spansAt(calls, time_ns, 0), ...spansAt(calls, time_ns, pixel_ns)];
  const lines = call === undefined ? ["in no call"] : [];
  if (call !== undefined) {
    const [start_ns, duration_ns] = [calls.start_ns[call], calls.duration_ns[call]];
    lines.push(`${codeInWords(codes[calls.code[call]])}: ${seconds(duration_ns / 1e9)}`);
    lines.push(...messagesOfCall(timeline, rank, start_ns, start_ns + duration_ns));
  }
  for (const at of spansAt(regions, time_ns, 0)) {
    lines.push(
      `within ${codeInWords(codes[regions.code[at]])}: ${seconds(regions.duration_ns[at] / 1e9)}`,
    );
  }
  for (const { device, spans } of lane.gpu) {
    const exact = spansAt(spans, time_ns, 0);
    for (const at of exact.length > 0 ? exact : spansAt(spans, time_ns, pixel_ns).slice(0, 1)) {
      const name = codes[spans.code[at]].call.slice(0, MAX_KERNEL_LETTERS);
      lines.push(`GPU ${device}: ${name}: ${seconds(spans.duration_ns[at] / 1e9)}`);
    }
  }
  if (timeline.path.some(([on, start, end]) => on === rank && start <= time_ns && time_ns < end)) {
    lines.push("on the critical path");
  }
  return [`rank ${rank} ${when}`, ...lines];
}
