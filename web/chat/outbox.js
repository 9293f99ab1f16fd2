// What the server has not confirmed, kept for all tabs until it arrives or the user drops it. Each
// submission is stored under its own name, so that tabs do not overwrite each other's.
/** @import { Input, Place, Submission } from "../types.js" */
import { ApiError, isFinal } from "../api.js";
import { randomId } from "../place.js";
import { device, tab } from "../storage.js";

/** For each user. */
export const MOST_UNSENT = 50;
const FOLDER = "unsent/";

/** The keys that this tab is sending at this moment. @type {Set<string>} */
const underWay = new Set();
const changes = new EventTarget();

/** @param {string} key @param {Submission | null} submission */
function write(key, submission) {
  device.set(FOLDER + key, submission);
  changes.dispatchEvent(new CustomEvent("change", { detail: key }));
}

export const outbox = {
  /** @param {string} key @returns {Submission | null} */
  get(key) {
    return device.get(FOLDER + key);
  },

  /** Oldest first, without those under way. @param {{user: string, session?: string}} where */
  waiting({ user, session }) {
    /** @type {Submission[]} */
    const all = device.names(FOLDER).flatMap((name) => device.get(name) ?? []);
    return all
      .filter(({ key, place }) => !underWay.has(key) && place.user === user && (!session || place.session === session))
      .sort((a, b) => a.at - b.at);
  },

  /**
   * @param {Place} place @param {Input} input @param {boolean} mayAnswerCard
   * @returns {Submission | null} Null if the outbox is full.
   */
  add(place, input, mayAnswerCard) {
    if (outbox.waiting({ user: place.user }).length >= MOST_UNSENT) return null;
    /** @type {Submission} */
    const submission = { key: randomId(), input, place, at: Date.now(), held: mayAnswerCard ? "answer" : null };
    write(submission.key, submission);
    return submission;
  },

  /** Does nothing if another tab has dropped it. @param {string} key @param {Partial<Submission>} change */
  update(key, change) {
    const submission = outbox.get(key);
    if (submission) write(key, { ...submission, ...change });
  },

  /** @param {string} key @param {Submission["after"]} after */
  beginAttempt(key, after) {
    underWay.add(key);
    outbox.update(key, { after, ...(outbox.get(key)?.held === "stopped" && { held: "paused" }) });
  },

  /** @param {string} key @param {unknown} error */
  attemptFailed(key, error) {
    underWay.delete(key);
    outbox.update(key, {
      refusal: error instanceof ApiError ? { status: error.status, error: error.message, cause: error.cause } : undefined,
      held: outbox.get(key)?.held ?? (isFinal(error) ? "paused" : null),
    });
  },

  /** @param {string} key */
  drop(key) {
    underWay.delete(key);
    write(key, null);
  },

  /** @param {{user: string, session?: string}} where */
  dropAll(where) {
    for (const { key } of outbox.waiting(where)) outbox.drop(key);
  },

  /** Also tells of other tabs' changes. @param {(key: string) => void} listener @param {AbortSignal} [signal] */
  watch(listener, signal) {
    changes.addEventListener("change", (event) => listener(/** @type {CustomEvent} */ (event).detail), { signal });
    addEventListener("storage", ({ key }) => key?.includes(FOLDER) && listener(key.split(FOLDER)[1]), { signal });
  },
};

// Earlier releases kept one submission for each chat, in the tab.
for (const name of tab.names("outbox/")) {
  const [, user, session] = name.split("/");
  const { key, input } = tab.get(name) ?? {};
  const held = input?.decisions ? "answer" : null;
  if (key) write(key, { key, input, place: { user, session }, at: Date.now(), held });
  tab.set(name, null);
}
