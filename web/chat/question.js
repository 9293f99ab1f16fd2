// The parts of a card on which a tool asks the user for something.
/** @import { Form } from "../types.js" */
/** @import { Entry } from "./ledger.js" */
import { questionField } from "../actions/question-fields.js";
import { h } from "../dom.js";
import { revealHidden, titleOf, webAddress } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";

class AnswerForm {
  language = document.documentElement.lang;
  #fields;

  /** @param {string} card Its id. @param {Form["schema"]} schema @param {unknown} draft An answer to go on from. */
  constructor(card, schema, draft) {
    const given = new Map(Object.entries(draft ?? {}));
    const required = Array.isArray(schema?.required) ? schema.required : [];
    this.#fields = Object.entries(schema?.properties ?? {}).map(([name, field], index) => ({
      name,
      ...questionField({
        id: `hint/${card}/${index}`,
        name,
        schema: field ?? {},
        isRequired: required.includes(name),
        start: given.get(name) ?? field?.default,
      }),
    }));
    this.size = this.#fields.length;
    this.element = h("form", { class: "form-fields answer-form" }, ...this.#fields.map(({ element }) => element));
  }

  read() {
    const values = this.#fields.map(({ name, read }) => [name, read()]);
    return Object.fromEntries(values.filter(([, value]) => value !== undefined));
  }
}

/** By card. The controls outlive each drawing of it, with what is typed in them. @type {Map<string, AnswerForm>} */
const forms = new Map();

/** @param {Entry} entry */
export function answerForm({ id, form, draft }) {
  const kept = forms.get(id);
  if (kept?.language === document.documentElement.lang) return kept;
  const fresh = new AnswerForm(id, form?.schema, kept?.read() ?? draft);
  forms.set(id, fresh);
  return fresh;
}

/** @param {Entry} entry */
export function dropAnswerForm({ id }) {
  forms.delete(id);
}

/** Who asks, and what. @param {string} target @param {Form} form */
export function asked(target, { message }) {
  return h(
    "div",
    {},
    h("p", { class: "eyebrow" }, t("asks", { target: revealHidden(titleOf(target)) })),
    h("p", { class: "in-words", dir: "auto" }, revealHidden(message)),
  );
}

/** @param {string} address */
export function linkToOpen(address) {
  const url = webAddress(address);
  if (!url) return [];
  const attributes = { class: "button primary outward", href: url.href, target: "_blank", rel: "noopener noreferrer" };
  return [
    h("a", attributes, icon("globe"), t("openLink", { host: url.host })),
    h("p", { class: "note" }, t("openLinkNote")),
  ];
}
