// The page of `rlxray view`: it asks for news, and has checkpoints explained.
import { address, go, remember } from "rlxray/address.js";
import { el, present } from "rlxray/dom.js";
import { fill } from "rlxray/sections.js";
import { openView, showViews } from "rlxray/views.js";

/** @import { Job, News, PlacedSection, View } from "rlxray/payloads.js" */

/** @typedef {(...parts: (Node | string)[]) => void} Show */

const [POLL_MS, JOB_POLL_MS] = [1000, 300];
const LOST = "The server does not answer.";
const TAB = crypto.getRandomValues(new Uint32Array(2)).join("-");
const status = el("p", { class: "notice status", role: "status", hidden: true });
const notice = present(document.getElementById("notice"));
/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @type {View[]} */
let views = [];
/** @type {{view?: string, sections: PlacedSection[]}} */
let film = { sections: [] };
/** @type {Map<string, {show: Show}>} The newest job of each kind. */
const newest = new Map();
let [version, asked] = ["", 0];

/** @type {Show} */
function say(...parts) {
  status.hidden = !parts.length;
  status.replaceChildren(...parts);
}

/**
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<News & Job>}
 */
async function ask(path, body) {
  const headers = { "content-type": "application/json" };
  const reply = await fetch(path, body && { method: "POST", headers, body: JSON.stringify(body) });
  return reply.json();
}

function showAll() {
  return showViews(
    views.map((view) =>
      view.id === film.view && view.sections
        ? { ...view, sections: [...view.sections, ...film.sections] }
        : view,
    ),
  );
}

async function update() {
  const [mine, view] = [++asked, openView()?.id ?? address.target];
  /** @type {News} */
  let news;
  try {
    news = await ask(`sections?${new URLSearchParams({ version, view })}`);
  } catch {
    news = { notice: `${LOST} This page shows what it last sent, and goes on when it is back.` };
  }
  if (mine !== asked) return;
  notice.hidden = !(notice.textContent = news.notice ?? "");
  if (!news.views) return;
  [version, views] = [present(news.version), news.views];
  await showAll();
  // A new run must not take the reader away from this one.
  if (!address.target && views.length) remember({}, present(openView()).id);
}

/**
 * Starts a job and shows its progress. Null if it failed, or if another of its kind took its place.
 * @param {string} kind
 * @param {object} request
 * @param {Show} show
 */
async function finished(kind, request, show) {
  const mine = { show };
  newest.get(kind)?.show();
  newest.set(kind, mine);
  /** @type {Job} */
  let state;
  try {
    show("Starting…", el("progress"));
    state = await ask("explain", { ...request, asker: `${TAB}-${kind}` });
    while (newest.get(kind) === mine && !state.sections && !state.error) {
      const { title, stage, done, total } = state;
      show(`${title}: ${stage}`, el("progress", { value: done, max: total }));
      await pause(JOB_POLL_MS);
      state = await ask(`explain?job=${state.job}`);
    }
  } catch {
    state = { error: LOST };
  }
  if (newest.get(kind) !== mine) return null;
  newest.delete(kind);
  if (state.error) show(state.error, " ", el("button", { onclick: () => show() }, "Close"));
  else show();
  return state.sections ? { ...state, sections: state.sections } : null;
}

/**
 * @param {string} run
 * @param {number} step
 */
async function explain(run, step) {
  const state = await finished("film", { run, step }, say);
  if (!state) return;
  const sections = state.sections.flatMap((section) => {
    const { module, data } = section;
    const placed = { ...section, tab: "Checkpoint" };
    if (section.id === "trust") return { ...placed, id: "checkpoint-trust" };
    if (module !== "player") return [];
    const value = { ...data.value, job: state.job };
    return { ...placed, id: "checkpoint", title: present(state.title), data: { ...data, value } };
  });
  film = { view: views.find(({ subject }) => subject?.name === run)?.id, sections };
  await showAll();
  if (openView()?.id === film.view)
    go(`#${film.view}-checkpoint`, ["from", "to", "smoothing", "outliers"]);
}

/**
 * @param {string} job That of the film.
 * @param {string} part
 * @param {number[] | string[]} region
 * @param {HTMLElement} node
 */
async function hide(job, part, region, node) {
  /** @type {Show} */
  const show = (...parts) => node.replaceChildren(...parts);
  const state = await finished("hide", { job, part, region }, show);
  if (state) await fill(node, state.sections[0]);
}

export async function start() {
  document.body.append(status);
  globalThis.rlxrayLive = { explain, hide };
  say("Reading the runs…");
  await update();
  say();
  document.addEventListener("rlxray-address", update);
  (async () => {
    for (;;) await pause(POLL_MS).then(update);
  })();
}
