import { el, extent, facts, format, menu, verdictLines } from "rlxray/dom.js";
import { Playhead, bindKeys, transport } from "rlxray/playhead.js";
import { colourKey, drawFrame, lookOf, overlaysOn } from "rlxray/frames.js";
import { hideFeatures } from "rlxray/regions.js";
import { pushes } from "rlxray/pushes.js";
import { csvOf, saveButtons } from "rlxray/save.js";
import { screen } from "rlxray/screen.js";
import { band, curve, group, track, trackList } from "rlxray/tracks.js";
import { rowOf } from "rlxray/unpack.js";

/**
 * @import {
 *   Decisions, FeatureData, FeatureMapData, Moment, NdArray, PlayerData
 * } from "rlxray/payloads.js"
 */
/** @import { CurveStyle } from "rlxray/tracks.js" */

/** @type {Record<Decisions["kind"], [title: string, hint: string]>} */
const POLICY_HEADINGS = {
  probabilities: [
    "Action probabilities",
    "Stronger colour is more likely. The dot marks the action taken.",
  ],
  q: ["Q-values", "Colour ranks the actions in each frame. The dot marks the action taken."],
  mean: ["Mean action", "In the environment's units, before any clipping."],
};

/**
 * @param {HTMLElement} root
 * @param {PlayerData} data
 */
export function render(root, data) {
  const playhead = new Playhead(data.frames, data.labels.steps_per_second);
  const episodes = Array.from(data.play?.episode ?? []);
  playhead.restarts = episodes.flatMap((each, k) => (k && each !== episodes[k - 1] ? k : []));
  const moments = data.play?.moments ?? [];
  const film = data.views.length ? screen(data, playhead) : null;
  /** @param {Moment | undefined} moment */
  const jump = (moment) => moment && playhead.stopAt(moment.frame);
  /** @param {string} name */
  const toggle = (name) =>
    [...root.querySelectorAll("input")].find((input) => input.name === name)?.click();
  const letters = {
    n: () => jump(moments.find(({ frame }) => frame > playhead.frame)),
    p: () => jump(moments.findLast(({ frame }) => frame < playhead.frame)),
    a: () => toggle("actor"),
    c: () => toggle("critic"),
  };
  const keys = bindKeys(root, playhead, letters, [
    ["N P", "next and previous moment"],
    ["A C", "actor and critic"],
  ]);
  const longest = Math.max(
    8,
    ...[...data.actions, ...(data.features?.names ?? [])].map((name) => name.length),
  );
  root.append(
    el(
      "div",
      { style: `--names: ${Math.min(longest + 2, 22)}ch` },
      summary(data),
      data.labels.notes.map((note) => el("p", { class: "notice" }, note)),
      el(
        "div",
        { class: "stack" },
        el(
          "div",
          { class: film ? "player" : null },
          film,
          el(
            "div",
            { class: "stack" },
            transport(playhead),
            data.shapley && pushes(data.shapley, playhead),
            data.instability && instabilityTrack(data.instability, playhead),
            data.memory && memoryTrack(data.memory, playhead),
            data.features && featureTracks(data.features, data, playhead),
            policyTracks(data, playhead),
            outcomeTracks(data, playhead),
            data.play && termTracks(data.play.reward_terms, playhead),
            moments.length > 0 && momentCards(moments, data, playhead),
          ),
        ),
        el(
          "div",
          { class: "row spread keys" },
          keys,
          el(
            "span",
            { class: "hint" },
            "Every frame's numbers ",
            saveButtons("frames", { csv: () => csvOf(rowsOf(data)) }),
          ),
        ),
        help(data),
      ),
    ),
  );
}

/** @param {PlayerData} data */
function rowsOf({ frames, actions, decisions, play, features, shapley }) {
  /** @type {[names: string[], table: NdArray | null | undefined][]} */
  const parts = [
    [["episode"], play?.episode],
    [["step"], play?.step],
    [["reward"], play?.rewards],
    [["value"], decisions.value],
    [actions.map((name) => `${decisions.kind}: ${name}`), decisions.policy],
    [features?.names ?? [], features?.values],
    [shapley?.names.map((name) => `push: ${name}`) ?? [], shapley?.values],
  ];
  const tables = parts.flatMap(([, table]) => (table ? [table] : []));
  /** @param {number} frame */
  const words = (frame) => [
    ...(play?.chosen.length
      ? [Array.from(rowOf(play.chosen, frame), (k) => actions[k]).join(" + ")]
      : []),
    ...(shapley ? [shapley.targets[frame]] : []),
  ];
  const headings = [play?.chosen.length && "action taken", shapley && "pushes are toward"];
  return [
    [
      "frame",
      ...headings.filter((each) => typeof each === "string"),
      ...parts.flatMap(([names, table]) => (table ? names : [])),
    ],
    ...Array.from({ length: frames }, (_, frame) => [
      frame,
      ...words(frame),
      ...tables.flatMap((table) => Array.from(rowOf(table, frame))),
    ]),
  ];
}

