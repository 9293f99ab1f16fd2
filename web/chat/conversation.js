/** @import { Input, Place, StoredTurn, Submission } from "../types.js" */
import { isFinal, now } from "../api.js";
import { dropArrived } from "./delivery.js";
import { outbox } from "./outbox.js";
import { cancel, Follower, storedTurns } from "./transport.js";
import { Turn } from "./turn.js";

const PAGE = 30;

/**
 * @typedef {object} Listener
 * @property {() => void} changed
 * @property {(turn: Turn) => void} finished
 * @property {(turns: Turn[]) => void} arrived The server has added these by itself.
 */

/** The turns of one session, kept in step with the server and the outbox until it is closed. */
export class Conversation {
  /** Those that are unsent come last. @type {Turn[]} */
  turns = [];
  /** @type {"loading" | "ready" | "failed"} */
  state = "loading";
  /** Why the last look at the server failed. @type {unknown} */
  error = null;
  /** When the server was last known to have no further turn. */
  checkedAt = 0;
  /** The id of the newest turn at that time. Null has the next look read all. @type {string | undefined | null} */
  #newestSeen = null;
  #oldestNumber = 1;
  #looks = 0;
  #lifetime = new AbortController();
  /** Ends the attempt to send a turn. */
  #attempt = new AbortController();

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

  /** Whether the server may know more than is shown. */
  get isInDoubt() {
    if (this.error) return !isFinal(this.error);
    return this.turns.some(({ state }) => state === "unsent" || state === "unavailable");
  }

