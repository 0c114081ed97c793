// The other half of report/serialise.py.

/** @import { NdArray, Packed } from "rlxray/payloads.js" */

/** @typedef {[kind: keyof typeof KINDS, offset: number, ...shape: number[]]} ArrayPlace */

const KINDS = {
  uint8: Uint8Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/** @type {WeakMap<Packed, Promise<unknown>>} */
const opened = new WeakMap();

/**
 * The value, with typed arrays that have a `shape` in the places of NumPy's.
 * @param {Packed} packed
 */
export function unpack(packed) {
  if (!opened.has(packed)) {
    const stream = new Blob([bytesOf(packed.arrays)])
      .stream()
      .pipeThrough(new DecompressionStream("deflate"));
    const block = new Response(stream).arrayBuffer();
    opened.set(
      packed,
      block.then((buffer) => restored(packed.value, buffer)),
    );
  }
  return opened.get(packed);
}

/**
 * @param {unknown} value
 * @param {ArrayBuffer} buffer
 * @returns {unknown}
 */
function restored(value, buffer) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map((part) => restored(part, buffer));
  if ("$bytes" in value && typeof value.$bytes === "string") return bytesOf(value.$bytes);
  if ("$array" in value && Array.isArray(value.$array)) {
    const [kind, offset, ...shape] = /** @type {ArrayPlace} */ (value.$array);
    const length = shape.reduce((product, side) => product * side, 1);
    return Object.assign(new KINDS[kind](buffer, offset, length), { shape });
  }
  return Object.fromEntries(
    Object.entries(value).map(([key, part]) => [key, restored(part, buffer)]),
  );
}

/**
 * Entry `index` along the first axis of an unpacked array.
 * @param {NdArray} array
 * @param {number} index
 */
export function rowOf(array, index) {
  const size = array.length / array.shape[0];
  return array.subarray(index * size, (index + 1) * size);
}

/** @param {string} base64 */
function bytesOf(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}
