import { el, withCode } from "rlxray/dom.js";

/** @import { AnswerData } from "rlxray/payloads.js" */

/**
 * @param {HTMLElement} root
 * @param {{answers: AnswerData[]}} data
 */
export function render(root, { answers }) {
  const cards = answers.map(({ question, text, link }) =>
    el(
      "div",
      { class: link ? "answer" : "answer untested" },
      el("h3", {}, question),
      el("p", {}, withCode(text)),
      link && el("a", { href: `#${link}` }, "Show the evidence"),
    ),
  );
  root.append(el("div", { class: "answers" }, cards));
}
