// Whether a training still runs, and when its data last came.
import { el } from "rlxray/dom.js";

/** @import { RunStatus } from "rlxray/payloads.js" */

/** @type {Record<RunStatus["state"], [name: string, meaning: string]>} */
const STATES = {
  running: ["Running", "Its files are being written."],
  finished: ["Finished", "The training ended, and closed its files."],
  interrupted: ["Interrupted", "It was stopped with Ctrl-C."],
  crashed: ["Crashed", "The training ended with an error."],
  killed: ["Killed or suspended", "Its recorder fell silent without closing its files."],
  quiet: ["No new data", "This kind of log does not say whether the training has ended."],
};
/** @type {[seconds: number, name: Intl.RelativeTimeFormatUnit][]} */
const UNITS = [
  [86400, "day"],
  [3600, "hour"],
  [60, "minute"],
];
const relative = new Intl.RelativeTimeFormat("en");

/** @param {RunStatus} status */
export function statusBadge({ state, last_data: time }) {
  const [name, meaning] = STATES[state];
  return el(
    "span",
    { class: "run-status hint", title: meaning },
    el("b", { class: state }, name),
    time !== null && [" · last data ", el("time", { "data-time": time }, ago(time))],
  );
}

/** @param {number} time In seconds since 1970. */
function ago(time) {
  const age = Math.max(1, Date.now() / 1000 - time);
  const [seconds, unit] = UNITS.find(([seconds]) => age >= seconds) ?? [1, "second"];
  return relative.format(-Math.floor(age / seconds), unit);
}

setInterval(() => {
  for (const node of document.querySelectorAll("time"))
    node.textContent = ago(Number(node.dataset.time));
}, 1000);
