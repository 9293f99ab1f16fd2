/** @import { Action, Approval, Form, ReceiptStatus } from "../types.js" */
/** @import { Turn } from "./turn.js" */

/**
 * What is known of one action. It is `pending` for the user, `waiting` for an approver, `scheduled` for
 * its time, and `running` in the background. Work that gets no receipt becomes `ended` or `stopped`.
 * @typedef {object} Entry
 * @property {string} id
 * @property {string} target
 * @property {Action} action
 * @property {"pending" | "waiting" | "scheduled" | "deciding" | "sending" | "running" | "ended" | "stopped"
 *   | "closed" | ReceiptStatus} status
 * @property {string} [summary]
 * @property {Approval} [approval]
 * @property {Form} [form] Kept once it has ended, to tell a question from an approval.
 * @property {string} [since] When it began to run, if it went on in the background.
 * @property {boolean} [hasUnsentAnswer]
 * @property {string} [waiting_for]
 * @property {unknown} [draft] The user's last edit or answer, to go on from if it was refused.
 * @property {string | null} [result]
 * @property {string} [decided_by]
 * @property {string} [decided_as]
 * @property {string} [reason]
 */

/**
 * @typedef {object} Placed
 * @property {Entry} entry
 * @property {Turn} first The turn that spoke of it first.
 * @property {Turn} turn The last turn with news of it, which is where its card belongs.
 * @property {Turn} [withdrawnIn]
 * @property {Turn} [stoppedIn]
 * @property {Turn[]} [lateIn] The turns that decided on it when it had ended already.
 * @typedef {Map<string, Placed>} Ledger
 */

/** @param {Entry} entry */
export function awaitsDecision({ status }) {
  return status === "pending" || status === "waiting";
}

/** Whether the user can still say no. @param {Entry} entry */
export function isOpen(entry) {
  return awaitsDecision(entry) || entry.status === "scheduled" || entry.status === "running";
}

/** @param {Approval} approval */
export function statusOf({ waiting_for = "user" }) {
  return waiting_for === "user" ? "pending" : waiting_for === "time" ? "scheduled" : "waiting";
}

/** @param {Entry} entry */
export function expiryOf({ approval }) {
  return Date.parse(approval?.expires_at ?? "");
}

/** @param {Entry} entry @param {Turn} turn */
function isBeingSent({ status, approval }, { origin, hasRunningStep, steps }) {
  const due = Date.parse(approval?.send_at ?? "");
  return status === "scheduled" && origin === "recheck" && hasRunningStep && due <= steps[0].startedAt;
}

/** @param {Placed} placed @param {Turn} turn */
function applyDecisions(placed, turn) {
  const { entry } = placed;
  const decision = turn.decisions.find(({ id }) => id === entry.id);
  if (decision) entry.draft = decision.arguments;
  if (decision && !decision.approve && entry.status !== "pending")
    placed[entry.status === "running" ? "stoppedIn" : "withdrawnIn"] = turn;
  // A finished turn lists all that still waits or runs.
  if (turn.state === "done" && entry.status === "running") entry.status = turn.isUnprompted ? "ended" : "stopped";
  else if (turn.state === "done") entry.status = "closed";
  else if (isBeingSent(entry, turn)) entry.status = "sending";
  else if (turn.working && decision) entry.status = "deciding";
  else if (turn.state === "unsent" && decision) entry.hasUnsentAnswer = true;
}

/**
 * Merges approvals, work in the background and receipts by id.
 * @param {Turn[]} turns
 * @param {number} now
 * @param {number} checkedAt When the server last had no further turn.
 */
export function ledgerOf(turns, now, checkedAt) {
  /** @type {Ledger} */
  const ledger = new Map();
  /** @param {Turn} turn @param {Entry} entry */
  const place = (turn, entry) => {
    const known = ledger.get(entry.id);
    const gist = (/** @type {Entry} */ { approval, since }) => JSON.stringify([approval, since]);
    const stays = known && turn.isQuiet && gist(known.entry) === gist(entry);
    ledger.set(entry.id, { first: turn, ...known, turn: stays ? known.turn : turn, entry });
  };
  for (const turn of turns) {
    for (const { id } of turn.decisions) {
      const placed = ledger.get(id);
      if (placed && !isOpen(placed.entry)) (placed.lateIn ??= []).push(turn);
    }
    for (const placed of ledger.values()) if (isOpen(placed.entry)) applyDecisions(placed, turn);
    for (const approval of turn.approvals) {
      const { id, target, action, summary, form, waiting_for = "user" } = approval;
      const status = statusOf(approval);
      const draft = ledger.get(id)?.entry.draft;
      place(turn, { id, target, action, summary, form, approval, status, waiting_for, draft });
    }
    for (const work of turn.background)
      place(turn, { ...work, summary: ledger.get(work.id)?.entry.summary, status: "running" });
    for (const receipt of turn.receipts) {
      // The reply after a decision made elsewhere repeats its receipt, which is on show already.
      const known = ledger.get(receipt.id)?.entry;
      if (known?.status !== receipt.status) place(turn, { ...receipt, form: known?.form });
    }
  }
  for (const { entry } of ledger.values()) {
    // An approver may have said yes in time, so "nothing was sent" needs a look at the server.
    const knownUntil = entry.status === "waiting" ? checkedAt : now;
    if (awaitsDecision(entry) && expiryOf(entry) <= knownUntil) entry.status = "expired";
    // The write that asked has reached its server, which may go on without the answer.
    if (entry.form?.under_way && (entry.status === "expired" || entry.status === "closed")) entry.status = "unknown";
  }
  return ledger;
}
