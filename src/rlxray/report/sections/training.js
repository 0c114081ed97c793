import { chartGrid } from "rlxray/charts.js";
import { el, facts, table } from "rlxray/dom.js";
import { stateMap } from "rlxray/statemap.js";
import { joinTimeline } from "rlxray/timeline.js";

export function render(root, data) {
  if (data.facts) joinTimeline(root, data.last, data.charts[0].lines[0]?.all);
  const settings = Object.entries(data.settings ?? {});
  root.append(el("div", {},
    data.facts && facts(data.facts),
    data.notes?.map((note) => el("p", { class: "notice" }, note)),
    data.map && stateMap(data),
    chartGrid(data),
    settings.length > 0 && el("details", {}, el("summary", {}, `Settings (${settings.length})`), table(["Setting", "Value"], settings))));
}
