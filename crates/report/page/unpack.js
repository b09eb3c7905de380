// Reads the page's data. pack.rs describes the format.

const MARK = "\0";

/** @param {string} id */
const content = (id) => document.getElementById(id)?.textContent ?? "";

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/**
 * @param {Uint8Array} block
 * @param {[offset: number, length: number, isSteps: boolean, droppedBits: number | null]} entry
 */
function list(block, [offset, length, isSteps, droppedBits]) {
  const bits = new Uint32Array(1);
  const float = new Float32Array(bits.buffer);
  /** @type {(number | null)[]} */
  const items = new Array(length);
  for (let index = 0, at = offset, value = 0; index < length; index++) {
    // JavaScript's bit operators would cut a number to 32 bits.
    let code = 0;
    for (let weight = 1, byte = 0x80; byte >= 0x80; weight *= 0x80) {
      byte = block[at++];
      code += (byte & 0x7f) * weight;
    }
    if (code-- === 0) {
      items[index] = null;
      continue;
    }
    value = !isSteps ? code : code % 2 === 0 ? value + code / 2 : value - (code + 1) / 2;
    if (droppedBits !== null) bits[0] = value << droppedBits;
    items[index] = droppedBits === null ? value : float[0];
  }
  return items;
}

/** @param {number[][] | Record<string, number[]>} columns */
function records(columns) {
  const fields = Object.entries(columns);
  return fields[0][1].map((_, index) => {
    /** @type {any} */
    const record = Array.isArray(columns) ? [] : {};
    for (const [key, column] of fields) record[key] = column[index];
    return record;
  });
}

/**
 * @returns {Promise<import("./types.js").Report | import("./types.js").ScaleReport
 *   | import("./sections/halo.js").HaloReport | {folding: import("./fold/region.js").Fold}>}
 */
export function unpack() {
  return inflate(content("lists")).then((block) =>
    JSON.parse(content("data"), (_, value) => {
      const packed = value?.[MARK];
      if (packed === undefined) return value;
      return packed.columns ? records(packed.columns) : list(block, packed);
    }),
  );
}
