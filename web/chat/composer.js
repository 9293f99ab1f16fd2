/** @import { Place } from "../types.js" */
import { byId, isComposing } from "../dom.js";
import { t } from "../i18n.js";
import { tab } from "../storage.js";

const MAX_CHARACTERS = 4000;

export class Composer {
  /** @type {HTMLTextAreaElement} */
  #box = byId("message");
  /** @type {HTMLButtonElement} */
  #send = byId("send");
  #draftName = "";
  #state = { ready: false, busy: false, awaitingApproval: false };

  /** @param {{send: (message: string) => boolean, stop: () => void}} actions `send` may refuse. */
  constructor({ send, stop }) {
    /** @type {HTMLFormElement} */
    const form = byId("composer");
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#send.disabled) return;
      if (send(this.#box.value.trim())) this.#box.value = "";
      this.#edited();
      this.focus();
    });
    form.addEventListener("keydown", (event) => {
      if (isComposing(event)) return;
      if (event.key === "Escape" && this.#state.busy) stop();
      if (event.key === "Enter" && !event.shiftKey && event.target === this.#box) {
        event.preventDefault();
        form.requestSubmit();
      }
    });
    this.#box.addEventListener("input", () => this.#edited());
    byId("stop").addEventListener("click", ({ detail }) => {
      // Stop takes the place of Send, under the second click of a double click.
      if (detail <= 1) stop();
      this.focus();
    });
    byId("skip").addEventListener("click", () => this.#box.focus());
  }

  /** @param {Place} place */
  open({ user, session }) {
    this.#draftName = `draft/${user}/${session}`;
    this.#box.value = tab.get(this.#draftName) ?? "";
    this.#edited();
    this.focus();
  }

  /** Not on a touch screen, where the keyboard would cover the reply. */
  focus() {
    if (matchMedia("(pointer: fine)").matches) this.#box.focus();
  }

  /** @param {{ready: boolean, busy: boolean, awaitingApproval: boolean}} state */
  update(state) {
    this.#state = state;
    const excess = [...this.#box.value.trim()].length - MAX_CHARACTERS;
    this.#send.disabled = !state.ready || state.busy || excess > 0 || !this.#box.value.trim();
    this.#send.hidden = state.busy;
    byId("stop").hidden = !state.busy;

    const hint = excess > 0 ? "tooLong" : state.awaitingApproval && !state.busy ? "approvalHint" : "keysHint";
    Object.assign(byId("hint"), { className: `hint ${hint}`, textContent: t(hint, { count: excess }) });
  }

  #edited() {
    tab.set(this.#draftName, this.#box.value || null);
    this.#box.style.height = "auto";
    if (this.#box.value) this.#box.style.height = `${this.#box.scrollHeight}px`;
    this.update(this.#state);
  }
}
