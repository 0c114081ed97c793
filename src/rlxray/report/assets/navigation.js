// The list of subjects, the open view's tabs, and its heading.
import { go } from "rlxray/address.js";
import { el, present } from "rlxray/dom.js";
import { statusBadge } from "rlxray/run_status.js";

/** @import { View } from "rlxray/payloads.js" */

const [subjects, tabs, status] = ["subjects", "tabs", "run-status"].map((id) =>
  present(document.getElementById(id)),
);
const menu = present(document.querySelector("select"));
const heading = present(document.querySelector("h1"));
export const pageTitle = heading.textContent;
/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

menu.addEventListener("change", () => go(`#${menu.value}`, ["smoothing", "outliers"]));

/**
 * @param {View[]} views
 * @param {View} [open]
 * @param {string} [openTab]
 */
export function showNavigation(views, open, openTab) {
  const several = views.length > 1;
  subjects.hidden = menu.hidden = !several;
  heading.textContent = ((several || open?.status) && open?.subject?.name) || pageTitle;
  status.replaceChildren(open?.status ? statusBadge(open.status) : "");
  /** @param {View} view */
  const name = ({ subject }) => subject?.name ?? "Overview";
  setChildren(
    subjects,
    views.map((view) =>
      el(
        "a",
        { href: `#${view.id}`, class: view.tone },
        el("span", {}, name(view)),
        view.status
          ? el("small", { class: view.status.state }, view.status.state)
          : el("small", {}, view.subject?.kind),
      ),
    ),
  );
  setChildren(
    menu,
    views.map((view) => el("option", { value: view.id }, name(view))),
  );
  menu.value = open?.id ?? "";
  const firsts = [...Map.groupBy(open?.sections ?? [], ({ tab }) => tab)];
  setChildren(
    tabs,
    firsts.length > 1 ? firsts.map(([tab, [{ id }]]) => el("a", { href: `#${id}` }, tab)) : [],
  );
  markCurrent(subjects, open ? views.indexOf(open) : -1);
  markCurrent(
    tabs,
    firsts.findIndex(([tab]) => tab === openTab),
  );
}

/**
 * Unchanged children stay, and so keep the focus.
 * @param {Element} parent
 * @param {Element[]} children
 */
function setChildren(parent, children) {
  const text = children.map((child) => child.outerHTML).join("");
  if (shown.get(parent) !== text) parent.replaceChildren(...children);
  shown.set(parent, text);
}

/**
 * @param {Element} list
 * @param {number} current
 */
function markCurrent(list, current) {
  Array.from(list.children).forEach((link, index) => {
    link.ariaCurrent = index === current ? "page" : null;
  });
}
