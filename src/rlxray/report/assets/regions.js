// Dragging a box on the film. A live page has it hidden; a saved one gives the command that would.
import { el } from "rlxray/dom.js";

const CLICK_PIXELS = 5;

/** `attach(canvas, view)` makes a canvas draggable, and `node` shows what came of it. */
export function selectRegions({ sizes, job }, look, redraw, click) {
  const node = el("div", { class: "region", role: "status" });
  if (Object.keys(sizes).length) node.append(el("p", { class: "hint" }, "Drag a box on the film to test whether the agent needs that region."));

  const report = (part, region) => {
    if (job) return globalThis.rlxrayLive.hide(job, part, region, node);
    const named = Object.keys(sizes).length > 1 ? ` --hide-in ${JSON.stringify(part)}` : "";
    node.replaceChildren(el("p", { class: "hint" }, "To hide this box and score the agent, run ",
      el("code", {}, `rlxray evaluate AGENT --hide ${region.join(",")}${named}`), " with your agent in place of AGENT."));
  };

  const attach = (canvas, { part, area, width, height }) => {
    let start = null;
    const regionTo = (event) => {
      // The picture is centred in its canvas, with bars beside or above it.
      const frame = canvas.getBoundingClientRect();
      const zoom = Math.min(frame.width / width, frame.height / height);
      const along = (edge, length, whole, low, high, pixels, ...ends) => {
        const [from, to] = ends.map((end) => (((end - edge - length / 2) / zoom + whole / 2 - low) / (high - low)) * pixels).sort((a, b) => a - b);
        const first = Math.min(pixels - 1, Math.max(0, Math.round(from)));
        return [first, Math.min(pixels, Math.max(first + 1, Math.round(to)))];
      };
      return [
        ...along(frame.top, frame.height, height, area[0], area[1], sizes[part][0], start.clientY, event.clientY),
        ...along(frame.left, frame.width, width, area[2], area[3], sizes[part][1], start.clientX, event.clientX),
      ];
    };
    const dragged = (event) => start && area && Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > CLICK_PIXELS;
    canvas.addEventListener("pointerdown", (event) => {
      start = event.button === 0 ? event : null;
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!dragged(event)) return;
      look.box = regionTo(event).map((edge, index) => edge / sizes[part][index >> 1]);
      redraw();
    });
    canvas.addEventListener("pointercancel", () => (start = null));
    canvas.addEventListener("pointerup", (event) => {
      if (dragged(event)) report(part, regionTo(event));
      else if (start) click();
      start = null;
    });
  };
  return { node, attach };
}
