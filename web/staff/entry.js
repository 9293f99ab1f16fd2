// An entry of the ledger, as the staff see it. Nothing here is rendered as Markdown.
/** @import { LedgerEntry } from "../types.js" */
import { actionFields, disclosure, proposal, quotation, sendTime } from "../actions/card.js";
import { fields, tidied } from "../actions/fields.js";
import { h } from "../dom.js";
import { moment, revealHidden, structured } from "../format.js";
import { t } from "../i18n.js";

/** @param {LedgerEntry} entry */
export function askerOf({ user }) {
  return user === null ? t("erasedUser") : revealHidden(user);
}

/** @param {LedgerEntry["decisions"][number]} decision */
function decisionOf({ by, role, approve, reason, at }) {
  const name = by ?? t("erasedUser");
  const who = revealHidden(role ? `${name} (${role})` : name);
  const verdict = t(approve ? "approvedBy" : role ? "refusedBy" : "declinedBy", { who });
  return h("li", {}, h("p", { class: "note" }, `${verdict} · ${moment(at)}`), quotation(reason));
}

/** @param {LedgerEntry} entry */
function resultOf({ result }) {
  if (!result) return [];
  const value = structured(result);
  return [h("p", { class: "eyebrow" }, t("result")), fields(value ? tidied(value) : result)];
}

/** Who asked and why, the action, who decided, and what came of it. @param {LedgerEntry} entry */
export function storyOf(entry) {
  const { action, proposed, message, rule, decisions, status } = entry;
  return [
    h("p", {}, t("askedBy"), " ", h("strong", {}, askerOf(entry)), ` · ${moment(entry.asked_at)}`),
    quotation(message),
    sendTime(entry.send_at),
    ...proposal(action, entry.may_repeat && status === "waiting"),
    proposed && disclosure(t("beforeEdit"), actionFields(proposed)),
    rule && h("p", { class: "rule" }, rule),
    decisions.length > 0 && h("ol", { class: "decisions" }, ...decisions.map(decisionOf)),
    status === "unknown" && h("p", { class: "callout warn" }, t("reason_unknown")),
    ...resultOf(entry),
  ];
}
