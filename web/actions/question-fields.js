// A control for each kind of field that a tool may ask for.
/** @import { FieldSchema } from "../types.js" */
import { h } from "../dom.js";
import { labelOf, revealHidden } from "../format.js";
import { t } from "../i18n.js";

/**
 * @typedef {{value: unknown, title: string}} Choice
 * @typedef {{element: HTMLElement, read: () => unknown}} Field It reads as undefined while it is empty.
 */

const INPUT_TYPES = new Map([
  ["email", "email"],
  ["uri", "url"],
  ["date", "date"],
  ["date-time", "datetime-local"],
]);

// The schema is another server's, and may hold anything.
const textOf = (/** @type {unknown} */ value) => (typeof value === "string" ? revealHidden(value) : "");
const numberOf = (/** @type {unknown} */ value) => typeof value === "number" && String(value);
const listOf = (/** @type {unknown} */ value) => (Array.isArray(value) ? value : []);

/** @param {FieldSchema} schema @returns {Choice[]} */
function choicesOf(schema) {
  if (schema.type === "boolean") return [true, false].map((value) => ({ value, title: t(value ? "yes" : "no") }));
  const of = schema.items ?? schema;
  const plain = listOf(of.enum).map((value, index) => [value, of.enumNames?.[index]]);
  const titled = [...listOf(of.oneOf), ...listOf(of.anyOf)].map((choice) => [choice?.const, choice?.title]);
  return [...plain, ...titled]
    .filter(([value]) => typeof value === "string")
    .map(([value, title]) => ({ value, title: textOf(title) || textOf(value) }));
}

/** An instant on the browser's clock, as `datetime-local` takes it. @param {string} instant */
function localTime(instant) {
  const date = new Date(instant);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 19) ?? "";
}

/** @param {FieldSchema} schema @param {unknown} start @returns {Field} */
function numberBox({ type, minimum, maximum, default: usual }, start) {
  // JavaScript would round a longer whole number.
  const least = typeof minimum === "number" ? Math.ceil(minimum) : Number.MIN_SAFE_INTEGER;
  const limits =
    type === "integer"
      ? { min: String(least), max: numberOf(maximum ?? Number.MAX_SAFE_INTEGER), step: "1" }
      : { min: numberOf(minimum), max: numberOf(maximum), step: "any" };
  const element = h("input", { type: "number", ...limits, value: numberOf(start), placeholder: numberOf(usual) });
  return { element, read: () => (element.value ? element.valueAsNumber : undefined) };
}

/** @param {FieldSchema} schema @param {unknown} start @returns {Field} */
function textBox({ format = "", minLength, maxLength, default: usual }, start) {
  const isInstant = format === "date-time";
  const element = h("input", {
    type: INPUT_TYPES.get(format) ?? "text",
    dir: "auto",
    minlength: numberOf(minLength),
    maxlength: numberOf(maxLength),
    value: typeof start === "string" && (isInstant ? localTime(start) : start),
    // The server takes the default for a box that is left empty.
    placeholder: textOf(usual) || false,
  });
  return { element, read: () => (isInstant ? new Date(element.value).toJSON() : element.value) || undefined };
}

/** @param {Choice[]} choices @param {FieldSchema} schema @param {unknown} start @returns {Field} */
function oneOf(choices, schema, start) {
  const hasDefault = choices.some(({ value }) => value === schema.default);
  const element = h(
    "select",
    {},
    !hasDefault && h("option", { value: "" }, t("choose")),
    ...choices.map(({ value, title }, index) =>
      h("option", { value: String(index), selected: value === start && "" }, title),
    ),
  );
  return { element, read: () => (element.value ? choices[Number(element.value)].value : undefined) };
}

/** @param {Choice[]} choices @param {FieldSchema} schema @param {unknown} start @param {boolean} isRequired */
function severalOf(choices, { minItems, maxItems, default: usual }, start, isRequired) {
  const boxes = choices.map(({ value }) =>
    h("input", { type: "checkbox", checked: listOf(start).includes(value) && "" }),
  );
  const read = () => {
    const chosen = choices.filter((_, index) => boxes[index].checked).map(({ value }) => value);
    // Left out, it would become the default that the user has just cleared.
    return chosen.length || isRequired || listOf(usual).length ? chosen : undefined;
  };
  const check = () => {
    const count = read()?.length ?? NaN;
    const tooFew = typeof minItems === "number" && count < minItems && t("chooseAtLeast", { count: minItems });
    const tooMany = typeof maxItems === "number" && count > maxItems && t("chooseAtMost", { count: maxItems });
    boxes[0]?.setCustomValidity(tooFew || tooMany || "");
  };
  check();
  const labels = choices.map(({ title }, index) => h("label", {}, boxes[index], title));
  return { element: h("div", { class: "ticks", change: check }, ...labels), read };
}

/**
 * @param {{id: string, name: string, schema: FieldSchema, isRequired: boolean, start: unknown}} field
 * @returns {Field}
 */
export function questionField({ id, name, schema, isRequired, start }) {
  const caption = [
    textOf(schema.title) || textOf(labelOf(name)),
    isRequired && h("span", { class: "note" }, ` ${t("required")}`),
  ];
  const description = textOf(schema.description);
  const hint = description && h("p", { id, class: "note", dir: "auto" }, description);
  const choices = choicesOf(schema);
  if (schema.type === "array") {
    const { element, read } = severalOf(choices, schema, start, isRequired);
    const legend = h("legend", {}, ...caption);
    return { element: h("fieldset", { "aria-describedby": Boolean(hint) && id }, legend, element, hint), read };
  }
  const box = schema.type === "number" || schema.type === "integer" ? numberBox : textBox;
  const { element, read } = choices.length ? oneOf(choices, schema, start) : box(schema, start);
  element.toggleAttribute("required", isRequired);
  if (hint) element.setAttribute("aria-describedby", id);
  return { element: h("div", {}, h("label", {}, h("span", {}, ...caption), element), hint), read };
}
