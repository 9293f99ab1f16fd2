/** @import { Decision, Form } from "../types.js" */
/** @import { Child } from "../dom.js" */
/** @import { Entry } from "./ledger.js" */
import { actionFields, actionTitle, cardFrame, disclosure, expiryNote } from "../actions/card.js";
import { LOOKS, proposal, quotation, sendTime, statusText } from "../actions/card.js";
import { fields, jsonBlock, tidied } from "../actions/fields.js";
import { h } from "../dom.js";
import { moment, revealHidden, structured, titleOf } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { showMarkdown } from "../markdown.js";
import { isOpen } from "./ledger.js";
import { answerForm, asked, dropAnswerForm, linkToOpen } from "./question.js";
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
  const no = t(status === "pending" ? "decline" : "withdraw");
  const decline = button({ id: `decline/${id}`, enabled }, () => decide({ id, approve: false }), no);
  if (status !== "pending") return [decline];
  const approve = () => decide({ id, approve: true });
  return [
    button({ id: `approve/${id}`, enabled, primary: true }, approve, icon("check"), t("approve")),
    approval?.editable && button({ id: `edit/${id}`, enabled }, () => edit(entry), t("edit")),
    decline,
  ];
}

/** @param {Entry} entry @param {Controls} controls */
function approvalBody(entry, controls) {
  const { action, approval, status, hasUnsentAnswer } = entry;
  const isAsking = isOpen(entry) && !hasUnsentAnswer;
  const { note, approver, may_repeat, send_at, expires_at = "" } = approval ?? {};
  const isScheduled = status === "scheduled";
  return [
    note && h("p", { class: "callout warn" }, icon("alert"), note),
    sendTime(send_at),
    ...proposal(action, may_repeat),
    status === "pending" && approver && h("p", {}, t("approverNext", { role: revealHidden(approver) })),
    status === "waiting" && h("p", {}, t("approverNow")),
    isScheduled && h("p", {}, t(send_at ? "scheduledNote" : "queuedNote")),
    hasUnsentAnswer && h("p", { class: "note" }, t("answerUnsent")),
    isAsking && h("div", { class: "buttons" }, ...choices(entry, controls), !isScheduled && expiryNote(expires_at)),
  ];
}

/** @param {Entry} entry @param {Controls} controls */
function workBody({ id, action, status, since = "", hasUnsentAnswer }, { enabled, decide }) {
  const stop = button({ id: `stop/${id}`, enabled }, () => decide({ id, approve: false }), icon("stop"), t("stop"));
  const began = h("span", { class: "note" }, t("runningSince", { date: moment(since) }));
  return [
    h("p", {}, t("runningNote")),
    disclosure(t("whatWasSent"), actionFields(action)),
    hasUnsentAnswer && h("p", { class: "note" }, t("answerUnsent")),
    status === "running" && !hasUnsentAnswer && h("div", { class: "buttons" }, stop, began),
  ];
}

/** @param {Entry} entry @param {Form} form @param {Controls} controls */
function answering(entry, { url }, { enabled, decide }) {
  const { id, approval } = entry;
  const form = answerForm(entry);
  const hasFields = form.size > 0;
  const send = () =>
    form.element.reportValidity() && decide({ id, approve: true, ...(hasFields && { arguments: form.read() }) });
  form.element.onsubmit = (event) => {
    event.preventDefault();
    // A stray Enter must not send half an answer.
    if (enabled && form.size === 1) send();
  };
  return [
    ...(url ? linkToOpen(url) : []),
    hasFields && form.element,
    // The top of a long form is out of view.
    approval?.note && h("p", { class: "callout warn" }, icon("alert"), approval.note),
    h(
      "div",
      { class: "buttons" },
      button({ id: `approve/${id}`, enabled, primary: !url }, send, t(hasFields ? "send" : "continue")),
      button({ id: `decline/${id}`, enabled }, () => decide({ id, approve: false }), t("decline")),
      expiryNote(approval?.expires_at ?? "", "answerBy"),
    ),
  ];
}

/** @param {Entry} entry @param {Form} form @param {Controls} controls */
function questionBody(entry, form, controls) {
  const { action, status, target, hasUnsentAnswer } = entry;
  return [
    asked(target, form),
    disclosure(t("exactAction"), jsonBlock(action)),
    hasUnsentAnswer && h("p", { class: "note" }, t("answerUnsent")),
    ...(status === "deciding" || hasUnsentAnswer ? [] : answering(entry, form, controls)),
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
function outcome({ action, status, result, summary, target, form }, { enabled, say }) {
  const wasSent = status === "done" || status === "answered";
  const sent = disclosure(t(wasSent ? "whatWasSent" : "whatWasAsked"), actionFields(action));
  switch (status) {
    case "done":
      return [result && result !== summary && resultOf(result), sent];
    case "answered":
      return [
        h("p", { class: "note" }, t("tool" in action ? "toolAnsweredNote" : "answeredNote")),
        result && resultOf(result),
        sent,
      ];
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
      return [status !== "closed" && h("p", { class: "note" }, t(form ? "wentNoFurther" : "nothingSent")), sent];
  }
}

/** An approval, work in the background, or the receipt that it became. @param {Entry} entry @param {Controls} controls */
export function card(entry, controls) {
  const { status, form } = entry;
  if (status === "ended" || status === "stopped") return trace(entry, true);
  if (entry.since) return cardFrame(entry, ...workBody(entry, controls));
  if (isOpen(entry) || status === "deciding" || status === "sending")
    return cardFrame(entry, ...(form ? questionBody(entry, form, controls) : approvalBody(entry, controls)));
  dropAnswerForm(entry);
  // "Approved by you" would be wrong under a question that was declined.
  const verdict = !form && verdictOf(entry, controls.user);
  return cardFrame(
    entry,
    verdict && h("p", { class: "note" }, verdict),
    quotation(entry.reason),
    ...outcome(entry, controls),
  );
}

/** @param {Entry[]} entries In the order shown, which is the order of sending. @param {Controls} controls */
export function approveAll(entries, { enabled, decide }) {
  const asking = entries.filter((entry) => entry.status === "pending" && !entry.form && !entry.hasUnsentAnswer);
  const decisions = asking.map(({ id }) => ({ id, approve: true }));
  if (decisions.length < 2 || decisions.length > MAX_DECISIONS) return null;
  return h(
    "div",
    { class: "buttons" },
    button({ id: "approve-all", enabled, primary: true }, () => decide(...decisions), icon("check"), t("approveAll")),
    h("span", { class: "note" }, t("approveAllNote")),
  );
}

/**
 * Stands for an action whose card is in another reply, or is gone.
 * @param {Entry} entry @param {boolean} ranOn That reply left it running.
 */
export function trace(entry, ranOn) {
  const asked = entry.form ? "askedQuestion" : "askedApproval";
  return h(
    "p",
    { class: `trace ${LOOKS[entry.status].tone}` },
    icon(ranOn ? "clock" : entry.form ? "question" : "shield"),
    t(ranOn ? "inBackground" : asked, { action: actionTitle(entry.action) }),
    h("span", { class: "badge" }, statusText(entry)),
  );
}
