/** @import { Action } from "../types.js" */
import { h, isComposing } from "../dom.js";
import { actionFiles } from "../files/label.js";
import { labelOf, revealHidden } from "../format.js";
import { t } from "../i18n.js";
import { isEditedAsJson, parseLike, toJson, typeOf } from "./values.js";

/** A longer string gets a box of several lines. */
const ONE_LINE = 40;
const MOST_ROWS = 8;

/** @param {unknown} original Decides the kind of control. @param {unknown} value */
function controlFor(original, value) {
  if (typeof original === "boolean") {
    const option = (/** @type {boolean} */ choice) =>
      h("option", { value: String(choice), selected: choice === value && "" }, t(choice ? "yes" : "no"));
    return h("select", {}, option(true), option(false));
  }
  const isJson = isEditedAsJson(original);
  const text = isJson ? toJson(value) : String(value);
  const asTyped = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  if (isJson || text.length > ONE_LINE || text.includes("\n")) {
    const rows = Math.min(MOST_ROWS, text.split("\n").length + Math.ceil(text.length / ONE_LINE));
    return h("textarea", { ...asTyped, rows: String(rows), class: isJson && "code" }, text);
  }
  // A phone's number pad has no minus sign.
  const inputmode = typeof original === "number" && original >= 0 && "decimal";
  return h("input", { ...asTyped, type: "text", inputmode, value: text });
}

/** @param {string} label @param {unknown} original @param {unknown} value */
function fieldFor(label, original, value) {
  const control = controlFor(original, value);
  const caption = isEditedAsJson(original) ? t("asJson", { name: label }) : label;
  return { label, original, control, element: h("label", {}, h("span", {}, caption), control) };
}

/** One control for each argument of an action. */
export class ArgumentsForm {
  /** @type {any} */
  #original;
  /** Empty if the arguments are edited as one JSON value. @type {string[]} */
  #names;
  #fields;

  /** @param {Action} action @param {any} [draft] An earlier edit to go on from. */
  constructor(action, draft) {
    this.#original = "tool" in action ? (action.arguments ?? {}) : { request: action.request };
    const original = this.#original;
    this.#names = typeOf(original) === "object" ? Object.keys(original) : [];
    const start = draft ?? original;
    this.#fields = this.#names.length
      ? this.#names.map((name) => fieldFor(revealHidden(labelOf(name)), original[name], start[name] ?? original[name]))
      : [fieldFor(t("arguments"), original, start)];
    this.element = h("div", { class: "form-fields" }, ...this.#fields.map(({ element }) => element), actionFiles(action));
    // Submitting approves, so a stray Enter must not submit half an edit.
    this.element.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && event.target instanceof HTMLInputElement && !isComposing(event))
        event.preventDefault();
    });
  }

  /**
   * Marks and focuses the first bad value, if there is one.
   * @returns {{problem?: string, edit?: {arguments: unknown}}} Neither, if nothing was changed.
   */
  read() {
    for (const { control } of this.#fields) control.removeAttribute("aria-invalid");
    /** @type {unknown[]} */
    const values = [];
    for (const { label, original, control } of this.#fields) {
      const parsed = parseLike(control.value, original);
      if ("problem" in parsed) {
        control.setAttribute("aria-invalid", "true");
        control.focus();
        return { problem: t(parsed.problem, { name: label }) };
      }
      values.push(parsed.value);
    }
    const named = this.#names.map((name, index) => [name, values[index]]);
    const edited = named.length ? Object.fromEntries(named) : values[0];
    return JSON.stringify(edited) === JSON.stringify(this.#original) ? {} : { edit: { arguments: edited } };
  }
}
