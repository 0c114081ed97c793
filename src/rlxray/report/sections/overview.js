import { el, withCode } from "rlxray/dom.js";
import { statusBadge } from "rlxray/run_status.js";

/** @import { CardData, Conclusion, OverviewData } from "rlxray/payloads.js" */

const MOST_WITHOUT_SEARCH = 8;
let query = "";

/**
 * @param {HTMLElement} root
 * @param {Partial<OverviewData>} data An introduction has only its lead.
 */
export function render(root, { conclusions = [], cards = [] }) {
  if (!cards.length) return;
  const nodes = cards.map(card);
  const filter = () => {
    query = search.value;
    for (const node of nodes)
      node.hidden = !node.textContent.toLowerCase().includes(query.toLowerCase());
  };
  const hint = "Search by name or finding";
  const search = el("input", { type: "search", placeholder: hint, value: query, oninput: filter });
  search.ariaLabel = hint;
  filter();
  root.append(
    el(
      "div",
      { class: `stack cards ${cards.length > MOST_WITHOUT_SEARCH ? "many" : ""}` },
      conclusions.length > 0 && el("div", { class: "card" }, conclusions.map(sentence)),
      (cards.length > MOST_WITHOUT_SEARCH || Boolean(query)) && search,
      nodes,
    ),
  );
}

/** @param {CardData} data */
function card({ subject: { id, name, kind, environment }, status, conclusions }) {
  return el(
    "article",
    { class: "card" },
    el(
      "div",
      { class: "row" },
      el("h3", {}, el("a", { href: `#${id}` }, name)),
      el("span", { class: "hint" }, environment ? `${kind} on ${environment}` : kind),
      status && statusBadge(status),
    ),
    conclusions.map(sentence),
  );
}

/** @param {Conclusion} conclusion */
function sentence({ heading, text, link, tone }) {
  return el(
    "div",
    { class: `conclusion ${tone}` },
    el("b", {}, heading),
    el("span", {}, withCode(text), link && [" ", el("a", { href: `#${link}` }, "Evidence")]),
  );
}
