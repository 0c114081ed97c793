import { chartGrid } from "rlxray/charts.js";
import { el, facts, table } from "rlxray/dom.js";
import { stateMap } from "rlxray/statemap.js";
import { joinTimeline } from "rlxray/timeline.js";

/** @import { ChartGrid, RunData } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {ChartGrid & Partial<RunData>} data The user's own charts belong to no run.
 */
export function render(root, data) {
  const line = data.charts.find(({ id }) => id === "return")?.lines.at(0);
  if (data.run !== undefined)
    joinTimeline(root, data.last ?? 0, line?.style === "noisy" ? line.all : undefined);
  const settings = Object.entries(data.settings ?? {});
  root.append(
    el(
      "div",
      {},
      data.facts && facts(data.facts),
      data.notes?.map((note) => el("p", { class: "notice" }, note)),
      data.map && stateMap(data.prefix, data.map),
      chartGrid(data),
      settings.length > 0 &&
        el(
          "details",
          {},
          el("summary", {}, `Settings (${settings.length})`),
          table(["Setting", "Value"], settings),
        ),
    ),
  );
}
