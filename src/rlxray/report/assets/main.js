// Builds the page from the data that Python put in it.
import { present } from "rlxray/dom.js";
import { showViews } from "rlxray/views.js";
import "rlxray/print.js";

/** @import { PageData } from "rlxray/payloads.js" */

const root = document.documentElement;

present(document.getElementById("theme")).addEventListener("click", () => {
  const dark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  document.dispatchEvent(new Event("rlxray-view"));
});

/** @type {PageData} */
const { views, live } = JSON.parse(present(document.getElementById("data")).textContent);
if (live) await (await import("rlxray/live.js")).start();
else await showViews(present(views));
root.dataset.ready = "true";
