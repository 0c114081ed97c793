import { el, format, withCode } from "rlxray/dom.js";

/** @import { DiagnosisData, Finding, Outcome } from "rlxray/payloads.js" */

const MARKS = { fired: "Fired", passed: "Passed", skipped: "Not run" };

/**
 * @param {HTMLElement} root
 * @param {DiagnosisData} data
 */
export function render(root, data) {
  const causes = data.findings.filter(({ cause }) => !cause);
  root.append(
    el(
      "div",
      { class: "verdict" },
      causes.map((finding) => card(finding, data)),
      checkList(data.checks),
    ),
  );
}

/**
 * @param {Finding} finding
 * @param {DiagnosisData} data
 * @returns {HTMLElement}
 */
function card(finding, data) {
  const { code, severity, message, advice, steps } = finding;
  const { findings, links, unit } = data;
  const link = links[findings.indexOf(finding)];
  const symptoms = finding.cause ? [] : findings.filter(({ cause }) => cause === code);
  return el(
    "article",
    { class: `finding ${severity}` },
    el(
      "div",
      { class: "row" },
      el("b", { class: "severity" }, severity),
      el("code", {}, code),
      steps && el("span", { class: "hint" }, `${unit} ${format(steps[0])} to ${format(steps[1])}`),
      link && el("a", { href: `#${link}` }, "Show the evidence"),
    ),
    el("p", {}, withCode(message)),
    advice && el("p", { class: "advice" }, el("b", {}, "Try: "), withCode(advice)),
    symptoms.length > 0 &&
      el(
        "details",
        {},
        el("summary", {}, `Likely symptoms: ${symptoms.map((symptom) => symptom.code).join(", ")}`),
        symptoms.map((symptom) => card(symptom, data)),
      ),
  );
}

/** @param {Outcome[]} checks */
function checkList(checks) {
  /** @param {Outcome} check */
  const line = ({ code, status, text, looks_for }) =>
    el(
      "div",
      { class: `check ${status}` },
      el("b", {}, MARKS[status]),
      el("code", {}, code),
      el("span", {}, status === "fired" ? "See above." : withCode(text || looks_for)),
    );
  if (checks.length < 3) return checks.filter(({ status }) => status !== "fired").map(line);
  const counts = Object.entries(MARKS).map(
    ([status, mark]) =>
      `${checks.filter((check) => check.status === status).length} ${mark.toLowerCase()}`,
  );
  return el("details", {}, el("summary", {}, `Checks: ${counts.join(", ")}`), checks.map(line));
}