/** @param {PlayerData} data */
function summary({ labels, frames, play }) {
  const returns = Array.from(play?.returns ?? [], format);
  const listed = returns.length > 6 ? [...returns.slice(0, 3), "…", returns.at(-1)] : returns;
  return facts([
    ["Environment", labels.environment],
    ["Play", labels.play],
    ["Frames", format(frames)],
    [
      returns.length > 1 ? "Returns" : "Return",
      play && listed.join(" · ") + (play.finished ? "" : " so far"),
    ],
    ["Protocol", labels.protocol],
  ]);
}

/**
 * @param {NdArray} values
 * @param {Playhead} playhead
 */
function instabilityTrack(values, playhead) {
  const line = track(
    playhead,
    "Instability",
    curve(values, { tone: "warning", height: 34 }),
    (frame) => `${format(values[frame])} σ`,
  );
  line.title =
    "How much a tiny change of this frame moves the policy, in standard deviations from the mean.";
  return el("div", { class: "tracks instability" }, line);
}

/**
 * @param {PlayerData} data
 * @param {Playhead} playhead
 */
function policyTracks({ actions, decisions: { kind, policy }, play, colours, frames }, playhead) {
  /** @param {number} action */
  const column = (action) =>
    Float64Array.from(
      { length: frames },
      (_, frame) => rowOf(play?.applied ?? policy, frame)[action],
    );
  const ranges =
    kind === "q" && Array.from({ length: frames }, (_, frame) => extent(rowOf(policy, frame)));
  const tracks = actions.map((name, action) => {
    const values = column(action);
    if (kind === "mean") {
      return track(
        playhead,
        name,
        curve(values, { tone: "actor", height: actions.length > 3 ? 32 : 48 }),
        (frame) => format(values[frame]),
      );
    }
    /** @param {number} frame */
    const share = (frame) =>
      ranges
        ? (values[frame] - ranges[frame][0]) / (ranges[frame][1] - ranges[frame][0])
        : values[frame];
    /** @param {number} frame */
    const read = (frame) =>
      ranges ? format(values[frame]) : `${(100 * values[frame]).toFixed(0)}%`;
    const line = track(playhead, name, band(frames, share, colours.actor, 20), read);
    playhead.watch((frame) => {
      line.classList.toggle("chosen", play !== null && rowOf(play.chosen, frame).includes(action));
      line.style.setProperty("--share", String(share(frame) || 0));
    });
    return line;
  });
  const [title, hint] = play?.applied
    ? ["Action", "As the environment got it, after any clipping."]
    : POLICY_HEADINGS[kind];
  return group(title, hint, trackList(playhead, "policy", tracks));
}

/**
 * @param {NdArray} values
 * @param {Playhead} playhead
 */
function memoryTrack(values, playhead) {
  const line = track(playhead, "Memory", curve(values, { tone: "actor", height: 44 }), (frame) =>
    format(values[frame]),
  );
  return group(
    "Memory saliency",
    "How far the policy moves if its memory fades by 1%. Peaks are where it leans on the past.",
    trackList(playhead, "memory", line),
  );
}

/**
 * @param {FeatureData} features
 * @param {PlayerData} data
 * @param {Playhead} playhead
 */
