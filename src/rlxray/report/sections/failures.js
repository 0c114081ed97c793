import { chartGrid } from "rlxray/charts.js";
import { el, format } from "rlxray/dom.js";
import { panes } from "rlxray/frames.js";
import { Playhead, bindKeys, transport } from "rlxray/playhead.js";

/** @import { EpisodeFilmData, FailuresData } from "rlxray/payloads.js" */

const SCREENS_A_SECOND = 6;

/**
 * @param {HTMLElement} root
 * @param {FailuresData} data
 */
export function render(root, data) {
  const { films, seeds, notes } = data;
  root.append(
    el(
      "div",
      { class: "stack" },
      notes.map((note) => el("p", { class: "hint" }, note)),
      films.length > 0 && sideBySide(root, films),
      chartGrid(data),
      seeds.length > 0 &&
        el(
          "details",
          {},
          el("summary", {}, "The seeds that failed"),
          el("p", {}, seeds.join(", ")),
          el("p", { class: "hint" }, "To study one in full, pass --seed to rlxray explain."),
        ),
    ),
  );
}

/**
 * Each film is spread over its whole episode, and they open on how the episodes ended.
 * @param {HTMLElement} root
 * @param {EpisodeFilmData[]} films
 */
function sideBySide(root, films) {
  const playhead = new Playhead(
    Math.max(...films.map(({ steps }) => steps.length)),
    SCREENS_A_SECOND,
  );
  playhead.seek(Infinity);
  const columns = films.map(({ caption, steps, view }) => {
    const picture = panes(view, [], { colours: {}, fades: { picture: 1 } }, 400);
    const place = el("span");
    playhead.watch((frame) => {
      const shown = Math.min(frame, steps.length - 1);
      picture.draw(shown);
      place.textContent = ` Step ${format(steps[shown])} of ${format(steps.at(-1))}.`;
    });
    return el(
      "div",
      {},
      el("h3", {}, view.name),
      picture.node,
      el("p", { class: "hint" }, caption, place),
    );
  });
  return el(
    "div",
    {},
    el("div", { class: "episodes" }, columns),
    transport(playhead),
    bindKeys(root, playhead),
  );
}
