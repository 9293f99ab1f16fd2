// Brings a turn to its end over whatever works. Every attempt carries the same idempotency key or
// turn id, so none can run the turn a second time.
/** @import { Place, StoredTurn, Submission } from "../types.js" */
/** @import { Turn } from "./turn.js" */
import { ApiError, identity, isFinal, json, request, route } from "../api.js";
import { chosenLanguage } from "../i18n.js";
import { readFrames } from "./sse.js";

/** A new stream speaks at once; if it does not, a proxy is buffering it. */
const FIRST_FRAME_MS = 8000;
/** The server breaks its silence every 15 seconds. */
const SILENCE_MS = 35_000;
const RETRY_MS = [250, 500, 1000, 2000, 4000];
/** A plain request that hangs must not hold up the next. */
const TIMEOUT_MS = 30_000;
/** After this long, as when the device slept or the key was asked for, an attempt to send is over. */
const ATTEMPT_MS = 20_000;
/** More than can wait in one session. */
const RECENT_TURNS = 20;

/** @param {number} milliseconds @param {AbortSignal} [signal] */
function within(milliseconds, signal) {
  return AbortSignal.any([AbortSignal.timeout(milliseconds), ...(signal ? [signal] : [])]);
}

/**
 * @param {Place} place
 * @param {Record<string, number>} page
 * @param {AbortSignal} [signal]
 * @returns {Promise<StoredTurn[]>}
 */
export async function storedTurns({ user, session }, page, signal) {
  const options = { query: { actor: user, ...page }, signal: within(TIMEOUT_MS, signal) };
  return (await json("GET", route`api/sessions/${session}/turns`, options)).turns;
}

/** @param {Place} place @param {AbortSignal} [signal] */
export function recentTurns(place, signal) {
  return storedTurns(place, { limit: RECENT_TURNS }, signal);
}

/** @param {Submission} submission */
function submitting({ key, input, place }) {
  const language = chosenLanguage();
  const files = "message" in input ? input.attachments : undefined;
  const attachments = files?.length ? files.map(({ id }) => id) : undefined;
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return {
    headers: { ...identity(place), "Idempotency-Key": key, ...(language && { "Accept-Language": language }) },
    body: { ...input, attachments, timezone, keep_approvals: true, detach: true },
  };
}

/**
 * Makes sure that the server has a submission, without waiting for the answer.
 * @param {Submission} submission @param {AbortSignal} [signal]
 * @returns {Promise<string>} The turn's id.
 */
export async function handOver(submission, signal) {
  const options = { ...submitting(submission), signal: within(FIRST_FRAME_MS, signal) };
  return (await json("POST", "invocations", options)).request_id;
}

/** @param {Place} place @param {string} id */
export async function cancel(place, id) {
  await request("POST", route`api/turns/${id}/cancel`, { headers: identity(place) });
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

  /** Throws if the server does not confirm a new turn. Sending it again later is not decided here. */
  async run() {
    const { turn, signal } = this;
    const deadline = Date.now() + ATTEMPT_MS;
    while (!signal.aborted) {
      const streamed = await this.#stream();
      if (!turn.id && turn.submission) {
        if (Date.now() > deadline) throw new Error("The attempt took too long.");
        turn.id = await handOver(turn.submission, signal);
        this.onChange();
      }
      if (!streamed && !signal.aborted) await this.#readStored();
      if (signal.aborted) return;
      this.onChange();
      if (!turn.working) return;
      await pause(RETRY_MS[Math.min(this.#failures++, RETRY_MS.length - 1)]);
    }
  }

  /** @param {AbortSignal} signal */
  #open(signal) {
    const { id, submission } = this.turn;
    if (!id && submission) return request("POST", "api/chat/stream", { ...submitting(submission), signal });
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

  /** The store has the progress of a turn that cannot stream. */
  async #readStored() {
    const { turn } = this;
    try {
      const stored = (await recentTurns(this.place, this.signal)).find(({ request_id }) => request_id === turn.id);
      if (!stored) throw new ApiError(404, { error: "this chat was deleted" });
      turn.restore(stored);
      turn.reconnecting = false;
      this.#lastEventId = null;
    } catch (error) {
      // An expired sign-in is no lost connection. The turn is read again after the next.
      if (isFinal(error) || (error instanceof ApiError && error.status === 401))
        Object.assign(turn, { state: "refused", refusal: error });
      else turn.reconnecting = true;
    }
  }
}
