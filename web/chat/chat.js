/** @import { Fact, Info, Input, Place } from "../types.js" */
/** @import { Entry } from "./ledger.js" */
/** @import { Turn } from "./turn.js" */
/** @import { TurnControls } from "./turn-view.js" */
import { now } from "../api.js";
import { byId, h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { markdownSettled } from "../markdown.js";
import { announce, report } from "../notices.js";
import { poll } from "../poll.js";
import { Composer } from "./composer.js";
import { Conversation } from "./conversation.js";
import { askForEdit } from "./edit.js";
import { expiryOf, ledgerOf } from "./ledger.js";
import { followEnd, stayPut } from "./scroll.js";
import { spokenCards } from "./spoken.js";
import { problemOf, TurnView } from "./turn-view.js";
import { welcome } from "./welcome.js";

const STEP_TICK_MS = 100;
/** A sleeping device delays timers, so expiry is looked at again at least this often. */
const EXPIRY_TICK_MS = 10_000;
/** While an action waits for an approver. */
const POLL_MS = 3000;

/** The last turn if it went wrong, or else the last message, of which a part may have. @param {Turn[]} turns */
function retryableOf(turns) {
  return turns.at(-1)?.state === "done" ? turns.findLast(({ message }) => message !== null) : turns.at(-1);
}

/** @param {Conversation} conversation */
function entriesOf({ turns, checkedAt }) {
  return [...ledgerOf(turns, now(), checkedAt).values()].map(({ entry }) => entry);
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
  #composer = new Composer({
    send: (message) => this.#send({ message }),
    stop: () => this.#conversation?.stop().catch(report),
  });

  /** @param {Info} info @param {{accepted: () => void, finished: (turn: Turn) => void}} listener */
  constructor(info, listener) {
    this.info = info;
    this.listener = listener;
    byId("earlier").addEventListener("click", () => this.#loadEarlier().catch(report));
    addEventListener("online", () => this.draw());
    poll(POLL_MS, () => {
      const isHeld = this.#conversation && entriesOf(this.#conversation).some(({ status }) => status === "waiting");
      return isHeld ? this.catchUp() : undefined;
    });
  }

  /** @param {Place} place */
  open(place) {
    this.#conversation?.close();
    this.#conversation = new Conversation(place, {
      changed: () => (this.#frame ||= requestAnimationFrame(() => this.draw())),
      accepted: this.listener.accepted,
      finished: (turn) => {
        this.#announce([turn], place);
        this.listener.finished(turn);
      },
      decidedElsewhere: (turns) => this.#announce(turns, place),
    });
    this.draw();
    followEnd();
    this.#composer.open(place);
    this.#conversation.open();
  }

  /** @param {Fact[]} facts All that is remembered about the user. */
  showFacts(facts) {
    this.#facts = facts;
    this.draw();
  }

  catchUp() {
    return this.#conversation?.catchUp();
  }

  draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = 0;
    const conversation = this.#conversation;
    if (!conversation) return;
    const { turns, busy, state, place, checkedAt } = conversation;
    const ledger = ledgerOf(turns, now(), checkedAt);
    /** @type {TurnControls} */
    const controls = {
      user: place.user,
      enabled: !busy,
      say: (message) => this.#send({ message }),
      decide: (...decisions) => this.#send({ decisions }),
      edit: (entry) => this.#edit(conversation, entry),
      retry: (turn) => this.#act((current) => current.retry(turn)),
    };
    const expiries = [...ledger.values()].flatMap(({ entry }) => (entry.status === "pending" ? expiryOf(entry) : []));
    const retryable = busy ? undefined : retryableOf(turns);
    this.#syncViews(turns);
    for (const [turn, view] of this.#views) view.update(ledger, this.#facts, controls, turn === retryable);
    this.#drawEmpty(conversation, controls);
    byId("earlier").hidden = !conversation.hasEarlier;
    this.#composer.update({ ready: state === "ready", busy, awaitingApproval: expiries.length > 0 });

    clearTimeout(this.#tick);
    if (turns.some((turn) => turn.isWaiting)) {
      this.#tick = setTimeout(() => this.draw(), STEP_TICK_MS);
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
      if (this.#views.has(turn)) return;
      const view = new TurnView(turn);
      this.#views.set(turn, view);
      list.insertBefore(view.element, list.children[index] ?? null);
    });
  }

  /** @param {Conversation} conversation @param {TurnControls} controls */
  #drawEmpty({ state, turns, place }, { say }) {
    const element = byId("welcome");
    element.hidden = state === "loading" || turns.length > 0;
    const { agent, description, skills, offline } = this.info;
    redraw(element, [state, place, agent, description, skills, offline], () =>
      state === "failed"
        ? [
            h("p", { class: "lead", role: "alert" }, t("loadFailed")),
            h("button", { class: "button", click: () => this.open(place) }, t("retry")),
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

  /** @param {Input} input */
  #send(input) {
    this.#act((conversation) => conversation.send(input));
  }

  /** Starts a turn, unless one runs: a double click must not send twice. @param {(conversation: Conversation) => void} start */
  #act(start) {
    if (!this.#conversation || this.#conversation.busy) return;
    start(this.#conversation);
    this.draw();
    followEnd();
    this.#composer.focus();
    announce(t("thinking"));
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
    const lines = turns.flatMap((turn) => {
      const answer = this.#views.get(turn)?.element.querySelector(".answer")?.textContent;
      return [problemOf(turn) ?? answer?.trim(), ...spokenCards(turn, user)];
    });
    announce(lines.filter(Boolean).join("\n"));
  }
}
