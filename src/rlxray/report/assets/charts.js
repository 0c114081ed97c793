// The cards of report/downsample.py's charts: a title, a menu, a legend, a plot and its files.
import { address, remember } from "rlxray/address.js";
import { figureOf, rowsOf } from "rlxray/chart_figure.js";
import { el, present } from "rlxray/dom.js";
import { legend } from "rlxray/legend.js";
import { pictureMakers, plot, redraw } from "rlxray/plots.js";
import { csvOf, saveButtons } from "rlxray/save.js";
import { setView } from "rlxray/timeline.js";

/** @import { ChartGrid, DrawnChart, RunData } from "rlxray/payloads.js" */
/** @import { Handlers } from "rlxray/plots.js" */

/** @typedef {ChartGrid & Partial<RunData>} Context Only a run's grid has the rest. */
/** @typedef {{choice: string | null, off: Set<string>}} Choices */

const MOST_WITHOUT_SEARCH = 12;
const WIDE = /^(return|evidence-|reward$|scalars$|terms$)/;

/** @type {Map<string, Choices>} They outlive the cards, which a live page makes anew. */
const choices = new Map();

/** @param {Context} context */
export function chartGrid(context) {
  return el(
    "div",
    { class: "charts" },
    context.charts.map((chart, index) => card(chart, index, context)),
  );
}

/**
 * @param {DrawnChart} chart
 * @param {number} index
 * @param {Context} context
 */
function card(chart, index, context) {
  const id = `${context.prefix}-${chart.id || index}`;
  const wide = WIDE.test(chart.id) || context.charts.length === 1;
  const [node, heading] = [el("figure", { id, class: wide && "wide" }), el("h3", {}, chart.title)];
  if (!chart.lines.length) {
    node.append(heading, el("p", { class: "notice" }, chart.missing));
    return node;
  }
  const options = [...new Set(chart.lines.flatMap(({ choice }) => choice ?? []))];
  const chosen = choices.get(id) ?? { choice: address.options.get(id), off: new Set() };
  choices.set(id, chosen);
  if (!options.some((option) => option === chosen.choice)) chosen.choice = options.at(0) ?? null;
  const offered = () => chart.lines.filter(({ choice }) => !choice || choice === chosen.choice);
  const shown = () => offered().filter(({ name }) => !chosen.off.has(name));
  const keys = el("div");
  const showKeys = () => keys.replaceChildren(legend(offered(), chosen.off, () => redraw(id)));
  /** @param {string} choice */
  const choose = (choice) => {
    chosen.choice = choice;
    remember({ [id]: choice });
    showKeys();
    redraw(id);
  };
  showKeys();
  const title = () => [chart.title, chosen.choice].filter(Boolean).join(": ");
  const playable = chart.id === "return" && context.playable && globalThis.rlxrayLive;
  /** @type {Handlers} */
  const handlers = {
    plotly_relayout: (change) => {
      if (chart.x_label !== null) return;
      if ("xaxis.range[0]" in change)
        setView({ range: [change["xaxis.range[0]"], change["xaxis.range[1]"]] });
      else if (change["xaxis.autorange"]) setView({ range: null });
    },
    plotly_click: ({ points }) =>
      chart.id === "return" && globalThis.rlxrayLive?.explain(present(context.run), points[0].x),
  };
  node.append(
    el(
      "div",
      { class: "row spread" },
      heading,
      saveButtons(title, {
        ...pictureMakers(id, title),
        csv: () => csvOf(rowsOf(shown(), chart.x_label ?? context.unit, chart.y_label)),
      }),
    ),
    el(
      "p",
      { class: "hint" },
      chart.lead,
      wide && chart.lines[0].style === "noisy" && " Pale is as logged, and strong is smoothed.",
      context.shaded?.[chart.id]?.length && !chart.right_label
        ? " The shade marks a finding's steps."
        : "",
      playable && el("b", {}, " Click a point to watch the agent there."),
    ),
    options.length ? chooser(chart.title, options, chosen.choice, choose) : "",
    keys,
    plot(id, () => figureOf(chart, shown(), context), handlers),
  );
  return node;
}

/**
 * A menu, with a search if it is long.
 * @param {string} label
 * @param {string[]} options
 * @param {string | null} current
 * @param {(choice: string) => void} choose
 */
function chooser(label, options, current, choose) {
  const menu = el("select", {
    "aria-label": label,
    onchange: ({ target }) => choose(target.value),
  });
  const count = el("span", { class: "hint" });
  /** @param {string[]} some */
  const offer = (some) => menu.replaceChildren(...some.map((value) => new Option(value, value)));
  const find = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = options.filter((each) =>
      words.every((word) => each.toLowerCase().includes(word)),
    );
    count.textContent = `${found.length} of ${options.length} match`;
    if (!found.length) return;
    offer(found);
    choose(found[0]);
  };
  const search = el("input", { type: "search", placeholder: "Search", oninput: find });
  search.ariaLabel = `Search in ${label}`;
  offer(options);
  menu.value = current ?? "";
  return el(
    "div",
    { class: "row chooser" },
    options.length > MOST_WITHOUT_SEARCH && search,
    menu,
    count,
  );
}
