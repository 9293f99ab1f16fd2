/** @import { Turn } from "./turn.js" */
import { actionTitle, statusText } from "../actions/card.js";
import { verdictOf } from "./verdict.js";

/** What a screen reader hears of a turn's cards. @param {Turn} turn @param {string} user */
export function spokenCards({ receipts, approvals }, user) {
  const settled = receipts.flatMap((receipt) => [
    `${statusText(receipt)}: ${actionTitle(receipt.action)}`,
    receipt.summary,
    verdictOf(receipt, user),
    receipt.reason,
  ]);
  const open = approvals.flatMap(({ waiting_for = "user", note, summary, form }) => [
    note,
    summary,
    form?.message,
    statusText({ status: waiting_for === "user" ? "pending" : "waiting", waiting_for, form }),
  ]);
  return [...settled, ...new Set(open)];
}
