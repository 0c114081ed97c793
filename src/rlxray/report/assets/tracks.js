// Small charts over the frames of a rollout. Each follows a playhead, and a click or drag seeks.
import { el, extent, format, present } from "rlxray/dom.js";

/** @import { Child } from "rlxray/dom.js" */
/** @import { Numbers } from "rlxray/payloads.js" */
/** @import { Playhead } from "rlxray/playhead.js" */

/** @typedef {{tone: string, spikes?: boolean, height?: number}} CurveStyle */

const WIDEST = 2000;

/**
 * A titled group of tracks, with one sentence on how to read it.
 * @param {string} title
 * @param {string} hint
 * @param {...Child} tracks
 */
export function group(title, hint, ...tracks) {
  return el(
    "div",
    { class: "group" },
    el("h3", {}, title),
    el("p", { class: "hint" }, hint),
    tracks,
  );
}

/**
 * Name, drawing and current reading, on one line. `read(frame)` returns the reading's text.
 * @param {Playhead} playhead
 * @param {string} name
 * @param {Child} drawing
 * @param {(frame: number) => string} read
 */
export function track(playhead, name, drawing, read) {
  const cursor = el("div", { class: "cursor" });
  /** @param {PointerEvent} event */
  const seek = (event) => {
    if (event.buttons !== 1) return;
    plot.setPointerCapture(event.pointerId);
    const { left, width } = plot.getBoundingClientRect();
    playhead.stopAt(((event.clientX - left) / width) * playhead.frames - 0.5);
  };
  const plot = el(
    "div",
    { class: "plot", onpointerdown: seek, onpointermove: seek },
    drawing,
    cursor,
  );
  const reading = el("span", { class: "reading number" });
  playhead.watch((frame) => {
    cursor.style.left = `${((frame + 0.5) / playhead.frames) * 100}%`;
    reading.textContent = read(frame);
  });
  return el(
    "div",
    { class: "track" },
    el("span", { class: "name", title: name }, name),
    plot,
    reading,
  );
}

/**
 * A line, or spikes from zero, with its range written on it.
 * @param {Numbers} values
 * @param {CurveStyle} style
 */
export function curve(values, { tone, spikes = false, height = 56 }) {
  const [low, high] = extent(spikes ? [0, ...extent(values)] : values);
  /** @param {number} value */
  const y = (value) => (high > low ? 94 - (88 * (value - low)) / (high - low) : 50).toFixed(1);
  let path = spikes ? `M0 ${y(0)}H${values.length}` : "";
  values.forEach((value, frame) => {
    if (!Number.isFinite(value) || (spikes && !value)) return;
    const joined = Number.isFinite(values[frame - 1]);
    path += spikes
      ? `M${frame + 0.5} ${y(0)}V${y(value)}`
      : `${joined ? "L" : "M"}${frame + 0.5} ${y(value)}`;
  });
  return [
    el(
      "svg",
      {
        viewBox: `0 0 ${values.length} 100`,
        preserveAspectRatio: "none",
        height,
        "aria-hidden": "true",
      },
      el("path", { d: path, style: `stroke: var(--${tone})` }),
    ),
    el("span", { class: "limit high" }, format(high)),
    high > low && el("span", { class: "limit low" }, format(low)),
  ];
}

/**
 * A band whose colour is `strength(frame)`, from 0 to 1. Long rollouts keep each stretch's peak.
 * @param {number} frames
 * @param {(frame: number) => number} strength
 * @param {number[]} colour
 * @param {number} height
 */
export function band(frames, strength, colour, height) {
  const width = Math.min(frames, WIDEST);
  const pixels = new ImageData(width, 1);
  for (let frame = 0; frame < frames; frame++) {
    const at = 4 * Math.floor((frame * width) / frames);
    pixels.data.set([...colour, Math.max(pixels.data[at + 3], 255 * (strength(frame) || 0))], at);
  }
  const canvas = el("canvas", {
    width,
    height: 1,
    class: "band",
    style: `height: ${height}px`,
    "aria-hidden": "true",
  });
  present(canvas.getContext("2d")).putImageData(pixels, 0, 0);
  return canvas;
}
