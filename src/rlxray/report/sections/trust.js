import { el, format, percent, table, verdictLine } from "rlxray/dom.js";
import { written } from "rlxray/estimates.js";

/** @import { Child } from "rlxray/dom.js" */
/** @import { Float, TrustData } from "rlxray/payloads.js" */

const YARDSTICKS = ["edges", "motion", "random", "random_critic"];

/**
 * @param {HTMLElement} root
 * @param {TrustData} data
 */
export function render(
  root,
  {
    faithfulness,
    curves,
    hidden_shares: shares,
    randomisation,
    objects,
    verdicts,
    notes,
    titles,
    baselines,
    ranking,
    leads,
  },
) {
  const names = [...new Set([...ranking, ...Object.keys(faithfulness)])];
  /** @param {string} name */
  const title = (name) => el(YARDSTICKS.includes(name) ? "i" : "b", {}, titles[name] ?? name);
  /** @param {Float | undefined} value */
  const two = (value) =>
    value != null && Number.isFinite(value)
      ? value
          .toFixed(2)
          .replace(/^-(?=0.00)/, "")
          .replace("-", "−")
      : "–";
  /** @param {Float} ratio */
  const times = (ratio) => (ratio == null ? "–" : `${ratio.toFixed(1)}×`);
  /** @param {string} name */
  const score = (name) => faithfulness[name] ?? 0;
  const most = Math.max(...Object.keys(faithfulness).map(score)) || 1;
  /** @param {string} name */
  const bar = (name) =>
    el(
      "div",
      { class: "meter" },
      el("i", { style: `width: ${(100 * score(name)) / most}%` }),
      el("b", { style: `left: ${(100 * score(baselines[name] ?? name)) / most}%` }),
    );
  /** @type {([heading: string, cell: (name: string) => Child] | null)[]} */
  const possible = [
    ["Map", title],
    ["Faithfulness", (name) => el("div", { class: "measure" }, two(faithfulness[name]), bar(name))],
    ["Its random order", (name) => two(faithfulness[baselines[name]])],
    ["Lead (95% interval)", (name) => leads[name] && written(leads[name], two)],
    randomisation && [
      "With random weights",
      (name) => two(randomisation.correlations[name]?.at(-1)),
    ],
    objects && ["On objects", (name) => times(objects[name]?.ratio)],
    objects && [
      "Peak's distance",
      (name) => (objects[name] ? `${format(objects[name].distance)} px` : "–"),
    ],
    ["Verdict", (name) => !YARDSTICKS.includes(name) && verdictLine(verdicts[name])],
  ];
  const columns = possible.filter((column) => column !== null);
  /** @param {string} heading @param {Child[]} header @param {Child[][]} rows */
  const detail = (heading, header, rows) =>
    el("div", {}, el("h3", {}, heading), table(["Map", ...header], rows));
  const things = Object.keys(objects?.random.ratios ?? {});
  root.append(
    el(
      "div",
      { class: "stack trust" },
      table(
        columns.map(([heading]) => heading),
        names
          .filter((name) => !Object.values(baselines).includes(name))
          .map((name) => columns.map(([, cell]) => cell(name))),
      ),
      el(
        "p",
        { class: "hint" },
        "Faithfulness is how far the output moves as cells are replaced with those of another frame, in the map's order; higher is better, and the tick marks a random order. A map of the value has a random order of its own. A map beats its random order if it is 10% higher, and the interval of its lead lies above 0. ",
        randomisation &&
          "With random weights is the rank correlation with the maps of re-drawn networks, among the cells that change; near 0 is better. ",
        objects &&
          "On objects is the map's share on the game's objects over their share of the area; 1× is chance.",
      ),
      notes.map((note) => el("p", { class: "hint" }, note)),
      el(
        "details",
        {},
        el("summary", {}, "Each step of each test"),
        el(
          "div",
          { class: "stack" },
          detail(
            "Change in output, by the share hidden",
            Array.from(shares, (share) => `${format(100 * share)}%`),
            names.map((name) => [title(name), ...Array.from(curves[name], two)]),
          ),
          randomisation &&
            detail(
              "Correlation, with layers re-drawn from the output down to",
              randomisation.layers,
              Object.entries(randomisation.correlations).map(([name, values]) => [
                title(name),
                ...Array.from(values, two),
              ]),
            ),
          objects &&
            detail(
              "Share on each object",
              things,
              names.map((name) => [
                title(name),
                ...things.map(
                  (thing) =>
                    objects[name] &&
                    `${percent(objects[name].shares[thing])} (${times(objects[name].ratios[thing])})`,
                ),
              ]),
            ),
        ),
      ),
    ),
  );
}
