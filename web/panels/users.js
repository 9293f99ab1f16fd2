/** @import { Info } from "../types.js" */
import { request, route } from "../api.js";
import { brand, nameOf } from "../brand.js";
import { outbox } from "../chat/outbox.js";
import { ask } from "../dialog.js";
import { byId } from "../dom.js";
import { days } from "../format.js";
import { t } from "../i18n.js";
import { report } from "../notices.js";
import { isValidId, linkTo } from "../place.js";
import { download } from "../save.js";
import { forgetMarks } from "./unread.js";
import { showUsers } from "./user-list.js";

/** Chooses whose chats and memory are shown, and exports or erases them. */
export class UserPicker {
  /** @type {HTMLButtonElement} */
  #button = byId("user");

  /** @param {string} user @param {Info} info */
  constructor(user, info) {
    this.user = user;
    this.info = info;
    // A token names the user.
    const fixed = Boolean(info.user) || brand.isForGuests;
    this.#button.disabled = fixed;
    byId("add-user").hidden = fixed;
    this.#button.addEventListener("click", () => showUsers(this.user));
    byId("add-user").addEventListener("click", () => this.#add());
    byId("export-user").addEventListener("click", () => this.#export().catch(report));
    byId("erase-user").addEventListener("click", () => this.#erase());
  }

  /** @param {string} user */
  open(user) {
    this.user = user;
    this.draw();
  }

  draw() {
    const user = nameOf(this.info, this.user);
    byId("user-name").textContent = user;
    byId("avatar").textContent = [...user][0].toUpperCase();
    this.#button.setAttribute("aria-label", t("userNamed", { user }));
    this.#button.title = this.#button.disabled ? user : t("switchUser");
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
    const exported = await request("GET", route`api/actors/${user}/export`);
    download(`${nameOf(this.info, user)}.json`, await exported.blob());
  }

  async #erase() {
    const { user } = this;
    const { ledger_days, bookings, user: signedIn } = this.info;
    // Without a token the caller is an operator, whose erasure takes the person out of the ledger.
    const sentence = signedIn ? "ledgerKeeps" : "ledgerKeepsNameless";
    const kept = ledger_days !== null && t(sentence, { days: days(ledger_days) });
    const erased = await ask({
      title: t("eraseTitle", { user: nameOf(this.info, user) }),
      text: [t("eraseText"), bookings && t("eraseBookings"), kept].filter(Boolean).join(" "),
      confirm: t("erase"),
      destructive: true,
      async submit() {
        await request("DELETE", route`api/actors/${user}`);
        outbox.dropAll({ user });
        forgetMarks(user);
      },
    });
    if (erased && user === this.user) location.replace(linkTo(user));
  }
}
