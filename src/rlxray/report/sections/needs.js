import { el, extent, format, table } from "rlxray/dom.js";
import { interval, written } from "rlxray/estimates.js";

/** @import { NeedsData } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {NeedsData} data
 */
export function render(root, { rows, episodes, real_loss: realLoss, notes }) {
  const range = extent([0, ...rows.flatMap(([, { value, low, high }]) => [value, low, high])]);
  root.append(
    table(
      [
        "Hidden",
        "Change in return",
        `95% interval, from ${format(range[0])} to ${format(range[1])}`,
        "Verdict",
      ],
      rows.map(([name, change, verdict]) => [
        name,
        written(change, format),
        interval(change, range),
        verdict,
      ]),
    ),
    el(
      "p",
      { class: "hint" },
      `Each feature is held at its median for the same ${episodes} episodes. It can go if an interval over 40 episodes or more rules out a loss of ${format(realLoss)}, which is 5% of the gain over random play. `,
      rows.some(([, , verdict]) => verdict === "Unclear") &&
        "To settle the unclear ones, run rlxray evaluate --ablate with more --episodes. ",
      notes.join(" "),
    ),
  );
}
