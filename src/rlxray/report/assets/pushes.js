// Why this action: the features that push hardest in the current frame, and which way.
import { el, extent, format } from "rlxray/dom.js";
import { rowOf } from "rlxray/unpack.js";

/** @import { ShapleyData } from "rlxray/payloads.js" */
/** @import { Playhead } from "rlxray/playhead.js" */

const MOST_SHOWN = 8;

/**
 * @param {ShapleyData} shapley
 * @param {Playhead} playhead
 */
export function pushes({ names, values, features, targets, exact }, playhead) {
  const widest = Math.max(...extent(values).map(Math.abs)) || 1;
  const [heading, rows] = [el("h3"), el("div", { class: "pushes" })];
  playhead.watch((frame) => {
    const [push, own] = [rowOf(values, frame), rowOf(features, frame)];
    const order = [...names.keys()].sort((a, b) => Math.abs(push[b]) - Math.abs(push[a]));
    heading.textContent = `Why ${targets[frame]}?`;
    rows.replaceChildren(
      ...["Feature", "Value", "Against | toward", "Push"].map((title, column) =>
        el(
          "span",
          { class: "hint", style: `text-align: ${["left", "right", "center", "right"][column]}` },
          title,
        ),
      ),
      ...order.slice(0, MOST_SHOWN).flatMap((k) => {
        const [width, against] = [(50 * Math.abs(push[k])) / widest, push[k] < 0];
        const style = `width: ${width}%; ${against ? "right" : "left"}: 50%`;
        return [
          el("span", { class: "name" }, names[k]),
          el("span", { class: "number" }, format(own[k])),
          el("div", { class: "push" }, el("i", { class: against && "against", style })),
          el("span", { class: "number" }, `${push[k] > 0 ? "+" : ""}${format(push[k])}`),
        ];
      }),
    );
  });
  const hint = `${exact ? "Exact" : "Sampled"} Shapley values: how far each feature moves the network's output from its usual level in this frame.`;
  return el("div", { class: "group why" }, heading, el("p", { class: "hint" }, hint), rows);
}
