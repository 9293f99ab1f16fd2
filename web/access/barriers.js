// What a page says to someone whom the server does not know, or no longer knows.
/** @import { Child } from "../dom.js" */
/** @import { StringName } from "../i18n.js" */
import { brand, logo } from "../brand.js";
import { byId, h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";

/** Takes the place of the whole page. @param {StringName} why @param {Child} [way] @returns {Promise<never>} */
export function turnAway(why, way) {
  const gate = h("main", { class: "gate" }, logo(52), h("h1", {}, brand.title), h("p", {}, t(why)), way);
  byId("starting").replaceWith(gate);
  return new Promise(() => {});
}

/** It is no dialog, and leaves the page only when asked: the user may be typing. @param {StringName} advice @param {() => Child} way */
export function showExpiry(advice, way) {
  const text = h("p", {}, `${t("signInExpired")} ${t(advice)}`);
  redraw(byId("expiry"), advice, () => [h("div", { class: "callout warn" }, icon("alert"), text, way())]);
}

export function hideExpiry() {
  redraw(byId("expiry"), null, () => []);
}
