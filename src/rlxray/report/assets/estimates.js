// A value with its interval (analysis/comparison.py), in words and as a bar.
import { el } from "rlxray/dom.js";

export function written({ value, low, high }, show) {
  return low === null ? show(value) : `${show(value)} (${show(low)} to ${show(high)})`;
}

export function interval({ value, low, high }, [least, most]) {
  const at = (number) => (most > least ? (100 * (number - least)) / (most - least) : 50);
  return el("div", { class: "interval" },
    low !== null && el("i", { style: `left: ${at(low)}%; right: ${100 - at(high)}%` }),
    el("b", { style: `left: ${at(value)}%` }));
}
