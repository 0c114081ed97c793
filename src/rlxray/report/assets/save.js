// Taking things out of the page: pictures, tables and commands.
import { el, present } from "rlxray/dom.js";

/** @typedef {(string | number | null | undefined)[]} Row */
/** @typedef {() => Blob | string | null | Promise<Blob | string | null>} Maker Gives a file or its URL. */

/**
 * A button for each kind of file, such as "svg".
 * @param {string | (() => string)} name
 * @param {Record<string, Maker>} makers
 */
export function saveButtons(name, makers) {
  /** @param {string} kind */
  const save = async (kind) => {
    const made = present(await makers[kind]());
    const href = typeof made === "string" ? made : URL.createObjectURL(made);
    const stem = (typeof name === "string" ? name : name()).replace(/[^\p{L}\p{N}]+/gu, "-");
    el("a", { href, download: `${stem.toLowerCase().slice(0, 80)}.${kind}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  return el(
    "span",
    { class: "save" },
    Object.keys(makers).map((kind) =>
      el(
        "button",
        {
          class: "quiet",
          "aria-label": `Save as ${kind.toUpperCase()}`,
          onclick: () => save(kind),
        },
        `↓ ${kind.toUpperCase()}`,
      ),
    ),
  );
}

/**
 * Small pictures are enlarged by a whole factor, since viewers would blur them.
 * @param {HTMLCanvasElement | OffscreenCanvas} canvas
 */
export function pngOf(canvas) {
  const zoom = Math.ceil(400 / Math.max(canvas.width, canvas.height));
  const large = new OffscreenCanvas(canvas.width * zoom, canvas.height * zoom);
  const pen = present(large.getContext("2d"));
  pen.imageSmoothingEnabled = false;
  pen.drawImage(canvas, 0, 0, large.width, large.height);
  return large.convertToBlob();
}

/** @param {Row[]} rows */
export function csvOf(rows) {
  /** @param {Row[number]} value */
  const cell = (value) => {
    if (typeof value !== "string") return String(value ?? "");
    // A spreadsheet would run text that begins like a formula.
    return `"${value.replace(/^(?=\s*[=+\-@＝＋－＠]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;
  };
  // The mark at the start tells Excel that this is UTF-8.
  return new Blob(["\ufeff", ...rows.map((row) => `${row.map(cell).join(",")}\r\n`)], {
    type: "text/csv",
  });
}

/** @param {string} text */
export function copyable(text) {
  const code = el("code", {}, text);
  const copy = async () => {
    getSelection()?.selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Press Ctrl-C";
    }
  };
  const button = el("button", { onclick: copy }, "Copy");
  return el("div", { class: "command" }, code, button);
}
