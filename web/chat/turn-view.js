/** @import { Fact } from "../types.js" */
/** @import { Controls } from "./cards.js" */
/** @import { Ledger } from "./ledger.js" */
/** @import { Turn } from "./turn.js" */
import { actionTitle } from "../actions/card.js";
import { now } from "../api.js";
import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { icon, iconButton } from "../icons.js";
import { showMarkdown } from "../markdown.js";
import { explain, toast } from "../notices.js";
import { copy, download } from "../save.js";
import { approveAll, card, trace } from "./cards.js";
import { isOpen } from "./ledger.js";
import { learnedFrom, memoryNote } from "./memory-notes.js";
import { engineLines, specialistAnswers } from "./last-word.js";
import { nameOf, StepsView } from "./steps.js";

/** @typedef {Controls & {retry: (turn: Turn) => void}} TurnControls */

/** @param {Turn} turn */
function progressOf(turn) {
  if (turn.reconnecting) return t("reconnecting");
  if (turn.stopping) return t("stopping");
  const busySeconds = Math.ceil((turn.modelBusyUntil - now()) / 1000);
  if (busySeconds > 0) return t("modelBusy", { seconds: busySeconds });
  if (turn.steps.some((step) => step.state === "running")) return t("waitingForSteps");
  return t(turn.text ? "writing" : "thinking");
}

/** What went wrong with a finished turn, if anything. @param {Turn} turn */
export function problemOf(turn) {
  if (turn.state === "refused") return explain(turn.refusal);
  if (turn.state === "failed" && turn.cause && turn.cause !== "internal") return t(turn.cause);
  if (turn.state !== "done" && turn.state !== "working") return t(`turn_${turn.state}`);
  return null;
}

