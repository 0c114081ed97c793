// The other half of report/packing.py.

const KINDS = { uint8: Uint8Array, int32: Int32Array, float32: Float32Array, float64: Float64Array };

/** Turns packed arrays into typed arrays with a `shape`, anywhere inside `value`. */
export async function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return Promise.all(value.map(unpack));
  if (typeof value.$bytes === "string") return bytesOf(value.$bytes);
  if (typeof value.$array === "string") {
    const stream = new Blob([bytesOf(value.$array)]).stream().pipeThrough(new DecompressionStream("deflate"));
    const array = new KINDS[value.kind](await new Response(stream).arrayBuffer());
    return Object.assign(array, { shape: value.shape });
  }
  const entries = Object.entries(value).map(async ([key, part]) => [key, await unpack(part)]);
  return Object.fromEntries(await Promise.all(entries));
}

/** Entry `index` along the first axis of an unpacked array. */
export function rowOf(array, index) {
  const size = array.length / array.shape[0];
  return array.subarray(index * size, (index + 1) * size);
}

function bytesOf(base64) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}
