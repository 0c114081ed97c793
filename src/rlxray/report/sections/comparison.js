import { chartGrid } from "rlxray/charts.js";
import { el, extent, format, percent, table } from "rlxray/dom.js";
import { interval, written } from "rlxray/estimates.js";
import { joinTimeline } from "rlxray/timeline.js";

/** @import { Child } from "rlxray/dom.js" */
/** @import { ComparisonData } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {ComparisonData} data
 */
export function render(root, data) {
  const { groups, improvements, normalised, notes, environments } = data;
  const line = data.charts.at(0)?.lines.at(0);
  const [returns, scalars] = [data.charts.slice(0, environments), data.charts.slice(environments)];
  const several = environments > 1;
  joinTimeline(root, data.last ?? 0, line?.style === "noisy" ? line.all : line);
  const scored = groups.flatMap(({ name, runs, iqm }) => (iqm ? [{ name, runs, iqm }] : []));
  const scale = extent(scored.flatMap(({ iqm }) => [iqm.value, iqm.low, iqm.high]));
  const keys = Object.keys(groups[0].settings);
  root.append(
    el(
      "div",
      { class: "stack" },
      el(
        "div",
        {},
        notes.map((note) => el("p", { class: "notice" }, note)),
      ),
      chartGrid({ ...data, charts: returns }),
      several &&
        block(
          "Return on each environment",
          "The interquartile mean of each group's final returns, in the environment's own units.",
          table(
            ["Group", "Environment", "Return"],
            groups.flatMap(({ name, by_environment }) =>
              Object.entries(by_environment).map(([task, iqm]) => [
                name,
                task,
                written(iqm, format),
              ]),
            ),
          ),
        ),
      (normalised || !several) &&
        block(
          "Interquartile mean",
          `The mean of the middle half of final returns (of all, with under 4 seeds), with a 95% stratified bootstrap interval.${normalised ? " Each environment is scaled from its worst score (0) to its best (1)." : ""}`,
          table(
            ["Group", "Runs", "Score", `From ${format(scale[0])} to ${format(scale[1])}`],
            scored.map(({ name, runs, iqm }) => [
              el("span", { title: runs.join("\n") }, name),
              runs.length,
              written(iqm, format),
              interval(iqm, scale),
            ]),
          ),
        ),
      improvements.length > 0 &&
        block(
          "Probability of improvement",
          "The chance that a seed of the first group beats one of the second. With a p-value above 0.05, the difference could be chance.",
          table(
            ["First", "Second", "Chance", "p-value", "From 0% to 100%"],
            improvements.map(({ better, worse, probability, p_value }) => [
              better,
              worse,
              written(probability, percent),
              p_value < 0.001 ? "under 0.001" : p_value.toPrecision(2),
              interval(probability, [0, 1]),
            ]),
          ),
        ),
      keys.length > 0 &&
        el(
          "details",
          { open: keys.length < 12 },
          el("summary", {}, `Settings that differ (${keys.length})`),
          table(
            ["Setting", ...groups.map(({ name }) => name)],
            keys.map((key) => [key, ...groups.map(({ settings }) => settings[key])]),
          ),
        ),
      scalars.length > 0 && chartGrid({ ...data, charts: scalars }),
    ),
  );
}

/**
 * @param {string} title
 * @param {string} hint
 * @param {Child} content
 */
function block(title, hint, content) {
  return el("div", {}, el("h3", {}, title), el("p", { class: "hint" }, hint), content);
}
