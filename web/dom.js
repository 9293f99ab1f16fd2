/** @typedef {Node | string | null | undefined | false} Child */

/**
 * Builds an element. Strings become text nodes, never markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | false | ((event: Event) => void)>} [attributes] Functions become listeners.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * @template {HTMLElement} [Kind=HTMLElement]
 * @param {string} id
 */
export function byId(id) {
  return /** @type {Kind} */ (document.getElementById(id));
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Redraws only when `inputs` or the language changed, so that focus and open details survive updates.
 * @param {Element} element
 * @param {unknown} inputs
 * @param {() => Child[]} draw
 */
export function redraw(element, inputs, draw) {
  const signature = JSON.stringify([document.documentElement.lang, inputs]);
  if (drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  const focused = element.contains(document.activeElement) && document.activeElement?.id;
  fill(element, ...draw());
  if (focused) document.getElementById(focused)?.focus();
}

/** A date or an id: a short word with a hyphen and a digit. */
const CODE = /(?<![\w-])(?=[\w-]{0,39}\d)(?=\w{1,39}-\w)([\w-]{3,40})(?![\w-])/;

/** Keeps each date and id in a text on one line. @param {string} text */
export function unbroken(text) {
  return text.split(CODE).map((part, index) => (index % 2 ? h("span", { class: "unbroken" }, part) : part));
}

/**
 * Whether an input method (Telex, VNI) is using this key. Safari ends the composition before it
 * reports the Enter, and tells only through the key code.
 * @param {KeyboardEvent} event
 */
export function isComposing(event) {
  return event.isComposing || event.keyCode === 229;
}
