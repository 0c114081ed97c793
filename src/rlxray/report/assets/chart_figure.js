// From a chart's lines to Plotly's traces and layout, and to the rows of a table.
import { extent } from "rlxray/dom.js";
import { plain } from "rlxray/plots.js";
import { smoothed, view } from "rlxray/timeline.js";

/** @import { Context } from "rlxray/charts.js" */
/** @import { DrawnChart, DrawnLine, Numbers } from "rlxray/payloads.js" */
/** @import { Figure } from "rlxray/plots.js" */
/** @import { Row } from "rlxray/save.js" */
/** @import { Stretch } from "rlxray/timeline.js" */

/** @typedef {{x: number[], y: number[], yaxis?: string, [setting: string]: unknown}} Trace */

const UNLISTED = { showlegend: false };

/**
 * @param {DrawnChart} chart
 * @param {DrawnLine[]} lines Those that are shown.
 * @param {Context} context
 * @returns {Figure}
 */
export function figureOf(chart, lines, { unit, restarts = [], shaded = {}, last }) {
  const linked = chart.x_label === null;
  const range = linked ? view.range : null;
  const right = chart.right_label ? chart.lines.at(-1) : undefined;
  const traces = lines.flatMap((line) =>
    tracesOf(line, range, lines.length).map((each) => ({
      ...each,
      yaxis: line === right ? "y2" : "y",
    })),
  );
  /** @param {string} axis @param {string} label @param {string} [color] */
  const vertical = (axis, label, color) => ({
    title: { text: plain(label), standoff: 6, font: { color } },
    fixedrange: true,
    ...(!lines.some(({ style }) => style === "share") &&
      scaleFor(
        traces.filter(({ yaxis }) => yaxis === axis).flatMap(({ y }) => y),
        chart.log,
      )),
  });
  const nans = lines.flatMap((line) => (line.style === "noisy" ? Array.from(line.bad) : []));
  const marks = linked
    ? [...restarts.map((x) => ({ x, text: "restart" })), ...nans.map((x) => ({ x, text: "NaN" }))]
    : [];
  const upright = { yref: "paper", y0: 0, y1: 1, layer: "below" };
  const span = range ? [...range] : linked && last ? [0, last * 1.005] : null;
  return {
    traces,
    layout: {
      showlegend: false,
      hovermode: lines.length > 4 ? "closest" : "x",
      xaxis: {
        title: { text: plain(chart.x_label ?? unit), standoff: 4 },
        uirevision: String(range),
        ...(span ? { range: span } : { autorange: true }),
      },
      yaxis: vertical("y", chart.y_label, right && chart.lines[0].colour),
      ...(right && {
        yaxis2: {
          ...vertical("y2", chart.right_label, right.colour),
          overlaying: "y",
          side: "right",
          tickmode: "auto",
          showgrid: false,
          zeroline: false,
          automargin: true,
        },
      }),
      shapes: [
        ...marks.map(({ x }) => ({
          ...upright,
          type: "line",
          x0: x,
          x1: x,
          line: { dash: "dot", width: 1.5, color: "#8a8f98" },
        })),
        ...(Object.hasOwn(shaded, chart.id) ? shaded[chart.id] : []).map(([x0, x1]) => ({
          ...upright,
          type: "rect",
          x0,
          x1,
          fillcolor: "rgba(138,143,152,0.16)",
          line: { width: x1 > x0 ? 0 : 2, color: "#8a8f98" },
        })),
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
 * The points as they were logged, whatever the zoom and the smoothing.
 * @param {DrawnLine[]} lines
 * @param {string | undefined} xLabel
 * @param {string} yLabel
 * @returns {Row[]}
 */
export function rowsOf(lines, xLabel, yLabel) {
  const most = Math.max(
    0,
    ...lines.map((line) => (line.style === "noisy" ? 0 : line.bands.length)),
  );
  const edges = Array.from({ length: most }, (_, k) =>
    ["lower", "upper"].map((side) => `${side} edge of shade${most > 1 ? ` ${k + 1}` : ""}`),
  ).flat();
  const thinned = lines.some((line) => line.thinned);
  const rows = lines.flatMap((line) => {
    const { x, y, bands = [] } = line.style === "noisy" ? { ...line.all, bands: [] } : line;
    const kept = thinned ? [line.thinned ? "only each stretch's extremes" : "all"] : [];
    return Array.from(x, (step, i) => [
      line.name,
      step,
      y[i],
      ...edges.map((_, k) => bands[k >> 1]?.[k % 2][i]),
      ...kept,
    ]);
  });
  return [["line", xLabel, yLabel || "value", ...edges, ...(thinned ? ["points"] : [])], ...rows];
}

/**
 * Plotly gives a constant an axis of ±1, and labels a log axis only at whole powers.
 * @param {number[]} values
 * @param {boolean} log
 */
function scaleFor(values, log) {
  const [low, high] = extent(log ? values.filter((value) => value > 0) : values);
  const small = Math.max(-low, high) < 1 && { exponentformat: "e" };
  if (low && high - low <= 1e-9 * Math.abs(high))
    return { ...small, type: "linear", range: [Math.min(0, 2 * low), Math.max(0, 2 * high)] };
  const powers = log && low > 0 ? Math.log10(high / low) : 0;
  // Within a factor of five, a plain axis looks the same, and has round labels.
  if (powers < 0.7) return { ...small, type: "linear", autorange: true };
  const dtick = powers < 2 ? "D2" : Math.ceil(powers / 6);
  return { type: "log", autorange: true, dtick, tickformat: ".0e", minorloglabels: "complete" };
}

/**
 * @param {DrawnLine} line
 * @param {Stretch | null} range
 * @param {number} count Of the chart's lines.
 * @returns {Trace[]}
 */
function tracesOf(line, range, count) {
  const { colour: color, dash, style } = line;
  const name = plain(line.name);
  // Only points in range, so that the y axis fits what is shown.
  /** @param {{x: Numbers, y: Numbers}} curve */
  const shown = ({ x, y }) => {
    const before = range ? x.findLastIndex((step) => step < range[0]) : 0;
    const after = (range && x.findIndex((step) => step > range[1]) + 1) || x.length;
    const [xs, ys] = [x, y].map((all) => Array.from(all.subarray(Math.max(0, before), after)));
    return { x: xs, y: ys, name };
  };
  /** @param {{x: Numbers, y: Numbers}} curve */
  const stroke = (curve) => {
    const dotted = curve.x.length < 3 || style === "points";
    const mode = style === "scatter" ? "markers" : dotted ? "lines+markers" : "lines";
    return { ...shown(curve), mode, line: { color, dash, width: 1.8 } };
  };
  /** @param {string} value */
  const hover = (value) => ({
    hovertemplate: `${name}: ${value}${count > 4 ? " at %{x}" : ""}<extra></extra>`,
  });
  if (line.style === "noisy") {
    const points = (!view.outliers && line.usual) || line.all;
    const mean = view.smoothing ? smoothed(points, view.smoothing) : points;
    const logged = shown(points);
    return [
      {
        ...logged,
        ...UNLISTED,
        ...hover(view.smoothing ? "%{y:.5~g} (smoothed: %{customdata:.4~g})" : "%{y:.5~g}"),
        customdata: valuesAt(logged.x, mean),
        mode: "lines",
        opacity: count > 12 ? 0.06 : 0.22,
        line: { color, width: 1 },
      },
      { ...stroke(mean), hoverinfo: "skip" },
    ];
  }
  const main = { ...stroke(line), ...hover("%{y:.5~g}") };
  if (style === "share") return [{ ...main, stackgroup: "shares", line: { color, width: 0.5 } }];
  const edges = line.bands.flatMap((band) =>
    band.map((edge, side) => ({
      ...shown({ x: line.x, y: edge }),
      ...UNLISTED,
      hoverinfo: "skip",
      mode: "lines",
      line: { width: 0 },
      fill: side ? "tonexty" : "none",
      fillcolor: `${color}2e`,
    })),
  );
  return [...edges, main];
}

/**
 * The curve's value at its nearest point to each of the rising `steps`.
 * @param {number[]} steps
 * @param {{x: Numbers, y: Numbers}} curve
 */
function valuesAt(steps, { x, y }) {
  let i = 0;
  return steps.map((step) => {
    while (i + 1 < x.length && x[i + 1] - step <= step - x[i]) i++;
    return y[i];
  });
}
