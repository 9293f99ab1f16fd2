/** @import { Info, Place, Session } from "../types.js" */
import { json, now, request, route } from "../api.js";
import { ask } from "../dialog.js";
import { byId, h, redraw } from "../dom.js";
import { days, titleCase, withoutAccents } from "../format.js";
import { t } from "../i18n.js";
import { iconButton } from "../icons.js";
import { linkTo } from "../place.js";
import { closeDrawer } from "./drawers.js";

const DAY_MS = 86_400_000;

/** @param {Session} session */
function periodOf({ updated_at }) {
  const daysAgo = Math.ceil((new Date(now()).setHours(0, 0, 0, 0) - new Date(updated_at).getTime()) / DAY_MS);
  return daysAgo <= 0 ? "today" : daysAgo === 1 ? "yesterday" : daysAgo <= 7 ? "lastWeek" : "older";
}

/** The user's chats in the left column, and the title of the open one. */
export class SessionList {
  /** Null until loaded. @type {Session[] | null} */
  #sessions = null;
  /** @type {HTMLInputElement} */
  #search = byId("session-search");
  #refreshes = 0;

  /** @param {Place} place @param {Info} info */
  constructor(place, info) {
    this.place = place;
    this.agentName = titleCase(info.agent);
    this.ledgerDays = info.ledger_days;
    this.#search.addEventListener("input", () => this.draw());
  }

  /** @param {Place} place */
  open(place) {
    if (place.user !== this.place.user) {
      this.#sessions = null;
      this.#search.value = "";
    }
    this.place = place;
    this.draw();
  }

  async refresh() {
    const refresh = ++this.#refreshes;
    const { sessions } = await json("GET", "api/sessions", { query: { actor: this.place.user } });
    if (refresh !== this.#refreshes) return;
    this.#sessions = sessions;
    this.draw();
  }

  draw() {
    const title = this.#sessions?.find(({ id }) => id === this.place.session)?.title;
    byId("title").textContent = title || t("newChat");
    document.title = title ? `${title} · ${this.agentName}` : this.agentName;

    const wanted = withoutAccents(this.#search.value.trim());
    const matches = this.#sessions?.filter((session) => withoutAccents(session.title ?? "").includes(wanted));
    redraw(byId("sessions"), [matches, this.place, wanted], () => {
      if (!matches) return [];
      if (!matches.length) return [h("p", { class: "empty" }, t(wanted ? "noMatches" : "noChats"))];
      return [...new Set(matches.map(periodOf))].flatMap((period) => [
        h("h2", { class: "eyebrow" }, t(period)),
        h("ul", {}, ...matches.filter((session) => periodOf(session) === period).map((session) => this.#row(session))),
      ]);
    });
  }

  /** @param {Session} session */
  #row({ id, title }) {
    const name = title || id;
    const current = id === this.place.session && "page";
    const link = { id: `session/${id}`, href: linkTo(this.place.user, id), title: name, "aria-current": current };
    return h(
      "li",
      { class: "session" },
      h("a", { ...link, click: closeDrawer }, name),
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
        await this.refresh();
      },
    });
    if (!deleted) return;
    if (id === this.place.session) location.replace(linkTo(user));
    else byId("new-chat").focus();
  }
}
