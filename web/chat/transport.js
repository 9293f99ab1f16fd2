// Brings a turn to its end over whatever works. Every attempt carries the same idempotency key or
// turn id, so none can run the turn a second time.
/** @import { Place, StoredTurn, Submission } from "../types.js" */
/** @import { Turn } from "./turn.js" */
import { ApiError, identity, json, request, route } from "../api.js";
import { readFrames } from "./sse.js";

/** A new stream speaks at once; if it does not, a proxy is buffering it. */
const FIRST_FRAME_MS = 8000;
/** The server breaks its silence every 15 seconds. */
const SILENCE_MS = 35_000;
const RETRY_MS = [250, 500, 1000, 2000, 4000];
/** More than can wait in one session. */
const RECENT_TURNS = 20;

/**
 * @param {Place} place
 * @param {Record<string, number>} page
 * @param {AbortSignal} signal
 * @returns {Promise<StoredTurn[]>}
 */
export async function storedTurns({ user, session }, page, signal) {
  return (await json("GET", route`api/sessions/${session}/turns`, { query: { actor: user, ...page }, signal })).turns;
}

/** @param {Place} place @param {Submission} submission @param {boolean} detach */
function submitting(place, { key, input }, detach) {
  const body = { ...input, keep_approvals: true, ...(detach && { detach }) };
  return { headers: { ...identity(place), "Idempotency-Key": key }, body };
}

/**
 * Makes sure that the server has a submission, without waiting for the answer.
 * @param {Place} place @param {Submission} submission
 * @returns {Promise<string>} The turn's id.
 */
export async function handOver(place, submission) {
  return (await json("POST", "invocations", submitting(place, submission, true))).request_id;
}

/** @param {Place} place @param {Turn} turn */
export async function cancel(place, turn) {
  const id = turn.id ?? (turn.submission && (await handOver(place, turn.submission)));
  if (id) await request("POST", route`api/turns/${id}/cancel`, { headers: identity(place) });
}

/** Waits, but no longer than until the network returns. @param {number} milliseconds */
function pause(milliseconds) {
  return new Promise((resume) => {
    const signal = AbortSignal.timeout(milliseconds);
    signal.addEventListener("abort", resume);
    addEventListener("online", resume, { signal });
  });
}

export class Follower {
  /** @type {string | null} */
  #lastEventId = null;
  #failures = 0;

  /** @param {Place} place @param {Turn} turn @param {AbortSignal} signal @param {() => void} onChange */
  constructor(place, turn, signal, onChange) {
    this.place = place;
    this.turn = turn;
    this.signal = signal;
    this.onChange = onChange;
  }

  async run() {
    const { turn, signal } = this;
    while (!signal.aborted) {
      const streamed = await this.#stream();
      if (!streamed && !signal.aborted) await this.#withoutStreaming();
      if (signal.aborted) return;
      this.onChange();
      if (!turn.working) return;
      await pause(RETRY_MS[Math.min(this.#failures++, RETRY_MS.length - 1)]);
    }
  }

  /** @param {AbortSignal} signal */
  #open(signal) {
    const { id, submission } = this.turn;
    if (!id && submission)
      return request("POST", "api/chat/stream", { ...submitting(this.place, submission, true), signal });
    const headers = { ...identity(this.place), ...(this.#lastEventId && { "Last-Event-ID": this.#lastEventId }) };
    return request("GET", route`api/turns/${id ?? ""}/events`, { headers, signal });
  }

  /** @returns {Promise<boolean>} Whether any frame arrived. */
  async #stream() {
    const attempt = new AbortController();
    let watchdog = 0;
    const expectBytes = (within = SILENCE_MS) => {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => attempt.abort(), within);
    };
    let streamed = false;
    try {
      expectBytes(this.#lastEventId ? SILENCE_MS : FIRST_FRAME_MS);
      const response = await this.#open(AbortSignal.any([this.signal, attempt.signal]));
      this.turn.reconnecting = false;
      this.onChange();
      for await (const { id, frame } of readFrames(response, expectBytes)) {
        streamed = true;
        this.#failures = 0;
        this.#lastEventId = id ?? this.#lastEventId;
        this.turn.apply(frame);
        if (!this.turn.working) break;
        this.onChange();
      }
    } catch {
      // The plain request that comes next tells a refusal from a broken connection.
    }
    clearTimeout(watchdog);
    attempt.abort();
    return streamed;
  }

  async #withoutStreaming() {
    const { turn, place, signal } = this;
    try {
      if (!turn.id && turn.submission) {
        const reply = await json("POST", "invocations", { ...submitting(place, turn.submission, false), signal });
        turn.apply({ ...reply, type: "done" });
      }
      await this.#readStored();
      turn.reconnecting = false;
    } catch (error) {
      if (turn.working) this.#failed(error);
    }
  }

  /** The store has the steps that a plain reply lacks, and the progress of a turn that cannot stream. */
  async #readStored() {
    const recent = await storedTurns(this.place, { limit: RECENT_TURNS }, this.signal);
    const stored = recent.find(({ request_id }) => request_id === this.turn.id);
    if (!stored) throw new ApiError(404, { error: "this chat was deleted" });
    this.turn.restore(stored);
    this.#lastEventId = null;
  }

  /** @param {unknown} error */
  #failed(error) {
    const { turn } = this;
    if (!(error instanceof ApiError && error.isFinal)) {
      turn.reconnecting = true;
    } else if (!turn.id && error.requestId && error.status !== 503) {
      // It ran and ended badly; the next attempt reads how.
      turn.id = error.requestId;
    } else {
      turn.state = "refused";
      turn.refusal = error;
    }
  }
}
