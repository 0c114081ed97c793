import { chartGrid } from "rlxray/charts.js";

/** @import { ChartGrid } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {ChartGrid} data
 */
export function render(root, data) {
  root.append(chartGrid(data));
}
