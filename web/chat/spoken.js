/** @import { Ledger } from "./ledger.js" */
/** @import { Turn } from "./turn.js" */
import { actionTitle, statusText } from "../actions/card.js";
import { appointment } from "../format.js";
import { t } from "../i18n.js";
import { statusOf } from "./ledger.js";
import { verdictOf } from "./verdict.js";

/** What a screen reader hears of the files that a reply could not read, or brought. @param {Turn} turn */
export function spokenFiles({ reply }) {
  const names = reply?.files?.map(({ name }) => name).join(", ");
  return [...(reply?.unread ?? []), names && `${t("files")}: ${names}`];
}

/** What a screen reader hears of a turn's cards. @param {Turn} turn @param {Ledger} ledger @param {string} user */
export function spokenCards({ receipts, approvals, background }, ledger, user) {
  const settled = receipts.flatMap((receipt) => [
    `${statusText(receipt)}: ${actionTitle(receipt.action)}`,
    receipt.summary,
    // Nobody approves a question.
    !ledger.get(receipt.id)?.entry.form && verdictOf(receipt, user),
    receipt.reason,
  ]);
  const open = approvals.flatMap((approval) => [
    approval.note,
    approval.summary,
    approval.form?.message,
    approval.send_at && t("sendsOn", { date: appointment(approval.send_at) }),
    statusText({ ...approval, status: statusOf(approval) }),
  ]);
  const running = background.map(({ action }) => `${t("status_running")}: ${actionTitle(action)}`);
  return [...settled, ...running, ...new Set(open)];
}
