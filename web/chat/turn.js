/** @import { Approval, Cause, Decision, Failure, Frame, Input, MemoryChange } from "../types.js" */
/** @import { Origin, Receipt, Reply, StoredTurn, Submission } from "../types.js" */
import { now } from "../api.js";
import { brand } from "../brand.js";
import { outcomeOf, pausedToAsk } from "./outcome.js";

/**
 * A call to an agent or a tool.
 * @typedef {object} Step
 * @property {string} call
 * @property {"agent" | "tool"} kind
 * @property {string} name
 * @property {unknown} input
 * @property {string} output Partial while it runs.
 * @property {string} [progress] What a running tool last said of its work.
 * @property {"running" | "background" | "ok" | "awaiting" | "asking" | "failed" | "unknown" | "denied"
 *   | "stopped"} state
 * @property {number} startedAt
 * @property {number | null} elapsed
 */

/** One message or decision, and the fold of the frames that answer it. */
export class Turn {
  /** Known once the server has accepted it. @type {string | null} */
  id = null;
  /** Until then. @type {Submission | null} */
  submission = null;
  /** @type {"unsent" | "working" | "done" | "refused" | Failure} */
  state = "working";
  /** Why the server refused to say more of it. @type {unknown} */
  refusal = null;
  /** Why it failed. @type {Cause | undefined} */
  cause;
  /** @type {Origin | undefined} */
  origin;
  startedAt = now();
  /** When its last frame came. */
  heardAt = now();
  /** Until when it waits for the model. */
  modelBusyUntil = 0;
  reconnecting = false;
  stopping = false;
  /** @type {Step[]} */
  steps = [];
  /** @type {Partial<Record<MemoryChange, string[]>>} */
  memory = {};
  /** @type {Approval[]} */
  approvals = [];
  /** @type {Receipt[]} */
  receipts = [];
  /** Once it is done. @type {Reply | null} */
  reply = null;
  /** The engine's line against a false claim, also in a reply that was stopped. @type {string | undefined} */
  correction;
  #settledText = "";
  /** Tokens that a `reset` may still take back. */
  #freshText = "";

  /** @param {Input} input */
  constructor(input) {
    this.message = "message" in input ? input.message : null;
    this.attachments = ("message" in input && input.attachments) || [];
    /** @type {Decision[]} */
    this.decisions = "decisions" in input ? input.decisions : [];
  }

  /** @param {StoredTurn} stored */
  static from(stored) {
    const { message, attachments, decisions } = stored;
    const turn = new Turn(message === null ? { decisions: decisions ?? [] } : { message, attachments });
    turn.origin = stored.cause;
    turn.restore(stored);
    return turn;
  }

  get text() {
    return this.#settledText + this.#freshText;
  }

  get working() {
    return this.state === "working";
  }

  /** The server adds such a turn when an approver decides, a time comes or a result arrives. */
  get isUnprompted() {
    return this.message === null && this.decisions.length === 0;
  }

  /** Nobody asked, and it has nothing to tell, unless a card has changed. */
  get isQuiet() {
    const hasNews = this.text || this.steps.length || this.receipts.length || this.reply?.reminder;
    return this.isUnprompted && this.state === "done" && !hasNews;
  }

  /** The calls that still ran when it ended. */
  get background() {
    return this.reply?.background ?? [];
  }

  /** The page lost track of it, and it may have gone on. */
  get isCutOff() {
    return this.state === "refused" || this.state === "unavailable";
  }

  get hasRunningStep() {
    return this.steps.some((step) => step.state === "running");
  }

  /** For an attempt to send it. */
  restart() {
    Object.assign(this, { state: "working", stopping: false, startedAt: now(), heardAt: now() });
  }

  /**
   * A decision that came second joins the turn of the first, which may have said the opposite.
   * @param {StoredTurn} stored
   */
  confirm({ message, decisions }) {
    return Object.assign(this, { message, decisions: decisions ?? [] });
  }

  /** @param {StoredTurn} stored */
  restore({ request_id, created_at, events }) {
    this.startedAt = Date.parse(created_at);
    const { heardAt, text, steps } = this;
    this.apply({ type: "turn", request_id });
    for (const frame of events) this.apply(frame);
    if (this.text === text && this.steps.length === steps.length) this.heardAt = heardAt;
  }

  /** @param {Frame} frame */
  apply(frame) {
    this.heardAt = now();
    if (frame.type === "token") {
      this.#freshText += frame.text;
      this.modelBusyUntil = frame.model_busy_seconds ? now() + 1000 * frame.model_busy_seconds : 0;
      return;
    }
    if (frame.type !== "reset") this.#settledText += this.#freshText;
    this.#freshText = "";

    switch (frame.type) {
      case "turn":
        // A replay from the start follows.
        this.id = frame.request_id;
        this.#settledText = "";
        this.steps = [];
        this.memory = {};
        break;
      case "pause":
        this.#endParagraph();
        break;
      case "delegate":
        this.#begin({ call: frame.call, kind: "agent", name: frame.agent, input: frame.request, startedAt: frame.at });
        break;
      case "tool":
        this.#begin({ call: frame.call, kind: "tool", name: frame.name, input: frame.arguments, startedAt: frame.at });
        break;
      case "delegate_text":
        this.#change(frame.call, (step) => ({ output: (frame.append ? step.output : "") + frame.text }));
        break;
      case "tool_progress":
        this.#change(frame.call, () => ({ progress: frame.text }));
        break;
      case "delegate_done":
      case "tool_done":
        this.#change(frame.call, () => ({ ...outcomeOf(frame), elapsed: frame.elapsed_ms }));
        break;
      case "memory":
        this.memory[frame.change] = [...new Set([...(this.memory[frame.change] ?? []), ...frame.facts])];
        break;
      case "done":
        this.#settledText = frame.reply;
        this.reply = frame;
        this.approvals = frame.approvals;
        for (const step of this.steps) if (pausedToAsk(step, frame.approvals)) step.state = "asking";
        this.#end("done", frame);
        break;
      case "error":
        this.#settledText = frame.reply ?? this.#settledText;
        this.cause = frame.cause;
        this.#end(frame.state, frame);
        break;
    }
  }

  /** @param {Omit<Step, "output" | "state" | "elapsed">} step */
  #begin(step) {
    // An operator's frames have the steps, but their page shows what a guest's would.
    if (!brand.isForGuests) this.steps.push({ ...step, output: "", state: "running", elapsed: null });
    this.#endParagraph();
  }

  #endParagraph() {
    if (this.#settledText) this.#settledText = `${this.#settledText.trimEnd()}\n\n`;
  }

  /** @param {string} call @param {(step: Step) => Partial<Step>} changes */
  #change(call, changes) {
    const step = this.steps.findLast((candidate) => candidate.call === call);
    if (step) Object.assign(step, changes(step));
  }

  /** @param {"done" | Failure} state @param {{request_id: string, receipts?: Receipt[], correction?: string}} frame */
  #end(state, { request_id, receipts = [], correction }) {
    this.correction = correction;
    this.id = request_id;
    this.state = state;
    this.receipts = receipts;
    for (const step of this.steps) if (step.state === "running") step.state = "stopped";
  }
}