function featureTracks({ names, total, parts, values, maps }, data, playhead) {
  const { colours, frames, verdicts, titles } = data;
  const order = total > names.length ? ` The ${names.length} strongest of ${total} are shown.` : "";
  /** @type {HTMLElement[]} */
  const drawn = [];
  /** @param {FeatureMapData} map */
  const draw = ({ methods, description, scores, full_scale: scale }) => {
    const tracks = names.map((name, feature) => {
      const bands = Object.entries(scores).map(([head, table]) =>
        band(
          frames,
          (frame) => Math.min(1, rowOf(table, frame)[feature] / (scale[head] ?? NaN)),
          colours[head],
          scores.critic ? 11 : 22,
        ),
      );
      return track(playhead, name, bands, (frame) => format(rowOf(values, frame)[feature]));
    });
    const scales = Object.entries(scale)
      .map(([head, full]) => `${format(full)} (${head})`)
      .join(" or ");
    return el(
      "div",
      {},
      el(
        "p",
        { class: "hint" },
        `${description} Each feature over time, with its value now. Full colour is a score of ${scales}.${order}`,
      ),
      colourKey(data, [{ strength: scores }]),
      trackList(playhead, "features", tracks),
      ...verdictLines({ verdicts, titles }, parts, methods).filter(Boolean),
    );
  };
  const body = el("div");
  /** @param {number} index */
  const show = (index) => body.replaceChildren((drawn[index] ??= draw(maps[index])));
  show(0);
  return el(
    "div",
    { class: "group" },
    el(
      "div",
      { class: "row spread" },
      el("h3", {}, "Feature saliency"),
      menu(
        "Kind of saliency",
        maps.map(({ title }) => title),
        show,
      ),
    ),
    body,
    hideFeatures(names, data),
  );
}

/**
 * @param {PlayerData} data
 * @param {Playhead} playhead
 */
function outcomeTracks({ decisions: { value }, play }, playhead) {
  /** @param {string} name @param {NdArray} values @param {CurveStyle} options */
  const line = (name, values, options) =>
    track(playhead, name, curve(values, options), (frame) => format(values[frame]));
  const sparse = play !== null && play.rewards.filter(Boolean).length < play.rewards.length / 4;
  const hint = [
    value
      ? "Value is the return that the agent expects, in its training units."
      : "This network gives no value.",
    play ? "Reward and score are the environment's." : "Without play there are no rewards.",
  ];
  return group(
    "Value and reward",
    hint.join(" "),
    trackList(playhead, "outcomes", [
      value && line("Value", value, { tone: "critic", height: 84 }),
      play && line("Reward", play.rewards, { tone: "good", spikes: sparse }),
      play && line("Score", play.scores, { tone: "soft", height: 44 }),
    ]),
  );
}

/**
 * @param {Record<string, NdArray>} terms
 * @param {Playhead} playhead
 */
function termTracks(terms, playhead) {
  const tracks = Object.entries(terms).map(([name, paid]) =>
    track(playhead, name, curve(paid, { tone: "good", height: 36 }), (frame) =>
      format(paid[frame]),
    ),
  );
  const hint = "What each term of the reward pays at each step. Each has a scale of its own.";
  return tracks.length > 0 && group("Reward terms", hint, trackList(playhead, "terms", tracks));
}

/**
 * @param {Moment[]} moments
 * @param {PlayerData} data
 * @param {Playhead} playhead
 */
function momentCards(moments, data, playhead) {
  const cards = moments.map(({ frame, kind, text }) => {
    const picture = data.views.length > 0 && el("canvas", { "aria-hidden": "true" });
    if (picture)
      drawFrame(
        picture,
        data.views[0],
        overlaysOn(data, data.views[0])?.saliency[0],
        frame,
        lookOf(data),
        160,
      );
    const card = el(
      "button",
      { class: `moment ${kind}`, "data-frame": frame, onclick: () => playhead.stopAt(frame) },
      picture,
      el("span", {}, el("b", {}, text), el("span", { class: "hint" }, `frame ${frame}`)),
    );
    playhead.watch((now) => card.setAttribute("aria-current", String(now === frame)));
    return card;
  });
  return group(
    "Key moments",
    "Value drops, unusual rewards, sure choices and peaks of instability that stand out from the noise. Click one to go there.",
    el("div", { class: "moments" }, cards),
  );
}

/** @param {PlayerData} data */
function help({ saliency, features, views }) {
  return el(
    "div",
    {},
    saliency &&
      el(
        "details",
        {},
        el("summary", {}, "How saliency is computed"),
        el(
          "p",
          { class: "hint" },
          views.some(({ area }) => area) &&
            `Each spot of the observation is blurred under a Gaussian mask (σ = ${saliency.sigma} pixels, one every ${saliency.stride}), as in Greydanus et al. (2018). Background saliency fades it to each pixel's median instead. `,
          features &&
            "Each feature is moved to its mean over these frames; a category takes its other values in turn. ",
          "The actor's score is half the squared change in the logits, Q-values or mean action, and the critic's is half the squared change in value. ",
          "The action-specific score is the drop in the best action's advantage, and SARFA the drop in its probability, discounted if the other actions move too. The Jacobian is the size of its gradient. ",
          "Any memory is held as it was. Saliency shows what the network is sensitive to; it does not prove why the agent acts.",
        ),
      ),
  );
}
