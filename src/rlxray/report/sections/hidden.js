import { el, extent, format, present, table } from "rlxray/dom.js";
import { interval, written } from "rlxray/estimates.js";
import { lookOf, panes } from "rlxray/frames.js";
import { playerOf } from "rlxray/sections.js";

/** @import { AblationData, Estimate } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {{tests: AblationData[]}} data
 */
export function render(root, { tests }) {
  root.append(el("div", { class: "stack" }, tests.map(block)));
}

/** @param {AblationData} test */
function block({
  text,
  player,
  box,
  name,
  control: other,
  change,
  control_change: control,
  episodes,
  notes,
}) {
  const range = extent([
    0,
    ...[change, control].flatMap(({ value, low, high }) => [value, low, high]),
  ]);
  /** @param {string} label @param {Estimate} estimate */
  const row = (label, estimate) => [label, written(estimate, format), interval(estimate, range)];
  const node = el(
    "div",
    { class: "hidden" },
    el(
      "div",
      {},
      el("p", {}, text),
      table(
        [
          "Hidden",
          `Change in return, ${episodes} episodes`,
          `95% interval, on a scale from ${format(range[0])} to ${format(range[1])}`,
        ],
        [row(name, change), row(`${other}, chosen anew each episode`, control)],
      ),
      notes.map((note) => el("p", { class: "hint" }, note)),
    ),
  );
  if (player && box) {
    playerOf(player).then((data) => {
      const view = present(data.views.find(({ area }) => area));
      const part = present(view.part);
      const look = {
        ...lookOf(data),
        box: box.map((edge, index) => edge / data.sizes[part][index >> 1]),
      };
      const picture = panes(view, data.overlays[part].saliency.slice(0, 1), look, 320);
      node.prepend(picture.node);
      picture.draw(data.frames >> 1);
    });
  }
  return node;
}
