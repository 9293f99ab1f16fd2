/** @import { Decision } from "../types.js" */
/** @import { Child } from "../dom.js" */
/** @import { Entry } from "./ledger.js" */
import { actionFields, actionTitle, cardFrame, disclosure, expiryNote } from "../actions/card.js";
import { LOOKS, proposal, quotation, statusText } from "../actions/card.js";
import { fields, tidied } from "../actions/fields.js";
import { h } from "../dom.js";
import { revealHidden, structured, titleOf } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { showMarkdown } from "../markdown.js";
import { verdictOf } from "./verdict.js";

/** What one request may hold. */
const MAX_DECISIONS = 32;

/**
 * @typedef {object} Controls
 * @property {string} user
 * @property {boolean} enabled False while a turn runs.
 * @property {(...decisions: Decision[]) => void} decide
 * @property {(entry: Entry) => void} edit
 * @property {(message: string) => void} say
 */

/**
 * @param {{id: string, enabled: boolean, primary?: boolean}} options
 * @param {() => void} act
 * @param {Child[]} label
 */
function button({ id, enabled, primary }, act, ...label) {
  const element = h("button", { id, class: primary ? "button primary" : "button", disabled: !enabled && "" }, ...label);
  // By the second click of a double click, another card may have moved under the pointer.
  element.addEventListener("click", ({ detail }) => detail <= 1 && act());
  return element;
}

/** @param {Entry} entry @param {Controls} controls */
function choices(entry, { enabled, decide, edit }) {
  const { id, status, approval } = entry;
  const no = t(status === "waiting" ? "withdraw" : "decline");
  const decline = button({ id: `decline/${id}`, enabled }, () => decide({ id, approve: false }), no);
  if (status === "waiting") return [decline];
  const approve = () => decide({ id, approve: true });
  return [
    button({ id: `approve/${id}`, enabled, primary: true }, approve, icon("check"), t("approve")),
    approval?.editable && button({ id: `edit/${id}`, enabled }, () => edit(entry), t("edit")),
    decline,
  ];
}

/** @param {Entry} entry @param {Controls} controls */
function question(entry, controls) {
  const { action, approval, status, hasUnsentAnswer } = entry;
  const isAsking = status !== "deciding" && !hasUnsentAnswer;
  const { note, approver, may_repeat, expires_at = "" } = approval ?? {};
  return [
    note && h("p", { class: "callout warn" }, icon("alert"), note),
    ...proposal(action, may_repeat),
    status === "pending" && approver && h("p", {}, t("approverNext", { role: revealHidden(approver) })),
    status === "waiting" && h("p", {}, t("approverNow")),
    hasUnsentAnswer && h("p", { class: "note" }, t("answerUnsent")),
    isAsking && h("div", { class: "buttons" }, ...choices(entry, controls), expiryNote(expires_at)),
  ];
}

/** @param {string} result */
function resultOf(result) {
  const value = structured(result);
  if (value) return fields(tidied(value));
  const prose = h("div", { class: "markdown" });
  showMarkdown(prose, result);
  return prose;
}

/** @param {Entry} entry @param {Controls} controls */
function outcome({ action, status, result, target }, { enabled, say }) {
  const wasSent = status === "done" || status === "answered";
  const sent = disclosure(t(wasSent ? "whatWasSent" : "whatWasAsked"), actionFields(action));
  switch (status) {
    case "done":
      return [result && resultOf(result), sent];
    case "answered":
      return [h("p", { class: "note" }, t("answeredNote")), result && resultOf(result), sent];
    case "failed":
      return [h("p", {}, t("failedNote")), result && h("p", { class: "verbatim note" }, result), sent];
    case "unknown": {
      const check = h(
        "button",
        { class: "button", disabled: !enabled && "", click: () => say(t("checkMessage")) },
        icon("search"),
        t("check"),
      );
      return [
        h("p", {}, t("unknownNote", { target: titleOf(target) })),
        actionFields(action),
        h("div", { class: "buttons" }, check),
      ];
    }
    default:
      return [status !== "closed" && h("p", { class: "note" }, t("nothingSent")), sent];
  }
}

/** An approval, or the receipt that it became. @param {Entry} entry @param {Controls} controls */
export function card(entry, controls) {
  if (["pending", "waiting", "deciding"].includes(entry.status)) return cardFrame(entry, ...question(entry, controls));
  const verdict = verdictOf(entry, controls.user);
  return cardFrame(
    entry,
    verdict && h("p", { class: "note" }, verdict),
    quotation(entry.reason),
    ...outcome(entry, controls),
  );
}

/** @param {Entry[]} entries In the order shown, which is the order of sending. @param {Controls} controls */
export function approveAll(entries, { enabled, decide }) {
  const asking = entries.filter(({ status, hasUnsentAnswer }) => status === "pending" && !hasUnsentAnswer);
  const decisions = asking.map(({ id }) => ({ id, approve: true }));
  if (decisions.length < 2 || decisions.length > MAX_DECISIONS) return null;
  return h(
    "div",
    { class: "buttons" },
    button({ id: "approve-all", enabled, primary: true }, () => decide(...decisions), icon("check"), t("approveAll")),
    h("span", { class: "note" }, t("approveAllNote")),
  );
}

/** Stands for an action whose card is in another reply. @param {Entry} entry */
export function trace(entry) {
  return h(
    "p",
    { class: `trace ${LOOKS[entry.status].tone}` },
    icon("shield"),
    t("askedApproval", { action: actionTitle(entry.action) }),
    h("span", { class: "badge" }, statusText(entry)),
  );
}
