/** @import { Ledger } from "./ledger.js" */
/** @import { Turn } from "./turn.js" */
import { actionTitle, statusText } from "../actions/card.js";
import { t } from "../i18n.js";
import { verdictOf } from "./verdict.js";

/** What a screen reader hears of the files that a reply could not read, or brought. @param {Turn} turn */
export function spokenFiles({ reply }) {
  const names = reply?.files?.map(({ name }) => name).join(", ");
  return [...(reply?.unread ?? []), names && `${t("files")}: ${names}`];
}

/** What a screen reader hears of a turn's cards. @param {Turn} turn @param {Ledger} ledger @param {string} user */
export function spokenCards({ receipts, approvals }, ledger, user) {
  const settled = receipts.flatMap((receipt) => [
    `${statusText(receipt)}: ${actionTitle(receipt.action)}`,
    receipt.summary,
    // Nobody approves a question.
    !ledger.get(receipt.id)?.entry.form && verdictOf(receipt, user),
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
