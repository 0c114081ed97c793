import { el, percent, present, table } from "rlxray/dom.js";
import { Playhead, bindKeys, transport } from "rlxray/playhead.js";
import { colourKey, lookOf, panes } from "rlxray/frames.js";
import { playerOf } from "rlxray/sections.js";

/** @import { Float, LearningData, StageData } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {LearningData} data
 */
export async function render(root, { player, stages, features }) {
  const body = el("div", { class: "stack" }, features.length > 0 && featureTable(stages, features));
  root.append(body);
  const data = await playerOf(player);
  const view = data.views.find(({ area }) => area);
  if (!view) return;
  const playhead = new Playhead(data.frames, data.labels.steps_per_second);
  /** @param {StageData} stage */
  const column = ({ name, agreement, overlays }) => {
    const { saliency, attention } = overlays[present(view.part)];
    const shown = [saliency, attention]
      .filter(({ length }) => length)
      .map((group) => panes(view, group, lookOf(data), 420));
    playhead.watch((frame) => shown.forEach(({ draw }) => draw(frame)));
    return el(
      "div",
      { class: "column" },
      el(
        "div",
        {},
        el("h3", {}, name),
        agreement !== null &&
          el(
            "p",
            { class: "hint" },
            `chooses as the last agent on ${percent(agreement)} of frames`,
          ),
      ),
      shown.map(({ node }) => node),
    );
  };
  body.prepend(
    transport(playhead),
    colourKey(
      data,
      stages.flatMap(({ overlays }) => Object.values(overlays[present(view.part)]).flat()),
    ),
    el("div", { class: "screens" }, stages.map(column)),
    el(
      "p",
      { class: "hint" },
      "Saliency is on top, and any attention below it. Each picture has its own colour scale, so compare places and not strengths.",
    ),
    bindKeys(root, playhead),
  );
}

/**
 * @param {StageData[]} stages
 * @param {LearningData["features"]} features
 */
function featureTable(stages, features) {
  /** @param {Float} share */
  const cell = (share) => el("div", { class: "share", style: `--share: ${share}` }, percent(share));
  return table(
    ["Share of the actor's saliency", ...stages.map(({ name }) => name)],
    [
      ...features.map(([name, shares]) => [name, ...shares.map(cell)]),
      ...(stages[0].agreement === null
        ? []
        : [
            [
              el("b", {}, "Chooses as the last agent"),
              ...stages.map(({ agreement }) => percent(agreement)),
            ],
          ]),
    ],
  );
}
