// Paper gets every tab, in the light theme, with every chart drawn at the paper's width.
import { present } from "rlxray/dom.js";
import { pageTitle } from "rlxray/navigation.js";
import { drawAll, redraw } from "rlxray/plots.js";
import { view } from "rlxray/timeline.js";

const { classList } = document.documentElement;
const heading = present(document.querySelector("h1"));
let onScreen = { scrolled: 0, title: "" };
let dialogOpen = false;

/** @param {boolean} printing */
function setPrinting(printing) {
  if (printing === classList.contains("printing")) return;
  if (!printing) {
    classList.remove("printing");
    heading.textContent = onScreen.title;
    redraw();
    return scrollTo(0, onScreen.scrolled);
  }
  onScreen = { scrolled: scrollY, title: heading.textContent };
  classList.add("printing");
  if (document.querySelector(".view-title")?.checkVisibility()) heading.textContent = pageTitle;
  drawAll(".view:not([hidden]) *");
  // The zoom belongs to the open view alone.
  const { range } = view;
  view.range = null;
  drawAll(".view[hidden] *");
  view.range = range;
}

addEventListener("beforeprint", () => setPrinting((dialogOpen = true)));
addEventListener("afterprint", () => setPrinting((dialogOpen = false)));
// While it lays out the pages, Chromium may say for a moment that it is not printing.
matchMedia("print").addEventListener("change", ({ matches }) => setPrinting(matches || dialogOpen));
