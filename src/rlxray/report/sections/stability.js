import { el, extent, format, percent, present } from "rlxray/dom.js";
import { pngOf, saveButtons } from "rlxray/save.js";
import { curve, group } from "rlxray/tracks.js";
import { rowOf } from "rlxray/unpack.js";

/** @import { Child } from "rlxray/dom.js" */
/**
 * @import {
 *   Frequencies, ImagePartData, NdArray, Numbers, StabilityData, VectorPartData
 * } from "rlxray/payloads.js"
 */

const [UP, DOWN] = [
  [255, 160, 20],
  [60, 160, 255],
];

/**
 * @param {HTMLElement} root
 * @param {StabilityData} data
 */
export function render(root, data) {
  const { notes, parts, drift = [], trace } = data;
  /** @param {string} text @param {ImagePartData | VectorPartData} part */
  const title = (text, { name, share }) =>
    parts.length > 1 ? `${text}: ${name} (${percent(share)} of it)` : text;
  root.append(
    el(
      "div",
      {},
      notes.map((note) => el("p", { class: "notice" }, note)),
    ),
  );
  if (!parts.length) return;
  root.append(
    el(
      "div",
      { class: "stack" },
      el(
        "div",
        { class: "panels" },
        parts.map((part) =>
          "planes" in part
            ? [picture(title("Direction", part), part), frequencies(part.fourier)]
            : features(title("Direction", part), part),
        ),
        spectrum(present(data.eigenvalues), present(data.shares)),
      ),
      drift.length > 0 &&
        group(
          "Drift",
          "The direction of each stretch of frames, and its |cosine| with the overall one. Near 1, the weakness stays put.",
          el(
            "div",
            { class: "tiles drift" },
            drift.map(({ first, last, cosine }, k) =>
              tile(
                parts.map((part) =>
                  "planes" in part
                    ? signed(part.windows[k], part.backdrop)
                    : bars(part.windows[k], part.names, false),
                ),
                el("b", {}, cosine?.toFixed(2) ?? "–"),
                ` · ${first}–${last}`,
              ),
            ),
          ),
        ),
      trace &&
        group(
          "Instability",
          "Each state's ‖gradient‖², in standard deviations from its mean.",
          el("div", { class: "trace" }, curve(trace, { tone: "warning" })),
        ),
    ),
  );
}

/**
 * @param {string} title
 * @param {ImagePartData} part
 */
function picture(title, { planes, channels, energy, backdrop }) {
  const node = group(
    title,
    "Brighten the orange pixels and darken the blue, or the reverse. The mean frame lies behind.",
    el(
      "div",
      { class: "tiles" },
      Array.from(energy, (share, k) =>
        tile(
          signed(rowOf(planes, k), backdrop),
          channels && `channel ${channels[k]}: ${percent(share)}`,
        ),
      ),
    ),
  );
  node.classList.toggle("broad", energy.length > 2);
  return node;
}

/** @param {Frequencies} fourier */
function frequencies({ magnitude, profile }) {
  const top = extent(magnitude)[1] || 1;
  return group(
    "Frequencies",
    "Its Fourier magnitude. Near the centre are broad changes, such as light; at the rim, fine noise.",
    el(
      "div",
      { class: "tiles" },
      tile(
        pixels(magnitude.shape, (i) =>
          [1, 2, 4].map((power) => 255 * (magnitude[i] / top) ** (power / 2)),
        ),
        "centred on zero",
      ),
      tile(
        el("div", { class: "trace" }, curve(profile, { tone: "warning", height: 120 })),
        "by radius, from 0 to ½ cycle a pixel",
      ),
    ),
  );
}

/**
 * @param {string} title
 * @param {VectorPartData} part
 */
function features(title, { names, values, spreads, total }) {
  const some = total > names.length ? ` These are the ${names.length} largest of ${total}.` : "";
  return group(
    title,
    `A unit vector, in the observation's own units: a feature with a small spread (σ) weighs more.${some}`,
    bars(
      values,
      names.map((name, k) => `${name} (σ ${format(spreads[k])})`),
      true,
    ),
  );
}

/**
 * @param {NdArray} eigenvalues
 * @param {NdArray} shares
 */
function spectrum(eigenvalues, shares) {
  return group(
    "Spectrum",
    `Each direction's share of all sensitivity. The one shown holds ${percent(shares[0])}, with an eigenvalue of ${format(eigenvalues[0])}.`,
    el(
      "div",
      { class: "bars" },
      Array.from(shares, (share, k) => [
        el("span", {}, k + 1),
        bar(0, share, "warning"),
        el("span", { class: "number" }, percent(share)),
      ]),
    ),
  );
}

/**
 * @param {NdArray} values
 * @param {string[]} names
 * @param {boolean} written
 */
function bars(values, names, written) {
  return el(
    "div",
    { class: written ? "bars" : "bars plain" },
    Array.from(values, (value, k) => {
      const drawn = bar(0.5, 0.5 + value / 2, value < 0 ? "actor" : "warning");
      drawn.title = names[k];
      return written
        ? [el("span", {}, names[k]), drawn, el("span", { class: "number" }, format(value))]
        : drawn;
    }),
  );
}

/**
 * @param {number} from
 * @param {number} to
 * @param {string} tone
 */
function bar(from, to, tone) {
  return el(
    "div",
    { class: "interval" },
    el("i", {
      style: `left: ${100 * Math.min(from, to)}%; width: ${100 * Math.abs(to - from)}%; background: var(--${tone})`,
    }),
  );
}

/**
 * @param {Child} content
 * @param {...Child} caption
 */
function tile(content, ...caption) {
  const node = el("div", {}, content);
  const canvas = node.querySelector("canvas");
  const save = canvas && saveButtons("direction", { png: () => pngOf(canvas) });
  node.append(el("p", { class: "hint" }, caption, save));
  return node;
}

/**
 * @param {Numbers} bytes
 * @param {NdArray} backdrop
 */
function signed(bytes, backdrop) {
  return pixels(backdrop.shape, (i) => {
    const value = (bytes[i] - 128) / 127;
    return (value < 0 ? DOWN : UP).map(
      (channel) => Math.abs(value) * channel + (1 - Math.abs(value)) * 0.3 * backdrop[i],
    );
  });
}

/**
 * @param {number[]} shape
 * @param {(pixel: number) => number[]} colourOf
 */
function pixels([height, width], colourOf) {
  const image = new ImageData(width, height);
  for (let i = 0; i < width * height; i++) image.data.set([...colourOf(i), 255], 4 * i);
  const canvas = el("canvas", { width, height, class: "pixels" });
  present(canvas.getContext("2d")).putImageData(image, 0, 0);
  return canvas;
}
