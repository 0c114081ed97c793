// What is on screen, as the address holds it: #target?from=0&to=500&frame=12.

const WRITE_MS = 150;

/** A notebook's frame may not change its address, so the page keeps a copy. */
export const address = parsed(location.hash);
let pending = 0;

/** @param {string} hash */
function parsed(hash) {
  const [target, query] = hash.slice(1).split("?");
  return { target, options: new URLSearchParams(query) };
}

/** @param {"pushState" | "replaceState"} how */
function write(how) {
  clearTimeout(pending);
  const query = String(address.options);
  if (location.protocol !== "about:")
    history[how](null, "", `#${address.target}${query && "?"}${query}`);
}

/**
 * Opens a view, a section or a chart.
 * @param {string} hash
 * @param {string[]} [kept] The options that carry over.
 */
export function go(hash, kept = []) {
  write("replaceState");
  const next = parsed(hash);
  for (const [name, value] of address.options)
    if (kept.includes(name)) next.options.set(name, value);
  Object.assign(address, next);
  write("pushState");
  document.dispatchEvent(new Event("rlxray-address"));
}

/**
 * Notes a change that is already on screen. Null removes an option.
 * @param {Record<string, string | number | null>} changes
 */
export function remember(changes, target = address.target) {
  address.target = target;
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) address.options.delete(name);
    else address.options.set(name, String(value));
  }
  // Browsers limit how often the address may change, and a film changes it in every frame.
  clearTimeout(pending);
  pending = setTimeout(() => write("replaceState"), WRITE_MS);
}

/** @param {string} name */
export function numberIn(name) {
  const value = Number(address.options.get(name) || NaN);
  return Number.isFinite(value) ? value : null;
}

addEventListener("popstate", () => {
  clearTimeout(pending);
  Object.assign(address, parsed(location.hash));
  document.dispatchEvent(new Event("rlxray-address"));
});

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const zoom = link.closest("#tabs") ? ["from", "to"] : [];
  go(link.getAttribute("href") ?? "", ["smoothing", "outliers", ...zoom]);
});
