/** @import { Entry } from "./ledger.js" */
import { brand } from "../brand.js";
import { revealHidden } from "../format.js";
import { t } from "../i18n.js";

/** No user id has a space, so this cannot be a person. */
const RULE = /^rule (\d+)$/;

/**
 * Says who decided on an action, if anyone did.
 * @param {Pick<Entry, "status" | "decided_by" | "decided_as">} receipt
 * @param {string} user The reader.
 */
export function verdictOf({ status, decided_by: by, decided_as: role }, user) {
  if (!by || status === "expired") return null;
  const rule = RULE.exec(by)?.[1];
  if (rule) return t(status === "declined" || status === "failed" ? "decidedByRule" : "allowedByRule", { rule });
  const approver = brand.isForGuests ? role : `${by} (${role})`;
  const who = role && approver ? revealHidden(approver) : by === user ? t("yourself") : revealHidden(by);
  if (status !== "declined") return t("approvedBy", { who });
  return t(role ? "refusedBy" : "declinedBy", { who });
}
