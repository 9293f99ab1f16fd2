import { byId, h } from "./dom.js";
import { device } from "./storage.js";
import { en } from "./strings/en.js";
import { guestEn, guestVi } from "./strings/guest.js";
import { vi } from "./strings/vi.js";
import { viTerms } from "./strings/vi-terms.js";

/** @typedef {keyof typeof en} StringName */

let language = chosenLanguage() ?? (navigator.language.startsWith("vi") ? "vi" : "en");

let strings = { en, vi };

export function speakToGuests() {
  strings = { en: { ...en, ...guestEn }, vi: { ...vi, ...guestVi } };
}

/** Null while the page follows the browser. @returns {string | null} */
export function chosenLanguage() {
  return device.get("language");
}

/** The browser's own region decides how dates look, when it speaks the page's language. */
export function locale() {
  return navigator.languages.find((tag) => /^[a-z]{2}-[A-Z]{2}$/.test(tag) && tag.startsWith(language)) ?? language;
}

/** @param {StringName} name @param {Record<string, string | number>} [values] */
export function t(name, values = {}) {
  return strings[language === "vi" ? "vi" : "en"][name].replace(/\{(\w+)\}/g, (_, key) => String(values[key]));
}

/** Translates a common name of a tool, a field or an agent. @param {string} name */
export function term(name) {
  return language === "vi" && Object.hasOwn(viTerms, name) ? viTerms[name] : undefined;
}

export function toggleLanguage() {
  language = language === "vi" ? "en" : "vi";
  device.set("language", language);
  translatePage();
}

/** Fills in the strings that the page's HTML names. */
export function translatePage() {
  document.documentElement.lang = language;
  /** @param {string} marker @param {(element: Element, text: string) => void} apply */
  const each = (marker, apply) => {
    for (const element of document.querySelectorAll(`[${marker}]`)) {
      apply(element, t(/** @type {StringName} */ (element.getAttribute(marker))));
    }
  };
  each("data-text", (element, text) => {
    (element.querySelector("span") ?? element.appendChild(h("span"))).textContent = text;
  });
  each("data-placeholder", (element, text) => element.setAttribute("placeholder", text));
  each("data-label", (element, text) => element.setAttribute("aria-label", text));
  each("data-tip", (element, text) => {
    element.setAttribute("aria-label", text);
    element.setAttribute("title", text);
  });
  const other = language === "vi" ? { lang: "en", textContent: "English" } : { lang: "vi", textContent: "Tiếng Việt" };
  Object.assign(byId("other-language"), other);
}
