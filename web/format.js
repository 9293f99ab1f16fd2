import { now } from "./api.js";
import { locale, term } from "./i18n.js";

/** `create_booking` becomes "Create booking". @param {string} name */
export function sentenceCase(name) {
  const words = name.replace(/[_-]+/g, " ").trim() || name;
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** A tool's or field's name for reading. @param {string} name */
export function labelOf(name) {
  return term(name) ?? sentenceCase(name);
}

/** `travel-buddy` becomes "Travel Buddy". @param {string} name */
export function titleOf(name) {
  return term(name) ?? sentenceCase(name).replace(/ \p{Ll}/gu, (start) => start.toUpperCase());
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  return `${(milliseconds / 1000).toLocaleString(locale(), { minimumFractionDigits: 1, maximumFractionDigits: 1 })} s`;
}

/** @param {string} instant @param {Intl.DateTimeFormatOptions} options */
export function dateText(instant, options) {
  const date = new Date(instant);
  return Number.isNaN(date.getTime()) ? "" : date.toLocaleString(locale(), options);
}

/** @param {string} instant */
export function isToday(instant) {
  return new Date(instant).toDateString() === new Date(now()).toDateString();
}

/**
 * A date and a time, with the year unless it is this one.
 * @param {string} instant @param {Intl.DateTimeFormatOptions} [more]
 */
export function moment(instant, more) {
  const year = new Date(instant).getFullYear() === new Date(now()).getFullYear() ? undefined : "numeric";
  return dateText(instant, { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit", ...more });
}

/** A time that the user counts on, so with its weekday and its zone. @param {string} instant */
export function appointment(instant) {
  return moment(instant, { weekday: "short", timeZoneName: "short" });
}

/** @param {number} count */
export function days(count) {
  return count.toLocaleString(locale(), { style: "unit", unit: "day", unitDisplay: "long" });
}

/** @param {number} bytes */
export function fileSize(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes < 999_500) return `${Math.round(bytes / 1000)} kB`;
  return `${(bytes / 1e6).toLocaleString(locale(), { maximumFractionDigits: 1 })} MB`;
}

/** Null unless it is safe to link to. @param {string} address */
export function webAddress(address) {
  const url = URL.parse(address);
  return url && ["http:", "https:"].includes(url.protocol) ? url : null;
}

/** For searching: "Đà Nẵng" matches "da nang". @param {string} text */
export function withoutAccents(text) {
  return text.toLowerCase().normalize("NFD").replace(/\p{M}/gu, "").replaceAll("đ", "d");
}

/**
 * Spells out characters that hide or reorder text, so that what is approved is what was seen.
 * @param {string} text
 */
export function revealHidden(text) {
  return text.replace(/[^\P{Cc}\n\t]|\p{Cf}/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}

/** The object or array that a text holds as JSON, if any. @param {string} text @returns {object | null} */
export function structured(text) {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value : null;
  } catch {
    return null;
  }
}
