/** @import { LedgerEntry } from "../types.js" */
/** @import { Choice } from "./decide.js" */
import { cardFrame, expiryNote, statusText } from "../actions/card.js";
import { json } from "../api.js";
import { byId, h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { announce, explain } from "../notices.js";
import { readPages } from "../paging.js";
import { poll } from "../poll.js";
import { askForDecision } from "./decide.js";
import { storyOf } from "./entry.js";
import { drawList } from "./list.js";

const PAGE = 25;
const POLL_MS = 3000;
const TIMEOUT_MS = 15_000;

/** @param {number} pages @returns {Promise<{entries: LedgerEntry[], hasMore: boolean}>} */
async function waitingEntries(pages) {
  const { items, next } = await readPages(pages, async (cursor) => {
    const options = { query: { limit: PAGE, ...cursor }, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const { approvals, next } = await json("GET", "api/approvals", options);
    return { items: approvals, next };
  });
  return { entries: items, hasMore: next !== null };
}

/** The actions that wait, oldest first. */
export class Inbox {
  name = /** @type {const} */ ("approvals");
  /** Null until loaded. @type {{entries: LedgerEntry[], hasMore: boolean} | null} */
  #waiting = null;
  /** @type {LedgerEntry | null} */
  #lastDecided = null;
  /** Why the last refresh failed. @type {unknown} */
  #error = null;
  #pages = 1;
  #refreshes = 0;

  constructor() {
    const refreshOnShow = () => (document.hidden || byId("section-approvals").hidden ? undefined : this.#refresh());
    poll(POLL_MS, refreshOnShow);
    document.addEventListener("visibilitychange", refreshOnShow);
    byId("inbox-more").addEventListener("click", () => {
      this.#pages++;
      this.#refresh();
    });
  }

  open() {
    this.#refresh();
  }

  draw() {
    const { entries = [], hasMore = false } = this.#waiting ?? {};
    const mine = entries.filter(({ may_decide }) => may_decide);
    const others = entries.filter(({ may_decide }) => !may_decide);
    const problem = this.#error ? `${explain(this.#error)} ${t("mayBeStale")}` : null;
    redraw(byId("inbox-problem"), problem, () => [problem && h("p", { class: "callout bad" }, icon("alert"), problem)]);
    const decided = this.#lastDecided;
    redraw(byId("last-decision"), decided, () =>
      decided ? [h("h2", {}, t("lastDecision")), cardFrame(decided, ...storyOf(decided))] : [],
    );
    drawList(byId("mine"), mine, (entry) => this.#card(entry));
    drawList(byId("others"), others, (entry) => this.#card(entry));
    byId("inbox-empty").hidden = !this.#waiting || mine.length > 0 || hasMore;
    byId("others-heading").hidden = others.length === 0;
    byId("inbox-more").hidden = !hasMore;
  }

  async #refresh() {
    const refresh = ++this.#refreshes;
    try {
      const waiting = await waitingEntries(this.#pages);
      if (refresh !== this.#refreshes) return;
      const isNew = (/** @type {LedgerEntry} */ { id, may_decide }) => may_decide && !this.#find(id)?.may_decide;
      const count = this.#waiting ? waiting.entries.filter(isNew).length : 0;
      if (count) announce(t("newlyWaiting", { count }));
      this.#waiting = waiting;
      this.#error = null;
    } catch (error) {
      if (refresh === this.#refreshes) this.#error = error;
    }
    this.draw();
  }

  /** @param {string} id */
  #find(id) {
    return this.#waiting?.entries.find((entry) => entry.id === id);
  }

  /** @param {LedgerEntry} entry */
  #card(entry) {
    /** @param {Choice} choice */
    const button = (choice) => {
      const isYes = choice === "approve";
      const attributes = { id: `${choice}/${entry.id}`, class: isYes ? "button primary" : "button" };
      const click = () => this.#decide(entry, choice);
      return h("button", { ...attributes, click }, isYes && icon("check"), t(choice));
    };
    const buttons = entry.may_decide ? [button("approve"), button("edit"), button("refuse")] : [];
    return cardFrame(
      entry,
      ...storyOf(entry),
      !entry.may_decide &&
        !["user", "time"].includes(entry.waiting_for ?? "") &&
        h("p", { class: "note" }, t("notYours")),
      h("div", { class: "buttons" }, ...buttons, entry.expires_at && expiryNote(entry.expires_at)),
    );
  }

  /** @param {LedgerEntry} entry @param {Choice} choice */
  async #decide(entry, choice) {
    const hasChanged = () => {
      const { action, waiting_for } = this.#find(entry.id) ?? entry;
      return waiting_for !== entry.waiting_for || JSON.stringify(action) !== JSON.stringify(entry.action);
    };
    const submitted = await askForDecision(entry, choice, hasChanged, (decided) => {
      this.#lastDecided = decided;
      if (this.#waiting) this.#waiting.entries = this.#waiting.entries.filter(({ id }) => id !== entry.id);
      this.draw();
      this.#refresh();
    });
    if (submitted && this.#lastDecided) {
      byId("last-decision").focus();
      announce(statusText(this.#lastDecided));
    } else if (!this.#find(entry.id)) {
      // The button that opened the dialog has gone with its card.
      byId("mine-heading").focus();
    }
  }
}
