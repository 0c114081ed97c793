// The page of `rlxray view`: it asks for news, and has checkpoints explained.
import { el, present } from "rlxray/dom.js";
import { fill, showSections } from "rlxray/sections.js";

/** @import { Job, News } from "rlxray/payloads.js" */

const POLL_MS = 1000;
const status = el("p", { class: "notice status", role: "status", hidden: true });
/** @param {number} ms */
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let [version, focus, job] = ["", "", 0];

/** @param {...(Node | string)} parts */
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
  const reply = await fetch(
    path,
    body && {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    },
  );
  return reply.json();
}

async function update() {
  const news = await ask(`sections?${new URLSearchParams({ version, focus })}`);
  if (!news.sections) return;
  version = present(news.version);
  await showSections(news.sections);
}

/**
 * Starts a job and shows its progress. Null if it failed, or if another took its place.
 * @param {object} request
 * @param {typeof say} show
 */
async function finished(request, show) {
  const mine = ++job;
  let state = await ask("explain", request);
  while (mine === job && !state.sections && !state.error) {
    show(`${state.title}: ${state.stage}`, el("progress", { value: state.done, max: state.total }));
    await pause(300);
    state = await ask(`explain?job=${state.job}`);
  }
  if (mine !== job) return null;
  if (state.error) show(state.error, " ", el("button", { onclick: () => show() }, "Close"));
  else show();
  return state.sections ? { ...state, sections: state.sections } : null;
}

/**
 * @param {string} run
 * @param {number} step
 */
async function explain(run, step) {
  say("Loading the checkpoint…");
  const state = await finished({ run, step }, say);
  if (!state) return;
  document.querySelectorAll("#checkpoint, #checkpoint-trust").forEach((node) => node.remove());
  const player = present(state.sections.find(({ module }) => module === "player"));
  const trust = state.sections.find(({ module }) => module === "trust");
  const nodes = [
    el("section", { id: "checkpoint" }),
    ...(trust ? [el("section", { id: "checkpoint-trust" })] : []),
  ];
  present(document.querySelector(".timeline") ?? document.querySelector("section")).before(
    ...nodes,
  );
  await fill(nodes[0], {
    ...player,
    title: present(state.title),
    data: { ...player.data, job: state.job },
  });
  if (trust) await fill(nodes[1], trust);
  nodes[0].scrollIntoView();
}

/**
 * @param {number} film
 * @param {string} part
 * @param {number[] | string[]} region
 * @param {HTMLElement} node
 */
async function hide(film, part, region, node) {
  const state = await finished({ job: film, part, region }, (...parts) =>
    node.replaceChildren(...parts),
  );
  if (state) await fill(node, state.sections[0]);
}

export async function start() {
  document.body.append(status);
  globalThis.rlxrayLive = { explain, hide, focus: (name) => (focus = name) };
  say("Reading the runs…");
  await update();
  say();
  (async () => {
    for (let lost = false; ; await pause(POLL_MS)) {
      try {
        await update();
        if (lost) say();
        lost = false;
      } catch {
        lost = true;
        say("The server does not answer. This page shows what it last sent.");
      }
    }
  })();
}
