import { el, format, withCode } from "rlxray/dom.js";

/** @import { DiagnosisData, Finding, Outcome } from "rlxray/payloads.js" */

const SHOWN = 4;
const MARKS = { fired: "Fired", passed: "Passed", skipped: "Not run" };

/**
 * @param {HTMLElement} root
 * @param {{groups: DiagnosisData[]}} data
 */
export function render(root, { groups }) {
  /** @param {DiagnosisData} diagnosis */
  const block = ({ subject, verdict, findings, checks, charts, unit }) =>
    el(
      "div",
      { class: "verdict" },
      groups.length > 1 && el("h3", {}, `${subject}: ${verdict}`),
      findings
        .filter(({ cause }) => !cause)
        .map((finding) =>
          card(
            finding,
            findings.filter(({ cause }) => cause === finding.code),
            charts,
            unit,
          ),
        ),
      checkList(checks),
    );
  const rest = groups.slice(SHOWN);
  root.append(
    el(
      "div",
      { class: "stack" },
      groups.slice(0, SHOWN).map(block),
      rest.length > 0 &&
        el(
          "details",
          {},
          el("summary", {}, `${rest.length} more`),
          el("div", { class: "stack" }, rest.map(block)),
        ),
    ),
  );
}

/**
 * @param {Finding} finding
 * @param {Finding[]} symptoms
 * @param {string | null} charts
 * @param {string} unit
 * @returns {HTMLElement}
 */
function card({ code, severity, message, advice, steps, chart }, symptoms, charts, unit) {
  return el(
    "article",
    { class: `finding ${severity}` },
    el(
      "div",
      { class: "row" },
      el("b", { class: "severity" }, severity),
      el("code", {}, code),
      steps && el("span", { class: "hint" }, `${unit} ${format(steps[0])} to ${format(steps[1])}`),
      chart && charts !== null && el("a", { href: `#${charts}${chart}` }, "Show the evidence"),
    ),
    el("p", {}, withCode(message)),
    advice && el("p", { class: "advice" }, el("b", {}, "Try: "), withCode(advice)),
    symptoms.length > 0 &&
      el(
        "details",
        {},
        el("summary", {}, `Likely symptoms: ${symptoms.map((symptom) => symptom.code).join(", ")}`),
        symptoms.map((symptom) => card(symptom, [], charts, unit)),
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
