// Builds the page from the data that Python put in it.
import { el } from "rlxray/dom.js";
import { unpack } from "rlxray/unpack.js";

const root = document.documentElement;

document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

const { sections } = JSON.parse(document.getElementById("data").textContent);
for (const { id, title, lead, module, data } of sections) {
  const body = el("div");
  document.querySelector("nav").append(el("a", { href: `#${id}` }, title));
  document
    .querySelector("main")
    .append(el("section", { id }, el("h2", {}, title), el("p", { class: "lead" }, lead), body));
  try {
    const { render } = await import(`rlxray/sections/${module}.js`);
    await render(body, await unpack(data));
  } catch (error) {
    // One broken section must not take the others with it.
    body.append(el("p", { class: "notice" }, `This section could not be drawn: ${error.message}`));
    reportError(error);
  }
}
root.dataset.ready = "true";
