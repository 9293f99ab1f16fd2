// Turns an argument into text to edit, and the text back into a value of the same JSON type.
import { revealHidden } from "../format.js";

/** @typedef {"string" | "number" | "boolean" | "array" | "object" | "null"} JsonType */

/** @param {unknown} value */
export function typeOf(value) {
  return /** @type {JsonType} */ (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
}

/** A string with hidden characters is edited as JSON too, which can spell them out. @param {unknown} value */
export function isEditedAsJson(value) {
  return typeof value === "string" ? revealHidden(value) !== value : typeof value === "object";
}

/** @param {unknown} value */
export function toJson(value) {
  const escape = (/** @type {string} */ unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value, null, 2).replace(/[^\P{Cc}\n]|\p{Cf}/gu, (hidden) => hidden.replace(/./gs, escape));
}

/**
 * JavaScript rounds a long whole number, which would turn one id into another.
 * @param {unknown} value
 * @returns {boolean}
 */
function isExact(value) {
  if (typeof value === "number") return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
  return typeof value !== "object" || value === null || Object.values(value).every(isExact);
}

/**
 * @param {string} text
 * @param {unknown} original Gives the type. A null may become anything.
 * @returns {{value: unknown} | {problem: `bad_${JsonType}` | "tooManyDigits"}}
 */
export function parseLike(text, original) {
  const type = typeOf(original);
  if (type === "string" && !isEditedAsJson(original)) return { value: text };
  try {
    const value = JSON.parse(text);
    if (type !== "null" && typeOf(value) !== type) return { problem: `bad_${type}` };
    return isExact(value) ? { value } : { problem: "tooManyDigits" };
  } catch {
    return { problem: `bad_${type}` };
  }
}
