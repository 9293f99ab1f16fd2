/** @import { CallStep, DecisionStep, InspectedTurn, Step } from "../types.js" */
/** @import { Approval, CallStatus, Receipt } from "../../types.js" */
/** @import { Child } from "../../dom.js" */
/** @import { IconName } from "../../icons.js" */
import { actionFields, actionTitle, inWords, LOOKS, quotation, sendTime, statusText } from "../../actions/card.js";
import { jsonBlock } from "../../actions/fields.js";
import { h } from "../../dom.js";
import { fileList } from "../../files/list.js";
import { duration, moment, revealHidden, titleOf } from "../../format.js";
import { t } from "../../i18n.js";
import { icon } from "../../icons.js";
import { shape, usageLine } from "../figures.js";
import { factLine, factsOf, stateBadge } from "./heading.js";
import { modelCall } from "./model-call.js";
import { folded, labelled, verbatim } from "./parts.js";

/** @type {Record<CallStatus | "none", string>} */
const TONES = {
  ok: "good",
  question: "accent",
  awaiting: "accent",
  running: "accent",
  denied: "bad",
  failed: "bad",
  unknown: "warn",
  none: "neutral",
};

/**
 * @typedef {{start: number, length: number}} Scale In milliseconds.
 * @typedef {{symbol: IconName, title: string, badge?: Child, note?: string, body: Child[]}} Look
 */

/** @param {string} tone @param {string} text */
function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {Approval} card */
function cardOf(card) {
  const role = card.waiting_for ?? card.approver;
  const expiry = t("cardExpires", { date: moment(card.expires_at) });
  const facts = factLine(role && role !== "time" ? t("cardApprover", { role }) : null, expiry, t("reference", { id: card.id }));
  return labelled(
    `${t("cardShown")}: ${actionTitle(card.action)}`,
    inWords(card),
    sendTime(card.send_at),
    card.form && verbatim(card.form.message),
    actionFields(card.action),
    h("p", { class: "note" }, revealHidden(facts)),
  );
}

/** @param {CallStep} call @returns {Look} */
function callLook({ name, target, arguments: input, sent, rule, cards, status, result, turns }) {
  const outcome = status ?? "none";
  return {
    symbol: turns.length || (sent && "request" in sent) ? "agent" : "tool",
    title: name ?? t("part_call"),
    badge: badge(TONES[outcome], t(`call_${outcome}`)),
    note: target === name ? "" : (target ?? ""),
    body: [
      labelled(t("arguments"), input !== null && jsonBlock(input)),
      sent &&
        (input === null
          ? labelled(t("whatWasSent"), jsonBlock(sent))
          : folded(t("whatWasSent"), () => [jsonBlock(sent)])),
      labelled(t("ruleApplied"), rule && h("p", { class: "rule" }, revealHidden(rule))),
      ...cards.map(cardOf),
      ...turns.map(nested),
      labelled(t("result"), result && h("pre", { class: "json", tabindex: "0" }, revealHidden(result))),
    ],
  };
}

/** @param {DecisionStep} decision @param {string} user @returns {Look} */
function decisionLook({ card, approve, by, role, reason }, user) {
  const name = by ?? (role ? t("operator") : user);
  const who = role ? `${name} (${role})` : name;
  return {
    symbol: approve ? "check" : "close",
    title: t(approve ? "approvedBy" : role ? "refusedBy" : "declinedBy", { who }),
    note: t("reference", { id: card }),
    body: [quotation(reason)],
  };
}

/** @param {Receipt} receipt @returns {Look} */
function receiptLook(receipt) {
  const { action, status, target, decided_by: by, reason, result } = receipt;
  return {
    symbol: "shield",
    title: `${t("receipt")}: ${actionTitle(action)}`,
    badge: badge(LOOKS[status].tone, statusText(receipt)),
    note: factLine(target, by ? `${t("decidedBy")} ${by}` : null),
    body: [
      inWords(receipt),
      actionFields(action),
      quotation(reason),
      result && folded(t("result"), () => [verbatim(result)]),
    ],
  };
}