  open() {
    outbox.watch(() => this.#outboxChanged(), this.#lifetime.signal);
    this.#showUnsent();
    this.catchUp();
  }

  /** Stops listening. Running turns go on in the server. */
  close() {
    this.#lifetime.abort();
  }

  async loadEarlier() {
    const stored = await storedTurns(this.place, { limit: PAGE, before: this.#oldestNumber }, this.#lifetime.signal);
    this.#oldestNumber = stored[0]?.number ?? 1;
    const missing = stored.filter(({ request_id }) => !this.turns.some(({ id }) => id === request_id));
    this.turns.unshift(...missing.map((turn) => this.#adopt(turn)));
    this.listener.changed();
  }

  /** Shows the session as the server has it, with what it or another client has added or deleted. */
  async catchUp() {
    const { signal } = this.#lifetime;
    if (this.busy || signal.aborted) return;
    const [look, askedAt] = [++this.#looks, now()];
    const read = (/** @type {number} */ limit) => storedTurns(this.place, { limit }, signal);
    try {
      // Most looks find nothing new, and the newest turn alone tells that.
      const hasNews =
        this.#newestSeen === null ||
        this.turns.some((turn) => turn.isCutOff) ||
        (await read(1))[0]?.request_id !== this.#newestSeen;
      const stored = hasNews && (await read(PAGE));
      if (look !== this.#looks) return;
      if (stored) this.#merge(stored);
      Object.assign(this, { state: "ready", error: null, checkedAt: askedAt });
    } catch (error) {
      if (look !== this.#looks || signal.aborted) return;
      this.error = error;
      if (this.state === "loading") this.state = "failed";
    }
    this.listener.changed();
  }

  /**
   * @param {Input} input @param {boolean} mayAnswerCard
   * @returns {boolean} False if the outbox is full.
   */
  send(input, mayAnswerCard) {
    const isNext = this.state === "ready" && outbox.waiting(this.place).every(({ held }) => held);
    const submission = outbox.add(this.place, input, mayAnswerCard);
    if (submission && isNext) this.sendNow(submission);
    return submission !== null;
  }

  /** Makes one attempt. If that fails, the submission waits in the outbox. @param {Submission} submission */
  sendNow({ key, after }) {
    this.#showUnsent();
    const turn = this.turns.find((other) => other.state === "unsent" && other.submission?.key === key);
    if (!turn) return;
    turn.restart();
    // A look that is under way knows nothing of this turn.
    this.#looks++;
    this.#newestSeen = null;
    this.#attempt = new AbortController();
    const newest = this.state === "ready" ? (this.turns.findLast(({ id }) => id)?.id ?? null) : undefined;
    outbox.beginAttempt(key, after === undefined ? newest : after);
    this.#follow(turn, AbortSignal.any([this.#lifetime.signal, this.#attempt.signal]));
  }

  /** @param {Submission} submission */
  discard({ key }) {
    outbox.drop(key);
    this.#showUnsent();
  }

  async stop() {
    const running = this.turns.filter((turn) => turn.working && !turn.stopping);
    for (const turn of running) turn.stopping = true;
    this.listener.changed();
    try {
      await Promise.all(running.map((turn) => (turn.id ? cancel(this.place, turn.id) : this.#holdBack(turn))));
    } catch (error) {
      for (const turn of running) turn.stopping = false;
      this.listener.changed();
      throw error;
    }
  }

  /** @param {Turn} turn */
  #holdBack({ submission }) {
    if (submission) outbox.update(submission.key, { held: "stopped" });
    this.#attempt.abort();
  }

  async #outboxChanged() {
    const hasLeft = (/** @type {Turn} */ { state, submission }) =>
      state === "unsent" && submission && !outbox.get(submission.key);
    // One that was delivered stays on show until its turn can take its place.
    if (this.turns.some(hasLeft)) await this.catchUp();
    this.#showUnsent();
  }

  #showUnsent() {
    const shown = this.turns.filter(({ state }) => state === "unsent");
    const others = this.turns.filter(({ state }) => state !== "unsent");
    const unsent = outbox.waiting(this.place).map((submission) => {
      const turn = shown.find((other) => other.submission?.key === submission.key) ?? new Turn(submission.input);
      return Object.assign(turn, { submission, state: "unsent" });
    });
    this.turns = [...others, ...unsent];
    this.listener.changed();
  }

  /** @param {StoredTurn[]} stored The latest. */
  #merge(stored) {
    const known = new Map(this.turns.filter((turn) => !turn.isCutOff).map((turn) => [turn.id, turn]));
    const start = this.turns.findIndex(({ id }) => id === stored[0]?.request_id);
    // Without a turn in common, the chat was deleted or has gone on by more than a page.
    if (start < 0) this.#oldestNumber = stored[0]?.number ?? 1;
    const latest = stored.map((turn) => known.get(turn.request_id)?.confirm(turn) ?? this.#adopt(turn));
    const added = latest.filter((turn) => turn.isUnprompted && !turn.working && !known.has(turn.id));
    const unsent = this.turns.filter(({ state, submission }) => state === "unsent" && submission);
    this.turns = [...this.turns.slice(0, Math.max(start, 0)), ...latest, ...unsent];
    this.#newestSeen = stored.at(-1)?.request_id;
    dropArrived(this.place, stored);
    this.#showUnsent();
    if (added.length && this.state === "ready") this.listener.arrived(added);
  }

  /** @param {StoredTurn} stored */
  #adopt(stored) {
    const turn = Turn.from(stored);
    if (turn.working) this.#follow(turn, this.#lifetime.signal);
    return turn;
  }

  /** @param {Turn} turn @param {AbortSignal} signal */
  async #follow(turn, signal) {
    const changed = () => {
      if (turn.id && turn.submission) {
        const { key } = turn.submission;
        turn.submission = null;
        outbox.drop(key);
      }
      this.listener.changed();
    };
    try {
      await new Follower(this.place, turn, signal, changed).run();
    } catch (error) {
      turn.state = "unsent";
      if (turn.submission) outbox.attemptFailed(turn.submission.key, error);
      this.#showUnsent();
    }
    if (this.#lifetime.signal.aborted) return;
    this.listener.finished(turn);
    // Another device may have acted just before, and the reply only makes sense after that.
    if (!turn.isCutOff) this.catchUp();
  }
}
