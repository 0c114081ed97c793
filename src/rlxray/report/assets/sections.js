// Drawing one section.
import { el, present, withCode } from "rlxray/dom.js";
import { unpack } from "rlxray/unpack.js";

/** @import { PlacedSection, PlayerData } from "rlxray/payloads.js" */

/** @type {PlacedSection[]} */
let known = [];

/** @param {PlacedSection[]} sections */
export function knowSections(sections) {
  known = sections;
}

/**
 * Lets another section borrow a player's data, so that the page holds the pictures once.
 * @param {string} id
 */
export function playerOf(id) {
  const { data } = present(known.find((section) => section.id === id));
  return /** @type {Promise<PlayerData>} */ (unpack(data));
}

/**
 * @param {HTMLElement} node
 * @param {PlacedSection} section
 */
export async function fill(node, { title, lead, module, data }) {
  const body = el("div");
  try {
    /** @type {[{render(root: HTMLElement, data: unknown): void | Promise<void>}, unknown]} */
    const [{ render }, unpacked] = await Promise.all([
      import(`rlxray/sections/${module}.js`),
      unpack(data),
    ]);
    const opened = Array.from(node.querySelectorAll("details"), (details) => details.open);
    node.replaceChildren(el("h2", {}, title), el("p", { class: "lead" }, withCode(lead)), body);
    await render(body, unpacked);
    node
      .querySelectorAll("details")
      .forEach((details, index) => (details.open = opened[index] ?? details.open));
  } catch (error) {
    // One broken section must not take the others with it.
    const reason = error instanceof Error ? error.message : error;
    node.append(el("p", { class: "notice" }, `${title} could not be drawn: ${reason}`));
    reportError(error);
  }
}
