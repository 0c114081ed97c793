// Building elements. Strings only ever become text, never markup.

/** @import { Float, PlayerData, Verdict } from "rlxray/payloads.js" */

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {HTMLElementTagNameMap & Pick<SVGElementTagNameMap, "svg" | "path">} Tags */
/** @typedef {string | number | boolean | null | undefined} Attribute */
/**
 * @template Target
 * @typedef {Omit<HTMLElementEventMap, "change"> & {change: Event & {target: Target}}} Events
 */
/**
 * @template Target
 * @typedef {{
 *   [Name in keyof Events<Target> as `on${Name}`]?: (event: Events<Target>[Name]) => void
 * }} Listeners
 */

/**
 * @template {keyof Tags} Tag
 * @param {Tag} tag
 * @param {Listeners<Tags[Tag]> & Record<string, Attribute | Function>} [attributes]
 *   `onclick` and its like add listeners.
 * @param {...Child} children Null and false are left out.
 * @returns {Tags[Tag]}
 */
export function el(tag, attributes = {}, ...children) {
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on"))
      node.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value !== false && value != null)
      node.setAttribute(name, value === true ? "" : String(value));
  }
  node.append(...children.flatMap(flattened));
  return /** @type {Tags[Tag]} */ (node);
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flattened(child) {
  if (Array.isArray(child)) return child.flatMap(flattened);
  if (child == null || child === false || child === "") return [];
  return [child instanceof Node ? child : String(child)];
}

/**
 * For what must be there, though its type cannot say so.
 * @template T
 * @param {T | null | undefined} value
 * @returns {T}
 */
export function present(value) {
  if (value == null) throw new TypeError("Something that the page needs is missing.");
  return value;
}

/** @param {[string, Child][]} entries Those without a value are left out. */
export function facts(entries) {
  const known = entries.filter(([, value]) => value != null);
  return el(
    "dl",
    { class: "facts" },
    known.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))),
  );
}

/**
 * Three significant figures, and whole numbers in full.
 * @param {Float | undefined} value
 */
export function format(value) {
  if (value == null || Number.isNaN(value)) return "–";
  const size = Math.abs(value);
  if (size === Infinity) return value > 0 ? "∞" : "−∞";
  const text =
    size && (size < 1e-3 || size >= 1e12)
      ? value.toExponential(1)
      : value.toLocaleString(
          "en",
          size >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
        );
  return text.replace(/^-/, "−");
}

/** @param {Float} share */
export function percent(share) {
  if (share === null || Number.isNaN(share)) return "–";
  return `${Math.round(100 * share)}%`;
}

/**
 * The lowest and highest finite numbers.
 * @param {Iterable<Float>} values
 * @returns {[number, number]}
 */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value !== null && Number.isFinite(value))
      [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 0];
}

/**
 * @param {Child[]} header
 * @param {Child[][]} rows
 */
export function table(header, rows) {
  return el(
    "div",
    { class: "table" },
    el(
      "table",
      {},
      el(
        "tr",
        {},
        header.map((cell) => el("th", {}, cell)),
      ),
      rows.map((row) =>
        el(
          "tr",
          {},
          row.map((cell) => el("td", {}, cell)),
        ),
      ),
    ),
  );
}

/**
 * A choice among `titles`, or nothing if there is no choice. `choose` gets the index.
 * @param {string} label
 * @param {string[]} titles
 * @param {(index: number) => void} choose
 */
export function menu(label, titles, choose) {
  return (
    titles.length > 1 &&
    el(
      "select",
      { "aria-label": label, onchange: ({ target }) => choose(target.selectedIndex) },
      titles.map((title) => el("option", {}, title)),
    )
  );
}

/**
 * What the trust panel made of a map, if it was tested.
 * @param {Verdict | undefined} verdict
 */
export function verdictLine(verdict, subject = "") {
  return (
    verdict &&
    el(
      "p",
      { class: `hint judged ${verdict.level}` },
      el("b", {}, verdict.level),
      ` ${subject}${verdict.text}`,
    )
  );
}

/**
 * A line for each map that is on show: the critic's has a verdict of its own, and so has each part
 * of a Dict.
 * @param {Pick<PlayerData, "verdicts" | "titles">} data
 * @param {string[]} parts
 * @param {string[]} kinds
 */
export function verdictLines({ verdicts, titles }, parts, kinds) {
  return parts.flatMap((part) =>
    kinds.map((each) => {
      const subject = [kinds.length > 1 && titles[each], parts.length > 1 && part]
        .filter(Boolean)
        .join(" of ");
      return verdictLine(verdicts[part]?.[each], subject && `${subject}: `);
    }),
  );
}

/**
 * Text in which names stand between backticks.
 * @param {string} text
 */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? el("code", {}, part) : part));
}
