import { chartGrid } from "rlxray/charts.js";
import { el, format, percent, present, table } from "rlxray/dom.js";

/** @import { ChartGrid, SweepRow } from "rlxray/payloads.js" */

/** @typedef {Exclude<keyof SweepRow, "curve" | "worked">} Key */
/** @typedef {[key: Key, title: string, show?: (value: number) => string]} Column */

/** @type {Column[]} */
const COLUMNS = [
  ["agent", "Agent"],
  ["environment", "Environment"],
  ["steps", "Steps", format],
  ["mean_return", "Mean return", format],
  ["standard_error", "Standard error", format],
  ["human_normalised", "Human-normalised", percent],
  ["episodes", "Episodes", format],
  ["cut_episodes", "Cut short", format],
  ["faithfulness", "Faithfulness", format],
  ["random_faithfulness", "Of a random map", format],
  ["attention_on_objects", "Attention on objects", (ratio) => `${format(ratio)}×`],
  ["findings", "Findings"],
  ["error", "Error"],
  ["notes", "Notes"],
];

/**
 * @param {HTMLElement} root
 * @param {{rows: SweepRow[]} | {films: SweepRow[]} | ChartGrid} data
 */
export function render(root, data) {
  root.append(
    "rows" in data ? results(data.rows) : "films" in data ? gallery(data.films) : chartGrid(data),
  );
}

/** @param {SweepRow[]} rows */
function results(rows) {
  const columns = COLUMNS.filter(([key]) =>
    rows.some((row) => row[key] || (row[key] === 0 && key !== "cut_episodes")),
  );
  const node = el("div", { class: "results" });
  /** @param {SweepRow} row @param {Column} column */
  const cell = (row, [key, , show]) => {
    if (key === "agent" && row.report) return el("a", { href: row.report }, row.agent);
    if (key === "error") return row.error && el("span", { class: "failure" }, row.error);
    if (key === "notes")
      return row.notes && el("details", {}, el("summary", {}, "Show"), row.notes);
    const value = row[key] ?? "–";
    return show && typeof value === "number" ? show(value) : value;
  };
  /** @param {Key} [by] */
  const draw = (by, sign = 1) => {
    /** @param {Column} column */
    const heading = ([key, title, numeric]) =>
      el(
        "button",
        {
          class: "quiet",
          name: key,
          "aria-pressed": String(key === by),
          onclick: () => draw(key, key === by ? -sign : numeric ? -1 : 1),
        },
        title,
        key === by && (sign > 0 ? " ↑" : " ↓"),
      );
    node.replaceChildren(
      table(
        columns.map(heading),
        (by ? rows.toSorted((a, b) => order(a[by], b[by], sign)) : rows).map((row) =>
          columns.map((column) => cell(row, column)),
        ),
      ),
    );
    if (by)
      [...node.querySelectorAll("button")]
        .find(({ name }) => name === by)
        ?.focus({ preventScroll: true });
  };
  draw();
  return node;
}

/**
 * Empty cells come last, whichever way the column is sorted.
 * @param {SweepRow[Key]} a
 * @param {SweepRow[Key]} b
 * @param {number} sign
 */
function order(a, b, sign) {
  if (a == null || b == null) return Number(a == null) - Number(b == null);
  if (typeof a === "number" && typeof b === "number") return sign * (a - b);
  return sign * String(a).localeCompare(String(b), "en", { numeric: true });
}

/** @param {SweepRow[]} rows */
function gallery(rows) {
  const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
  // Only films in view are loaded, since a browser plays few at once.
  const watcher = new IntersectionObserver((entries) =>
    entries.forEach(({ target, isIntersecting }) => {
      const video = /** @type {HTMLVideoElement} */ (target);
      if (isIntersecting) video.src = present(video.dataset.film);
      else video.removeAttribute("src");
      video.load();
    }),
  );
  return el(
    "div",
    { class: "gallery" },
    rows.map(({ agent, film, report, mean_return: score }) => {
      const video = Object.assign(
        el("video", {
          "data-film": film,
          loop: true,
          autoplay: !still,
          playsinline: true,
          "aria-hidden": "true",
        }),
        { muted: true },
      );
      watcher.observe(video);
      return el(
        "a",
        { href: report },
        video,
        el("b", {}, agent),
        score !== null && el("span", { class: "hint" }, `mean return ${format(score)}`),
      );
    }),
  );
}
