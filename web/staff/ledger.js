/** @import { LedgerEntry, LedgerStatus } from "../types.js" */
import { actionTitle, inWords, LOOKS, statusText } from "../actions/card.js";
import { oneLine } from "../actions/fields.js";
import { json, request } from "../api.js";
import { byId, h, redraw } from "../dom.js";
import { moment, revealHidden } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { explain, report } from "../notices.js";
import { download } from "../save.js";
import { askerOf, storyOf } from "./entry.js";
import { filledIn } from "./filters.js";
import { drawList } from "./list.js";

const PAGE = 25;
/** @type {LedgerStatus[]} */
const STATUSES = [
  "waiting",
  "approved",
  "scheduled",
  "sending",
  "done",
  "answered",
  "failed",
  "unknown",
  "declined",
  "denied",
  "expired",
];

/** A day in the viewer's time zone, as are the times on show. @param {string} date @param {number} daysLater */
function startOfDay(date, daysLater) {
  const start = new Date(`${date}T00:00`);
  start.setDate(start.getDate() + daysLater);
  return start.toISOString();
}

/** @param {HTMLFormElement} form */
function filtersOf(form) {
  const filters = filledIn(form);
  if (filters.since) filters.since = startOfDay(filters.since, 0);
  if (filters.until) filters.until = startOfDay(filters.until, 1);
  return filters;
}

/** @param {LedgerEntry} entry */
function row(entry) {
  const { action, status, asked_at, decided_by, target, session, id } = entry;
  const input = revealHidden(oneLine("tool" in action ? action.arguments : action.request));
  const facts = [askerOf(entry), moment(asked_at), decided_by && `${t("decidedBy")} ${revealHidden(decided_by)}`];
  const references = [target, session && t("inChat", { session }), t("reference", { id })];
  return h(
    "details",
    { class: `entry ${LOOKS[status].tone}` },
    h(
      "summary",
      {},
      icon("chevron"),
      h("span", { class: "entry-action" }, h("strong", {}, actionTitle(action)), " ", input),
      h("span", { class: "badge" }, statusText(entry)),
      h("span", { class: "note" }, facts.filter(Boolean).join(" · ")),
    ),
    h(
      "div",
      { class: "card-body" },
      inWords(entry),
      ...storyOf(entry),
      h("p", { class: "note" }, revealHidden(references.filter(Boolean).join(" · "))),
    ),
  );
}

/** Every action, newest first. */
export class LedgerSection {
  name = /** @type {const} */ ("ledger");
  /** @type {HTMLFormElement} */
  #form = byId("filters");
  /** Those of the list on show; the form may have been changed since. @type {Record<string, string>} */
  #filters = {};
  /** Null until loaded. @type {{entries: LedgerEntry[], next: string | null} | null} */
  #found = null;
  /** @type {unknown} */
  #error = null;
  #loads = 0;

  constructor() {
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.open();
    });
    byId("ledger-more").addEventListener("click", () => this.#load(this.#filters, this.#found));
    byId("download-csv").addEventListener("click", () => this.#download().catch(report));
  }

  open() {
    this.#load(filtersOf(this.#form), null);
  }

  draw() {
    /** @type {HTMLSelectElement} */
    const select = byId("status-filter");
    const chosen = select.value;
    redraw(select, null, () => [
      h("option", { value: "" }, t("anyStatus")),
      ...STATUSES.map((value) =>
        h("option", { value, selected: value === chosen && "" }, statusText({ status: value })),
      ),
    ]);
    const problem = this.#error ? explain(this.#error) : null;
    const count = this.#found?.entries.length;
    redraw(byId("ledger-state"), [problem, count], () => {
      if (problem) return [h("p", { class: "callout bad" }, icon("alert"), problem)];
      if (count === undefined) return [];
      return [h("p", { class: count ? "note" : "nothing" }, t(count ? "entriesShown" : "noEntries", { count }))];
    });
    drawList(byId("entries"), this.#found?.entries ?? [], row);
    byId("ledger-more").hidden = !this.#found?.next;
  }

  /**
   * @param {Record<string, string>} filters
   * @param {{entries: LedgerEntry[], next: string | null} | null} earlier The pages to go on from.
   */
  async #load(filters, earlier) {
    const load = ++this.#loads;
    const query = { ...filters, limit: PAGE, ...(earlier?.next && { after: earlier.next }) };
    let found = earlier;
    let error = null;
    try {
      const { entries, next } = await json("GET", "api/ledger", { query });
      found = { entries: [...(earlier?.entries ?? []), ...entries], next };
    } catch (failure) {
      error = failure;
    }
    if (load !== this.#loads) return;
    this.#filters = filters;
    this.#found = found;
    this.#error = error;
    this.draw();
  }

  /** The list is brought in step with the form, so that it shows what the file holds. */
  async #download() {
    if (!this.#form.reportValidity()) return;
    const filters = filtersOf(this.#form);
    if (JSON.stringify(filters) !== JSON.stringify(this.#filters)) this.open();
    const response = await request("GET", "api/ledger", { query: { ...filters, format: "csv" } });
    download("ledger.csv", await response.blob());
  }
}
