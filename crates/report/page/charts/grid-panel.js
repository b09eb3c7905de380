// One picture of a process grid: coordinate 0 rightwards, 1 downwards, and the rest as slices.

import { svg } from "../dom.js";
import { themeColour } from "../theme.js";
import { bottomAxis, countTicks, downwards, leftAxis, overlay } from "./axes.js";
import { cellLabel } from "./cells.js";
import { bitmap } from "./chart.js";
import { tooltip } from "./tooltip.js";

/** @import { Area } from "./axes.js" */
/** @import { Scale } from "./colour.js" */

/** Where each of a grid's cells is drawn. Dimensions with one process take no room. */
export class Shape {
  /** @param {number[]} sides */
  constructor(sides) {
    this.sides = sides;
    /** @type {(number | undefined)[]} */
    this.dimensions = [...sides.keys()].filter((dimension) => sides[dimension] > 1);
    const [across = 1, down = 1, ...rest] = sides.filter((side) => side > 1);
    this.across = across;
    this.down = down;
    this.slices = rest.reduce((a, b) => a * b, 1);
    const fitting = Math.ceil(Math.sqrt((this.slices * down) / across));
    this.slicesAcross = this.slices <= 3 ? this.slices : Math.min(fitting, this.slices);
    this.slicesDown = Math.ceil(this.slices / this.slicesAcross);
    /** Height over width, within what still makes a picture. */
    this.aspect = Math.min(
      Math.max((down * this.slicesDown) / (across * this.slicesAcross), 0.25),
      1.5,
    );
  }

  /** @type {(column: number, row: number, slice: number) => number} */
  cell(column, row, slice) {
    return (column * this.down + row) * this.slices + slice;
  }

  /** @param {number} cell */
  coordinates(cell) {
    const strides = this.sides.map((_, at) => this.sides.slice(at + 1).reduce((a, b) => a * b, 1));
    return this.sides.map((side, at) => Math.floor(cell / strides[at]) % side);
  }

  /** In words, for a picture without axes. */
  directions() {
    const [across, down, ...rest] = this.dimensions;
    const slices = rest.length > 0 ? `, ${rest.join(" and ")} from tile to tile` : "";
    return `coordinate ${across} →${down === undefined ? "" : `, ${down} ↓`}${slices}`;
  }
}

/**
 * @typedef {object} Panel
 * @property {(number | null)[]} values By cell.
 * @property {Scale} scale
 * @property {(cell: number) => string[]} describe
 * @property {(value: number) => string} [format] For a large panel, which has labels and axes.
 */

/**
 * Paints the cells, and gives what goes over them.
 * @param {CanvasRenderingContext2D} context Its origin is the SVG element's.
 * @param {Shape} shape
 * @param {Area} area
 * @param {Panel} panel
 */
export function gridPanel(context, shape, area, { values, scale, describe, format }) {
  const { across, down, slices, slicesAcross, slicesDown, dimensions } = shape;
  const gap = slices > 1 ? Math.min(area.width / slicesAcross / 20, 8) : 0;
  const [stepX, stepY] = [(area.width + gap) / slicesAcross, (area.height + gap) / slicesDown];
  const [width, height] = [stepX - gap, stepY - gap];
  /** @type {SVGElement[]} */
  const marks = [];
  for (let slice = 0; slice < slices; slice++) {
    const left = area.left + (slice % slicesAcross) * stepX;
    const top = area.top + Math.floor(slice / slicesAcross) * stepY;
    const image = bitmap(across, down, (column, row) => {
      const value = values[shape.cell(column, row, slice)] ?? null;
      if (value === null) return null;
      if (format && width / across >= 46 && height / down >= 18) {
        const [x, y] = [
          left + ((column + 0.5) * width) / across,
          top + ((row + 0.5) * height) / down,
        ];
        marks.push(cellLabel(format(value), x, y, scale.colour(value)));
      }
      return scale.colour(value);
    });
    context.fillStyle = themeColour("track");
    context.fillRect(left, top, width, height);
    context.drawImage(image, left, top, width, height);
    marks.push(
      svg("rect", {
        class: "outline",
        x: left - 0.5,
        y: top - 0.5,
        width: width + 1,
        height: height + 1,
      }),
    );
  }
  if (format) {
    // Each tile has the same axes, so those of the lower left one serve.
    const corner = { left: area.left, top: area.top + area.height - height, width, height };
    marks.push(
      bottomAxis(corner, `coordinate ${dimensions[0]}`, countTicks(0, across, width / 30)),
    );
    const ticks = downwards(countTicks(0, down, height / 24));
    if (down > 1) marks.push(leftAxis(corner, `coordinate ${dimensions[1]}`, ticks, false, 36));
  }
  const pointer = overlay(area);
  tooltip(pointer, (x, y) => {
    const [tileX, tileY] = [(x * area.width) / stepX, (y * area.height) / stepY];
    const slice = Math.floor(tileY) * slicesAcross + Math.floor(tileX);
    const column = Math.floor(((tileX % 1) * stepX * across) / width);
    const row = Math.floor(((tileY % 1) * stepY * down) / height);
    const isCell = column < across && row < down && slice < slices;
    return isCell ? describe(shape.cell(column, row, slice)) : [];
  });
  return [...marks, pointer];
}
