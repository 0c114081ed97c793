// The one position in time that the film, the overlays and the traces share, and its controls.
import { numberIn, remember } from "rlxray/address.js";
import { el } from "rlxray/dom.js";

export class Playhead {
  frame = 0;
  playing = false;
  speed = 1;
  /** @type {number[]} The first frame of each episode after the first. */
  restarts = [];
  /** @type {((frame: number) => void)[]} */
  #listeners = [];
  #request = 0;

  /** @param {number} frames @param {number} rate Frames a second at normal speed. */
  constructor(frames, rate) {
    this.frames = frames;
    this.rate = rate;
  }

  /**
   * Calls `listener(frame)` now and at every change.
   * @param {(frame: number) => void} listener
   */
  watch(listener) {
    this.#listeners.push(listener);
    listener(this.frame);
  }

  /** @param {number} frame */
  seek(frame) {
    this.frame = Math.max(0, Math.min(this.frames - 1, Math.round(frame)));
    for (const listener of this.#listeners) listener(this.frame);
  }

  /**
   * Pauses, and goes to `frame`.
   * @param {number} frame
   */
  stopAt(frame) {
    this.playing = false;
    cancelAnimationFrame(this.#request);
    this.seek(frame);
  }

  toggle() {
    if (this.playing) return this.stopAt(this.frame);
    this.playing = true;
    this.seek(this.frame === this.frames - 1 ? 0 : this.frame);
    /** @type {number | null} */
    let before = null;
    let owed = 0;
    /** @param {number} now */
    const tick = (now) => {
      owed += (Math.min(now - (before ?? now), 250) / 1000) * this.rate * this.speed;
      before = now;
      if (this.frame + owed >= this.frames - 1) return this.stopAt(this.frames - 1);
      if (owed >= 1) this.seek(this.frame + Math.floor(owed));
      owed %= 1;
      this.#request = requestAnimationFrame(tick);
    };
    this.#request = requestAnimationFrame(tick);
  }
}

/**
 * Play and step buttons, the scrubber and the speed.
 * @param {Playhead} playhead
 */
export function transport(playhead) {
  /** @param {number} by @param {string} label @param {string} text */
  const step = (by, label, text) =>
    el(
      "button",
      { "aria-label": label, onclick: () => playhead.stopAt(playhead.frame + by) },
      text,
    );
  const play = el("button", { class: "primary play", onclick: () => playhead.toggle() });
  /** @type {HTMLInputElement} */
  const scrubber = el("input", {
    type: "range",
    min: 0,
    max: playhead.frames - 1,
    value: 0,
    class: "scrubber",
    "aria-label": "Frame",
    oninput: () => playhead.stopAt(scrubber.valueAsNumber),
  });
  const place = el("span", { class: "place number hint" });
  /** @type {HTMLSelectElement} */
  const speed = el(
    "select",
    { "aria-label": "Speed", onchange: () => (playhead.speed = Number(speed.value)) },
    [0.1, 0.25, 0.5, 1, 2, 4].map((value) =>
      el("option", { value, selected: value === 1 }, `${value}×`),
    ),
  );
  playhead.watch((frame) => {
    play.textContent = playhead.playing ? "Pause" : "Play";
    scrubber.value = String(frame);
    place.textContent = `frame ${frame} / ${playhead.frames - 1}`;
  });
  const node = el(
    "div",
    { class: "row transport" },
    play,
    step(-1, "Previous frame", "‹"),
    step(1, "Next frame", "›"),
    scrubber,
    place,
    speed,
  );
  playhead.watch((frame) => node.checkVisibility() && remember({ frame }));
  document.addEventListener("rlxray-arrived", () => {
    const frame = node.checkVisibility() ? numberIn("frame") : null;
    if (frame !== null || playhead.playing) playhead.stopAt(frame ?? playhead.frame);
  });
  return node;
}

/**
 * Keys that act while the film or its controls are in sight. Returns a line that lists them.
 * @param {HTMLElement} root
 * @param {Playhead} playhead
 * @param {Record<string, () => void>} [more]
 * @param {string[][]} [moreHelp]
 */
export function bindKeys(root, playhead, more = {}, moreHelp = []) {
  /** @type {Partial<Record<string, (event: KeyboardEvent) => void>>} */
  const actions = {
    " ": () => playhead.toggle(),
    ArrowLeft: (event) => playhead.stopAt(playhead.frame - (event.shiftKey ? 10 : 1)),
    ArrowRight: (event) => playhead.stopAt(playhead.frame + (event.shiftKey ? 10 : 1)),
    Home: () => playhead.stopAt(0),
    End: () => playhead.stopAt(Infinity),
    ...more,
  };
  document.addEventListener("keydown", (event) => {
    const { target, key } = event;
    const action = actions[key.length === 1 ? key.toLowerCase() : key];
    if (!(action && target instanceof Element) || event.defaultPrevented) return;
    // A focused control keeps the keys that it uses itself.
    const taken =
      target.matches("select, [type=number], [type=search]") ||
      (key === " " && target.matches("button:not(.moment), summary, [type=checkbox]")) ||
      (key.length > 1 && target.matches("[type=range]:not(.scrubber)"));
    if (taken || event.ctrlKey || event.metaKey || event.altKey) return;
    if (![...root.querySelectorAll(".film, .transport, .plot")].some(inSight)) return;
    event.preventDefault();
    action(event);
  });
  return el(
    "p",
    { class: "hint row keys" },
    [["Space", "play"], ["← →", "step (Shift: ten)"], ...moreHelp].map(([key, does]) =>
      el("span", {}, el("kbd", {}, key), ` ${does}`),
    ),
  );
}

/** @param {Element} node */
function inSight(node) {
  const { top, bottom } = node.getBoundingClientRect();
  const bar = document.querySelector(".bar")?.clientHeight ?? 0;
  return bottom > bar && top < innerHeight;
}
