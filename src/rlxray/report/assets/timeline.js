// The one stretch of training that every chart shows, and the controls that they share.
import { address, numberIn, remember } from "rlxray/address.js";
import { el, extent, format, present } from "rlxray/dom.js";

/** @import { Summary } from "rlxray/payloads.js" */

/** @typedef {[from: number, to: number]} Stretch */
/** @typedef {{node: HTMLElement, end: number, curve?: Summary, draw(): void}} Bar */

const USUAL_SMOOTHING = 0.03;

/** It outlives the sections, so a live page keeps its zoom. `range` is null for the whole run. */
export const view = viewInAddress();

/** @type {WeakMap<Element, {last: number, curve?: Summary}>} */
const joined = new WeakMap();
/** @type {Bar | null} */
let bar = null;

/** @returns {{range: Stretch | null, smoothing: number, outliers: boolean}} */
function viewInAddress() {
  const [from, to, smoothing] = ["from", "to", "smoothing"].map(numberIn);
  return {
    range: from !== null && to !== null && from < to ? [from, to] : null,
    smoothing: Math.max(0, smoothing ?? USUAL_SMOOTHING),
    outliers: !address.options.has("outliers"),
  };
}

/** @param {Partial<typeof view>} changes */
export function setView(changes) {
  const { range, smoothing, outliers } = Object.assign(view, changes);
  remember({
    from: range && Math.floor(range[0]),
    to: range && Math.ceil(range[1]),
    smoothing: smoothing === USUAL_SMOOTHING ? null : smoothing,
    outliers: outliers ? null : "hidden",
  });
  document.dispatchEvent(new Event("rlxray-view"));
}

document.addEventListener("rlxray-arrived", () => {
  const asked = viewInAddress();
  if (JSON.stringify(asked) !== JSON.stringify(view)) setView(asked);
});

/**
 * @param {HTMLElement} root
 * @param {number} last
 * @param {Summary} [curve]
 */
export function joinTimeline(root, last, curve) {
  joined.set(present(root.closest("section")), { last, curve });
}

/**
 * The timeline stands above the first section on screen that has joined it.
 * @param {HTMLElement} node Of the open view.
 */
export function placeTimeline(node) {
  const sections = [...node.querySelectorAll("section")].filter((each) => joined.has(each));
  const first = sections.find((section) => !section.hidden);
  if (!first) return bar?.node.remove();
  const members = sections.map((section) => present(joined.get(section)));
  bar ??= build();
  if (first.previousElementSibling !== bar.node) first.before(bar.node);
  bar.end = Math.max(1, ...members.map(({ last }) => last));
  bar.curve = members.find(({ curve }) => curve?.x.length)?.curve;
  bar.draw();
}

function build() {
  const end = () => self.end;
  const path = el("path");
  const brush = el("div", { class: "brush" });
  /** @param {PointerEvent} event @returns {number} */
  const stepAt = (event) => {
    const { left, width } = strip.getBoundingClientRect();
    return Math.max(0, Math.min(1, (event.clientX - left) / width)) * end();
  };
  /** @type {(a: number, b: number) => Stretch} */
  const between = (a, b) => [Math.min(a, b), Math.max(a, b)];
  /** @type {number | null} */
  let anchor = null;
  const strip = el(
    "div",
    {
      class: "strip",
      title: "Drag to zoom every chart",
      onpointerdown: (event) => {
        anchor = stepAt(event);
        strip.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => anchor !== null && shade(between(anchor, stepAt(event))),
      onpointerup: (event) => {
        // A press that began elsewhere can end here.
        if (anchor === null) return;
        const range = between(anchor, stepAt(event));
        anchor = null;
        setView({ range: range[1] - range[0] > end() / 300 ? range : null });
      },
    },
    el(
      "svg",
      { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      path,
    ),
    brush,
  );
  /** @param {Stretch | null} range */
  const shade = (range) => {
    brush.hidden = !range;
    if (range)
      brush.style.cssText = `left: ${(100 * range[0]) / end()}%; right: ${100 - (100 * range[1]) / end()}%`;
  };
  /** @type {() => void} */
  const typed = () => {
    const valid = from.valueAsNumber < to.valueAsNumber;
    from.setCustomValidity(valid ? "" : "The first step must come before the last.");
    if (valid) setView({ range: [from.valueAsNumber, to.valueAsNumber] });
  };
  const [from, to] = ["From step", "To step"].map((label) =>
    el("input", { type: "number", "aria-label": label, onchange: typed }),
  );
  const width = el("span", { class: "hint number" });
  const smoothing = el("input", {
    type: "range",
    min: 0,
    max: 0.2,
    step: 0.005,
    onchange: ({ target }) => setView({ smoothing: target.valueAsNumber }),
  });
  const outliers = el("input", {
    type: "checkbox",
    onchange: ({ target }) => setView({ outliers: !target.checked }),
  });
  const rule = "Rare points that lie far from those around them. This changes only the drawing.";
  const node = el(
    "div",
    { class: "timeline row" },
    strip,
    from,
    to,
    el("button", { onclick: () => setView({ range: null }) }, "All"),
    el("label", {}, "Smoothing", smoothing, width),
    el("label", { title: rule }, outliers, "Hide outliers"),
  );

  /** @type {Bar} */
  const self = {
    node,
    end: 1,
    draw() {
      shade(view.range);
      from.setCustomValidity("");
      [from, to].forEach((input, side) => {
        if (input !== document.activeElement)
          input.value = String(Math.round((view.range ?? [0, end()])[side]));
      });
      width.textContent = `${format(100 * view.smoothing)}%`;
      [smoothing.valueAsNumber, outliers.checked] = [view.smoothing, !view.outliers];
      if (!self.curve) return path.removeAttribute("d");
      const { x, y } = smoothed(self.curve, 0.02);
      const [low, high] = extent(y);
      path.setAttribute(
        "d",
        Array.from(
          x,
          (step, i) =>
            `${i ? "L" : "M"}${((1000 * step) / end()).toFixed(1)} ${(high > low ? 90 - (80 * (y[i] - low)) / (high - low) : 50).toFixed(1)}`,
        ).join(""),
      );
    },
  };
  document.addEventListener("rlxray-view", self.draw);
  return self;
}

/**
 * A centred moving average over `share` of the curve's length, from report/downsample.py's buckets.
 * @param {Summary} curve
 * @param {number} share
 */
export function smoothed({ x, y, centres = x, means = y, counts }, share) {
  const reach = (share * (centres[centres.length - 1] - centres[0])) / 2;
  const out = new Float64Array(means.length);
  let [first, next, sum, weight] = [0, 0, 0, 0];
  /** @param {number} i @param {number} sign */
  const add = (i, sign) => {
    sum += sign * means[i] * (counts?.[i] ?? 1);
    weight += sign * (counts?.[i] ?? 1);
  };
  for (let i = 0; i < out.length; i++) {
    while (next < out.length && centres[next] <= centres[i] + reach) add(next++, 1);
    while (centres[first] < centres[i] - reach) add(first++, -1);
    out[i] = sum / weight;
  }
  return { x: centres, y: out };
}
