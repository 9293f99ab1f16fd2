import { json } from "../api.js";
import { ask } from "../dialog.js";
import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { linkTo } from "../place.js";
import { Listing } from "./listing.js";

const PAGE = 50;

/** Shows the users in a dialog, each as a link to a new chat of theirs. @param {string} current */
export async function showUsers(current) {
  const list = h("div", { class: "user-list" });
  /** @param {string} user */
  const row = (user) => {
    const link = { id: `user/${user}`, href: linkTo(user), "aria-current": user === current && "true" };
    return h("li", { class: "session" }, h("a", { ...link, click: () => list.closest("dialog")?.close() }, user));
  };
  /** @type {Listing<string>} */
  const users = new Listing(
    async (query, signal) => {
      /** @type {{actors: {actorId: string}[], next: string | null}} */
      const { actors, next } = await json("GET", "api/actors", { query: { limit: PAGE, ...query }, signal });
      return { items: actors.map(({ actorId }) => actorId), next };
    },
    () =>
      redraw(list, users.state, () => [
        users.items?.length === 0 && h("p", { class: "empty" }, t(users.words ? "noUserMatches" : "noUsers")),
        h("ul", {}, ...(users.items ?? []).map(row)),
        ...users.footer("more-users"),
      ]),
  );
  const search = h("input", { type: "search", placeholder: t("searchUsers"), "aria-label": t("searchUsers") });
  search.addEventListener("input", () => users.search(search.value));
  users.refresh();
  await ask({ title: t("switchUser"), content: [h("div", { class: "search" }, icon("search"), search), list] });
  users.clear();
}
