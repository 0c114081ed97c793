// The page of `rlxray view`: it asks for news, and has checkpoints explained.
import { el } from "rlxray/dom.js";
import { fill, showSections } from "rlxray/sections.js";

const POLL_MS = 1000;
const status = el("p", { class: "notice status", role: "status", hidden: true });
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let [version, focus, job] = ["", "", 0];

function say(...parts) {
  status.hidden = !parts.length;
  status.replaceChildren(...parts);
}

async function ask(path, body) {
  const reply = await fetch(path, body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  return reply.json();
}

async function update() {
  const news = await ask(`sections?${new URLSearchParams({ version, focus })}`);
  if (!news.sections) return;
  version = news.version;
  await showSections(news.sections);
}

async function explain(run, step) {
  const mine = ++job;
  say("Loading the checkpoint…");
  let state = await ask("explain", { run, step });
  while (mine === job && !state.sections && !state.error) {
    say(`${state.title}: ${state.stage}`, el("progress", { value: state.done, max: state.total }));
    await pause(300);
    state = await ask(`explain?job=${state.job}`);
  }
  if (mine !== job) return;
  if (state.error) return say(state.error, " ", el("button", { onclick: () => say() }, "Close"));
  say();
  document.getElementById("checkpoint")?.remove();
  const node = el("section", { id: "checkpoint" });
  (document.querySelector(".timeline") ?? document.querySelector("section")).before(node);
  await fill(node, { ...state.sections[0], title: state.title });
  node.scrollIntoView();
}

export async function start() {
  document.body.append(status);
  globalThis.rlxrayLive = { explain, focus: (name) => (focus = name) };
  await update();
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
