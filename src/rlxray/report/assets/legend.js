// A chart's legend. It stands outside the plot, so that long names never squeeze it.
import { el } from "rlxray/dom.js";

/** @import { DrawnLine } from "rlxray/payloads.js" */

const DASHES = { solid: "none", dash: "6 3", dot: "2 2", dashdot: "6 2 2 2" };
const MOST_WITHOUT_SHORTCUTS = 8;

/**
 * Each name switches its line off and on.
 * @param {DrawnLine[]} lines
 * @param {Set<string>} off
 * @param {() => void} changed
 */
export function legend(lines, off, changed) {
  if (lines.length < 2 && !lines.some(({ name }) => off.has(name))) return "";
  /** @param {DrawnLine[]} some @param {boolean} on */
  const turn = (some, on) => {
    for (const { name } of some) on ? off.delete(name) : off.add(name);
    keys.forEach((key, index) => (key.ariaPressed = String(!off.has(lines[index].name))));
    changed();
  };
  const keys = lines.map((line) =>
    el(
      "button",
      {
        class: "key",
        "aria-pressed": String(!off.has(line.name)),
        onclick: () => turn([line], off.has(line.name)),
      },
      el(
        "svg",
        { viewBox: "0 0 18 6", "aria-hidden": "true" },
        el("path", { d: "M0 3H18", stroke: line.colour, "stroke-dasharray": DASHES[line.dash] }),
      ),
      line.name,
    ),
  );
  return el(
    "div",
    { class: "legend" },
    lines.length > MOST_WITHOUT_SHORTCUTS && [
      el("button", { class: "quiet", onclick: () => turn(lines, true) }, "Show all"),
      el("button", { class: "quiet", onclick: () => turn(lines, false) }, "Show none"),
    ],
    keys,
  );
}
