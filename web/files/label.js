// How a file is named, wherever it appears.
/** @import { Action } from "../types.js" */
import { h } from "../dom.js";
import { fileSize, revealHidden } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";

/** A name is shown whole, since its end tells what the file is. @param {string} name @param {string} detail */
export function fileLabel(name, detail) {
  return h(
    "span",
    { class: "file-label" },
    h("span", { class: "file-name", dir: "auto" }, revealHidden(name)),
    " ",
    h("span", { class: "note" }, detail),
  );
}

/** Every file that goes with an action. @param {Action} action */
export function actionFiles(action) {
  if ("tool" in action || !action.files?.length) return null;
  const items = action.files.map(({ name, bytes }) =>
    h("li", { class: "file" }, icon("file"), fileLabel(name, fileSize(bytes))),
  );
  return h(
    "div",
    { class: "stack" },
    h("p", { class: "eyebrow" }, t("withFiles")),
    h("ul", { class: "files", "aria-label": t("withFiles") }, ...items),
  );
}
