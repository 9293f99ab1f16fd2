// The parts of a card that the chat and the staff page share.
/** @import { Action, Form } from "../types.js" */
/** @import { Child } from "../dom.js" */
/** @import { IconName } from "../icons.js" */
import { h, unbroken } from "../dom.js";
import { actionFiles } from "../files/label.js";
import { appointment, dateText, isToday, labelOf, moment, revealHidden, titleOf } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { fields, jsonBlock } from "./fields.js";

/** @satisfies {Record<string, {symbol: IconName, tone: string}>} */
export const LOOKS = /** @type {const} */ ({
  pending: { symbol: "shield", tone: "accent" },
  deciding: { symbol: "spinner", tone: "accent" },
  waiting: { symbol: "clock", tone: "accent" },
  approved: { symbol: "check", tone: "accent" },
  scheduled: { symbol: "clock", tone: "accent" },
  running: { symbol: "spinner", tone: "accent" },
  sending: { symbol: "up", tone: "accent" },
  done: { symbol: "check", tone: "good" },
  answered: { symbol: "chat", tone: "neutral" },
  failed: { symbol: "close", tone: "bad" },
  denied: { symbol: "close", tone: "bad" },
  unknown: { symbol: "alert", tone: "warn" },
  declined: { symbol: "close", tone: "neutral" },
  expired: { symbol: "clock", tone: "neutral" },
  closed: { symbol: "clock", tone: "neutral" },
  ended: { symbol: "clock", tone: "neutral" },
  stopped: { symbol: "stop", tone: "neutral" },
});

/**
 * @typedef {{target: string, action: Action, status: keyof typeof LOOKS, waiting_for?: string | null,
 *   summary?: string, form?: Form}} Subject
 */

/** @param {Action} action */
export function actionTitle(action) {
  return "tool" in action ? revealHidden(labelOf(action.tool)) : t("sendRequest");
}

/** @param {Action} action */
export function actionFields(action) {
  if (!("tool" in action)) {
    const [request, files] = [fields(action.request), actionFiles(action)];
    return files ? h("div", { class: "stack with-files" }, request, files) : request;
  }
  return Object.keys(action.arguments ?? {}).length > 0 && fields(action.arguments);
}

/** @param {Pick<Subject, "status" | "waiting_for" | "form">} subject */
export function statusText({ status, waiting_for: role, form }) {
  if (status === "pending" && form) return t("needsAnswer");
  if (status !== "waiting" || !role) return t(`status_${status}`);
  if (role === "time") return t("status_scheduled");
  return role === "user" ? t("waitingForUser") : t("waitingForRole", { role: revealHidden(role) });
}

/** @param {string} label @param {Node | false} content */
export function disclosure(label, content) {
  return content && h("details", { class: "disclosure" }, h("summary", {}, icon("chevron"), label), content);
}

/** Everything that a yes would send. @param {Action} action @param {boolean | undefined} mayRepeat */
export function proposal(action, mayRepeat) {
  return [
    mayRepeat && h("p", { class: "callout warn" }, icon("alert"), t("mayRepeat")),
    actionFields(action),
    disclosure(t("exactAction"), jsonBlock(action)),
  ];
}

/** @param {string} instant @param {"expires" | "answerBy"} wording The first says that nothing was sent yet. */
export function expiryNote(instant, wording = "expires") {
  const text = isToday(instant)
    ? t(`${wording}At`, { time: dateText(instant, { timeStyle: "short" }) })
    : t(`${wording}On`, { date: moment(instant) });
  return h("span", { class: "note" }, text);
}

/** The time is part of what a yes agrees to. @param {string | undefined} instant */
export function sendTime(instant) {
  const line = instant && t("sendsOn", { date: appointment(instant) });
  return line && h("p", { class: "callout accent send-time" }, icon("clock"), line);
}

/** The action in its tool server's words. @param {{summary?: string}} subject */
export function inWords({ summary }) {
  return summary && h("p", { class: "in-words", dir: "auto" }, ...unbroken(revealHidden(summary)));
}

/** Someone's own words. @param {string | null | undefined} text */
export function quotation(text) {
  return text && h("blockquote", { class: "quotation", dir: "auto" }, text);
}

/** @param {Subject} subject @param {Child[]} body */
export function cardFrame(subject, ...body) {
  const { symbol, tone } = LOOKS[subject.status];
  const title = actionTitle(subject.action);
  const status = statusText(subject);
  return h(
    "div",
    { class: `card ${tone}`, role: "group", "aria-label": `${status}: ${title}` },
    h(
      "div",
      { class: "card-head" },
      h("span", { class: "card-symbol" }, icon(subject.form && subject.status === "pending" ? "question" : symbol)),
      h(
        "div",
        { class: "card-title" },
        h("strong", {}, title),
        h("span", { class: "note" }, revealHidden(titleOf(subject.target))),
      ),
      h("span", { class: "badge" }, status),
    ),
    h("div", { class: "card-body" }, inWords(subject), ...body),
  );
}
