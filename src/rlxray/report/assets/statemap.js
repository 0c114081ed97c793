// The map of visited states, and the state under the pointer.
import { el, format, table } from "rlxray/dom.js";
import { PALETTE, pictureMakers, plain, plot, redraw } from "rlxray/plots.js";
import { csvOf, saveButtons } from "rlxray/save.js";
import { view } from "rlxray/timeline.js";
import { rowOf } from "rlxray/unpack.js";

/** @import { Numbers, StateMapData } from "rlxray/payloads.js" */
/** @import { Figure, Handlers } from "rlxray/plots.js" */

/** @typedef {{values: Numbers, names?: string[], missing?: string}} Colouring */

/** @type {Map<string, string>} */
const colourings = new Map();

/**
 * @param {string} prefix
 * @param {StateMapData} map
 */
export function stateMap(prefix, map) {
  const id = `${prefix}-map`;
  const first = Float32Array.from(map.steps, (_, i) => rowOf(map.actions, i)[0]);
  /** @type {Record<string, Colouring>} */
  const ways = {
    Step: { values: map.steps },
    Action:
      map.continuous || map.actions.shape[1] > 1
        ? { values: first }
        : { values: first, names: map.action_names },
    Value: {
      values: map.values,
      missing: "The agent has no critic, or its network was not recorded.",
    },
    "Exploring or exploiting": {
      values: map.exploring,
      names: ["exploiting", "exploring"],
      missing: "It is unknown for agents with a memory or masks, or without a recorded network.",
    },
    "Trained on or not": {
      values: map.trained,
      names: ["only seen", "trained on"],
      missing: "No batch was matched with a state. Pass batch=observations to recorder.log.",
    },
  };
  const way = () => ways[colourings.get(id) ?? "Step"];
  const rows = () => [
    ["component 1", "component 2", ...Object.keys(ways)],
    ...Array.from(map.steps, (_, i) => [
      ...rowOf(map.points, i),
      ...Object.values(ways).map(({ values }) => values[i]),
    ]),
  ];
  const note = el("p", { class: "hint" });
  const explain = () => {
    const { values, missing } = way();
    note.textContent = [
      values.every(Number.isNaN) && missing,
      !map.explained[0] && "Every feature is constant, so all states lie on one point.",
      map.left_out > 0 && `${map.left_out} states with NaN or infinity are left out.`,
    ]
      .filter(Boolean)
      .join(" ");
  };
  /** @param {{target: HTMLSelectElement}} event */
  const pick = (event) => {
    colourings.set(id, event.target.value);
    explain();
    redraw(id);
  };
  explain();
  const detail = el(
    "div",
    { class: "state", "aria-live": "polite" },
    describe(map, map.steps.length - 1),
  );
  /** @type {Handlers["plotly_hover"]} */
  const hover = ({ points }) => detail.replaceChildren(describe(map, points[0].customdata));
  return el(
    "div",
    { class: "statemap", id },
    el(
      "div",
      {},
      el(
        "div",
        { class: "row spread" },
        el(
          "label",
          {},
          "Colour by",
          el(
            "select",
            { onchange: pick },
            Object.keys(ways).map((name) =>
              el("option", { selected: name === colourings.get(id) }, name),
            ),
          ),
        ),
        saveButtons("states", {
          ...pictureMakers(id, () => "Visited states"),
          csv: () => csvOf(rows()),
        }),
      ),
      note,
      plot(id, () => figure(map, way()), { plotly_hover: hover, plotly_click: hover }),
    ),
    detail,
  );
}

/**
 * @param {StateMapData} map
 * @param {Colouring} colouring
 * @returns {Figure}
 */
function figure({ steps, points, explained }, { values, names }) {
  const [from, to] = view.range ?? [-Infinity, Infinity];
  const rows = Array.from(steps.keys()).filter((i) => from <= steps[i] && steps[i] <= to);
  /** @param {number[]} some @param {object} marker @param {string} [name] */
  const cloud = (some, marker, name) => ({
    x: some.map((i) => points[2 * i]),
    y: some.map((i) => points[2 * i + 1]),
    customdata: some,
    mode: "markers",
    hoverinfo: "none",
    name,
    marker: { size: 5, opacity: 0.75, ...marker },
  });
  const known = rows.filter((i) => !Number.isNaN(values[i]));
  const groups = names && [...Map.groupBy(known, (i) => values[i])].sort(([a], [b]) => a - b);
  const traces = groups
    ? groups.map(([value, some], k) =>
        cloud(some, { color: PALETTE[k % PALETTE.length] }, plain(names[value] ?? value)),
      )
    : [
        cloud(known, {
          color: known.map((i) => values[i]),
          colorscale: "Viridis",
          colorbar: { thickness: 10, outlinewidth: 0 },
        }),
      ];
  if (known.length < rows.length)
    traces.unshift(
      cloud(
        rows.filter((i) => Number.isNaN(values[i])),
        { color: "#8a8f98" },
        "unknown",
      ),
    );
  /** @param {number} k */
  const axis = (k) => ({
    title: {
      text: `component ${k + 1} (${Math.round(100 * explained[k])}% of variance)`,
      standoff: 4,
    },
  });
  return {
    traces,
    layout: { showlegend: Boolean(names), hovermode: "closest", xaxis: axis(0), yaxis: axis(1) },
  };
}

/**
 * @param {StateMapData} map
 * @param {number} i
 */
function describe(map, i) {
  const action = rowOf(map.actions, i);
  /** @param {number} value */
  const flag = (value) => ["no", "yes"][value] ?? "unknown";
  const rows = [
    [
      "Action",
      map.continuous || action.length > 1
        ? Array.from(action, format).join(", ")
        : (map.action_names[action[0]] ?? action[0]),
    ],
    ["Value", format(map.values[i])],
    ["Exploring", flag(map.exploring[i])],
    ["Trained on", flag(map.trained[i])],
    ...(map.features
      ? Array.from(rowOf(map.features, i), (value, k) => [map.feature_names[k], format(value)])
      : []),
  ];
  const picture =
    map.pictures &&
    map.ends &&
    URL.createObjectURL(
      new Blob([map.pictures.subarray(map.ends[i], map.ends[i + 1])], { type: "image/png" }),
    );
  return el(
    "div",
    {},
    picture &&
      el("img", {
        src: picture,
        alt: "The observation",
        onload: () => URL.revokeObjectURL(picture),
      }),
    table(["Step", format(map.steps[i])], rows),
  );
}
