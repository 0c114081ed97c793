// The player's film: saliency, attention beside it, and their controls.
import { el, format, menu, verdictLines } from "rlxray/dom.js";
import { lookOf, panes } from "rlxray/reel.js";
import { selectRegions } from "rlxray/regions.js";

const ABOUT = {
  advantage: "How much a blur lowers the best action's lead over the others. ",
  sarfa: "How much a blur lowers the best action's probability, and that one alone. ",
  jacobian: "The size of the best action's gradient. Nothing is blurred. ",
};
const FADERS = { actor: "Actor", critic: "Critic", attention: "Attention" };

export function screen(data, playhead) {
  const look = lookOf(data);
  const chosen = { reel: 0, saliency: 0, attention: "attention" };
  const [sides, note] = [el("div", { class: "sides" }), el("p", { class: "hint" })];
  let shown = [];
  const draw = () => shown.forEach((each) => each.draw(playhead.frame));
  const regions = selectRegions(data, look, draw, () => playhead.toggle());

  const show = (changes) => {
    Object.assign(chosen, changes);
    const reel = data.reels[chosen.reel];
    const overlays = data.overlays[reel.part];
    const saliency = overlays?.saliency.slice(chosen.saliency, chosen.saliency + 1) ?? [];
    const attention = overlays?.[chosen.attention] ?? [];
    const groups = [(saliency.length || !attention.length) && saliency, attention.length && attention].filter(Boolean);
    shown = groups.map((group) => panes(reel, group, look, 840));
    sides.replaceChildren(...groups.map((group, index) =>
      el("div", {}, shown[index].node, verdictLines(data, [reel.part], group[0]?.kind, Object.keys(group[0]?.strength ?? {})))));
    sides.querySelectorAll("canvas").forEach((canvas) => regions.attach(canvas, reel));
    tabs.forEach((tab, index) => tab.setAttribute("aria-pressed", index === chosen.reel));
    const scales = groups.flatMap((group) => Object.entries(group[0]?.full_scale ?? {})).map(([head, scale]) => `${format(scale)} (${head})`);
    note.textContent = reel.note ?? (scales.length ? `${ABOUT[saliency[0]?.kind] ?? ""}Full colour is a score of ${scales.join(" or ")}, in every frame.` : "");
    draw();
  };

  const fader = (name, label) => {
    const update = () => {
      look.fades[name] = on.checked ? slider.valueAsNumber : 0;
      draw();
    };
    const on = el("input", { type: "checkbox", name, checked: true, onchange: update });
    const slider = el("input", {
      type: "range", min: 0, max: 1, step: 0.05, value: look.fades[name], "aria-label": `${label} opacity`, oninput: update,
    });
    return el("div", { class: "fader", style: `--tone: var(--${name}, var(--soft))` }, el("label", {}, on, label), slider);
  };
  const all = Object.values(data.overlays);
  const used = new Set(all.flatMap((each) => Object.values(each).flat()).flatMap(({ strength }) => Object.keys(strength)));
  const tabs = data.reels.map(({ name }, reel) => el("button", { class: "quiet", onclick: () => show({ reel }) }, name));
  const weighted = all.find((each) => each.weighted.length);
  show({});
  playhead.watch(draw);
  return el("div", { class: `screen ${used.has("attention") && used.size > 1 ? "paired" : ""}` },
    el("div", { class: "row tabs" }, tabs.length > 1 && tabs,
      menu("Kind of saliency", all[0]?.saliency.map(({ title }) => title) ?? [], (saliency) => show({ saliency })),
      weighted && menu("Kind of attention", ["Attention", weighted.weighted[0].title], (index) => show({ attention: index ? "weighted" : "attention" }))),
    sides,
    used.size > 0 && el("div", { class: "faders" }, Array.from(used, (head) => fader(head, FADERS[head])), fader("picture", "Picture")),
    note, regions.node);
}
