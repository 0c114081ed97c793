// Plotly plots that draw when they come into view, and follow the theme and the timeline.
import { el } from "rlxray/dom.js";

// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
export const PALETTE = ["#1c86d6", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8a8f98", "#b8a600"];

const plots = new Map();
const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const plot = plots.get(target.dataset.plot);
    plot.visible = isIntersecting;
    refresh(plot);
  }
}, { rootMargin: "300px" });

/** Plotly reads text as a small HTML, so users' text is escaped. */
export function plain(text) {
  return String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%{", "% {");
}

/**
 * The element for plot `id`. Asking again reuses it, so that a live page updates in place.
 * @param {() => {traces: any[], layout: any}} figure
 * @param {Record<string, Function>} [handlers] By Plotly's event names.
 */
export function plot(id, figure, handlers = {}) {
  if (!plots.has(id)) {
    plots.set(id, { node: el("div", { class: "canvas", "data-plot": id }) });
    watcher.observe(plots.get(id).node);
  }
  const found = Object.assign(plots.get(id), { figure, handlers, stale: true });
  queueMicrotask(() => refresh(found));
  return found.node;
}

export function redraw(id) {
  for (const found of id ? [plots.get(id)] : plots.values()) refresh(Object.assign(found, { stale: true }));
}

function refresh(found) {
  if (!(found.visible && found.stale && found.node.isConnected)) return;
  found.stale = false;
  const { traces, layout } = found.figure();
  const { color, borderColor } = getComputedStyle(found.node);
  const axis = { gridcolor: borderColor, zerolinecolor: borderColor, automargin: true, exponentformat: "SI", minexponent: 4 };
  const first = !found.node.data;
  Plotly.react(found.node, traces, {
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
  }, { displayModeBar: false, responsive: true, doubleClick: "autosize", showTips: false });
  if (first) for (const name of Object.keys(found.handlers)) found.node.on(name, (event) => found.handlers[name](event));
}

document.addEventListener("rlxray-view", () => redraw());
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => redraw());
