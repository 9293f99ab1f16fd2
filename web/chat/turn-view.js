/** @import { Fact } from "../types.js" */
/** @import { Controls } from "./cards.js" */
/** @import { Ledger } from "./ledger.js" */
/** @import { Turn } from "./turn.js" */
/** @import { UnsentControls } from "./unsent.js" */
import { actionTitle } from "../actions/card.js";
import { now } from "../api.js";
import { brand } from "../brand.js";
import { h, redraw } from "../dom.js";
import { fileList } from "../files/list.js";
import { t } from "../i18n.js";
import { icon, iconButton } from "../icons.js";
import { showMarkdown } from "../markdown.js";
import { explain, toast } from "../notices.js";
import { copy, download } from "../save.js";
import { approveAll, card, trace } from "./cards.js";
import { isOpen } from "./ledger.js";
import { learnedFrom, memoryNote } from "./memory-notes.js";
import { engineLines, specialistAnswers } from "./last-word.js";
import { occasion } from "./occasion.js";
import { outputs } from "./outputs.js";
import { nameOf, StepsView } from "./steps.js";
import { unsentNotice, whyUnsent } from "./unsent.js";

/** @typedef {Controls & UnsentControls & {retry: (turn: Turn) => void}} TurnControls */

/** A model that is silent for this long is called slow. */
const SLOW_SECONDS = 15;

/** @param {Turn} turn */
function progressOf(turn) {
  if (turn.reconnecting) return t("reconnecting");
  if (turn.stopping) return t("stopping");
  const busySeconds = Math.ceil((turn.modelBusyUntil - now()) / 1000);
  if (busySeconds > 0) return t("modelBusy", { seconds: busySeconds });
  if (turn.hasRunningStep) return t("waitingForSteps");
  if (!turn.id) return t("sending");
  const silentSeconds = Math.floor((now() - Math.max(turn.heardAt, turn.modelBusyUntil)) / 1000);
  if (silentSeconds >= SLOW_SECONDS) return t("modelSlow", { seconds: silentSeconds });
  return t(turn.text ? "writing" : "thinking");
}

/** Whether it attempted an approved action. @param {Turn} turn */
function hasActed({ receipts }) {
  return receipts.some(({ status }) => status !== "declined" && status !== "expired");
}

/** What went wrong with a finished turn, if anything. @param {Turn} turn */
export function problemOf(turn) {
  if (turn.state === "unsent") return turn.submission && whyUnsent(turn.submission);
  if (turn.state === "refused") return explain(turn.refusal);
  // "Try again" would be bad advice here.
  if (turn.state === "failed" && hasActed(turn)) return t("failedAfterAction");
  if (turn.state === "failed" && turn.cause && turn.cause !== "internal") return t(turn.cause);
  if (turn.state !== "done" && turn.state !== "working") return t(`turn_${turn.state}`);
  return null;
}

