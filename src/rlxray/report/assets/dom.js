// Building elements. Strings only ever become text, never markup.

/**
 * @param {string} tag
 * @param {Record<string, any>} [attributes] `onclick` and its like add listeners.
 * @param {...any} children Nodes, text or lists of them; null and false are left out.
 * @returns {HTMLElement}
 */
export function el(tag, attributes = {}, ...children) {
  const node = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false && child !== ""));
  return node;
}

/** @param {[string, any][]} entries Those without a value are left out. */
export function facts(entries) {
  const known = entries.filter(([, value]) => value != null);
  return el("dl", { class: "facts" },
    known.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))));
}

/** Three significant figures, and whole numbers in full. @param {number | null} value */
export function format(value) {
  if (value == null || Number.isNaN(value)) return "–";
  const size = Math.abs(value);
  if (size === Infinity) return value > 0 ? "∞" : "−∞";
  const text = size && (size < 1e-3 || size >= 1e12)
    ? value.toExponential(1)
    : value.toLocaleString("en", size >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
  return text.replace(/^-/, "−");
}

export function percent(share) {
  return `${Math.round(100 * share)}%`;
}

/** The lowest and highest finite numbers. @param {Iterable<number>} values */
export function extent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 0];
}

/** @param {any[]} header @param {any[][]} rows */
export function table(header, rows) {
  return el("div", { class: "table" }, el("table", {},
    el("tr", {}, header.map((cell) => el("th", {}, cell))),
    rows.map((row) => el("tr", {}, row.map((cell) => el("td", {}, cell))))));
}

/** A choice among `titles`, or nothing if there is no choice. `choose` gets the index. */
export function menu(label, titles, choose) {
  return titles.length > 1 &&
    el("select", { "aria-label": label, onchange: ({ target }) => choose(target.selectedIndex) }, titles.map((title) => el("option", {}, title)));
}

/** What the trust panel made of a map, if it was tested. */
export function verdictLine(verdict, subject = "") {
  return verdict && el("p", { class: `hint judged ${verdict.level}` }, el("b", {}, verdict.level), ` ${subject}${verdict.text}`);
}

/** A line for each map that is on show: the critic's has a verdict of its own, and so has each part of a Dict. */
export function verdictLines({ verdicts, titles }, parts, kinds) {
  return parts.flatMap((part) => kinds.map((each) => {
    const subject = [kinds.length > 1 && titles[each], parts.length > 1 && part].filter(Boolean).join(" of ");
    return verdictLine(verdicts[part]?.[each], subject && `${subject}: `);
  }));
}
