// The player's film: saliency, attention beside it, and their controls.
import { el, format, menu, verdictLines } from "rlxray/dom.js";
import { colourKey, lookOf, overlaysOn, panes } from "rlxray/frames.js";
import { selectRegions } from "rlxray/regions.js";

/** @import { PlayerData } from "rlxray/payloads.js" */
/** @import { Playhead } from "rlxray/playhead.js" */

/** @type {Record<string, string>} */
const FADERS = { actor: "Actor", critic: "Critic", attention: "Attention" };

/**
 * @param {PlayerData} data
 * @param {Playhead} playhead
 */
export function screen(data, playhead) {
  const look = lookOf(data);
  /** @type {{view: number, saliency: number, attention: "attention" | "weighted"}} */
  const chosen = { view: 0, saliency: 0, attention: "attention" };
  const [sides, note] = [el("div", { class: "sides" }), el("p", { class: "hint" })];
  const key = el("div");
  const advice = el("p", { class: "hint advice" });
  /** @type {ReturnType<typeof panes>[]} */
  let shown = [];
  const draw = () => shown.forEach((each) => each.draw(playhead.frame));
  const regions = selectRegions(data, look, draw, () => playhead.toggle());

  /** @param {Partial<typeof chosen>} changes */
  const show = (changes) => {
    Object.assign(chosen, changes);
    const view = data.views[chosen.view];
    const overlays = overlaysOn(data, view);
    const saliency = overlays?.saliency.slice(chosen.saliency, chosen.saliency + 1) ?? [];
    const attention = overlays?.[chosen.attention] ?? [];
    const groups = attention.length
      ? [saliency, attention].filter(({ length }) => length)
      : [saliency];
    shown = groups.map((group) => panes(view, group, look, 840));
    sides.replaceChildren(
      ...groups.map((group, index) =>
        el(
          "div",
          {},
          shown[index].node,
          verdictLines(data, view.part === null ? [] : [view.part], group[0]?.methods ?? []),
        ),
      ),
    );
    sides.querySelectorAll("canvas").forEach((canvas) => regions.attach(canvas, view));
    tabs.forEach((tab, index) => tab.setAttribute("aria-pressed", String(index === chosen.view)));
    const scales = groups
      .flatMap((group) => Object.entries(group[0]?.full_scale ?? {}))
      .map(([head, scale]) => `${format(scale)} (${head})`);
    key.replaceChildren(colourKey(data, groups.flat()));
    advice.textContent = view.part === null ? "" : (data.advice[view.part] ?? "");
    note.textContent =
      view.note ??
      (scales.length
        ? `${saliency[0]?.description ?? ""} Full colour is a score of ${scales.join(" or ")}, in every frame.`.trim()
        : "");
    draw();
  };

  /** @param {string} name @param {string} label */
  const fader = (name, label) => {
    const update = () => {
      look.fades[name] = on.checked ? slider.valueAsNumber : 0;
      draw();
    };
    const on = el("input", { type: "checkbox", name, checked: true, onchange: update });
    const slider = el("input", {
      type: "range",
      min: 0,
      max: 1,
      step: 0.05,
      value: look.fades[name],
      "aria-label": `${label} opacity`,
      oninput: update,
    });
    return el(
      "div",
      { class: "fader", style: `--tone: var(--${name}, var(--soft))` },
      el("label", {}, on, label),
      slider,
    );
  };
  const all = Object.values(data.overlays);
  const used = new Set(
    all
      .flatMap((each) => [...each.saliency, ...each.attention, ...each.weighted])
      .flatMap(({ strength }) => Object.keys(strength)),
  );
  const tabs = data.views.map(({ name }, view) =>
    el("button", { class: "quiet", onclick: () => show({ view }) }, name),
  );
  const weighted = all.find((each) => each.weighted.length);
  show({});
  playhead.watch(draw);
  return el(
    "div",
    { class: `screen ${used.has("attention") && used.size > 1 ? "paired" : ""}` },
    el(
      "div",
      { class: "row tabs" },
      tabs.length > 1 && tabs,
      menu("Kind of saliency", all[0]?.saliency.map(({ title }) => title) ?? [], (saliency) =>
        show({ saliency }),
      ),
      weighted &&
        menu("Kind of attention", ["Attention", weighted.weighted[0].title], (index) =>
          show({ attention: index ? "weighted" : "attention" }),
        ),
    ),
    sides,
    key,
    used.size > 0 &&
      el(
        "div",
        { class: "faders" },
        Array.from(used, (head) => fader(head, FADERS[head])),
        fader("picture", "Picture"),
      ),
    advice,
    note,
    regions.node,
  );
}
