import { h } from "./dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

/** Strokes on a 24 by 24 grid. */
const PATHS = {
  addUser: "M6 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M3 20c.5-3 3-4.8 7-4.8s6.5 1.8 7 4.8M19 8v6M16 11h6",
  agent: "M7 8h10a3 3 0 0 1 3 3v6a3 3 0 0 1-3 3H7a3 3 0 0 1-3-3v-6a3 3 0 0 1 3-3M12 8V4M10.5 4h3M9 13v2M15 13v2",
  alert: "M12 4l9.5 16h-19zM12 10.5v4M12 17.2v.1",
  attach: "M19.5 11.5l-7.3 7.3a4.8 4.8 0 0 1-6.8-6.8l7.6-7.6a3.2 3.2 0 0 1 4.5 4.5L10 16.4a1.6 1.6 0 0 1-2.3-2.3l6.8-6.8",
  bell: "M6 10a6 6 0 1 1 12 0c0 4 1 5.5 2 7H4c1-1.5 2-3 2-7M10 20.5h4",
  camera: "M5 7.5h2.5L9 5h6l1.5 2.5H19a2 2 0 0 1 2 2V17a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V9.5a2 2 0 0 1 2-2M9 13a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
  chat: "M6 5h12a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2h-7l-4 3.5V17H6a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2",
  check: "M5 12.5l4.5 4.5L19 7.5",
  chevron: "M9.5 6l6 6-6 6",
  clock: `${RING}M12 7.5V12l3 2`,
  close: "M6 6l12 12M18 6L6 18",
  copy: "M11 9h7a2 2 0 0 1 2 2v7a2 2 0 0 1-2 2h-7a2 2 0 0 1-2-2v-7a2 2 0 0 1 2-2M15 5.5A1.5 1.5 0 0 0 13.5 4H6a2 2 0 0 0-2 2v7.5A1.5 1.5 0 0 0 5.5 15",
  down: "M12 5v14M6 13l6 6 6-6",
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M5 19.5h14",
  edit: "M4 20l1-4.5L16 4.5l3.5 3.5-11 11zM13.5 7l3.5 3.5",
  file: "M8 3h6l5 5v11a2 2 0 0 1-2 2H8a2 2 0 0 1-2-2V5a2 2 0 0 1 2-2M13.5 3.5v5h5",
  globe: `${RING}M3 12h18M12 3c-5 5-5 13 0 18M12 3c5 5 5 13 0 18`,
  memory: "M8 4h8a2 2 0 0 1 2 2v14.5l-6-4-6 4V6a2 2 0 0 1 2-2",
  menu: "M4 7h16M4 12h16M4 17h10",
  pin: "M9 4h6l-.5 6 3.5 4.5H6L9.5 10zM12 14.5V21",
  plus: "M12 5v14M5 12h14",
  question: `${RING}M9.5 9.7a2.5 2.5 0 1 1 3.6 2.2c-.8.4-1.1.9-1.1 1.7M12 16.7v.1`,
  retry: "M19.5 13a7.5 7.5 0 1 1-2-6.2L20 9.5M20 4.5v5h-5",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  shield: "M12 3l7.5 3v6c0 4.3-3 7.4-7.5 9-4.5-1.6-7.5-4.7-7.5-9V6zM9 12l2.2 2.2L15 10",
  signOut: "M10 4H7a2 2 0 0 0-2 2v12a2 2 0 0 0 2 2h3M10 12h10M16 8l4 4-4 4",
  spinner: "M12 4a8 8 0 1 0 8 8",
  stop: "M7.5 7.5h9v9h-9z",
  theme: "M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5",
  tool: "M13.5 3L5 13.5h6L10.5 21 19 10.5h-6z",
  trash: "M4.5 7h15M9.5 7V4.5h5V7M6.5 7l1 13h9l1-13M10.3 11v5M13.7 11v5",
  up: "M12 19V5M6 11l6-6 6 6",
};

/** @typedef {keyof typeof PATHS} IconName */

/** @param {IconName} name */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}

/** @param {IconName} name @param {string} label @param {() => void} click @param {string} [id] */
export function iconButton(name, label, click, id) {
  const attributes = { type: "button", class: "icon-button", "aria-label": label, title: label };
  return h("button", { ...attributes, id: id ?? false, click }, icon(name));
}

/** Draws the icons that the page's HTML names. */
export function drawPageIcons() {
  for (const element of document.querySelectorAll("[data-icon]")) {
    element.prepend(icon(/** @type {IconName} */ (element.getAttribute("data-icon"))));
  }
}
