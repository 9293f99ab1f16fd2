/** @import { InspectedTurn } from "../types.js" */
import { ApiError, json, route } from "../../api.js";
import { byId, h, redraw } from "../../dom.js";
import { t } from "../../i18n.js";
import { icon } from "../../icons.js";
import { toast } from "../../notices.js";
import { copy } from "../../save.js";
import { linkTo } from "../filters.js";
import { Loader } from "../loader.js";
import { factLine } from "./heading.js";
import { timeline } from "./timeline.js";

/** An id may begin like a flag, or like something that a shell expands. @param {string} flag @param {string} id */
function option(flag, id) {
  return /^\w[\w.:@+=-]*$/.test(id) ? `${flag} ${id}` : `${flag}='${id.replaceAll("'", "'\\''")}'`;
}

/** @param {InspectedTurn} turn */
function replay({ user, session }) {
  const words = ["concierge replay", option("--user", user), option("--session", session)];
  const command = words.join(" ");
  const unbroken = words.flatMap((word, place) => [place > 0 && " ", h("span", { class: "unbroken" }, word)]);
  const click = async () => toast(t((await copy(command)) ? "copied" : "copyFailed"));
  const button = { class: "icon-button", "aria-label": t("copyCommand"), title: t("copyCommand"), click };
  return [
    h("h3", {}, t("replayTitle")),
    h("div", { class: "command" }, h("code", {}, ...unbroken), h("button", button, icon("copy"))),
    h("p", { class: "note" }, t("replayNote")),
  ];
}

/** @param {InspectedTurn} turn */
function whereabouts({ user, session, number, request_id: id }) {
  const place = factLine(t("inChat", { session }), t("turnNumber", { number }), t("reference", { id }));
  return h(
    "p",
    { class: "note" },
    `${t("user")}: `,
    h("a", { href: linkTo("turns", { actor: user }) }, user),
    ` · ${place}`,
  );
}

/** One turn, with all that happened in it. */
export class Inspector {
  /** @type {Loader<InspectedTurn>} */
  #turn = new Loader(() => this.draw());
  #read = async () => /** @type {any} */ (null);

  constructor() {
    byId("refresh-turn").addEventListener("click", () => this.#turn.load(this.#read, this.#turn.value));
  }

  /** @param {string} user @param {string} id */
  open(user, id) {
    this.#read = () =>
      json("GET", route`api/turns/${id}/inspect`, { query: { actor: user } }).catch((error) => {
        if (error instanceof ApiError && error.status === 404) return null;
        throw error;
      });
    this.#turn.load(this.#read);
    byId("inspector-heading").focus();
  }

  draw() {
    const turn = this.#turn.value;
    this.#turn.drawState(byId("inspector-state"), turn ? null : t("noSuchTurn"), true);
    redraw(byId("inspected"), turn, () => (turn ? [whereabouts(turn), timeline(turn), ...replay(turn)] : []));
  }
}