/** A message and its reply. */
export class TurnView {
  #prompt = h("div", { class: "prompt" });
  #recalled = h("div", { class: "stack" });
  #steps = new StepsView();
  #text = h("div", { class: "markdown answer" });
  #lastWord = h("div", { class: "stack" });
  #memoryChanges = h("div", { class: "stack" });
  #cards = h("div", { class: "stack" });
  #ending = h("div", { class: "stack" });
  #reply = h(
    "div",
    { class: "reply" },
    this.#recalled,
    this.#steps.element,
    this.#text,
    this.#lastWord,
    this.#memoryChanges,
    this.#cards,
    this.#ending,
  );
  element = h("article", { class: "turn" }, this.#prompt, this.#reply);

  /** @param {Turn} turn */
  constructor(turn) {
    this.turn = turn;
  }

  /** @param {Ledger} ledger @param {Fact[]} facts @param {TurnControls} controls @param {boolean} mayRetry */
  update(ledger, facts, controls, mayRetry) {
    const { turn } = this;
    const { recalled, forgotten } = turn.memory;
    const remembered = [...new Set([...(turn.memory.remembered ?? []), ...learnedFrom(turn, facts)])];
    this.#reply.setAttribute("aria-busy", String(turn.working));
    this.#drawPrompt(ledger);
    redraw(this.#recalled, recalled, () => [turn.message !== null && memoryNote("recalled", recalled)]);
    this.#steps.update(turn.steps);
    showMarkdown(this.#text, turn.text, turn.state === "done");
    redraw(this.#lastWord, turn.state, () => [...specialistAnswers(turn), ...engineLines(turn)]);
    redraw(this.#memoryChanges, [remembered, forgotten], () => [
      memoryNote("remembered", remembered),
      memoryNote("forgotten", forgotten),
    ]);
    this.#drawCards(ledger, controls);

    if (turn.working) {
      const progress = progressOf(turn);
      redraw(this.#ending, progress, () => [h("p", { class: "progress" }, h("span", { class: "pulse" }), progress)]);
    } else {
      redraw(this.#ending, [turn.state, mayRetry], () => [this.#trouble(controls, mayRetry), this.#tools()]);
    }
  }

  /** @param {Ledger} ledger */
  #drawPrompt(ledger) {
    const { turn } = this;
    if (turn.isFromApprover) return;
    const choices = turn.decisions.map(({ id, approve, arguments: edit }) => {
      const placed = ledger.get(id);
      const yes = edit ? "youEdited" : "youApproved";
      const no = placed?.withdrawnIn === turn ? "youWithdrew" : "youDeclined";
      return { approve, text: t(approve ? yes : no, { action: placed ? actionTitle(placed.entry.action) : "…" }) };
    });
    redraw(this.#prompt, choices, () => [
      h("h2", { class: "visually-hidden" }, t("you")),
      turn.message !== null && h("p", { class: "bubble" }, turn.message),
      ...choices.map(({ approve, text }) =>
        h("p", { class: "bubble choice" }, icon(approve ? "check" : "close"), text),
      ),
    ]);
  }

  /** @param {Ledger} ledger @param {Controls} controls */
  #drawCards(ledger, controls) {
    const { turn } = this;
    const ids = new Set([...turn.receipts, ...turn.approvals].map(({ id }) => id));
    // A card that stays open for days is in every reply, and need not leave a trace in each.
    const shown = [...ids]
      .flatMap((id) => ledger.get(id) ?? [])
      .filter(({ first, turn: home }) => home === turn || first === turn || !turn.text)
      .map(({ entry, turn: home }) => ({ entry, here: home === turn }));
    const cards = shown.filter(({ here }) => here).map(({ entry }) => entry);
    const hasButtons = cards.some((entry) => isOpen(entry) || entry.status === "unknown");
    redraw(this.#cards, [shown, hasButtons && controls.enabled], () => [
      ...shown.map(({ entry, here }) => (here ? card(entry, controls) : trace(entry))),
      approveAll(cards, controls),
    ]);
  }

  /** @param {TurnControls} controls @param {boolean} mayRetry */
  #trouble(controls, mayRetry) {
    const { turn } = this;
    /** @param {() => void} click */
    const retry = (click) => mayRetry && h("button", { class: "button", click }, icon("retry"), t("retry"));
    // Once an approved action was attempted, its receipt says what to do; a blanket retry could repeat it.
    const acted = turn.receipts.some(({ status }) => status !== "declined" && status !== "expired");
    const problem = problemOf(turn);
    if (problem) {
      const repeatable = !acted && (turn.message !== null || turn.state === "refused");
      const reference =
        turn.state === "failed" && h("span", { class: "reference" }, t("reference", { id: turn.id ?? "" }));
      const stopped = turn.state === "cancelled";
      return h(
        "div",
        { class: `callout ${stopped ? "neutral" : "bad"}` },
        icon(stopped ? "stop" : "alert"),
        h("p", {}, problem, " ", reference),
        repeatable && retry(() => controls.retry(turn)),
      );
    }
    const lastAttempts = [...new Map(turn.steps.map((step) => [step.name, step])).values()];
    const failed = lastAttempts.filter(({ state }) => state === "failed" || state === "unknown");
    if (acted || !failed.length) return null;
    const names = failed.map(nameOf).join(", ");
    const nothingWorked = failed.length === turn.steps.length && !turn.approvals.length;
    return h(
      "div",
      { class: "callout warn" },
      icon("alert"),
      h("p", {}, t("partFailed", { names })),
      retry(() => controls.say((nothingWorked && turn.message) || t("retryMessage", { names }))),
    );
  }

  #tools() {
    const text = this.turn.reply?.response || this.turn.text;
    if (!text) return null;
    const copyReply = async () => toast(t((await copy(text)) ? "copied" : "copyFailed"));
    const saveReply = () => download(`reply-${this.turn.id}.md`, new Blob([text], { type: "text/markdown" }));
    return h(
      "div",
      { class: "reply-tools" },
      iconButton("copy", t("copyReply"), copyReply),
      iconButton("download", t("downloadReply"), saveReply),
    );
  }
}
