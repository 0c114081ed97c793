// Plotly plots that draw when they come into view, and follow the theme and the timeline.
import { el, present } from "rlxray/dom.js";

// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
export const PALETTE = [
  "#1c86d6",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#d55e00",
  "#56b4e9",
  "#8a8f98",
  "#b8a600",
];

/** @typedef {{xaxis?: object, yaxis?: object, [setting: string]: unknown}} Layout */
/** @typedef {{traces: object[], layout: Layout}} Figure */
/** @typedef {{points: {x: number, customdata: number}[]}} Pointed */
/** @typedef {{"xaxis.range[0]": number, "xaxis.range[1]": number}} Zoomed */
/** @typedef {{on(name: string, listener: (event: never) => void): void}} Emitter */
/**
 * @typedef {object} Handlers By Plotly's event names.
 * @property {(event: Pointed) => void} [plotly_click]
 * @property {(event: Pointed) => void} [plotly_hover]
 * @property {(change: Zoomed | {"xaxis.autorange"?: boolean}) => void} [plotly_relayout]
 */
/**
 * @typedef {object} Plot
 * @property {HTMLElement & {data?: object[]}} node Plotly adds `data` when it first draws.
 * @property {() => Figure} figure
 * @property {Handlers} handlers
 * @property {boolean} [stale]
 * @property {boolean} [visible]
 * @property {number} [width] At which it was drawn.
 */

/** @typedef {{text: string, grid: string, paper: string}} Theme */

/** @type {Theme} */
const ON_PAPER = { text: "#333a45", grid: "#dfe3e9", paper: "#ffffff" };

/** @type {Map<string, Plot>} */
const plots = new Map();
/** @param {Element} node */
const plotIn = (node) => present(plots.get(present(node.getAttribute("data-plot"))));
const inView = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries)
      refresh(Object.assign(plotIn(target), { visible: isIntersecting }));
  },
  { rootMargin: "300px" },
);
const resized = new ResizeObserver((entries) =>
  requestAnimationFrame(() => entries.forEach(({ target }) => refresh(plotIn(target)))),
);

/**
 * Plotly reads text as a small HTML, so users' text is escaped.
 * @param {unknown} text
 */
export function plain(text) {
  return String(text)
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replaceAll("%{", "% {");
}

/**
 * The element for plot `id`. Asking again reuses it, so that a live page updates in place.
 * @param {string} id
 * @param {() => Figure} figure
 * @param {Handlers} [handlers]
 */
export function plot(id, figure, handlers = {}) {
  if (!plots.has(id)) {
    const node = el("div", { class: "canvas", "data-plot": id });
    plots.set(id, { node, figure, handlers });
    inView.observe(node);
    resized.observe(node);
  }
  const found = Object.assign(present(plots.get(id)), { figure, handlers, stale: true });
  queueMicrotask(() => refresh(found));
  return found.node;
}

/** @param {string} [id] */
export function redraw(id) {
  for (const found of id ? [present(plots.get(id))] : plots.values())
    refresh(Object.assign(found, { stale: true }));
}

/**
 * Also those that are out of sight.
 * @param {string} selector
 */
export function drawAll(selector) {
  for (const found of plots.values())
    if (found.node.matches(selector) && found.node.clientWidth) draw(found);
}

/**
 * Makers for `saveButtons`: the plot as it stands, on white, with a title and a legend.
 * @param {string} id
 * @param {() => string} title
 */
export function pictureMakers(id, title) {
  /** @param {string} format */
  const maker = (format) => () => {
    const { traces, layout } = present(plots.get(id)).figure();
    const named = traces.filter((trace) => !("showlegend" in trace)).length;
    const whole = {
      ...themed(layout, ON_PAPER),
      title: { text: plain(title()), x: 0.01, font: { size: 14 } },
      margin: { l: 60, r: 20, t: 44, b: 44 },
      showlegend: named > 1,
      legend: {},
    };
    const size = { width: 900, height: Math.max(420, 100 + 20 * named) };
    const scale = format === "png" ? 2 : 1;
    return plotly().toImage({ data: traces, layout: whole }, { format, ...size, scale });
  };
  return { svg: maker("svg"), png: maker("png") };
}

/** It takes a second to start, so it waits until a chart is needed. */
function plotly() {
  const source = document.getElementById("plotly");
  source?.replaceWith(el("script", {}, source.textContent));
  return Plotly;
}

/** @param {Plot} found */
function refresh(found) {
  if (!found.visible) return;
  const width = found.node.clientWidth;
  if (width && (found.stale || found.width !== width)) draw(found);
}

/** @param {Plot} found */
function draw(found) {
  const { node } = found;
  const { color, borderColor } = getComputedStyle(node);
  const { traces, layout } = found.figure();
  const first = !node.data;
  Object.assign(found, { stale: false, width: node.clientWidth });
  const theme = { text: color, grid: borderColor, paper: "rgba(0,0,0,0)" };
  plotly().react(
    node,
    traces,
    { ...themed(layout, theme), width: node.clientWidth, height: node.clientHeight },
    { displayModeBar: false, doubleClick: "autosize", showTips: false },
  );
  if (!first) return;
  const drawn = /** @type {HTMLElement & Emitter} */ (node);
  for (const name of /** @type {(keyof Handlers)[]} */ (Object.keys(found.handlers))) {
    drawn.on(name, (event) => found.handlers[name]?.(event));
  }
}

/**
 * @param {Layout} layout
 * @param {Theme} theme
 */
function themed(layout, { text, grid, paper }) {
  const axis = {
    gridcolor: grid,
    zerolinecolor: grid,
    automargin: true,
    exponentformat: "SI",
    minexponent: 4,
  };
  return {
    margin: { l: 52, r: 10, t: 6, b: 38 },
    font: { family: "Inter, system-ui, sans-serif", size: 11, color: text },
    paper_bgcolor: paper,
    plot_bgcolor: paper,
    legend: { orientation: "h", y: 1, yanchor: "bottom", x: 0, font: { size: 10.5 } },
    uirevision: 1,
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
}

document.addEventListener("rlxray-view", () => redraw());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());
