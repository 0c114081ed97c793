import { el, format, percent, table } from "rlxray/dom.js";
import { Playhead, bindKeys, transport } from "rlxray/playhead.js";
import { colourKey, lookOf, overlaysOn, panes } from "rlxray/frames.js";
import { playerOf } from "rlxray/sections.js";

/** @import { Child } from "rlxray/dom.js" */
/** @import { AgentsData, FilmData } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {AgentsData} data
 */
export async function render(root, data) {
  const { films, names, quotients } = data;
  const measured = films.filter(({ sensitivity }) => sensitivity !== null);
  /** @param {string} title @param {string} hint @param {Child} content */
  const block = (title, hint, content) =>
    el("div", {}, el("h3", {}, title), el("p", { class: "hint" }, hint), content);
  root.append(
    el(
      "div",
      { class: "stack" },
      films.length > 1 && (await screens(root, data)),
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

/**
 * @param {HTMLElement} root
 * @param {AgentsData} data
 */
async function screens(root, { films }) {
  const playhead = new Playhead(
    Math.max(...films.map(({ frames }) => frames)),
    films[0].labels.steps_per_second,
  );
  const players = await Promise.all(films.map(({ player }) => playerOf(player)));
  const groups = players.map((player) => {
    const { saliency = [], attention = [] } = overlaysOn(player, player.views[0]) ?? {};
    return player.views.length
      ? [saliency.slice(0, 1), ...(attention.length ? [attention] : [])]
      : [];
  });
  /** @param {FilmData} film @param {number} index */
  const column = ({ player, labels, frames, scores }, index) => {
    const score = el("span");
    const shown = groups[index].map((group) =>
      panes(players[index].views[0], group, lookOf(players[index]), 420),
    );
    playhead.watch((frame) => {
      const at = Math.min(frame, frames - 1);
      score.textContent = format(scores[at]);
      shown.forEach(({ draw }) => draw(at));
    });
    return el(
      "div",
      { class: "column" },
      el(
        "div",
        {},
        el("h3", {}, el("a", { href: `#${player}` }, labels.agent)),
        el("p", { class: "hint" }, labels.environment, " · score ", score),
        labels.notes.slice(-1).map((note) => el("p", { class: "hint" }, note)),
      ),
      shown.map(({ node }) => node),
    );
  };
  return [
    transport(playhead),
    colourKey(players[0], groups.flat(2)),
    el("div", { class: "screens" }, films.map(column)),
    bindKeys(root, playhead),
  ];
}
