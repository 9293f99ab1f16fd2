/** @import { Fact, Info, Input, Place } from "../types.js" */
/** @import { Entry } from "./ledger.js" */
/** @import { Turn } from "./turn.js" */
/** @import { TurnControls } from "./turn-view.js" */
import { isFinal, now } from "../api.js";
import { byId, h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { markdownSettled } from "../markdown.js";
import { announce, explain, report, toast } from "../notices.js";
import { poll } from "../poll.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { deliverWaiting } from "./delivery.js";
import { askForEdit } from "./edit.js";
import { awaitsDecision, expiryOf, isOpen, ledgerOf } from "./ledger.js";
import { spokenReminder } from "./occasion.js";
import { MOST_UNSENT } from "./outbox.js";
import { followEnd, stayPut } from "./scroll.js";
import { spokenCards, spokenFiles } from "./spoken.js";
import { problemOf, TurnView } from "./turn-view.js";
import { welcome } from "./welcome.js";

const STEP_TICK_MS = 100;
const PROGRESS_TICK_MS = 500;
/** A sleeping device delays timers, so expiry is looked at again at least this often. */
const EXPIRY_TICK_MS = 10_000;
/** While a card is open, which another device or an approver may decide, or something has not got through. */
const POLL_MS = 3000;

/** The last turn if it went wrong, or else the last message, of which a part may have. @param {Turn[]} turns */
function retryableOf(turns) {
  const sent = turns.filter(({ state }) => state !== "unsent");
  return sent.at(-1)?.state === "done" ? sent.findLast(({ message }) => message !== null) : sent.at(-1);
}

/** @param {Conversation} conversation */
function entriesOf({ turns, checkedAt }) {
  return [...ledgerOf(turns, now(), checkedAt).values()].map(({ entry }) => entry);
}

/**
 * Gives the focus back to an element that a redraw has moved, or moves it on if that is gone.
 * @param {Element | null} before @param {Composer} composer
 */
function rescueFocus(before, composer) {
  const isUsable = (/** @type {Element | null} */ element) =>
    element !== document.body && element?.checkVisibility() && !element.matches(":disabled");
  if (!before || isUsable(document.activeElement)) return;
  if (before instanceof HTMLElement && isUsable(before)) return before.focus({ preventScroll: true });
  byId("scroller").focus({ preventScroll: true });
  composer.focus();
}

/** The middle column. */
export class Chat {
  /** @type {Conversation | null} */
  #conversation = null;
  /** @type {Map<Turn, TurnView>} */
  #views = new Map();
  /** @type {Fact[]} */
  #facts = [];
  #frame = 0;
  #tick = 0;
  #composer;

  /**
   * @param {Info} info
   * @param {{shown: (firstMessage: string, isWhole: boolean) => void, finished: (turn: Turn) => void}} listener
   */
  constructor(info, listener) {
    this.info = info;
    this.listener = listener;
    this.#composer = new Composer(info, {
      send: (message) => this.#send(message),
      stop: () => this.#conversation?.stop().catch(report),
    });
    byId("earlier").addEventListener("click", () => this.#loadEarlier().catch(report));
    poll(POLL_MS, async () => {
      const conversation = this.#conversation;
      if (conversation && (conversation.isInDoubt || entriesOf(conversation).some(awaitsDecision)))
        await this.catchUp();
    });
    poll(POLL_MS, () => this.deliver());
  }

  /** @param {Place} place */
  open(place) {
    this.#conversation?.close();
    this.#conversation = new Conversation(place, {
      changed: () => (this.#frame ||= requestAnimationFrame(() => this.draw())),
      finished: (turn) => {
        this.#announce([turn], place);
        this.listener.finished(turn);
      },
      arrived: (turns) => this.#announce(turns, place),
    });
    this.draw();
    followEnd();
    this.#composer.open(place);
    this.#conversation.open();
    this.deliver();
  }

  /** @param {Fact[]} facts All that is remembered about the user. */
  showFacts(facts) {
    this.#facts = facts;
    this.draw();
  }

  catchUp() {
    return this.#conversation?.catchUp();
  }

  /** Sends the user's waiting messages, of any chat. */
  deliver() {
    return this.#conversation ? deliverWaiting(this.#conversation.place.user) : undefined;
  }

  draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const conversation = this.#conversation;
    if (!conversation) return;
    const { turns, busy, state, place, checkedAt } = conversation;
    const ledger = ledgerOf(turns, now(), checkedAt);
    const focused = byId("chat").contains(document.activeElement) ? document.activeElement : null;
    /** @type {TurnControls} */
    const controls = {
      user: place.user,
      enabled: !busy && state !== "loading",
      say: (message) => this.#send({ message }),
      decide: (...decisions) => this.#send({ decisions }),
      edit: (entry) => this.#edit(conversation, entry),
      retry: ({ isCutOff, message, attachments }) =>
        isCutOff || message === null ? conversation.catchUp() : this.#send({ message, attachments }),
      sendNow: (submission) => this.#act((current) => current.sendNow(submission)),
      discard: (submission) => conversation.discard(submission),
    };
    const pending = [...ledger.values()].flatMap(({ entry }) => (entry.status === "pending" ? entry : []));
    const expiries = pending.map(expiryOf);
    const retryable = busy ? undefined : retryableOf(turns);
    this.#syncViews(turns);
    for (const [turn, view] of this.#views) view.update(ledger, this.#facts, controls, turn === retryable);
    this.#drawEmpty(conversation, controls);
    byId("earlier").hidden = !conversation.hasEarlier;
    // A question takes more than a yes or a no.
    const awaitingApproval = pending.length > 0 && !pending.some(({ form }) => form);
    this.#composer.update({ ready: state !== "loading", busy, awaitingApproval });
    rescueFocus(focused, this.#composer);
    const first = turns.find(({ message }) => message !== null);
    this.listener.shown(first?.message || first?.attachments[0]?.name || "", state === "ready" && !busy);

    clearTimeout(this.#tick);
    if (busy) {
      const pause = turns.some((turn) => turn.hasRunningStep) ? STEP_TICK_MS : PROGRESS_TICK_MS;
      this.#tick = setTimeout(() => this.draw(), pause);
    } else if (expiries.length) {
      this.#tick = setTimeout(() => this.draw(), Math.min(EXPIRY_TICK_MS, Math.min(...expiries) - now()));
    }
  }

  /** @param {Turn[]} turns */
  #syncViews(turns) {
    for (const [turn, view] of this.#views) {
      if (turns.includes(turn)) continue;
      view.element.remove();
      this.#views.delete(turn);
    }
    const list = byId("turns");
    turns.forEach((turn, index) => {
      const view = this.#views.get(turn) ?? new TurnView(turn);
      this.#views.set(turn, view);
      if (list.children[index] !== view.element) list.insertBefore(view.element, list.children[index] ?? null);
    });
  }

  /** @param {Conversation} conversation @param {TurnControls} controls */
  #drawEmpty(conversation, { say }) {
    const { state, turns, place, error } = conversation;
    const element = byId("welcome");
    element.hidden = state === "loading" || (state === "ready" && turns.length > 0);
    const { agent, description, skills, offline } = this.info;
    const problem = state === "failed" && `${t("loadFailed")} ${isFinal(error) ? explain(error) : t("tryingAgain")}`;
    redraw(element, [problem, place, agent, description, skills, offline], () =>
      problem
        ? [
            h("p", { class: "lead", role: "alert" }, problem),
            h("button", { class: "button", click: () => conversation.catchUp() }, t("retry")),
          ]
        : welcome(this.info, say),
    );
  }

  /** @param {Conversation} conversation @param {Entry} entry */
  async #edit(conversation, entry) {
    const decision = await askForEdit(entry, () => {
      const isPending = entriesOf(conversation).some(({ id, status }) => id === entry.id && status === "pending");
      if (!isPending || conversation !== this.#conversation) return t("noLongerWaiting");
      return conversation.busy ? t("waitForReply") : null;
    });
    if (decision) this.#send({ decisions: [decision] });
  }

  /** @param {Input} input @returns {boolean} Whether it was taken. */
  #send(input) {
    let isTaken = false;
    this.#act((conversation) => {
      isTaken = conversation.send(input, "decisions" in input || entriesOf(conversation).some(isOpen));
      if (!isTaken) toast(t("outboxFull", { count: MOST_UNSENT }));
    });
    return isTaken;
  }

  /** Starts a turn, unless one runs: a double click must not send twice. @param {(conversation: Conversation) => void} start */
  #act(start) {
    if (!this.#conversation || this.#conversation.busy) return;
    start(this.#conversation);
    this.draw();
    followEnd();
    this.#composer.focus();
    announce(t(this.#conversation.busy ? "thinking" : "notSent"));
  }

  async #loadEarlier() {
    const first = byId("turns").firstElementChild;
    stayPut();
    await this.#conversation?.loadEarlier();
    this.draw();
    first?.scrollIntoView({ block: "center" });
  }

  /** Screen readers get a reply once, whole, in place of every token. @param {Turn[]} turns @param {Place} place */
  async #announce(turns, { user }) {
    this.draw();
    await markdownSettled();
    const ledger = ledgerOf(this.#conversation?.turns ?? turns, now(), 0);
    const lines = turns.flatMap((turn) => {
      const element = this.#views.get(turn)?.element;
      if (element?.hidden) return [];
      const answer = problemOf(turn) ?? element?.querySelector(".answer")?.textContent?.trim();
      return [...spokenReminder(turn), answer, ...spokenFiles(turn), ...spokenCards(turn, ledger, user)];
    });
    announce(lines.filter(Boolean).join("\n"));
  }
}
