// A chart: a title, controls, and a picture that follows the width and the theme and can be saved.
//
// A picture is one SVG element with the axes, the legend and few marks. Where there are too many
// marks for SVG, a canvas lies under it.

import { button, html } from "../dom.js";
import { onThemeChange } from "../theme.js";
import { asPng, asSvg, download, SAVED_DENSITY } from "./save.js";

/** @import { Area } from "./axes.js" */
/** @import { Child } from "../dom.js" */

let isSaving = false;
/** @type {{plot: HTMLElement, fit: (width: number) => void}[]} */
const charts = [];
// Drawing within the callback would change the heights that are being observed.
const resizes = new ResizeObserver(() => requestAnimationFrame(drawCharts));

/**
 * @param {string} name For the saved file.
 * @param {string} title
 * @param {(width: number) => Element[]} draw
 * @param {Child[]} controls
 */
export function chart(name, title, draw, ...controls) {
  const picture = html("div");
  const plot = html("div", { class: "plot" }, picture);
  let width = 0;
  let isDue = false;

  function drawNow() {
    isDue = false;
    if (width === 0) return;
    picture.replaceChildren(...draw(width));
    picture.querySelector("svg")?.setAttribute("aria-label", title);
  }
  function redraw() {
    if (!isDue) requestAnimationFrame(() => isDue && drawNow());
    isDue = true;
  }
  /** @param {number} room */
  function fit(room) {
    if (room === width || room === 0) return;
    width = room;
    drawNow();
  }
  charts.push({ plot, fit });
  resizes.observe(plot);
  onThemeChange(drawNow);

  /** @type {(format: string, convert: typeof asPng) => HTMLElement} */
  const saver = (format, convert) =>
    button(format.toUpperCase(), `Save as ${format.toUpperCase()}`, async () => {
      isSaving = true;
      drawNow();
      const file = convert(picture, title);
      isSaving = false;
      drawNow();
      download(`${name}.${format}`, await file);
    });
  const save = html("span", { class: "save" }, saver("svg", asSvg), saver("png", asPng));
  const heading = html("h3", {}, title);
  /** @param {string} text */
  function retitle(text) {
    heading.textContent = title = text;
    redraw();
  }
  const caption = html("figcaption", {}, heading, controls, save);
  return { element: html("figure", { "data-chart": name }, caption, plot), plot, redraw, retitle };
}

/** Draws the charts that are new on the page, or whose widths have changed. */
export function drawCharts() {
  // Measuring between the drawings would lay the page out once for each.
  const widths = charts.map(({ plot }) => plot.clientWidth);
  charts.forEach(({ fit }, index) => fit(widths[index]));
}

/**
 * A canvas over `area`, as sharp as the screen, on which one unit is a CSS pixel.
 * @param {Area} area
 */
export function layer(area) {
  const density = isSaving ? SAVED_DENSITY : devicePixelRatio;
  const [width, height] = [area.width, area.height].map((px) => Math.ceil(px * density) || 1);
  const canvas = html("canvas", { width, height });
  for (const [property, px] of Object.entries(area)) canvas.style.setProperty(property, `${px}px`);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(width / area.width, height / area.height);
  context.imageSmoothingEnabled = false;
  return { canvas, context };
}

/**
 * An image with one pixel to a cell, to be stretched onto a layer.
 * @param {number} columns
 * @param {number} rows
 * @param {(column: number, row: number) => number[] | null} colourOf Red, green and blue.
 */
export function bitmap(columns, rows, colourOf) {
  const image = new ImageData(Math.max(columns, 1), Math.max(rows, 1));
  const { data } = image;
  for (let row = 0, at = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++, at += 4) {
      const colour = colourOf(column, row);
      if (colour === null) continue;
      data[at] = colour[0];
      data[at + 1] = colour[1];
      data[at + 2] = colour[2];
      data[at + 3] = 255;
    }
  }
  const canvas = html("canvas", { width: image.width, height: image.height });
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}
