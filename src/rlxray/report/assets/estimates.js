// A value with its interval (_internal/statistics.py), in words and as a bar.
import { el } from "rlxray/dom.js";

/** @import { Estimate, Float } from "rlxray/payloads.js" */

/**
 * @param {Estimate} estimate
 * @param {(value: Float) => string} show
 */
export function written({ value, low, high }, show) {
  return low === null ? show(value) : `${show(value)} (${show(low)} to ${show(high)})`;
}

/**
 * @param {Estimate} estimate
 * @param {[number, number]} scale
 */
export function interval({ value, low, high }, [least, most]) {
  /** @param {number} number */
  const at = (number) => (most > least ? (100 * (number - least)) / (most - least) : 50);
  return el(
    "div",
    { class: "interval" },
    low !== null &&
      high !== null &&
      el("i", { style: `left: ${at(low)}%; right: ${100 - at(high)}%` }),
    value !== null && el("b", { style: `left: ${at(value)}%` }),
  );
}
