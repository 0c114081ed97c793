// Choosing a box or features. A live page has them hidden; a saved one gives the command that would.
import { el, present } from "rlxray/dom.js";
import { copyable } from "rlxray/save.js";

/** @import { Look } from "rlxray/frames.js" */
/** @import { PlayerData, ViewData } from "rlxray/payloads.js" */

const CLICK_PIXELS = 5;

/**
 * `attach(canvas, view)` makes a canvas draggable, and `node` shows what came of it.
 * @param {PlayerData} data
 * @param {Look} look
 * @param {() => void} redraw
 * @param {() => void} click
 */
export function selectRegions(data, look, redraw, click) {
  const { sizes } = data;
  const result = el("div");
  const close = el("button", { class: "quiet", onclick: () => result.replaceChildren() }, "Close");
  // It floats, since a film can fill the window.
  const floating = el("div", { class: "region floating", role: "status" }, result, close);
  const hint = "Drag a box on the film to test whether the agent needs that region.";
  const node = el(
    "div",
    {},
    Object.keys(sizes).length > 0 && el("p", { class: "hint drag-hint" }, hint),
    floating,
  );
  /** @param {string} part @param {number[]} region */
  const report = (part, region) => hide(data, part, region, result);

  /** @param {HTMLCanvasElement} canvas @param {ViewData} view */
  const attach = (canvas, { part, area, width, height }) => {
    /** @type {PointerEvent | null} */
    let start = null;
    /** @param {PointerEvent} event */
    const regionTo = (event) => {
      const [pressed, box, size] = [present(start), present(area), sizes[present(part)]];
      // The picture is centred in its canvas, with bars beside or above it.
      const frame = canvas.getBoundingClientRect();
      const zoom = Math.min(frame.width / width, frame.height / height);
      /** @type {(...numbers: number[]) => number[]} */
      const along = (edge, length, whole, low, high, pixels, ...ends) => {
        const [from, to] = ends
          .map(
            (end) => (((end - edge - length / 2) / zoom + whole / 2 - low) / (high - low)) * pixels,
          )
          .sort((a, b) => a - b);
        const first = Math.min(pixels - 1, Math.max(0, Math.round(from)));
        return [first, Math.min(pixels, Math.max(first + 1, Math.round(to)))];
      };
      return [
        ...along(
          frame.top,
          frame.height,
          height,
          box[0],
          box[1],
          size[0],
          pressed.clientY,
          event.clientY,
        ),
        ...along(
          frame.left,
          frame.width,
          width,
          box[2],
          box[3],
          size[1],
          pressed.clientX,
          event.clientX,
        ),
      ];
    };
    /** @param {PointerEvent} event */
    const dragged = (event) =>
      start &&
      area &&
      Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > CLICK_PIXELS;
    canvas.addEventListener("pointerdown", (event) => {
      start = event.button === 0 ? event : null;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!dragged(event)) return;
      look.box = regionTo(event).map((edge, index) => edge / sizes[present(part)][index >> 1]);
      redraw();
    });
    canvas.addEventListener("pointercancel", () => (start = null));
    canvas.addEventListener("pointerup", (event) => {
      if (dragged(event)) report(present(part), regionTo(event));
      else if (start) click();
      start = null;
    });
  };
  return { node, attach };
}

/**
 * @param {Pick<PlayerData, "labels" | "sizes" | "job">} data
 * @param {string} part
 * @param {number[] | string[]} region A box, or the names of features.
 * @param {HTMLElement} result
 */
function hide({ labels, sizes, job }, part, region, result) {
  if (job) return present(globalThis.rlxrayLive).hide(job, part, region, result);
  const box = typeof region[0] === "number";
  const named = box && Object.keys(sizes).length > 1;
  const words = (box ? [region.join(",")] : region).flatMap((each) => ["--hide", String(each)]);
  if (named) words.push("--hide-in", part);
  const inPython = box ? `(${region.join(", ")})` : JSON.stringify(region);
  const [where, command] = labels.arguments
    ? [
        "run this where the agent's files are",
        `rlxray evaluate ${labels.arguments} ${words.map(quoted).join(" ")}`,
      ]
    : [
        "run this in Python, where this agent was made",
        `print(rlxray.hide_region(agent, ${inPython}${named ? `, part=${JSON.stringify(part)}` : ""}))`,
      ];
  const hint = `To score the agent without ${box ? "this box" : "them"}, ${where}.`;
  result.replaceChildren(el("p", { class: "hint" }, hint), copyable(command));
}

/** @param {string} word */
function quoted(word) {
  return /^[\w,.-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/**
 * A choice of features to hide together.
 * @param {string[]} names
 * @param {PlayerData} data
 */
export function hideFeatures(names, data) {
  const result = el("div", { class: "region", role: "status" });
  const boxes = names.map(() => el("input", { type: "checkbox" }));
  const hideChosen = () => {
    const chosen = names.filter((_, index) => boxes[index].checked);
    if (chosen.length) hide(data, "", chosen, result);
    else result.replaceChildren("Tick a feature first.");
  };
  return el(
    "details",
    { class: "hide-features" },
    el("summary", {}, "Hide features, and score the agent without them"),
    el(
      "div",
      { class: "row" },
      names.map((name, index) => el("label", {}, boxes[index], name)),
      el("button", { onclick: hideChosen }, "Hide"),
    ),
    result,
  );
}
