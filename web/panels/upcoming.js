/** @import { Approval, Info, Reminder } from "../types.js" */
import { actionFields, actionTitle, disclosure, inWords } from "../actions/card.js";
import { ApiError, json, request, route } from "../api.js";
import { ask } from "../dialog.js";
import { byId, h, redraw } from "../dom.js";
import { appointment } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { explain, toast } from "../notices.js";
import { linkTo } from "../place.js";
import { closeDrawer } from "./drawers.js";
import { Listing } from "./listing.js";

/** @typedef {Reminder | Approval & {session: string}} Item */

const timeOf = (/** @type {Item} */ item) => ("action" in item ? item.send_at : item.at);
const nameOf = (/** @type {Item} */ item) => ("action" in item ? actionTitle(item.action) : item.message);

/** @param {Item} item */
function detailsOf(item) {
  if ("action" in item) return [inWords(item), disclosure(t("exactAction"), actionFields(item.action))];
  return [item.cron && h("p", { class: "note" }, t("repeats", { cron: item.cron, zone: item.timezone }))];
}

/** The user's reminders and scheduled actions, of all chats, in a dialog. */
export class Upcoming {
  /** @type {Listing<Item>} */
  #items = new Listing(
    async (_, signal) => {
      const { reminders, actions } = await json("GET", "api/reminders", { query: { actor: this.#user }, signal });
      const order = (/** @type {Item} */ item) => Date.parse(timeOf(item) ?? "") || 0;
      return { items: [...reminders, ...actions].sort((a, b) => order(a) - order(b)), next: null };
    },
    () => this.#draw(),
  );
  #user = "";
  #list = h("div", { class: "upcoming" });
  #outcome = h("p", { role: "status", tabindex: "-1", class: "upcoming-outcome" });
  /** The ids whose cancelling is under way. @type {Set<string>} */
  #cancelling = new Set();

  /** @param {Info} info @param {() => void} onCancel */
  constructor(info, onCancel) {
    this.info = info;
    this.onCancel = onCancel;
    byId("upcoming").addEventListener("click", () => {
      this.#outcome.replaceChildren();
      ask({ title: t("upcoming"), content: [this.#outcome, this.#list] });
      this.refresh();
    });
  }

  /** @param {string} user */
  open(user) {
    if (user === this.#user) return;
    this.#user = user;
    this.#items.clear();
    this.#draw();
    // What was set before an agent lost its reminders still comes, and can be cancelled.
    if (this.info.timers && !this.info.reminders) this.#items.refresh();
  }

  /** Only while it is on show. */
  refresh() {
    return this.#list.isConnected ? this.#items.refresh() : undefined;
  }

  #draw() {
    const { items, state } = this.#items;
    if (!this.#list.isConnected) byId("upcoming").hidden = !this.info.reminders && !items?.length;
    redraw(this.#list, state, () => [
      items?.length === 0 && h("p", { class: "empty" }, t("nothingUpcoming")),
      items?.length ? h("ul", {}, ...items.map((item) => this.#row(item))) : null,
      ...this.#items.footer("more-upcoming"),
    ]);
  }

  /** @param {Item} item */
  #row(item) {
    const [name, time] = [nameOf(item), timeOf(item)];
    const attributes = { id: `cancel/${item.id}`, type: "button", class: "button" };
    const cancel = h("button", { ...attributes, "aria-label": t("cancelNamed", { name }) }, t("cancel"));
    // By the second click of a double click, the next row may have moved under the pointer.
    cancel.addEventListener("click", ({ detail }) => detail <= 1 && this.#cancel(item));
    const leave = () => {
      this.#list.closest("dialog")?.close();
      closeDrawer();
    };
    const when = time ? appointment(time) : t("afterEarlier");
    return h(
      "li",
      {},
      h("p", { class: "eyebrow" }, icon("action" in item ? "clock" : "bell"), when),
      h("strong", { dir: "auto" }, name),
      ...detailsOf(item),
      h("div", { class: "buttons" }, h("a", { href: linkTo(this.#user, item.session), click: leave }, t("openChat")), cancel),
    );
  }

  /** @param {Item} item */
  async #cancel(item) {
    if (this.#cancelling.has(item.id)) return;
    this.#cancelling.add(item.id);
    const name = nameOf(item);
    let outcome = t("cancelledNamed", { name });
    try {
      await request("DELETE", route`api/reminders/${item.id}`, { query: { actor: this.#user } });
    } catch (error) {
      const isGone = error instanceof ApiError && [404, 409].includes(error.status);
      outcome = isGone ? t("tooLateToCancel", { name }) : `${t("notCancelled", { name })} ${explain(error)}`;
    }
    this.#cancelling.delete(item.id);
    if (!this.#list.isConnected) toast(outcome);
    this.#outcome.textContent = outcome;
    // The button goes with its row.
    this.#outcome.focus();
    this.refresh();
    this.onCancel();
  }
}
