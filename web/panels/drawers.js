// On narrow screens the side columns slide over the chat. layout.css decides when.
import { byId } from "../dom.js";

const PANELS = ["sidebar", "memory"];

/** @type {string | null} */
let opened = null;

/** @param {string | null} name */
function show(name) {
  opened = name;
  byId("scrim").hidden = !name;
  byId("chat").inert = Boolean(name);
  for (const panel of PANELS) {
    byId(panel).classList.toggle("open", panel === name);
    byId(panel).inert = Boolean(name) && panel !== name;
    byId(`open-${panel}`).setAttribute("aria-expanded", String(panel === name));
  }
}

/** @param {string} name */
function isDrawer(name) {
  return getComputedStyle(byId(name)).position === "fixed";
}

/** Does nothing where the panel is a column. @param {string} name */
export function openDrawer(name) {
  if (!isDrawer(name)) return;
  show(name);
  /** @type {HTMLElement | null} */ (byId(name).querySelector(".close-drawer"))?.focus();
}

export function closeDrawer() {
  if (!opened) return;
  const opener = byId(`open-${opened}`);
  show(null);
  opener.focus();
}

for (const panel of PANELS) {
  byId(`open-${panel}`).addEventListener("click", () => openDrawer(panel));
  byId(panel).querySelector(".close-drawer")?.addEventListener("click", closeDrawer);
}
byId("scrim").addEventListener("click", closeDrawer);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !document.querySelector("dialog[open]")) closeDrawer();
});
addEventListener("resize", () => {
  if (opened && !isDrawer(opened)) closeDrawer();
});
