// One view is on screen at a time, and one tab of it. The address says which.
import { address } from "rlxray/address.js";
import { el, present } from "rlxray/dom.js";
import { showNavigation } from "rlxray/navigation.js";
import { fill, knowSections } from "rlxray/sections.js";
import { placeTimeline } from "rlxray/timeline.js";

/** @import { PlacedSection, View } from "rlxray/payloads.js" */

/** Up to this many views are all built at once, so that all can be printed. */
const MOST_BUILT = 8;

const container = present(document.getElementById("views"));
/** @type {Map<string, HTMLElement>} */
const viewNodes = new Map();
/** @type {WeakMap<Element, string>} */
const filledWith = new WeakMap();
/** @type {View[]} */
let views = [];
let queue = Promise.resolve();
/** @type {string | null} The target that was last scrolled to. */
let reached = null;

/**
 * Showing them again updates each section in place.
 * @param {View[]} given
 */
export function showViews(given) {
  return inTurn(async () => {
    views = given;
    knowSections(views.flatMap(({ sections }) => sections ?? []));
    for (const [id, node] of viewNodes)
      if (!views.some((view) => view.id === id) && viewNodes.delete(id)) node.remove();
    await showAddress();
    if (views.length <= MOST_BUILT) for (const view of views) await build(view);
  });
}

/** The view that the address lies in, or else the first. */
export function openView() {
  const { target } = address;
  /** @param {{id: string}} part */
  const holds = ({ id }) => target === id || target.startsWith(`${id}-`);
  return (
    views.find((view) => view.id === target || view.sections?.some(({ id }) => id === target)) ??
    views.findLast((view) => holds(view) || view.sections?.some(holds)) ??
    views.at(0)
  );
}

/** @param {() => Promise<void>} work */
function inTurn(work) {
  return (queue = queue.then(work).catch(reportError));
}

async function showAddress() {
  const view = openView();
  if (!view) return showNavigation(views);
  const node = await build(view);
  for (const other of viewNodes.values()) other.hidden = other !== node;
  const target = elementAt(view, node);
  const tab = target?.closest("section")?.dataset.tab ?? view.sections?.at(0)?.tab;
  for (const section of node.children)
    if (section instanceof HTMLElement && section.dataset.tab)
      section.hidden = section.dataset.tab !== tab;
  showNavigation(views, view, tab);
  placeTimeline(node);
  if (reached === address.target || !view.sections) return;
  reached = address.target;
  document.querySelector(".pointed")?.classList.remove("pointed");
  if (target && target.localName !== "section") target.classList.add("pointed");
  if (target && target !== node.querySelector("section:not([hidden])")) target.scrollIntoView();
  else scrollTo(0, 0);
  document.dispatchEvent(new Event("rlxray-arrived"));
}

/**
 * A target may also name a kind of section within a view, as in "agent-2-player".
 * @param {View} view
 * @param {HTMLElement} node
 */
function elementAt(view, node) {
  const kind = view.sections?.find(({ module, id }) =>
    [module, id].includes(address.target.slice(view.id.length + 1)),
  );
  const found = document.getElementById(address.target) ?? document.getElementById(kind?.id ?? "");
  return node.contains(found) ? found : null;
}

/** @param {View} view */
async function build({ id, subject, sections }) {
  const title = subject && el("h2", { class: "view-title" }, subject.name);
  const node = viewNodes.get(id) ?? el("div", { class: "view", hidden: true }, title);
  if (!viewNodes.has(id)) {
    const later = views.slice(views.findIndex((view) => view.id === id) + 1);
    container.insertBefore(node, later.map(({ id }) => viewNodes.get(id)).find(Boolean) ?? null);
    viewNodes.set(id, node);
  }
  if (!sections) return node;
  const old = new Map(Array.from(node.querySelectorAll("section"), (each) => [each.id, each]));
  /** @type {Element | null} */
  let next = null;
  const nodes = sections.toReversed().map(({ id, tab }) => {
    const section = old.get(id) ?? el("section", { id, "data-tab": tab, hidden: true });
    if (!old.delete(id)) node.insertBefore(section, next);
    return (next = section);
  });
  old.forEach((section) => section.remove());
  await Promise.all(nodes.reverse().map((each, index) => update(each, sections[index])));
  return node;
}

/**
 * @param {HTMLElement} node
 * @param {PlacedSection} section
 */
async function update(node, section) {
  // Only a live page's sections ever change.
  const text = globalThis.rlxrayLive ? JSON.stringify(section) : "";
  // An open menu would close, or a search be cut off, under the user's hand.
  const busy = CSS.supports("selector(:open)") && node.querySelector("select:open");
  if (filledWith.get(node) === text || busy || node.querySelector("[type=search]:focus")) return;
  filledWith.set(node, text);
  await fill(node, section);
}

document.addEventListener("rlxray-address", () =>
  inTurn(() => {
    reached = null;
    return showAddress();
  }),
);
