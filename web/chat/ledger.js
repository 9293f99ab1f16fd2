/** @import { Action, Approval, ReceiptStatus } from "../types.js" */
/** @import { Turn } from "./turn.js" */

/**
 * What is known of one action that needed a yes.
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} target
 * @property {Action} action
 * @property {"pending" | "deciding" | "closed" | ReceiptStatus} status
 * @property {Approval} [approval]
 * @property {string | null} [result]
 */

/**
 * Merges approvals and receipts by id. Each entry comes with the last turn that spoke of it, which
 * is where its card belongs.
 * @param {Turn[]} turns
 * @param {number} now
 */
export function ledgerOf(turns, now) {
  /** @type {Map<string, {entry: Entry, turn: Turn}>} */
  const ledger = new Map();
  for (const turn of turns) {
    for (const { entry } of ledger.values()) {
      if (entry.status !== "pending") continue;
      // A finished turn lists all that still waits.
      if (turn.state === "done") entry.status = "closed";
      else if (turn.working && turn.decisions.some(({ id }) => id === entry.id)) entry.status = "deciding";
    }
    for (const approval of turn.approvals) {
      const { id, target, action } = approval;
      ledger.set(id, { turn, entry: { id, target, action, approval, status: "pending" } });
    }
    for (const receipt of turn.receipts) ledger.set(receipt.id, { turn, entry: { ...receipt } });
  }
  for (const { entry } of ledger.values()) {
    if (entry.status === "pending" && entry.approval && expiryOf(entry.approval) <= now) entry.status = "expired";
  }
  return ledger;
}

/** @param {Approval} approval */
export function expiryOf(approval) {
  return new Date(approval.expires_at).getTime();
}

/** @typedef {ReturnType<typeof ledgerOf>} Ledger */
