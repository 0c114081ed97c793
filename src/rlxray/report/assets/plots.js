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
 */

/** @type {Map<string, Plot>} */
const plots = new Map();
const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      const plot = present(plots.get(present(target.getAttribute("data-plot"))));
      plot.visible = isIntersecting;
      refresh(plot);
    }
  },
  { rootMargin: "300px" },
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
    watcher.observe(node);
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

/** @param {Plot} found */
function refresh(found) {
  if (!(found.visible && found.stale && found.node.isConnected)) return;
  found.stale = false;
  const { traces, layout } = found.figure();
  const { color, borderColor } = getComputedStyle(found.node);
  const axis = {
    gridcolor: borderColor,
    zerolinecolor: borderColor,
    automargin: true,
    exponentformat: "SI",
    minexponent: 4,
  };
  const first = !found.node.data;
  Plotly.react(
    found.node,
    traces,
    {
      margin: { l: 52, r: 10, t: 6, b: 38 },
      font: { family: "Inter, system-ui, sans-serif", size: 11, color },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      legend: { orientation: "h", y: 1, yanchor: "bottom", x: 0, font: { size: 10.5 } },
      hoverlabel: { namelength: 40 },
      uirevision: 1,
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    },
    { displayModeBar: false, responsive: true, doubleClick: "autosize", showTips: false },
  );
  if (!first) return;
  const drawn = /** @type {HTMLElement & Emitter} */ (found.node);
  for (const name of /** @type {(keyof Handlers)[]} */ (Object.keys(found.handlers))) {
    drawn.on(name, (event) => found.handlers[name]?.(event));
  }
}

document.addEventListener("rlxray-view", () => redraw());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());
