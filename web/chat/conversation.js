/** @import { Input, Place, StoredTurn, Submission } from "../types.js" */
import { ApiError, now } from "../api.js";
import { randomId } from "../place.js";
import { tab } from "../storage.js";
import { cancel, Follower, handOver, storedTurns } from "./transport.js";
import { Turn } from "./turn.js";

const PAGE = 30;
/** A look that hangs must not hold up the next. */
const LOOK_TIMEOUT_MS = 15_000;

/**
 * @typedef {object} Listener
 * @property {() => void} changed
 * @property {() => void} accepted The server has a new turn.
 * @property {(turn: Turn) => void} finished
 * @property {(turns: Turn[]) => void} decidedElsewhere Approvers have added these.
 */

/** The turns of one session, kept in step with the server until it is closed. */
export class Conversation {
  /** @type {Turn[]} */
  turns = [];
  /** @type {"loading" | "ready" | "failed"} */
  state = "loading";
  /** When the server was last known to have no further turn. */
  checkedAt = 0;
  /** The id of the newest turn at that time. @type {string | undefined} */
  #newestSeen;
  #oldestNumber = 1;
  #lifetime = new AbortController();

  /** @param {Place} place @param {Listener} listener */
  constructor(place, listener) {
    this.place = place;
    this.listener = listener;
  }

  get busy() {
    return this.turns.some((turn) => turn.working);
  }

  get hasEarlier() {
    return this.#oldestNumber > 1;
  }

  /** Holds a submission until the server confirms it, so that a reload in between loses nothing. */
  get #outbox() {
    return `outbox/${this.place.user}/${this.place.session}`;
  }

  async open() {
    try {
      const refused = await this.#flushOutbox();
      const askedAt = now();
      await this.#load({});
      this.checkedAt = askedAt;
      if (refused) this.turns.push(refused);
      this.state = "ready";
    } catch {
      this.state = "failed";
    }
    if (!this.#lifetime.signal.aborted) this.listener.changed();
  }

  /** Stops listening. Running turns go on in the server. */
  close() {
    this.#lifetime.abort();
  }

  async loadEarlier() {
    await this.#load({ before: this.#oldestNumber });
    this.listener.changed();
  }

  /** Adds the turns that an approver, or another tab or client, has made. */
  async catchUp() {
    if (this.state !== "ready" || this.busy) return;
    const askedAt = now();
    const signal = AbortSignal.any([this.#lifetime.signal, AbortSignal.timeout(LOOK_TIMEOUT_MS)]);
    // Most looks find nothing new, and the newest turn alone tells that.
    const [newest] = await storedTurns(this.place, { limit: 1 }, signal);
    const hasNews = newest?.request_id !== this.#newestSeen;
    const stored = hasNews ? await storedTurns(this.place, { limit: PAGE }, signal) : [];
    // A turn that was sent meanwhile may have no id yet, and would be shown twice.
    if (this.busy) return;
    const added = this.#merge(stored);
    this.#newestSeen = newest?.request_id;
    this.checkedAt = askedAt;
    this.listener.changed();
    const decided = added.filter((turn) => turn.isFromApprover && !turn.working);
    if (decided.length) this.listener.decidedElsewhere(decided);
  }

  /** @param {Input} input */
  send(input) {
    this.#submit({ key: randomId(), input });
  }

  /** @param {Turn} turn One that did not end well. */
  retry(turn) {
    const mayStillRun = turn.state === "refused" || turn.state === "unavailable";
    if (mayStillRun && turn.submission) {
      this.turns = this.turns.filter((other) => other !== turn);
      this.#submit(turn.submission);
    } else if (mayStillRun) {
      turn.state = "working";
      this.#follow(turn);
    } else if (turn.message !== null) {
      this.send({ message: turn.message });
    }
  }

  async stop() {
    const running = this.turns.filter((turn) => turn.working && !turn.stopping);
    for (const turn of running) turn.stopping = true;
    this.listener.changed();
    try {
      await Promise.all(running.map((turn) => cancel(this.place, turn)));
    } catch (error) {
      for (const turn of running) turn.stopping = false;
      this.listener.changed();
      throw error;
    }
  }

  /** @returns {Promise<Turn | void>} The turn, if the server would not take it. */
  async #flushOutbox() {
    /** @type {Submission | null} */
    const submission = tab.get(this.#outbox);
    if (!submission) return;
    const refusal = await handOver(this.place, submission).then(
      () => null,
      (error) => (error instanceof ApiError && error.isFinal ? error : Promise.reject(error)),
    );
    tab.set(this.#outbox, null);
    if (refusal) return Object.assign(new Turn(submission.input), { submission, refusal, state: "refused" });
    this.listener.accepted();
  }

  /** @param {Record<string, number>} page */
  async #load(page) {
    const stored = await storedTurns(this.place, { limit: PAGE, ...page }, this.#lifetime.signal);
    this.#oldestNumber = stored[0]?.number ?? 1;
    this.turns.unshift(...this.#adopt(stored));
  }

  /**
   * Puts the missing turns in their places: an approver's may have come just before one sent from here.
   * @param {StoredTurn[]} stored The latest.
   */
  #merge(stored) {
    const positionOf = (/** @type {Turn} */ { id }) => stored.findIndex(({ request_id }) => request_id === id);
    const last = this.turns.findLast(({ id }) => id);
    if (last && positionOf(last) < 0) return [];
    if (!last) this.#oldestNumber = stored[0]?.number ?? 1;
    const added = this.#adopt(stored);
    for (const turn of added) {
      const next = this.turns.findIndex((other) => positionOf(other) > positionOf(turn));
      this.turns.splice(next < 0 ? this.turns.length : next, 0, turn);
    }
    return added;
  }

  /** Returns those that are not shown yet, and follows any that still run. @param {StoredTurn[]} stored */
  #adopt(stored) {
    const turns = stored.filter(({ request_id }) => !this.turns.some(({ id }) => id === request_id)).map(Turn.from);
    for (const turn of turns) if (turn.working) this.#follow(turn);
    return turns;
  }

  /** @param {Submission} submission */
  #submit(submission) {
    const turn = Object.assign(new Turn(submission.input), { submission });
    tab.set(this.#outbox, submission);
    this.turns.push(turn);
    this.listener.changed();
    this.#follow(turn);
  }

  /** @param {Turn} turn */
  async #follow(turn) {
    const { signal } = this.#lifetime;
    let unconfirmed = !turn.id;
    await new Follower(this.place, turn, signal, () => {
      if (unconfirmed && (turn.id || !turn.working)) {
        unconfirmed = false;
        tab.set(this.#outbox, null);
        this.listener.accepted();
      }
      this.listener.changed();
    }).run();
    if (!signal.aborted) this.listener.finished(turn);
  }
}
