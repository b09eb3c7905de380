// Saves a chart's picture as a file that needs nothing else.
//
// The page's policy lets no image load, not even its own SVG. So the SVG file is built in a
// document that loads nothing, and the PNG is painted shape by shape. Both know the shapes that
// charts use: rect, line, path and text.

import { html, SVG_NAMESPACE } from "../dom.js";
import { themeColour } from "../theme.js";

/** Pixels of a saved image to one CSS pixel. */
export const SAVED_DENSITY = 2;
const PADDING_PX = 16;
const HEADING_PX = 58;
const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray", "shape-rendering"];
const LETTERING = ["fill", "font-size", "font-weight", "text-anchor"];

/**
 * What both formats are made of.
 * @param {HTMLElement} picture
 * @param {string} title
 */
function parts(picture, title) {
  const drawing = /** @type {SVGSVGElement} */ (picture.querySelector("svg"));
  const layers = [...picture.querySelectorAll("canvas")].map((canvas) => {
    const { left, top, width, height } = canvas.style;
    const [x, y, w, h] = [left, top, width, height].map((px) => parseFloat(px));
    return { canvas, x, y, width: w, height: h };
  });
  /** @type {NodeListOf<SVGGraphicsElement>} */
  const all = drawing.querySelectorAll("rect:not(.overlay), line, path, text");
  const shapes = [...all].map((shape) => ({
    shape,
    style: getComputedStyle(shape),
    transform: shape.transform.baseVal.consolidate()?.matrix,
  }));
  const heading = [
    { text: title, y: 28, size: 16, weight: 600, fill: themeColour("ink") },
    { text: document.title, y: 46, size: 12, weight: 400, fill: themeColour("faint") },
  ];
  return {
    width: drawing.width.baseVal.value + 2 * PADDING_PX,
    height: drawing.height.baseVal.value + HEADING_PX + PADDING_PX,
    font: getComputedStyle(drawing).fontFamily,
    heading,
    layers,
    shapes,
  };
}

/**
 * @param {HTMLElement} picture
 * @param {string} title
 * @returns {Promise<Blob>}
 */
export function asSvg(picture, title) {
  const { width, height, font, heading, layers, shapes } = parts(picture, title);
  const file = document.implementation.createDocument(SVG_NAMESPACE, "svg");
  const root = file.documentElement;
  /** @type {(element: Element, attributes: Record<string, string | number>) => Element} */
  const set = (element, attributes) => {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
    return element;
  };
  /** @type {(parent: Element, tag: string, attributes: Record<string, string | number>) => Element} */
  const add = (parent, tag, attributes) =>
    parent.appendChild(set(file.createElementNS(SVG_NAMESPACE, tag), attributes));

  set(root, { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": font });
  add(root, "rect", { width, height, fill: themeColour("card") });
  for (const { text, y, size, weight, fill } of heading) {
    const attributes = { x: PADDING_PX, y, fill, "font-size": size, "font-weight": weight };
    add(root, "text", attributes).textContent = text;
  }
  const body = add(root, "g", { transform: `translate(${PADDING_PX} ${HEADING_PX})` });
  for (const { canvas, ...box } of layers) {
    const image = add(body, "image", { ...box, preserveAspectRatio: "none" });
    // Older editors know only this spelling.
    image.setAttributeNS("http://www.w3.org/1999/xlink", "xlink:href", canvas.toDataURL());
  }
  for (const { shape, style } of shapes) {
    const own = [...shape.attributes].filter(({ name }) => name !== "class" && name !== "style");
    const copy = add(body, shape.tagName, Object.fromEntries(own.map((it) => [it.name, it.value])));
    for (const name of shape.tagName === "text" ? LETTERING : PAINT) {
      copy.setAttribute(name, style.getPropertyValue(name).replace("crispedges", "crispEdges"));
    }
    copy.textContent = shape.textContent;
  }
  const text = new XMLSerializer().serializeToString(file);
  return Promise.resolve(new Blob([text], { type: "image/svg+xml" }));
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {SVGGraphicsElement} shape
 * @param {CSSStyleDeclaration} style
 */
function paint(context, shape, style) {
  const at = (/** @type {string} */ name) => Number(shape.getAttribute(name));
  if (style.fill !== "none") context.fillStyle = style.fill;
  if (shape.tagName === "text") {
    context.font = `${style.fontWeight} ${style.fontSize} ${style.fontFamily}`;
    const anchor = style.textAnchor;
    context.textAlign = anchor === "middle" ? "center" : anchor === "end" ? "right" : "left";
    return context.fillText(shape.textContent ?? "", at("x"), at("y"));
  }
  const path = new Path2D(shape.getAttribute("d") ?? "");
  if (shape.tagName === "rect") path.rect(at("x"), at("y"), at("width"), at("height"));
  if (shape.tagName === "line") {
    path.moveTo(at("x1"), at("y1"));
    path.lineTo(at("x2"), at("y2"));
  }
  if (style.fill !== "none") context.fill(path);
  if (style.stroke === "none") return;
  context.strokeStyle = style.stroke;
  context.lineWidth = parseFloat(style.strokeWidth);
  context.setLineDash((style.strokeDasharray.match(/[\d.]+/g) ?? []).map(Number));
  context.stroke(path);
}

/**
 * @param {HTMLElement} picture
 * @param {string} title
 * @returns {Promise<Blob>}
 */
export function asPng(picture, title) {
  const { width, height, font, heading, layers, shapes } = parts(picture, title);
  const image = html("canvas", { width: width * SAVED_DENSITY, height: height * SAVED_DENSITY });
  const context = /** @type {CanvasRenderingContext2D} */ (image.getContext("2d"));
  context.scale(SAVED_DENSITY, SAVED_DENSITY);
  context.fillStyle = themeColour("card");
  context.fillRect(0, 0, width, height);
  for (const { text, y, size, weight, fill } of heading) {
    context.font = `${weight} ${size}px ${font}`;
    context.fillStyle = fill;
    context.fillText(text, PADDING_PX, y, width - 2 * PADDING_PX);
  }
  context.translate(PADDING_PX, HEADING_PX);
  for (const it of layers) context.drawImage(it.canvas, it.x, it.y, it.width, it.height);
  for (const { shape, style, transform: m } of shapes) {
    context.save();
    if (m) context.transform(m.a, m.b, m.c, m.d, m.e, m.f);
    paint(context, shape, style);
    context.restore();
  }
  return new Promise((resolve, reject) =>
    image.toBlob((blob) => (blob ? resolve(blob) : reject(new Error("the chart is too large")))),
  );
}

/**
 * @param {string} name
 * @param {Blob} file
 */
export function download(name, file) {
  const href = URL.createObjectURL(file);
  html("a", { href, download: `rankle-${name}` }).click();
  // The browser may read it only once the reader has chosen a folder.
  setTimeout(() => URL.revokeObjectURL(href), 600_000);
}
