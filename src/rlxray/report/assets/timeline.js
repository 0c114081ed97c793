// The one stretch of training that every chart shows, and the controls that they share.
import { el, extent, format, present } from "rlxray/dom.js";

/** @import { Summary } from "rlxray/payloads.js" */

/** @typedef {[from: number, to: number]} Stretch */
/** @typedef {{node: HTMLElement, end: number, curve?: Summary, draw(): void}} Bar */

/**
 * It outlives the sections, so a live page keeps its zoom. `range` is null for the whole run.
 * @type {{range: Stretch | null, smoothing: number, outliers: boolean}}
 */
export const view = { range: null, smoothing: 0.03, outliers: true };

/** @type {WeakMap<HTMLElement, {last: number, curve?: Summary}>} */
const joined = new WeakMap();
/** @type {Bar | null} */
let bar = null;

/** @param {Partial<typeof view>} changes */
export function setView(changes) {
  Object.assign(view, changes);
  document.dispatchEvent(new Event("rlxray-view"));
}

/**
 * The timeline stands above the first section that has joined it, and spans the longest.
 * @param {HTMLElement} root
 * @param {number} last
 * @param {Summary} [curve]
 */
export function joinTimeline(root, last, curve) {
  joined.set(present(root.closest("section")), { last, curve });
  const sections = [...document.querySelectorAll("section")].filter((section) =>
    joined.has(section),
  );
  bar ??= build();
  if (sections[0].previousElementSibling !== bar.node) sections[0].before(bar.node);
  bar.end = Math.max(1, ...sections.map((section) => present(joined.get(section)).last));
  bar.curve = sections
    .map((section) => present(joined.get(section)).curve)
    .find((found) => found?.x.length);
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
  const typed = () =>
    from.valueAsNumber < to.valueAsNumber &&
    setView({ range: [from.valueAsNumber, to.valueAsNumber] });
  const [from, to] = ["From step", "To step"].map((label) =>
    el("input", { type: "number", "aria-label": label, onchange: typed }),
  );
  const width = el("span", { class: "hint number" });
  const node = el(
    "div",
    { class: "timeline row" },
    strip,
    from,
    to,
    el("button", { onclick: () => setView({ range: null }) }, "All"),
    el(
      "label",
      {},
      "Smoothing",
      el("input", {
        type: "range",
        min: 0,
        max: 0.2,
        step: 0.005,
        value: view.smoothing,
        onchange: (event) => setView({ smoothing: event.target.valueAsNumber }),
      }),
      width,
    ),
    el(
      "label",
      { title: "Beyond 1.5 IQR of their stretch. This changes only the drawing." },
      el("input", {
        type: "checkbox",
        onchange: (event) => setView({ outliers: !event.target.checked }),
      }),
      "Hide outliers",
    ),
  );

  /** @type {Bar} */
  const self = {
    node,
    end: 1,
    draw() {
      shade(view.range);
      [from, to].forEach((input, side) => {
        if (input !== document.activeElement)
          input.value = String(Math.round((view.range ?? [0, end()])[side]));
      });
      width.textContent = `${format(100 * view.smoothing)}%`;
      if (!self.curve) return;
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
