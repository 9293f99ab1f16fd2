/** @import { Info } from "../types.js" */
import { json, request, route } from "../api.js";
import { ask } from "../dialog.js";
import { byId, h, redraw } from "../dom.js";
import { days } from "../format.js";
import { t } from "../i18n.js";
import { report } from "../notices.js";
import { isValidId, linkTo } from "../place.js";
import { download } from "../save.js";

/** Chooses whose chats and memory are shown, and exports or erases them. */
export class UserPicker {
  /** @type {string[]} */
  #known = [];
  /** @type {HTMLSelectElement} */
  #select = byId("user");

  /** @param {string} user @param {Info} info */
  constructor(user, info) {
    this.user = user;
    this.info = info;
    // A token names the user.
    const fixed = Boolean(info.user);
    this.#select.disabled = fixed;
    byId("add-user").hidden = fixed;
    this.#select.addEventListener("change", () => location.assign(linkTo(this.#select.value)));
    byId("add-user").addEventListener("click", () => this.#add());
    byId("export-user").addEventListener("click", () => this.#export().catch(report));
    byId("erase-user").addEventListener("click", () => this.#erase());
  }

  /** @param {string} user */
  open(user) {
    this.user = user;
    const users = [...new Set([user, ...this.#known])].sort();
    redraw(this.#select, users, () => users.map((id) => h("option", { value: id }, id)));
    this.#select.value = user;
    byId("avatar").textContent = user.charAt(0).toUpperCase();
  }

  async refresh() {
    /** @type {{actors: {actorId: string}[]}} */
    const { actors } = await json("GET", "api/actors");
    this.#known = actors.map(({ actorId }) => actorId);
    this.open(this.user);
  }

  async #add() {
    let chosen = "";
    await ask({
      title: t("addUser"),
      text: t("addUserText"),
      field: { label: t("userName"), kind: "line" },
      confirm: t("continue"),
      async submit(name) {
        if (!isValidId(name)) return t("userNameRule");
        chosen = name;
      },
    });
    if (chosen) location.assign(linkTo(chosen));
  }

  async #export() {
    const { user } = this;
    download(`${user}.json`, await (await request("GET", route`api/actors/${user}/export`)).blob());
  }

  async #erase() {
    const { user } = this;
    const { ledger_days, user: signedIn } = this.info;
    // Without a token the caller is an operator, whose erasure takes the person out of the ledger.
    const sentence = signedIn ? "ledgerKeeps" : "ledgerKeepsNameless";
    const kept = ledger_days !== null && t(sentence, { days: days(ledger_days) });
    const erased = await ask({
      title: t("eraseTitle", { user }),
      text: [t("eraseText"), kept].filter(Boolean).join(" "),
      confirm: t("erase"),
      destructive: true,
      submit: async () => void (await request("DELETE", route`api/actors/${user}`)),
    });
    if (erased) location.replace(linkTo(user));
  }
}