/** @param {Step} step @param {string} user @returns {Look} */
function lookOf(step, user) {
  switch (step.type) {
    case "recall":
      return { symbol: "memory", title: t("recalled"), body: step.facts.map(verbatim) };
    case "model":
      return {
        symbol: "chat",
        title: t(`purpose_${step.purpose}`),
        badge: step.failure && badge("bad", t("call_failed")),
        note: factLine(step.model, usageLine(step.usage)),
        body: modelCall(step),
      };
    case "call":
      return callLook(step);
    case "decision":
      return decisionLook(step, user);
    case "receipt":
      return receiptLook(step.receipt);
  }
}

/** @param {Step} step */
function elapsedIn(step) {
  return "elapsed_ms" in step ? step.elapsed_ms : null;
}

/** Memory is kept up after the reply, so a step may end later than its turn. @param {InspectedTurn} turn */
function scaleOf({ started_at, elapsed_ms, steps }) {
  const start = Date.parse(started_at);
  const ends = steps.map((step) => Date.parse(step.at) - start + (elapsedIn(step) ?? 0));
  return { start, length: Math.max(1, elapsed_ms ?? 0, ...ends) };
}

/** @param {Step} step @param {Scale} scale */
function timing(step, { start, length }) {
  const [after, elapsed] = [Math.max(0, Date.parse(step.at) - start), elapsedIn(step)];
  if (elapsed === null) return null;
  const span = shape(`tint ${step.type === "model" ? "input" : "output"}`, {
    from: after / length,
    size: elapsed / length,
  });
  const text = t("timing", { elapsed: duration(elapsed), after: duration(after) });
  return h("div", { class: "timing note" }, h("span", { class: "track" }, span), text);
}

/** @param {Step} step @param {InspectedTurn} turn @param {Scale} scale */
function stepOf(step, turn, scale) {
  const look = lookOf(step, turn.user);
  return h(
    "li",
    { class: `moment ${step.type}-moment` },
    h("div", { class: "moment-head" }, icon(look.symbol), h("strong", {}, revealHidden(look.title)), look.badge),
    look.note && h("p", { class: "note" }, revealHidden(look.note)),
    timing(step, scale),
    ...look.body,
  );
}

/** The model's last failure has the provider's own words. @param {InspectedTurn} turn */
function causeOf({ cause, steps }) {
  if (!cause) return null;
  const last = steps.findLast((step) => step.type === "model" && step.purpose === "converse");
  const detail = last?.type === "model" && last.failure;
  const words = h("p", {}, h("strong", {}, t(`cause_${cause}`)), detail && h("br"), detail && revealHidden(detail));
  return h("div", { class: "callout bad cause" }, icon("alert"), words);
}

/** @param {InspectedTurn} turn @returns {HTMLElement} */
function nested(turn) {
  const label = t("specialistTurn", { agent: titleOf(turn.agent) });
  const summary = h("summary", {}, icon("chevron"), label, stateBadge(turn));
  return h("details", { class: "disclosure nested", open: turn.state === "failed" && "" }, summary, timeline(turn));
}

/** What was asked and answered, then each step in order. @param {InspectedTurn} turn */
export function timeline(turn) {
  const scale = scaleOf(turn);
  const steps = turn.steps.filter((step) => step.type !== "recall" || step.facts.length);
  return h(
    "div",
    { class: "timeline stack" },
    h("div", { class: "moment-head" }, h("strong", {}, titleOf(turn.agent)), stateBadge(turn)),
    h("p", { class: "note" }, factsOf(turn)),
    causeOf(turn),
    turn.kind !== "message" && h("p", {}, t(`input_${turn.kind}`)),
    labelled(t("message"), turn.message && verbatim(turn.message), fileList(turn.attachments, turn.user)),
    labelled(t("turnResponse"), turn.response && verbatim(turn.response)),
    steps.length > 0 &&
      h("ol", { class: "moments", "aria-label": t("timeline") }, ...steps.map((step) => stepOf(step, turn, scale))),
  );
}
