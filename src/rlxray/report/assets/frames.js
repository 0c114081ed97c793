// Drawing one frame of a view (report/clips.py) with an overlay (report/overlays.py).
import { el, present } from "rlxray/dom.js";
import { pngOf, saveButtons } from "rlxray/save.js";
import { rowOf } from "rlxray/unpack.js";

/** @import { Overlay, PlayerData, ViewData } from "rlxray/payloads.js" */

/**
 * @typedef {object} Look
 * @property {Record<string, number[]>} colours
 * @property {Record<string, number>} fades The opacity of each colour and of `picture`.
 * @property {number[]} [box] Outlined. Its top, bottom, left and right are shares of the area.
 */

/** @type {WeakMap<HTMLCanvasElement, {asked: number, drawn: number}>} */
const latest = new WeakMap();

/**
 * @param {PlayerData} data
 * @returns {Look}
 */
export function lookOf({ colours, opacity }) {
  return { colours, fades: { actor: opacity, critic: opacity, attention: opacity, picture: 1 } };
}

/**
 * A screen that the agent does not see has none.
 * @param {PlayerData} data
 * @param {ViewData | undefined} view
 */
export function overlaysOn({ overlays }, view) {
  return view && view.part !== null ? overlays[view.part] : undefined;
}

/**
 * What the colours of these overlays mean.
 * @param {Pick<PlayerData, "colours" | "meanings">} data
 * @param {{strength: object}[]} overlays
 */
export function colourKey({ colours, meanings }, overlays) {
  const used = new Set(overlays.flatMap(({ strength }) => Object.keys(strength)));
  return el(
    "p",
    { class: "hint row colour-key" },
    Array.from(used, (name) =>
      el("span", {}, el("i", { style: `background: rgb(${colours[name]})` }), meanings[name]),
    ),
  );
}

/**
 * A canvas for each overlay, or one for none. `draw(frame)` redraws them all.
 * @param {ViewData} view
 * @param {Overlay[]} overlays
 * @param {Look} look
 * @param {number} side
 */
export function panes(view, overlays, look, side) {
  const drawn = (overlays.length ? overlays : [null]).map((overlay) => ({
    overlay,
    canvas: el("canvas", {
      class: "film",
      role: "img",
      "aria-label": overlay?.title ?? "The current frame",
    }),
  }));
  const several = drawn.length > 1;
  return {
    node: el(
      "div",
      { class: several ? "heads" : null },
      drawn.map(({ overlay, canvas }) =>
        el(
          "div",
          { class: "pane" },
          el(
            "span",
            { class: several ? "tag" : "label", title: overlay?.title },
            overlay?.title ?? (view.part === null ? "Screen" : view.name),
          ),
          canvas,
          saveButtons(() => `${overlay?.title ?? view.name} frame ${canvas.dataset.frame}`, {
            png: () => pngOf(canvas),
          }),
        ),
      ),
    ),
    /** @param {number} frame */
    draw: (frame) =>
      drawn.forEach(({ overlay, canvas }) =>
        drawFrame(canvas, view, overlay, frame, look, several ? side / 2 : side),
      ),
  };
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {ViewData} view
 * @param {Overlay | null | undefined} overlay
 * @param {number} frame
 * @param {Look} look
 * @param {number} side The least length of the drawing's longer side.
 */
export async function drawFrame(canvas, view, overlay, frame, look, side) {
  const tickets = latest.get(canvas) ?? { asked: 0, drawn: 0 };
  latest.set(canvas, tickets);
  const ticket = ++tickets.asked;
  const picture = await createImageBitmap(
    new Blob([view.pictures.subarray(view.ends[frame], view.ends[frame + 1])]),
  );
  // Pictures can finish decoding out of order.
  if (ticket < tickets.drawn) return picture.close();
  tickets.drawn = ticket;

  const zoom = Math.ceil(side / Math.max(view.width, view.height));
  [canvas.width, canvas.height] = [view.width * zoom, view.height * zoom];
  const pen = present(canvas.getContext("2d"));
  pen.scale(zoom, zoom);
  pen.fillRect(0, 0, view.width, view.height);
  pen.imageSmoothingEnabled = picture.width !== view.width;
  pen.globalAlpha = look.fades.picture;
  pen.drawImage(picture, 0, 0, view.width, view.height);
  picture.close();
  pen.globalAlpha = 1;
  if (view.area) {
    const [top, bottom, left, right] = view.area;
    const [width, height] = [right - left, bottom - top];
    pen.translate(left, top);
    pen.rect(0, 0, width, height);
    pen.clip();
    if (overlay) drawOverlay(pen, overlay, frame, look, width, height);
    if (look.box) {
      const [from, to, start, end] = look.box;
      [pen.strokeStyle, pen.lineWidth] = ["#2f6", side / 180 / zoom];
      pen.strokeRect(start * width, from * height, (end - start) * width, (to - from) * height);
    }
  }
  canvas.dataset.frame = String(frame);
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Overlay} overlay
 * @param {number} frame
 * @param {Look} look
 * @param {number} width
 * @param {number} height
 */
function drawOverlay(
  pen,
  { strength, first_cell: [x, y], cell_size: [across, down] },
  frame,
  look,
  width,
  height,
) {
  const [, rows, columns] = Object.values(strength)[0].shape;
  const heads = Object.keys(strength).map((head) => ({
    grid: rowOf(strength[head], frame),
    colour: look.colours[head],
    fade: look.fades[head] / 255,
  }));
  // One more row and column repeat the last, to reach the far edges.
  const cells = new ImageData(columns + 1, rows + 1);
  for (let i = 0; i <= rows; i++) {
    for (let j = 0; j <= columns; j++) {
      const cell = Math.min(i, rows - 1) * columns + Math.min(j, columns - 1);
      cells.data.set(
        mix(heads.map(({ grid, colour, fade }) => [colour, grid[cell] * fade])),
        4 * (i * (columns + 1) + j),
      );
    }
  }
  const layer = new OffscreenCanvas(cells.width, cells.height);
  present(layer.getContext("2d")).putImageData(cells, 0, 0);
  pen.imageSmoothingEnabled = true;
  pen.drawImage(
    layer,
    (x - across / 2) * width,
    (y - down / 2) * height,
    cells.width * across * width,
    cells.height * down * height,
  );
}

/**
 * RGBA of colours laid together, so that neither hides the other.
 * @param {[number[], number][]} layers
 */
function mix(layers) {
  const weight = layers.reduce((sum, [, alpha]) => sum + alpha, 0) || 1;
  /** @param {number} c */
  const channel = (c) =>
    layers.reduce((sum, [colour, alpha]) => sum + colour[c] * alpha, 0) / weight;
  return [
    channel(0),
    channel(1),
    channel(2),
    255 * (1 - layers.reduce((clear, [, alpha]) => clear * (1 - alpha), 1)),
  ];
}
