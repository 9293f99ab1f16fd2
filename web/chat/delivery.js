// Sends what waits in the outbox, whichever chat is open.
//
// Invariant: nothing that could answer a card is sent from here. Only the user sends that.
/** @import { Place, StoredTurn, Submission } from "../types.js" */
import { now } from "../api.js";
import { outbox } from "./outbox.js";
import { cancel, handOver, recentTurns } from "./transport.js";
import { Turn } from "./turn.js";

/** Held submissions that were looked for in the server, which once is enough. @type {Set<string>} */
const lookedFor = new Set();
/** @type {Promise<void> | null} */
let running = null;

/** @param {Submission} submission @param {StoredTurn[]} stored */
function arrivalOf({ input, after }, stored) {
  if (after === undefined) return undefined;
  const choices = (/** @type {StoredTurn["decisions"]} */ all) => String(all?.map(({ id, approve }) => [id, approve]));
  const ids = (/** @type {StoredTurn["attachments"]} */ files = []) => String(files.map(({ id }) => id));
  return stored
    .slice(stored.findIndex(({ request_id }) => request_id === after) + 1)
    .find(({ message, attachments, decisions }) =>
      "message" in input
        ? message === input.message && ids(attachments) === ids(input.attachments)
        : choices(decisions) === choices(input.decisions),
    );
}

/**
 * Drops the submissions that did arrive, although their confirmation did not.
 * @param {Place} place @param {StoredTurn[]} stored The latest.
 */
export function dropArrived(place, stored) {
  for (const submission of outbox.waiting(place)) {
    const arrival = arrivalOf(submission, stored);
    if (!arrival) continue;
    outbox.drop(submission.key);
    // If this fails, the turn is on show with its own Stop.
    if (submission.held === "stopped") cancel(place, arrival.request_id).catch(() => {});
  }
}

/** @param {Submission} submission */
async function deliver({ key, place }) {
  const stored = await recentTurns(place);
  dropArrived(place, stored);
  const submission = outbox.get(key);
  if (submission?.held) lookedFor.add(key);
  if (!submission || submission.held) return;
  const turns = stored.map(Turn.from);
  // A reply that is under way may yet end in a card.
  if (turns.some(({ working }) => working)) return;
  const approvals = turns.findLast(({ state }) => state === "done")?.approvals ?? [];
  if (approvals.some(({ expires_at }) => Date.parse(expires_at) > now()))
    return outbox.update(key, { held: "answer", refusal: undefined });
  await handOver(submission);
  outbox.drop(key);
}

/** @param {string} user */
async function deliverInOrder(user) {
  /** Chats in which an earlier message has to go first. */
  const blocked = new Set();
  for (const submission of outbox.waiting({ user })) {
    const { key, place, held } = submission;
    if (blocked.has(place.session) || (held && lookedFor.has(key))) continue;
    await deliver(submission).catch((error) => held || outbox.attemptFailed(key, error));
    if (outbox.get(key)?.held === null) blocked.add(place.session);
  }
}

/** @param {string} user */
export function deliverWaiting(user) {
  return (running ??= deliverInOrder(user).finally(() => (running = null)));
}
