// Builds the page from the data that Python put in it.
import { showSections } from "rlxray/sections.js";

const root = document.documentElement;

document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  document.dispatchEvent(new Event("rlxray-view"));
});

const { sections, live } = JSON.parse(document.getElementById("data").textContent);
if (live) await (await import("rlxray/live.js")).start();
else await showSections(sections);
root.dataset.ready = "true";
