// Drawing the charts of report/downsample.py.
import { el, present } from "rlxray/dom.js";
import { PALETTE, plain, plot, redraw } from "rlxray/plots.js";
import { setView, smoothed, view } from "rlxray/timeline.js";

/** @import { ChartGrid, DrawnChart, DrawnLine, Numbers, RunData } from "rlxray/payloads.js" */
/** @import { Figure, Handlers } from "rlxray/plots.js" */
/** @import { Stretch } from "rlxray/timeline.js" */

/** @typedef {ChartGrid & Partial<RunData>} Context Only a run's grid has the rest. */

/** @type {Map<string, string | undefined>} */
const choices = new Map();

/** @param {Context} context */
export function chartGrid(context) {
  return el(
    "div",
    { class: "charts" },
    context.charts.map((chart, index) => card(chart, index, context)),
  );
}

/**
 * @param {DrawnChart} chart
 * @param {number} index
 * @param {Context} context
 */
function card(chart, index, context) {
  const id = `${context.prefix}-${chart.id || index}`;
  const options = [
    ...new Set(chart.lines.map(({ choice }) => choice).filter((choice) => choice !== null)),
  ];
  if (!options.some((option) => option === choices.get(id))) choices.set(id, options[0]);
  /** @param {{target: HTMLSelectElement}} event */
  const pick = (event) => {
    choices.set(id, event.target.value);
    redraw(id);
  };
  const playable = chart.id === "return" && context.playable && globalThis.rlxrayLive;
  /** @type {Handlers} */
  const handlers = {
    plotly_relayout: (change) => {
      if (chart.x_label !== null) return;
      if ("xaxis.range[0]" in change)
        setView({ range: [change["xaxis.range[0]"], change["xaxis.range[1]"]] });
      else if (change["xaxis.autorange"]) setView({ range: null });
    },
    plotly_click: ({ points }) =>
      chart.id === "return" && globalThis.rlxrayLive?.explain(present(context.run), points[0].x),
  };
  const wide = /^(return|reward$|scalars$|terms$)/.test(chart.id) || context.charts.length === 1;
  return el(
    "figure",
    { id, class: wide ? "wide" : null },
    el(
      "div",
      { class: "row spread" },
      el("h3", {}, chart.title),
      options.length > 0 &&
        el(
          "select",
          { "aria-label": chart.title, onchange: pick },
          options.map((option) =>
            el("option", { value: option, selected: option === choices.get(id) }, option),
          ),
        ),
    ),
    el(
      "p",
      { class: "hint" },
      chart.lead,
      playable && el("b", {}, " Click a point to watch the agent there."),
    ),
    chart.lines.length
      ? plot(id, () => figure(chart, choices.get(id), context), handlers)
      : el("p", { class: "notice" }, chart.missing),
  );
}

/**
 * @param {DrawnChart} chart
 * @param {string | undefined} choice
 * @param {Context} context
 * @returns {Figure}
 */
function figure(chart, choice, { unit, restarts = [], findings = [], last }) {
  const lines = chart.lines.filter((line) => line.choice === null || line.choice === choice);
  const linked = chart.x_label === null;
  const range = linked ? view.range : null;
  /** @param {number} x0 @param {number} x1 @param {object} look */
  const upright = (x0, x1, look) => ({
    type: "rect",
    yref: "paper",
    y0: 0,
    y1: 1,
    x0,
    x1,
    layer: "below",
    ...look,
  });
  const nans = lines.flatMap((line) => (line.style === "noisy" ? Array.from(line.bad) : []));
  const marks = linked
    ? [...restarts.map((x) => ({ x, text: "restart" })), ...nans.map((x) => ({ x, text: "NaN" }))]
    : [];
  return {
    traces: lines.flatMap((line, index) => tracesOf(line, PALETTE[index % PALETTE.length], range)),
    layout: {
      showlegend: lines.length > 1 && lines.length <= 12,
      hovermode: lines.length > 4 ? "closest" : "x",
      xaxis: {
        title: { text: plain(chart.x_label ?? unit), standoff: 4 },
        uirevision: String(range),
        ...(range
          ? { range: [...range] }
          : linked && last
            ? { range: [0, last * 1.005] }
            : { autorange: true }),
      },
      yaxis: {
        title: { text: plain(chart.y_label), standoff: 6 },
        type: chart.log ? "log" : "linear",
        fixedrange: true,
        autorange: true,
        ...(chart.log && { exponentformat: "power", dtick: 1 }),
      },
      shapes: [
        ...marks.map(({ x }) =>
          upright(x, x, { type: "line", line: { dash: "dot", width: 1.5, color: "#8a8f98" } }),
        ),
        ...findings
          .filter((finding) => finding.chart === chart.id)
          .map(({ steps }) =>
            upright(...present(steps), { fillcolor: "rgba(230,159,0,0.12)", line: { width: 0 } }),
          ),
      ],
      annotations: marks.slice(0, 8).map(({ x, text }) => ({
        x,
        text,
        yref: "paper",
        y: 1,
        xanchor: "left",
        showarrow: false,
      })),
    },
  };
}

/**
 * @param {DrawnLine} line
 * @param {string} color
 * @param {Stretch | null} range
 * @returns {object[]}
 */
function tracesOf(line, color, range) {
  const name = plain(line.name);
  // Only points in range, so that the y axis fits what is shown.
  /** @param {Numbers} x @param {Numbers} y */
  const shown = (x, y) => {
    const first = range
      ? Math.max(
          0,
          x.findLastIndex((step) => step < range[0]),
        )
      : 0;
    const after = range ? x.findIndex((step) => step > range[1]) + 1 || x.length : x.length;
    return {
      x: Array.from(x.subarray(first, after)),
      y: Array.from(y.subarray(first, after)),
      legendgroup: name,
    };
  };
  /** @param {Numbers} x @param {Numbers} y */
  const stroke = (x, y) => ({
    ...shown(x, y),
    name,
    mode:
      line.style === "scatter"
        ? "markers"
        : x.length < 3 || line.style === "points"
          ? "lines+markers"
          : "lines",
    line: { color, width: 1.8 },
  });
  const quiet = { showlegend: false, hoverinfo: "skip" };
  if (line.style === "noisy") {
    const points = (!view.outliers && line.usual) || line.all;
    const mean = view.smoothing ? smoothed(points, view.smoothing) : points;
    return [
      {
        ...shown(points.x, points.y),
        ...quiet,
        mode: "lines",
        opacity: 0.22,
        line: { color, width: 1 },
      },
      stroke(mean.x, mean.y),
    ];
  }
  if (line.style === "share")
    return [{ ...stroke(line.x, line.y), stackgroup: "shares", line: { color, width: 0.5 } }];
  const edges = line.bands.flatMap((band) =>
    band.map((edge, side) => ({
      ...shown(line.x, edge),
      ...quiet,
      mode: "lines",
      line: { width: 0 },
      fill: side ? "tonexty" : "none",
      fillcolor: `${color}2e`,
    })),
  );
  return [...edges, stroke(line.x, line.y)];
}
