/** @import { Child } from "./dom.js" */
import { h, isComposing } from "./dom.js";
import { t } from "./i18n.js";
import { explain, toast } from "./notices.js";

/**
 * @typedef {{label: string, kind: "line" | "secret" | "paragraph", value?: string}} Field
 * @typedef {object} Question
 * @property {string} title
 * @property {string} [text]
 * @property {Field} [field]
 * @property {Child[]} [content] In place of a field: controls that `submit` reads itself.
 * @property {string} [confirm] The button's label. Without it, the dialog can only be closed.
 * @property {boolean} [destructive]
 * @property {boolean} [required] It cannot be dismissed.
 * @property {(value: string) => Promise<string | void>} [submit] Returns a complaint to stay open.
 */

let opened = 0;

/** @param {Field} field */
function control({ kind, value = "" }) {
  const common = { required: "", autofocus: "" };
  if (kind === "paragraph") return h("textarea", { ...common, rows: "3", maxlength: "2000" }, value);
  const type = kind === "secret" ? "password" : "text";
  return h("input", { ...common, type, value, autocomplete: "off", autocapitalize: "off", spellcheck: "false" });
}

/**
 * Shows a modal form.
 * @param {Question} question
 * @returns {Promise<boolean>} Whether it was submitted. A submission outlasts the dialog, and is waited for.
 */
export function ask({ title, text, field, content, confirm, destructive, required, submit }) {
  const titleId = `dialog-${++opened}`;
  const input = field && control(field);
  const complaint = h("p", { class: "complaint", role: "alert" });
  const button = h("button", { class: `button ${destructive ? "danger" : "primary"}` }, confirm);
  const close = () => dialog.close();
  const cancel = h("button", { type: "button", class: "button", click: close }, t(confirm ? "cancel" : "close"));
  const form = h(
    "form",
    {},
    // With the focus on a control, a phone's keyboard would cover the content before it is read.
    h("h2", { id: titleId, ...(content && { tabindex: "-1", autofocus: "" }) }, title),
    text && h("p", {}, text),
    field && h("label", {}, h("span", {}, field.label), input),
    ...(content ?? []),
    complaint,
    h("div", { class: "buttons" }, !required && cancel, confirm && button),
  );
  const dialog = h("dialog", { "aria-labelledby": titleId }, form);

  // The dialog may open with this button under the second click of a double click.
  button.addEventListener("click", (event) => event.detail > 1 && event.preventDefault());
  const attempt = async () => {
    // What was sent cannot be called back, so Cancel would be a lie.
    button.setAttribute("aria-disabled", "true");
    cancel.disabled = true;
    const problem = await submit?.(input?.value.trim() ?? "").catch(explain);
    button.removeAttribute("aria-disabled");
    cancel.disabled = false;
    if (!problem) return true;
    if (!dialog.open) toast(problem);
    complaint.textContent = problem;
    input?.select();
    return false;
  };
  let submitted = Promise.resolve(false);
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (!submit || button.hasAttribute("aria-disabled")) return;
    submitted = attempt();
    if (await submitted) dialog.close("submitted");
  });
  form.addEventListener("keydown", (event) => {
    if (event.target !== input || event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
    event.preventDefault();
    form.requestSubmit();
  });

  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      // Browsers let Escape close any dialog in the end, so a required one opens again.
      if (required && dialog.returnValue !== "submitted") return dialog.showModal();
      dialog.remove();
      resolve(submitted);
    });
  });
}
