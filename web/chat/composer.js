/** @import { Info, Message, Place } from "../types.js" */
import { byId, isComposing } from "../dom.js";
import { isWidget } from "../embedded.js";
import { acceptFiles } from "../files/intake.js";
import { Tray } from "../files/tray.js";
import { t } from "../i18n.js";
import { announce } from "../notices.js";
import { tab } from "../storage.js";

export class Composer {
  /** @type {HTMLTextAreaElement} */
  #box = byId("message");
  /** @type {HTMLButtonElement} */
  #send = byId("send");
  /** @type {HTMLFormElement} */
  #form = byId("composer");
  #draftName = "";
  /** By draft, so that an upload goes on while another chat is open. @type {Map<string, Tray>} */
  #trays = new Map();
  /** Send was pressed before the files had arrived. Any change to the message takes that back. */
  #isDue = false;
  #state = { ready: false, busy: false, awaitingApproval: false };

  /**
   * @param {Pick<Info, "files" | "message_chars">} limits
   * @param {{send: (message: Message) => boolean, stop: () => void}} actions `send` may refuse.
   */
  constructor(limits, { send, stop }) {
    this.limits = limits;
    this.#form.addEventListener("submit", (event) => {
      event.preventDefault();
      if (this.#send.disabled) return;
      const tray = this.#tray;
      if (tray?.isUploading) {
        this.#isDue = true;
        announce(t("sendsAfterUpload"));
        return this.update(this.#state);
      }
      if (send({ message: this.#box.value.trim(), attachments: tray?.stored })) {
        this.#box.value = "";
        tray?.clear();
      }
      this.#edited();
      this.focus();
    });
    this.#form.addEventListener("keydown", (event) => {
      if (isComposing(event)) return;
      if (event.key === "Escape" && this.#state.busy) stop();
      if (event.key === "Escape" && this.#isDue) this.#edited();
      if (event.key === "Enter" && !event.shiftKey && event.target === this.#box) {
        event.preventDefault();
        this.#form.requestSubmit();
      }
    });
    this.#box.addEventListener("input", () => this.#edited());
    byId("stop").addEventListener("click", ({ detail }) => {
      // Stop takes the place of Send, under the second click of a double click.
      if (detail <= 1) stop();
      this.focus();
    });
    byId("skip").addEventListener("click", () => this.#box.focus());
    if (isWidget) addEventListener("focus", () => document.activeElement === document.body && this.focus());
    if (limits.files) this.#offerFiles();
  }

  get #tray() {
    return this.#trays.get(this.#draftName);
  }

  /** @param {Place} place */
  open(place) {
    this.#draftName = `draft/${place.user}/${place.session}`;
    this.#box.value = tab.get(this.#draftName) ?? "";
    const tray = this.#tray ?? this.#newTray(place);
    this.#trays.set(this.#draftName, tray);
    byId("tray").replaceChildren(tray.element);
    this.#edited();
    this.focus();
  }

  /** Not on a touch screen, where the keyboard would cover the reply. */
  focus() {
    // A widget that a new page of the site reopens must not take the keyboard from it.
    if (isWidget && !document.hasFocus()) return;
    if (matchMedia("(pointer: fine)").matches) this.#box.focus();
  }

  /** @param {{ready: boolean, busy: boolean, awaitingApproval: boolean}} state */
  update(state) {
    this.#state = state;
    const tray = this.#tray;
    tray?.draw();
    const excess = this.#excessOf(this.#box.value);
    const isEmpty = !this.#box.value.trim() && (tray?.isEmpty ?? true);
    this.#send.disabled = !state.ready || state.busy || excess > 0 || isEmpty || Boolean(tray?.hasFailure);
    if (this.#send.disabled) this.#isDue = false;
    this.#send.hidden = state.busy;
    byId("stop").hidden = !state.busy;
    byId("attach-text").hidden = excess <= 0 || !this.limits.files || Boolean(tray?.isFull);

    const hint = excess > 0 ? "tooLong" : this.#hint();
    Object.assign(byId("hint"), { className: `hint ${hint}`, textContent: t(hint, { count: excess }) });
  }

  #hint() {
    if (this.#tray?.hasFailure) return "removeFailed";
    if (this.#isDue) return "sendsAfterUpload";
    // A message with a file is never a yes.
    return this.#state.awaitingApproval && !this.#state.busy && this.#tray?.isEmpty ? "approvalHint" : "keysHint";
  }

  /** @param {string} text */
  #excessOf(text) {
    return [...text.trim()].length - this.limits.message_chars;
  }

  /** @param {Place} place */
  #newTray(place) {
    /** @type {Tray} */
    const tray = new Tray(place, {
      changed: () => {
        this.update(this.#state);
        if (this.#isDue && !this.#tray?.isUploading) this.#form.requestSubmit();
      },
      removed: () => {
        if (tray !== this.#tray) return;
        this.#isDue = false;
        this.focus();
      },
    });
    return tray;
  }

  #offerFiles() {
    acceptFiles((files) => {
      this.#isDue = false;
      this.#tray?.add(files);
      this.focus();
    });
    this.#box.addEventListener("paste", (event) => {
      const text = event.clipboardData?.getData("text/plain") ?? "";
      if (this.#excessOf(text) <= 0 || this.#tray?.isFull) return;
      event.preventDefault();
      event.stopPropagation();
      this.#attachText(text);
    });
    // For text that grew too long, or that a phone's keyboard put in without a paste.
    byId("attach-text").addEventListener("click", () => {
      const text = this.#box.value;
      this.#box.value = "";
      this.#attachText(text);
      this.focus();
    });
  }

  /** @param {string} text */
  #attachText(text) {
    const draftName = this.#draftName;
    this.#edited();
    this.#tray?.addText(text, () => {
      const draft = [tab.get(draftName), text].filter(Boolean).join("\n");
      tab.set(draftName, draft);
      if (draftName !== this.#draftName) return;
      this.#box.value = draft;
      this.#edited();
    });
  }

  #edited() {
    this.#isDue = false;
    tab.set(this.#draftName, this.#box.value || null);
    this.#box.style.height = "auto";
    if (this.#box.value) this.#box.style.height = `${this.#box.scrollHeight}px`;
    this.update(this.#state);
  }
}
