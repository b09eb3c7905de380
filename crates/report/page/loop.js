// The main loop, as the charts over its iterations share it.

import { View } from "./charts/zoom.js";
import { iterationRange } from "./units.js";

/** @import { Iterations } from "./types.js" */

const MIN_SHOWN_GROUPS = 4;

export class Loop {
  /** @param {Iterations} iterations With at least one. */
  constructor(iterations) {
    this.iterations = iterations;
    this.first = iterations.first;
    this.end = iterations.first + (iterations.count ?? 0);
    this.groupSize = Math.max(iterations.group_size, 1);
    this.view = new View(this.first, this.end, MIN_SHOWN_GROUPS * this.groupSize);
    /** @type {((stretch: Stretch, rank: number | null) => void)[]} */
    this.onPick = [];
  }

  /**
   * The iterations of a column, a frame or a group.
   * @param {number} index
   * @param {number} size
   * @returns {Stretch}
   */
  stretch(index, size) {
    const from = this.first + index * size;
    const to = Math.min(from + size, this.end);
    return { index, from, to, name: iterationRange(from, to - 1) };
  }

  /**
   * @param {number} iteration May have a fraction.
   * @param {number} size
   */
  stretchAt(iteration, size) {
    const within = Math.min(Math.max(iteration, this.first), this.end - 1);
    return this.stretch(Math.floor((within - this.first) / size), size);
  }

  /** @param {Stretch} stretch */
  groups({ from, to }) {
    return [from, to].map((at) => Math.ceil((at - this.first) / this.groupSize));
  }

  /**
   * The load of the mean rank in one iteration.
   * @param {Stretch} stretch
   */
  meanLoad(stretch) {
    const norms_s = this.iterations.norm_s.slice(...this.groups(stretch));
    return norms_s.reduce((a, b) => a + b, 0) / (stretch.to - stretch.from);
  }

  /**
   * Its start and end, after the first event.
   * @param {Stretch} stretch
   */
  time(stretch) {
    const [first, end] = this.groups(stretch);
    const { start_s, duration_s } = this.iterations;
    return [start_s[first], start_s[end - 1] + duration_s[end - 1]];
  }

  /**
   * @param {Stretch} stretch
   * @param {number | null} rank
   */
  pick(stretch, rank) {
    for (const listener of this.onPick) listener(stretch, rank);
  }
}

/** @typedef {{index: number, from: number, to: number, name: string}} Stretch */
