import { chartGrid } from "rlxray/charts.js";
import { el, format, percent, table } from "rlxray/dom.js";

const COLUMNS = [
  ["agent", "Agent"], ["environment", "Environment"], ["steps", "Steps", format], ["mean_return", "Mean return", format],
  ["standard_error", "Standard error", format], ["human_normalised", "Human-normalised", percent], ["episodes", "Episodes", format], ["cut_episodes", "Cut short", format],
  ["faithfulness", "Faithfulness", format], ["random_faithfulness", "Of a random map", format],
  ["attention_on_objects", "Attention on objects", (ratio) => `${format(ratio)}×`], ["findings", "Findings"], ["error", "Error"], ["notes", "Notes"],
];

export function render(root, data) {
  root.append(data.rows ? results(data.rows) : data.films ? gallery(data.films) : chartGrid(data));
}

function results(rows) {
  const columns = COLUMNS.filter(([key]) => rows.some((row) => row[key] || (row[key] === 0 && key !== "cut_episodes")));
  const node = el("div", { class: "results" });
  const cell = (row, [key, , show]) => {
    if (key === "agent" && row.report) return el("a", { href: row.report }, row.agent);
    if (key === "error") return row.error && el("span", { class: "failure" }, row.error);
    if (key === "notes") return row.notes && el("details", {}, el("summary", {}, "Show"), row.notes);
    return row[key] === null ? "–" : show?.(row[key]) ?? row[key];
  };
  const draw = (by, sign) => {
    const order = (a, b) =>
      (a[by] === null) - (b[by] === null) || sign * (typeof a[by] === "string" ? a[by].localeCompare(b[by], "en", { numeric: true }) : a[by] - b[by]);
    const heading = ([key, title, numeric]) =>
      el("button", { class: "quiet", name: key, "aria-pressed": String(key === by), onclick: () => draw(key, key === by ? -sign : numeric ? -1 : 1) },
        title, key === by && (sign > 0 ? " ↑" : " ↓"));
    node.replaceChildren(table(columns.map(heading), (by ? rows.toSorted(order) : rows).map((row) => columns.map((column) => cell(row, column)))));
    if (by) node.querySelector(`[name=${by}]`).focus({ preventScroll: true });
  };
  draw();
  return node;
}

function gallery(rows) {
  const still = matchMedia("(prefers-reduced-motion: reduce)").matches;
  // Only films in view are loaded, since a browser plays few at once.
  const watcher = new IntersectionObserver((entries) => entries.forEach(({ target, isIntersecting }) => {
    if (isIntersecting) target.src = target.dataset.film;
    else target.removeAttribute("src");
    target.load();
  }));
  return el("div", { class: "gallery" }, rows.map(({ agent, film, report, mean_return: score }) => {
    const video = Object.assign(el("video", { "data-film": film, loop: true, autoplay: !still, playsinline: true, "aria-hidden": "true" }), { muted: true });
    watcher.observe(video);
    return el("a", { href: report }, video, el("b", {}, agent), score !== null && el("span", { class: "hint" }, `mean return ${format(score)}`));
  }));
}
