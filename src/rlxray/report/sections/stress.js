import { chartGrid } from "rlxray/charts.js";
import { el, format, percent, present, table } from "rlxray/dom.js";
import { interval, written } from "rlxray/estimates.js";

/** @import { Disturbance, StressData } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {StressData} data
 */
export function render(root, data) {
  const { disturbances, states, episodes, max_steps: steps, cut, notes } = data;
  const unfit = Map.groupBy(
    disturbances.filter((each) => each.not_applicable),
    (each) => each.not_applicable,
  );
  /** @param {Disturbance} disturbance */
  const row = ({ name, kind, unit, strength, quotient, success_rate: rate, size, trials }) => {
    const trial = trials.find((each) => each.strength === strength);
    const estimate = present(quotient);
    return [
      kind === "clean" ? el("b", {}, "clean, other episodes") : name,
      el(
        "span",
        { title: unit },
        kind === "clean" ? "" : strength === null ? "least found" : format(strength),
      ),
      written(estimate, (value) => (value === null ? "–" : value.toFixed(2))),
      estimate.value !== null && interval(estimate, [0, 1]),
      kind === "clean" ? "" : percent(rate),
      kind === "clean" ? "" : format(size),
      trial ? written(trial.score, format) : trials.length ? "broken at less" : "not played",
    ];
  };
  root.append(
    el(
      "div",
      { class: "stack stress" },
      el(
        "div",
        {},
        [
          ...notes,
          cut &&
            `Episodes were stopped after ${format(steps)} steps, so a return is the score by then.`,
        ]
          .filter(Boolean)
          .map((note) => el("p", { class: "notice" }, note)),
      ),
      chartGrid(data),
      states > 0 &&
        el(
          "div",
          {},
          el("h3", {}, "How far each disturbance turns the direction"),
          el(
            "p",
            { class: "hint" },
            "Λ is 1 if the disturbed states have the clean direction, and 0 if theirs is unrelated. Read it against the first row. ",
            "An attack that changed few actions has failed, which proves no robustness. Size is the root mean square change, in the unit of a budget. ",
            `The return is from ${episodes} episodes of disturbed play, and the rest from ${format(states)} states of clean play, with 95% intervals over episodes.`,
          ),
          table(
            ["", "Strength", "Λ", "", "Actions changed", "Size", "Return"],
            disturbances.filter(({ quotient }) => quotient).map(row),
          ),
        ),
      el(
        "div",
        {},
        Array.from(unfit, ([reason, some]) =>
          el(
            "p",
            { class: "hint" },
            el("b", {}, some.map(({ name }) => name).join(", ")),
            `: not applicable. ${reason}`,
          ),
        ),
      ),
      el(
        "details",
        {},
        el("summary", {}, "Every trial"),
        table(
          ["", "Strength", "Actions changed", "Size", "Return"],
          disturbances.flatMap(({ name, trials }) =>
            trials.map((trial) => [
              name,
              format(trial.strength),
              percent(trial.success_rate),
              format(trial.size),
              written(trial.score, format),
            ]),
          ),
        ),
      ),
    ),
  );
}
