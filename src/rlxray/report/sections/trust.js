import { el, format, percent, table, verdictLine } from "rlxray/dom.js";

const YARDSTICKS = ["edges", "random"];

export function render(root, { faithfulness, curves, hidden_shares: shares, randomisation, objects, verdicts, notes, titles, baselines }) {
  const names = [...Object.keys(verdicts), "random"];
  const title = (name) => el(YARDSTICKS.includes(name) ? "i" : "b", {}, titles[name] ?? name);
  const two = (value) => (Number.isFinite(value) ? value.toFixed(2).replace("-", "−") : "–");
  const times = (ratio) => (ratio == null ? "–" : `${ratio.toFixed(1)}×`);
  const most = Math.max(...Object.values(faithfulness)) || 1;
  const bar = (name) => el("div", { class: "meter" },
    el("i", { style: `width: ${(100 * faithfulness[name]) / most}%` }),
    el("b", { style: `left: ${(100 * faithfulness[baselines[name] ?? name]) / most}%` }));
  const columns = [
    ["Map", title],
    ["Faithfulness", (name) => el("div", { class: "measure" }, two(faithfulness[name]), bar(name))],
    randomisation && ["With random weights", (name) => two(randomisation.correlations[name]?.at(-1))],
    objects && ["On objects", (name) => times(objects[name].ratio)],
    objects && ["Peak's distance", (name) => `${format(objects[name].distance)} px`],
    ["Verdict", (name) => !YARDSTICKS.includes(name) && verdictLine(verdicts[name])],
  ].filter(Boolean);
  const detail = (heading, header, rows) => el("div", {}, el("h3", {}, heading), table(["Map", ...header], rows));
  const things = objects && Object.keys(objects.random.ratios);
  root.append(el("div", { class: "stack trust" },
    table(columns.map(([heading]) => heading), names.map((name) => columns.map(([, cell]) => cell(name)))),
    el("p", { class: "hint" },
      "Faithfulness is how far the output moves as cells are hidden in the map's order; higher is better, and the tick marks a random order. ",
      randomisation && "With random weights is the rank correlation with the map of a re-drawn network; near 0 is better. ",
      objects && "On objects is the map's share on the game's objects over their share of the area; 1× is chance."),
    notes.map((note) => el("p", { class: "hint" }, note)),
    el("details", {}, el("summary", {}, "Each step of each test"), el("div", { class: "stack" },
      detail("Change in output, by the share hidden", Array.from(shares, (share) => `${format(100 * share)}%`),
        names.map((name) => [title(name), ...Array.from(curves[name], two)])),
      randomisation && detail("Correlation, with layers re-drawn from the output down to", randomisation.layers,
        Object.entries(randomisation.correlations).map(([name, values]) => [title(name), ...Array.from(values, two)])),
      objects && detail("Share on each object", things,
        names.map((name) => [title(name), ...things.map((thing) => `${percent(objects[name].shares[thing])} (${times(objects[name].ratios[thing])})`)]))))));
}
