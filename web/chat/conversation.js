/** @import { Input, Place, StoredTurn, Submission } from "../types.js" */
import { ApiError } from "../api.js";
import { randomId } from "../place.js";
import { tab } from "../storage.js";
import { cancel, Follower, handOver, storedTurns } from "./transport.js";
import { Turn } from "./turn.js";

const PAGE = 30;

/**
 * @typedef {object} Listener
 * @property {() => void} changed
 * @property {() => void} accepted The server has a new turn.
 * @property {(turn: Turn) => void} finished
 */

/** The turns of one session, kept in step with the server until it is closed. */
export class Conversation {
  /** @type {Turn[]} */
  turns = [];
  /** @type {"loading" | "ready" | "failed"} */
  state = "loading";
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
      await this.#load({});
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

  /** Adds the turns that another tab or client has made since the last one shown. */
  async catchUp() {
    if (this.state !== "ready" || this.busy) return;
    const stored = await storedTurns(this.place, { limit: PAGE }, this.#lifetime.signal);
    // A turn that was sent meanwhile may have no id yet, and would be shown twice.
    if (this.busy) return;
    const last = this.turns.findLast(({ id }) => id);
    const position = stored.findIndex(({ request_id }) => request_id === last?.id);
    if (last && position < 0) return;
    if (!last) this.#oldestNumber = stored[0]?.number ?? 1;
    this.turns.push(...this.#adopt(stored.slice(position + 1)));
    this.listener.changed();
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
