import { el, format, percent, table } from "rlxray/dom.js";
import { Playhead, transport } from "rlxray/playhead.js";
import { lookOf, overlaysOn, panes, playerOf } from "rlxray/frames.js";

/** @import { Child } from "rlxray/dom.js" */
/** @import { AgentsData, FilmData } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {AgentsData} data
 */
export function render(root, data) {
  const { films, names, quotients } = data;
  const measured = films.filter(({ sensitivity }) => sensitivity !== null);
  /** @param {string} title @param {string} hint @param {Child} content */
  const block = (title, hint, content) =>
    el("div", {}, el("h3", {}, title), el("p", { class: "hint" }, hint), content);
  root.append(
    el(
      "div",
      { class: "stack" },
      films.length > 1 && screens(data),
      measured.length > 0 &&
        block(
          "Stability",
          "Sensitivity is the mean ‖gradient‖², so it compares only agents whose observations and scores have the same scale. Oscillation is its mean jump between frames, over its mean.",
          table(
            ["Agent", "Sensitivity", "Top direction's share", "Oscillation"],
            measured.map(({ labels, sensitivity, share, oscillation }) => [
              labels.agent,
              format(sensitivity),
              percent(share),
              format(oscillation),
            ]),
          ),
        ),
      names.length > 1 &&
        block(
          "Λ between agents",
          "How well a column's direction moves a row's agent: 1 as well as its own, 0 not at all. Two short films of one agent also give less than 1.",
          table(
            ["", ...names],
            names.map((name, row) => [
              name,
              ...quotients[row].map((value) => value?.toFixed(2) ?? "not applicable"),
            ]),
          ),
        ),
      quotients.flat().includes(null) &&
        el(
          "p",
          { class: "hint" },
          "Λ needs the same observation space, and a direction for both agents.",
        ),
    ),
  );
}

/** @param {AgentsData} data */
function screens(data) {
  const playhead = new Playhead(
    Math.max(...data.films.map(({ frames }) => frames)),
    data.films[0].labels.steps_per_second,
  );
  /** @param {FilmData} film */
  const one = ({ player, labels, frames, scores }) => {
    const score = el("span");
    const column = el(
      "div",
      { class: "column" },
      el("h3", {}, el("a", { href: `#${player}` }, labels.agent)),
      el("p", { class: "hint" }, labels.environment, " · score ", score),
      labels.notes.slice(-1).map((note) => el("p", { class: "hint" }, note)),
    );
    playerOf(player).promise.then((film) => {
      const [view] = film.views;
      const { saliency = [], attention = [] } = overlaysOn(film, view) ?? {};
      const groups = view ? [saliency.slice(0, 1), ...(attention.length ? [attention] : [])] : [];
      const shown = groups.map((group) => panes(view, group, lookOf(film), 420));
      column.append(...shown.map(({ node }) => node));
      playhead.watch((frame) => {
        const at = Math.min(frame, frames - 1);
        score.textContent = format(scores[at]);
        shown.forEach(({ draw }) => draw(at));
      });
    });
    return column;
  };
  return [transport(playhead), el("div", { class: "screens" }, data.films.map(one))];
}
