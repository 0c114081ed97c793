import { chartGrid } from "rlxray/charts.js";

export function render(root, data) {
  root.append(chartGrid(data));
}
