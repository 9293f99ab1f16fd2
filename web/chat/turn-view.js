/** @import { MemoryChange } from "../types.js" */
/** @import { Controls } from "./cards.js" */
/** @import { Ledger } from "./ledger.js" */
/** @import { Turn } from "./turn.js" */
import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { icon, iconButton } from "../icons.js";
import { showMarkdown } from "../markdown.js";
import { explain, toast } from "../notices.js";
import { copy, download } from "../save.js";
import { actionTitle, card, trace } from "./cards.js";
import { StepsView } from "./steps.js";

/** @typedef {Controls & {retry: (turn: Turn) => void}} TurnControls */

/** @param {MemoryChange} change @param {string[] | undefined} facts */
function memoryNote(change, facts) {
  if (!facts?.length) return null;
  const list = h("ul", {}, ...facts.map((fact) => h("li", {}, fact)));
  return h("div", { class: `memory-note ${change}` }, h("strong", {}, icon("memory"), t(change)), list);
}

/** @param {Turn} turn */
function progressOf(turn) {
  if (turn.reconnecting) return t("reconnecting");
  if (turn.stopping) return t("stopping");
  if (turn.steps.some((step) => step.state === "running")) return t("waitingForSteps");
  return t(turn.text ? "writing" : "thinking");
}

/** What went wrong with a finished turn, if anything. @param {Turn} turn */
export function problemOf(turn) {
  if (turn.state === "refused") return explain(turn.refusal);
  if (turn.state !== "done" && turn.state !== "working") return t(`turn_${turn.state}`);
  return null;
}

/** A message and its reply. */
export class TurnView {
  #prompt = h("div", { class: "prompt" });
  #recalled = h("div", { class: "stack" });
  #steps = new StepsView();
  #text = h("div", { class: "markdown answer" });
  #memoryChanges = h("div", { class: "stack" });
  #cards = h("div", { class: "stack" });
  #ending = h("div", { class: "stack" });
  #reply = h(
    "div",
    { class: "reply" },
    this.#recalled,
    this.#steps.element,
    this.#text,
    this.#memoryChanges,
    this.#cards,
    this.#ending,
  );
  element = h("article", { class: "turn" }, this.#prompt, this.#reply);

  /** @param {Turn} turn */
  constructor(turn) {
    this.turn = turn;
  }

  /** @param {Ledger} ledger @param {TurnControls} controls @param {boolean} isLast */
  update(ledger, controls, isLast) {
    const { turn } = this;
    const { recalled, remembered, forgotten } = turn.memory;
    this.#reply.setAttribute("aria-busy", String(turn.working));
    this.#drawPrompt(ledger);
    redraw(this.#recalled, recalled, () => [memoryNote("recalled", recalled)]);
    this.#steps.update(turn.steps);
    showMarkdown(this.#text, turn.text);
    redraw(this.#memoryChanges, [remembered, forgotten], () => [
      memoryNote("remembered", remembered),
      memoryNote("forgotten", forgotten),
    ]);
    this.#drawCards(ledger, controls);

    const mayRetry = isLast && controls.enabled;
    if (turn.working) {
      const progress = progressOf(turn);
      redraw(this.#ending, progress, () => [h("p", { class: "progress" }, h("span", { class: "pulse" }), progress)]);
    } else {
      redraw(this.#ending, [turn.state, mayRetry], () => [this.#trouble(controls, mayRetry), this.#tools()]);
    }
  }

  /** @param {Ledger} ledger */
  #drawPrompt(ledger) {
    const { message, decisions } = this.turn;
    const choices = decisions.map(({ id, approve }) => {
      const action = ledger.get(id)?.entry.action;
      return {
        approve,
        text: t(approve ? "youApproved" : "youDeclined", { action: action ? actionTitle(action) : "…" }),
      };
    });
    redraw(this.#prompt, choices, () => [
      h("h2", { class: "visually-hidden" }, t("you")),
      message !== null && h("p", { class: "bubble" }, message),
      ...choices.map(({ approve, text }) =>
        h("p", { class: "bubble choice" }, icon(approve ? "check" : "close"), text),
      ),
    ]);
  }

  /** @param {Ledger} ledger @param {Controls} controls */
  #drawCards(ledger, controls) {
    const { turn } = this;
    const ids = new Set([...turn.receipts, ...turn.approvals].map(({ id }) => id));
    const shown = [...ids]
      .flatMap((id) => ledger.get(id) ?? [])
      .map(({ entry, turn: home }) => ({ entry, here: home === turn }));
    const hasButtons = shown.some(({ entry }) => entry.status === "pending" || entry.status === "unknown");
    redraw(this.#cards, [shown, hasButtons && controls.enabled], () =>
      shown.map(({ entry, here }) => (here ? card(entry, controls) : trace(entry))),
    );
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
    const lastOutcomes = new Map(turn.steps.map((step) => [step.name, step.state]));
    if (acted || ![...lastOutcomes.values()].includes("failed")) return null;
    return h(
      "div",
      { class: "callout warn" },
      icon("alert"),
      h("p", {}, t("partFailed")),
      retry(() => controls.say(t("retryMessage"))),
    );
  }

  #tools() {
    const text = this.turn.response || this.turn.text;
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
