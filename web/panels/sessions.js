/** @import { Info, Place, Session } from "../types.js" */
import { json, now, request, route } from "../api.js";
import { brand } from "../brand.js";
import { outbox } from "../chat/outbox.js";
import { ask } from "../dialog.js";
import { byId, h, redraw } from "../dom.js";
import { days } from "../format.js";
import { t } from "../i18n.js";
import { iconButton } from "../icons.js";
import { linkTo } from "../place.js";
import { closeDrawer } from "./drawers.js";
import { Listing } from "./listing.js";
import { markRead, unreadAmong } from "./unread.js";

const PAGE = 50;
const DAY_MS = 86_400_000;
const PERIODS = /** @type {const} */ (["today", "yesterday", "lastWeek", "older"]);

/** @param {Session} session */
function periodOf({ updated_at }) {
  const daysAgo = Math.ceil((new Date(now()).setHours(0, 0, 0, 0) - new Date(updated_at).getTime()) / DAY_MS);
  return daysAgo <= 0 ? "today" : daysAgo === 1 ? "yesterday" : daysAgo <= 7 ? "lastWeek" : "older";
}

/** The chats in which something waits to be sent, by id. @param {string} user @returns {Map<string, Session>} */
function unsentChats(user) {
  const chats = outbox.waiting({ user }).map(({ place, input, at }) => ({
    id: place.session,
    title: "message" in input ? input.message || (input.attachments?.[0]?.name ?? "") : t("unsentDecision"),
    updated_at: new Date(at).toISOString(),
  }));
  return new Map(chats.reverse().map((chat) => [chat.id, chat]));
}

/** The user's chats in the left column, and the title of the open one. */
export class SessionList {
  /** @type {Listing<Session>} */
  #sessions = new Listing(
    async (more, signal) => {
      const query = { actor: this.place.user, limit: PAGE, ...more };
      const { sessions, next } = await json("GET", "api/sessions", { query, signal });
      return { items: sessions, next };
    },
    () => this.draw(),
  );
  /** @type {HTMLInputElement} */
  #search = byId("session-search");
  /** Stands for the open chat's title, while a search or the paging leaves that out. */
  #firstMessage = "";
  /** The open chat is loaded, and no reply in it is under way. */
  #isWhole = false;

  /** @param {Place} place @param {Info} info */
  constructor(place, info) {
    this.place = place;
    this.ledgerDays = info.ledger_days;
    this.#search.addEventListener("input", () => this.#sessions.search(this.#search.value));
    outbox.watch((key) => {
      // One that has left the outbox may have begun a chat.
      if (!outbox.get(key)) this.refresh();
      queueMicrotask(() => this.draw());
    });
  }

  /** @param {Place} place */
  open(place) {
    if (place.user !== this.place.user) {
      this.#sessions.clear();
      this.#search.value = "";
    }
    this.place = place;
    this.#isWhole = false;
    this.draw();
  }

  refresh() {
    return this.#sessions.refresh();
  }

  /** @param {string} firstMessage @param {boolean} isWhole */
  describeOpenChat(firstMessage, isWhole) {
    if (firstMessage === this.#firstMessage && isWhole === this.#isWhole) return;
    this.#firstMessage = firstMessage;
    this.#isWhole = isWhole;
    this.draw();
  }

  draw() {
    const { items, words, state } = this.#sessions;
    const title = items?.find(({ id }) => id === this.place.session)?.title || this.#firstMessage;
    byId("title").textContent = title || t("newChat");
    document.title = title ? `${title} · ${brand.title}` : brand.title;

    const unread = this.#unread();
    byId("open-sidebar").classList.toggle("has-unread", unread.length > 0);
    redraw(byId("unread"), unread.length, () => [unread.length > 0 && t("unreadChats", { count: unread.length })]);

    const unsent = unsentChats(this.place.user);
    // The server knows nothing of a chat whose first message waits here.
    const unlisted = words ? [] : [...unsent.values()].filter(({ id }) => !items?.some((listed) => listed.id === id));
    const shown = [...unlisted, ...(items ?? [])];
    redraw(byId("sessions"), [state, [...unsent], unread, this.place], () => [
      items && !shown.length && h("p", { class: "empty" }, t(words ? "noMatches" : "noChats")),
      ...PERIODS.flatMap((period) => {
        const chats = shown.filter((chat) => periodOf(chat) === period);
        const rows = chats.map((chat) => this.#row(chat, unsent.has(chat.id), unread.includes(chat.id)));
        return rows.length ? [h("h2", { class: "eyebrow" }, t(period)), h("ul", {}, ...rows)] : [];
      }),
      ...this.#sessions.footer("more-sessions"),
    ]);
  }

  /** Marks the open chat as read, and gives the others that are not. */
  #unread() {
    const { items } = this.#sessions;
    const { user, session } = this.place;
    if (!items) return [];
    const open = items.find(({ id }) => id === session);
    if (open && this.#isWhole && !document.hidden) markRead(user, open);
    return unreadAmong(user, items).filter((id) => id !== session);
  }

  /** @param {Session} session @param {boolean} hasUnsent @param {boolean} isUnread */
  #row({ id, title }, hasUnsent, isUnread) {
    const name = title || id;
    const current = id === this.place.session && "page";
    const link = { id: `session/${id}`, href: linkTo(this.place.user, id), title: name, "aria-current": current };
    return h(
      "li",
      { class: "session" },
      h("a", { ...link, "aria-describedby": isUnread && `unread/${id}`, click: closeDrawer }, name),
      isUnread && h("span", { id: `unread/${id}`, class: "badge accent" }, t("unread")),
      hasUnsent && h("span", { class: "badge warn" }, t("notSent")),
      iconButton("trash", t("deleteChatNamed", { title: name }), () => this.#delete(id, name), `delete-session/${id}`),
    );
  }

  /** @param {string} id @param {string} title */
  async #delete(id, title) {
    const { user } = this.place;
    const kept = this.ledgerDays !== null && t("ledgerKeeps", { days: days(this.ledgerDays) });
    const deleted = await ask({
      title: t("deleteChatTitle"),
      text: [t("deleteChatText", { title }), kept].filter(Boolean).join(" "),
      confirm: t("delete"),
      destructive: true,
      submit: async () => {
        await request("DELETE", route`api/sessions/${id}`, { query: { actor: user } });
        outbox.dropAll({ user, session: id });
        await this.refresh();
      },
    });
    if (!deleted) return;
    if (id === this.place.session) location.replace(linkTo(user));
    else byId("new-chat").focus();
  }
}
