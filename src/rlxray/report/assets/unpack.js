// The other half of report/serialise.py.

/** @import { NdArray } from "rlxray/payloads.js" */

/** @typedef {{$array: string, kind: keyof typeof KINDS, shape: number[]}} PackedArray */

const KINDS = {
  uint8: Uint8Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

/**
 * Turns packed arrays into typed arrays with a `shape`, anywhere inside `value`.
 * @param {unknown} value
 * @returns {Promise<unknown>}
 */
export async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return Promise.all(value.map(unpack));
  if ("$bytes" in value && typeof value.$bytes === "string") return bytesOf(value.$bytes);
  if ("$array" in value && typeof value.$array === "string") {
    const { kind, shape } = /** @type {PackedArray} */ (value);
    const stream = new Blob([bytesOf(value.$array)])
      .stream()
      .pipeThrough(new DecompressionStream("deflate"));
    const array = new KINDS[kind](await new Response(stream).arrayBuffer());
    return Object.assign(array, { shape });
  }
  const entries = Object.entries(value).map(async ([key, part]) => [key, await unpack(part)]);
  return Object.fromEntries(await Promise.all(entries));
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
