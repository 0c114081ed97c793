// Paper gets every tab, in the light theme, with every chart drawn at the paper's width.
import { drawAll, redraw } from "rlxray/plots.js";

const { classList } = document.documentElement;
/** @type {number | null} */
let scrolled = null;

/** @param {boolean} printing */
function setPrinting(printing) {
  if (printing === classList.contains("printing")) return;
  if (printing) scrolled = scrollY;
  classList.toggle("printing", printing);
  if (printing) return drawAll();
  redraw();
  scrollTo(0, scrolled ?? 0);
}

addEventListener("beforeprint", () => setPrinting(true));
addEventListener("afterprint", () => setPrinting(false));
matchMedia("print").addEventListener("change", ({ matches }) => setPrinting(matches));
