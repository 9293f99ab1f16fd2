import { h, unbroken } from "../dom.js";
import { dateText, labelOf, revealHidden } from "../format.js";
import { t, term } from "../i18n.js";

/** Deeper values are shown as JSON. */
const MAX_DEPTH = 2;
/** Longer values get a row of their own. */
const SHORT_VALUE = 24;
const LONG_WORD = /\S{15}/;
const INSTANT = /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/;

/** @param {unknown} value @returns {value is Record<string, unknown>} */
function isRecord(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value) && Object.keys(value).length > 0;
}

/** @param {unknown} value */
function textOf(value) {
  return revealHidden(typeof value === "string" && value ? value : JSON.stringify(value));
}

/** @param {string} name @param {unknown} value @param {number} depth @returns {HTMLElement} */
function field(name, value, depth) {
  const label = h("dt", {}, revealHidden(labelOf(name)));
  if (isRecord(value) && depth < MAX_DEPTH) {
    return h("div", { class: "group" }, label, h("dd", {}, fields(value, depth + 1)));
  }
  const text = textOf(value);
  // People ask for "Saturday"; the weekday lets them check the date at a glance.
  const weekday = /^\d{4}-\d\d-\d\d$/.test(text) && dateText(text, { weekday: "short", timeZone: "UTC" });
  const isWide = text.length > SHORT_VALUE || LONG_WORD.test(text);
  return h("div", { class: isWide && "wide" }, label, h("dd", {}, weekday && `${weekday}, `, ...unbroken(text)));
}

/** Shows a JSON value as labelled fields, leaving nothing out. @param {unknown} value */
export function fields(value, depth = 1) {
  if (!isRecord(value)) return h("p", { class: "verbatim" }, textOf(value));
  return h("dl", { class: "fields" }, ...Object.entries(value).map(([name, inner]) => field(name, inner, depth)));
}

/**
 * Eases a result for reading. Never for an action, which is shown exactly.
 * @param {unknown} value
 * @returns {unknown}
 */
export function tidied(value) {
  if (typeof value === "boolean") return t(value ? "yes" : "no");
  if (typeof value === "string" && INSTANT.test(value))
    return dateText(value, { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" }) || value;
  if (!isRecord(value)) return value;
  const filled = Object.entries(value).filter(([, inner]) => inner !== null && inner !== "");
  // What was made, such as a booking, matters more than the flags beside it.
  filled.sort(([, a], [, b]) => Number(isRecord(b)) - Number(isRecord(a)));
  const eased = (/** @type {string} */ name, /** @type {unknown} */ inner) =>
    (name === "status" && term(String(inner).toLowerCase())) || tidied(inner);
  return Object.fromEntries(filled.map(([name, inner]) => [name, eased(name, inner)]));
}

/** @param {unknown} value */
export function jsonBlock(value) {
  return h("pre", { class: "json", tabindex: "0" }, revealHidden(JSON.stringify(value, null, 2)));
}

/** @param {unknown} input */
export function oneLine(input) {
  if (typeof input !== "object" || input === null) return String(input ?? "");
  return Object.entries(input)
    .map(([name, value]) => `${term(name) ?? name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
    .join(" · ");
}