/** A message and its reply. */
export class TurnView {
  #prompt = h("div", { class: "prompt" });
  #occasion = h("div", { class: "stack" });
  #recalled = h("div", { class: "stack" });
  #steps = new StepsView();
  #outdated = h("div", { class: "stack" });
  #text = h("div", { class: "markdown answer" });
  #lastWord = h("div", { class: "stack" });
  #outputs = h("div", { class: "stack" });
  #memoryChanges = h("div", { class: "stack" });
  #cards = h("div", { class: "stack" });
  #ending = h("div", { class: "stack" });
  #reply = h(
    "div",
    { class: "reply" },
    this.#occasion,
    this.#recalled,
    this.#steps.element,
    this.#outdated,
    this.#text,
    this.#lastWord,
    this.#outputs,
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
    this.element.classList.toggle("unsent", turn.state === "unsent");
    this.element.hidden = turn.isQuiet && ![...ledger.values()].some((placed) => placed.turn === turn);
    this.#drawPrompt(ledger, controls.user);
    redraw(this.#occasion, turn.state, () => occasion(turn));
    redraw(this.#recalled, recalled, () => [turn.message !== null && memoryNote("recalled", recalled)]);
    this.#steps.update(turn.steps);
    this.#drawOutdated(ledger);
    showMarkdown(this.#text, turn.text, turn.working ? "growing" : turn.state === "done" ? "vetted" : "whole");
    redraw(this.#lastWord, turn.state, () => [...specialistAnswers(turn), ...engineLines(turn)]);
    redraw(this.#outputs, turn.state, () => outputs(turn.reply, controls.user));
    redraw(this.#memoryChanges, [remembered, forgotten], () => [
      memoryNote("remembered", remembered),
      memoryNote("forgotten", forgotten),
    ]);
    this.#drawCards(ledger, controls);

    if (turn.working) {
      const progress = progressOf(turn);
      redraw(this.#ending, progress, () => [h("p", { class: "progress" }, h("span", { class: "pulse" }), progress)]);
    } else if (turn.submission) {
      const { submission } = turn;
      redraw(this.#ending, [submission, controls.enabled], () => [unsentNotice(submission, controls)]);
    } else {
      const draw = () => [this.#trouble(ledger, controls, mayRetry), this.#tools()];
      redraw(this.#ending, [turn.state, mayRetry], draw);
    }
  }

  /** @param {Ledger} ledger @param {string} user */
  #drawPrompt(ledger, user) {
    const { turn } = this;
    if (turn.isUnprompted) return;
    const choices = turn.decisions.map(({ id, approve, arguments: edit }) => {
      const placed = ledger.get(id);
      const yes = placed?.entry.form ? "youAnswered" : edit ? "youEdited" : "youApproved";
      const no = placed?.stoppedIn === turn ? "youStopped" : placed?.withdrawnIn === turn ? "youWithdrew" : "youDeclined";
      const action = placed ? actionTitle(placed.entry.action) : "…";
      const isLate = placed?.lateIn?.includes(turn);
      return { approve: approve && !isLate, text: t(isLate ? "tooLate" : approve ? yes : no, { action }) };
    });
    redraw(this.#prompt, [choices, turn.message], () => [
      h("h2", { class: "visually-hidden" }, t("you")),
      fileList(turn.attachments, user),
      turn.message && h("p", { class: "bubble" }, turn.message),
      ...choices.map(({ approve, text }) =>
        h("p", { class: "bubble choice" }, icon(approve ? "check" : "close"), text),
      ),
    ]);
  }

  /** The reply that proposed an action still says that it is ready. @param {Ledger} ledger */
  #drawOutdated(ledger) {
    const { turn } = this;
    const hasExpired = turn.approvals.some(({ id }) => {
      const placed = ledger.get(id);
      return placed?.first === turn && placed.entry.status === "expired";
    });
    redraw(this.#outdated, hasExpired, () => [
      hasExpired && h("p", { class: "callout neutral" }, icon("clock"), t("outdated")),
    ]);
  }

  /** @param {Ledger} ledger @param {Controls} controls */
  #drawCards(ledger, controls) {
    const { turn } = this;
    const open = [...turn.background, ...turn.approvals];
    const ids = new Set([...turn.receipts, ...open].map(({ id }) => id));
    const isOpenHere = (/** @type {{id: string}} */ entry) => open.some(({ id }) => id === entry.id);
    const ranOn = (/** @type {{id: string}} */ entry) => turn.background.some(({ id }) => id === entry.id);
    const saysMore = Boolean(turn.text || turn.reply?.reminder);
    // A card that stays open for days is in every reply, and need not leave a trace in each.
    const shown = [...ids]
      .flatMap((id) => ledger.get(id) ?? [])
      .filter(({ entry, first, turn: home }) => home === turn || first === turn || !saysMore || !isOpenHere(entry))
      .map(({ entry, turn: home }) => ({ entry, here: home === turn }));
    const cards = shown.filter(({ here }) => here).map(({ entry }) => entry);
    const hasButtons = cards.some((entry) => isOpen(entry) || entry.status === "unknown");
    redraw(this.#cards, [shown, hasButtons && controls.enabled], () => [
      ...shown.map(({ entry, here }) => (here ? card(entry, controls) : trace(entry, ranOn(entry)))),
      approveAll(cards, controls),
    ]);
  }

  /** @param {Ledger} ledger @param {TurnControls} controls @param {boolean} mayRetry */
  #trouble(ledger, controls, mayRetry) {
    const { turn } = this;
    /** @param {() => void} click */
    const retry = (click) => mayRetry && h("button", { class: "button", click }, icon("retry"), t("retry"));
    // Once an approved action was attempted, its receipt says what to do; a blanket retry could repeat it.
    const acted = hasActed(turn);
    const problem = problemOf(turn);
    if (problem) {
      const repeatable = !acted && (turn.message !== null || turn.isCutOff);
      const hasReference = turn.state === "failed" && !brand.isForGuests;
      const reference = hasReference && h("span", { class: "reference" }, t("reference", { id: turn.id ?? "" }));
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
    const hasStoppedWork = [...ledger.values()].some(({ stoppedIn }) => stoppedIn === turn);
    if (acted || hasStoppedWork || !failed.length) return null;
    const names = failed.map(nameOf).join(", ");
    const nothingWorked = failed.length === turn.steps.length && !turn.approvals.length;
    return h(
      "div",
      { class: "callout warn" },
      icon("alert"),
      h("p", {}, t("partFailed", { names })),
      retry(() =>
        nothingWorked && turn.message !== null ? controls.retry(turn) : controls.say(t("retryMessage", { names })),
      ),
    );
  }

  #tools() {
    const text = this.turn.reply?.response || this.turn.text;
    if (!text || this.turn.isQuiet) return null;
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
