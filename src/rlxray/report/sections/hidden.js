import { el, extent, format, table } from "rlxray/dom.js";
import { interval, written } from "rlxray/estimates.js";
import { lookOf, panes, playerOf } from "rlxray/frames.js";

export function render(root, { tests }) {
  root.append(el("div", { class: "stack" }, tests.map(block)));
}

function block({ text, player, region, name, change, control_change: control, episodes, notes }) {
  const range = extent([0, ...[change, control].flatMap(Object.values).filter((value) => value !== null)]);
  const node = el("div", { class: "hidden" }, el("div", {},
    el("p", {}, text),
    table(["Hidden", `Change in return, ${episodes} episodes`, `95% interval, on a scale from ${format(range[0])} to ${format(range[1])}`],
      [[name, change], [Array.isArray(region) ? "a box of that shape, placed anew each episode" : "another feature", control]].map(([label, estimate]) => [label, written(estimate, format), interval(estimate, range)])),
    notes.map((note) => el("p", { class: "hint" }, note))));
  if (player && Array.isArray(region)) {
    playerOf(player).promise.then((data) => {
      const view = data.views.find(({ area }) => area);
      const look = { ...lookOf(data), box: region.map((edge, index) => edge / data.sizes[view.part][index >> 1]) };
      const picture = panes(view, data.overlays[view.part].saliency.slice(0, 1), look, 320);
      node.prepend(picture.node);
      picture.draw(data.frames >> 1);
    });
  }
  return node;
}
