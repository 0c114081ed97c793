import { el, extent, format, percent, table } from "rlxray/dom.js";
import { interval } from "rlxray/estimates.js";

/** @import { Child } from "rlxray/dom.js" */
/** @import { AuditData, FeatureRange, Numbers, PolicyResult } from "rlxray/payloads.js" */

const SHOWN_FEATURES = 24;

/**
 * @param {HTMLElement} root
 * @param {AuditData} data
 */
export function render(root, { prefix, policies, features, notes }) {
  /** @param {string} id @param {string} title @param {string} hint @param {...Child} children */
  const block = (id, title, hint, ...children) =>
    el(
      "div",
      { id: `${prefix}-${id}` },
      el("h3", {}, title),
      el("p", { class: "hint" }, hint),
      children,
    );
  const rest = features.slice(SHOWN_FEATURES);
  const termed = Object.keys(policies[0].reward_terms).length > 0;
  root.append(
    el(
      "div",
      { class: "stack audit" },
      block(
        "returns",
        "Returns and lengths",
        "A policy that does nothing, or that fails at once, should not score best. The bar runs from the lowest return to the highest.",
        policyTable(policies),
      ),
      block(
        "terms",
        "Reward terms",
        termed
          ? "What each term pays in a step, on average. No penalty should dwarf the terms of the task."
          : "None were found. Put each term of the reward in info, as in info['reward_energy'].",
        notes.map((note) => el("p", { class: "notice" }, note)),
        termed && termTable(policies),
      ),
      block(
        "features",
        "Observations",
        "Networks learn best from features of about ±1. The bar shows the values seen, within the declared range if there is one.",
        featureTable(features.slice(0, SHOWN_FEATURES)),
        rest.length > 0 &&
          el("details", {}, el("summary", {}, `${rest.length} more`), featureTable(rest)),
      ),
    ),
  );
}

/** @param {Numbers} values */
function mean(values) {
  return Array.from(values).reduce((sum, value) => sum + value, 0) / values.length;
}

/** @param {PolicyResult[]} policies */
function policyTable(policies) {
  const scale = extent(policies.flatMap(({ returns }) => extent(returns)));
  return table(
    ["Policy", "Episodes", "Mean return", "", "Mean length", "How episodes ended"],
    policies.map(({ name, returns, lengths, endings }) => {
      const [low, high] = extent(returns);
      return [
        name,
        format(returns.length),
        format(mean(returns)),
        Number.isFinite(mean(returns)) && interval({ value: mean(returns), low, high }, scale),
        format(mean(lengths)),
        Object.entries(endings)
          .slice(0, 4)
          .map(([reason, count]) => `${reason} ${percent(count / returns.length)}`)
          .join(", "),
      ];
    }),
  );
}

/** @param {PolicyResult[]} policies */
function termTable(policies) {
  return table(
    ["Term", ...policies.map(({ name }) => name.replace(" at every step", ""))],
    Object.keys(policies[0].reward_terms).map((term) => [
      term,
      ...policies.map(({ reward_terms: paid }) => format(paid[term])),
    ]),
  );
}

/** @param {FeatureRange[]} features */
function featureTable(features) {
  return table(
    ["Feature", "Least", "Median", "Greatest", "", "Declared low", "Declared high"],
    features.map(({ name, least, median, greatest, low, high }) => {
      const bounds = [low, high].map((end) => (end !== null && Math.abs(end) < 1e30 ? end : null));
      return [
        name,
        ...[least, median, greatest].map(format),
        interval(
          { value: median, low: least, high: greatest },
          extent([least, greatest, ...bounds]),
        ),
        ...bounds.map((end) => (end === null ? "none" : format(end))),
      ];
    }),
  );
}
