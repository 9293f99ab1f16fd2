/** @import { Action, Decision } from "../types.js" */
/** @import { IconName } from "../icons.js" */
/** @import { Entry } from "./ledger.js" */
import { h } from "../dom.js";
import { dateText, labelOf, revealHidden, structured, titleCase } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { showMarkdown } from "../markdown.js";
import { fields, jsonBlock, tidied } from "./fields.js";

/** @type {Record<Entry["status"], {symbol: IconName, tone: string}>} */
const LOOKS = {
  pending: { symbol: "shield", tone: "accent" },
  deciding: { symbol: "spinner", tone: "accent" },
  done: { symbol: "check", tone: "good" },
  answered: { symbol: "agent", tone: "neutral" },
  failed: { symbol: "close", tone: "bad" },
  unknown: { symbol: "alert", tone: "warn" },
  declined: { symbol: "close", tone: "neutral" },
  expired: { symbol: "clock", tone: "neutral" },
  closed: { symbol: "clock", tone: "neutral" },
};

/**
 * @typedef {object} Controls
 * @property {boolean} enabled False while a turn runs.
 * @property {(decision: Decision) => void} decide
 * @property {(message: string) => void} say
 */

/** @param {Action} action */
export function actionTitle(action) {
  return "tool" in action ? revealHidden(labelOf(action.tool)) : t("sendRequest");
}

/** @param {Action} action */
function actionFields(action) {
  if (!("tool" in action)) return fields(action.request);
  return Object.keys(action.arguments ?? {}).length > 0 && fields(action.arguments);
}

/** @param {string} label @param {Node | false} content */
function disclosure(label, content) {
  return content && h("details", { class: "disclosure" }, h("summary", {}, icon("chevron"), label), content);
}

/** @param {Entry} entry @param {Controls} controls */
function question({ id, action, approval, status }, { enabled, decide }) {
  /** @param {boolean} approve */
  const button = (approve) => {
    const attributes = { class: approve ? "button primary" : "button", disabled: !enabled && "" };
    const element = h("button", attributes, approve && icon("check"), t(approve ? "approve" : "decline"));
    // By the second click of a double click, another card may have moved under the pointer.
    element.addEventListener("click", ({ detail }) => detail <= 1 && decide({ id, approve }));
    return element;
  };
  const time = dateText(approval?.expires_at ?? "", { timeStyle: "short" });
  return [
    approval?.may_repeat && h("p", { class: "callout warn" }, icon("alert"), t("mayRepeat")),
    actionFields(action),
    disclosure(t("exactAction"), jsonBlock(action)),
    status === "pending" &&
      h(
        "div",
        { class: "buttons" },
        button(true),
        button(false),
        h("span", { class: "note" }, t("waitsUntil", { time })),
      ),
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
  const sent = disclosure(t("whatWasAsked"), actionFields(action));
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
        h("p", {}, t("unknownNote", { target: titleCase(target) })),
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
  const { symbol, tone } = LOOKS[entry.status];
  const title = actionTitle(entry.action);
  const status = t(`status_${entry.status}`);
  const open = entry.status === "pending" || entry.status === "deciding";
  return h(
    "div",
    { class: `card ${tone}`, role: "group", "aria-label": `${status}: ${title}` },
    h(
      "div",
      { class: "card-head" },
      h("span", { class: "card-symbol" }, icon(symbol)),
      h(
        "div",
        { class: "card-title" },
        h("strong", {}, title),
        h("span", { class: "note" }, revealHidden(titleCase(entry.target))),
      ),
      h("span", { class: "badge" }, status),
    ),
    h("div", { class: "card-body" }, ...(open ? question : outcome)(entry, controls)),
  );
}

/** Marks where an action was first proposed, once its card has moved to a later reply. @param {Entry} entry */
export function trace({ action, status }) {
  return h(
    "p",
    { class: `trace ${LOOKS[status].tone}` },
    icon("shield"),
    t("askedApproval", { action: actionTitle(action) }),
    h("span", { class: "badge" }, t(`status_${status}`)),
  );
}
