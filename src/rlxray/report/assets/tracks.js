// Small charts over the frames of a rollout. Each follows a playhead, and a click or drag seeks.
import { el, extent, format, present } from "rlxray/dom.js";
import { pngOf, saveButtons } from "rlxray/save.js";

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
 * Tracks over one axis of frames.
 * @param {Playhead} playhead
 * @param {string} kind Its class, and the name of its picture.
 * @param {Child} tracks
 */
export function trackList(playhead, kind, tracks) {
  const list = el("div", { class: `tracks ${kind}` }, tracks);
  const ticks = ticksOf(playhead.frames).map((frame) =>
    el("span", { style: `left: ${(100 * (frame + 0.5)) / playhead.frames}%` }, frame),
  );
  return el(
    "div",
    {},
    list,
    el(
      "div",
      { class: "axis hint" },
      el("span", {}, playhead.restarts.length ? "frame (┊ new episode)" : "frame"),
      el("div", { class: "ticks" }, ticks),
      saveButtons(kind, { png: () => pngOf(pictureOf(list, playhead.frames)) }),
    ),
  );
}

/** @param {number} frames */
function ticksOf(frames) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, frames / 5)));
  const gap = present([1, 2, 5, 10].find((times) => 5 * times * power >= frames)) * power;
  return Array.from({ length: Math.ceil(frames / gap) }, (_, k) => k * gap);
}

/** @param {Playhead} playhead */
function episodeEnds({ restarts, frames }) {
  const shape = { viewBox: `0 0 ${frames} 1`, preserveAspectRatio: "none" };
  return (
    restarts.length > 0 &&
    el(
      "svg",
      { ...shape, class: "ends", "aria-hidden": "true" },
      el("path", { d: restarts.map((frame) => `M${frame} 0V1`).join("") }),
    )
  );
}

/**
 * The tracks on white, with their names and the axis.
 * @param {HTMLElement} list
 * @param {number} frames
 */
function pictureOf(list, frames) {
  const [names, width, row, gap] = [360, 1400, 64, 8];
  const rows = [...list.querySelectorAll(".track")];
  const canvas = new OffscreenCanvas(names + width + 40, rows.length * (row + gap) + 50);
  const pen = present(canvas.getContext("2d"));
  pen.fillStyle = "white";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  Object.assign(pen, { fillStyle: "#333a45", font: "20px sans-serif", lineWidth: 2 });
  pen.imageSmoothingEnabled = false;
  rows.forEach((track, index) => {
    const top = gap + index * (row + gap);
    pen.fillText(track.querySelector(".name")?.textContent ?? "", 8, top + 38, names - 110);
    track.querySelectorAll(".limit").forEach(({ textContent }, k) => {
      pen.fillText(textContent, names - 90, top + (k ? row : 16), 84);
    });
    track.querySelectorAll("canvas").forEach((band, k, { length }) => {
      pen.drawImage(band, names, top + (k * row) / length, width, row / length);
    });
    for (const svg of track.querySelectorAll("svg")) {
      const { width: across, height: down } = svg.viewBox.baseVal;
      const line = new Path2D();
      const place = new DOMMatrix([width / across, 0, 0, row / down, names, top]);
      line.addPath(new Path2D(svg.firstElementChild?.getAttribute("d") ?? ""), place);
      pen.strokeStyle = svg.matches(".ends") ? "#8a8f98" : "#1c86d6";
      pen.stroke(line);
    }
  });
  pen.fillText("frame", 8, canvas.height - 12);
  for (const frame of ticksOf(frames))
    pen.fillText(String(frame), names + (width * frame) / frames, canvas.height - 12);
  return canvas;
}

/**
 * Name, drawing and current reading, on one line. `read(frame)` returns the reading's text.
 * @param {Playhead} playhead
 * @param {string} name
 * @param {Child} drawing
 * @param {(frame: number) => string} read
 */
export function track(playhead, name, drawing, read) {
  const cursor = el("div", { class: "cursor", style: `--frames: ${playhead.frames}` });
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
    episodeEnds(playhead),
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
