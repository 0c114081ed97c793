// Putting sections on the page. Showing them again updates each in place.
import { el, present, withCode } from "rlxray/dom.js";
import { unpack } from "rlxray/unpack.js";

/** @import { PlacedSection } from "rlxray/payloads.js" */

/** @type {Map<string, {node: HTMLElement, text?: string}>} */
const shown = new Map();

/** @param {PlacedSection[]} sections */
export async function showSections(sections) {
  const main = present(document.querySelector("main"));
  const ids = new Set(sections.map(({ id }) => id));
  for (const [id, { node }] of shown) {
    if (!ids.has(id)) {
      node.remove();
      shown.delete(id);
    }
  }
  /** @type {Map<string, HTMLElement>} */
  const links = new Map();
  for (const { id, title, group } of sections)
    if (!links.has(group ?? id))
      links.set(group ?? id, el("a", { href: `#${id}` }, group ?? title));
  present(document.querySelector("nav")).replaceChildren(...links.values());

  /** @type {HTMLElement | null} */
  let before = null;
  for (const section of sections) {
    const entry = shown.get(section.id) ?? { node: el("section", { id: section.id }) };
    shown.set(section.id, entry);
    if (!entry.node.isConnected) (before ?? present(main.querySelector("h1"))).after(entry.node);
    before = entry.node;
    const text = JSON.stringify(section);
    // An open menu would close under the user's hand.
    const busy = CSS.supports("selector(:open)") && entry.node.querySelector("select:open");
    if (text !== entry.text && !busy) await fill(entry.node, section);
    if (!busy) entry.text = text;
  }
}

/**
 * @param {HTMLElement} node
 * @param {PlacedSection} section
 */
export async function fill(node, { title, lead, module, data }) {
  const body = el("div");
  try {
    /** @type {[{render(root: HTMLElement, data: unknown): void}, unknown]} */
    const [{ render }, unpacked] = await Promise.all([
      import(`rlxray/sections/${module}.js`),
      unpack(data),
    ]);
    const opened = Array.from(node.querySelectorAll("details"), (details) => details.open);
    node.replaceChildren(el("h2", {}, title), el("p", { class: "lead" }, withCode(lead)), body);
    render(body, unpacked);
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
