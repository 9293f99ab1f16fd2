/** @import { Heading } from "../types.js" */
import { json } from "../../api.js";
import { byId, h } from "../../dom.js";
import { t } from "../../i18n.js";
import { inAddress, linkTo, readAddress, submitToAddress } from "../filters.js";
import { drawList } from "../list.js";
import { Loader } from "../loader.js";
import { factLine, factsOf, openingOf, stateBadge } from "./heading.js";
import { Inspector } from "./inspector.js";

const PAGE = 25;
/** A row has room for less. */
const PREVIEW_CHARS = 200;

/** @typedef {{turns: Heading[], next: string | null}} Found */

/** @param {Heading & {id: string}} turn */
function row(turn) {
  const outcome = turn.cause ? t(`cause_${turn.cause}`) : turn.response;
  return h(
    "a",
    { id: turn.id, class: "turn-row", href: linkTo("turns", { actor: turn.user, turn: turn.request_id }) },
    h("strong", { class: "entry-action", dir: "auto" }, openingOf(turn).slice(0, PREVIEW_CHARS)),
    stateBadge(turn),
    outcome && h("span", { class: "entry-action", dir: "auto" }, outcome.slice(0, PREVIEW_CHARS)),
    h("span", { class: "note" }, factLine(turn.user, factsOf(turn))),
  );
}

/** @param {string} user @param {string} id */
function rowId(user, id) {
  return `turn/${user}/${id}`;
}

/** Every user's turns, newest first, or the one that the address names. */
export class TurnsSection {
  name = /** @type {const} */ ("turns");
  /** @type {HTMLFormElement} */
  #form = byId("turn-filters");
  /** @type {Loader<Found>} */
  #found = new Loader(() => this.draw());
  /** Those of the list on show. @type {Record<string, string>} */
  #filters = {};
  #inspector = new Inspector();
  /** The row of the turn that was opened last. @type {string | null} */
  #opened = null;

  constructor() {
    submitToAddress(this.#form, this.name, () => this.open());
    byId("turns-more").addEventListener("click", () => this.#found.isLoading || this.#load(this.#found.value));
  }

  open() {
    const [id, user] = [inAddress().get("turn"), inAddress().get("actor") ?? ""];
    if (id) {
      this.#opened = rowId(user, id);
      byId("all-turns").setAttribute("href", linkTo(this.name, this.#filters));
      return this.#inspector.open(user, id);
    }
    const filters = readAddress(this.#form);
    const isSameList = linkTo(this.name, filters) === linkTo(this.name, this.#filters);
    const lastRow = this.#opened && document.getElementById(this.#opened);
    [this.#filters, this.#opened] = [filters, null];
    // Coming back from a turn keeps the pages that were loaded, and the place in them.
    if (isSameList && lastRow) lastRow.focus();
    else this.#load(null);
  }

  draw() {
    const isInspecting = Boolean(inAddress().get("turn"));
    byId("turn-list").hidden = isInspecting;
    byId("inspector").hidden = !isInspecting;
    if (isInspecting) return this.#inspector.draw();

    for (const option of byId("turn-filters").querySelectorAll("option"))
      option.textContent = t(option.value ? `state_${/** @type {Heading["state"]} */ (option.value)}` : "anyStatus");
    const found = this.#found.value;
    const count = found?.turns.length ?? 0;
    this.#found.drawState(byId("turns-state"), found && t(count ? "turnsShown" : "noTurns", { count }), !count);
    const turns = found?.turns.map((turn) => ({ ...turn, id: rowId(turn.user, turn.request_id) }));
    drawList(byId("turn-rows"), turns ?? [], row);
    byId("turns-more").hidden = !found?.next;
  }

  /** @param {Found | null} earlier The pages to go on from. */
  #load(earlier) {
    const query = { ...this.#filters, limit: PAGE, ...(earlier?.next && { after: earlier.next }) };
    this.#found.load(async () => {
      const { turns, next } = await json("GET", "api/turns", { query });
      return { turns: [...(earlier?.turns ?? []), ...turns], next };
    }, earlier);
  }
}
