/** @import { Place, Uploaded } from "../types.js" */
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { toast } from "../notices.js";
import { tab } from "../storage.js";
import { Attachment } from "./attachment.js";

/** What one message may hold. */
const MOST_FILES = 10;
/** A browser has six connections to a host, and the chat needs some. */
const UPLOADS_AT_ONCE = 3;

/** The files of one chat's draft. Those that the server has outlast a reload. */
export class Tray {
  /** @type {Attachment[]} */
  #items = [];
  #storedAs;
  element = h("ul", { class: "files tray" });

  /** @param {Place} place @param {{changed: () => void, removed: () => void}} listener */
  constructor({ user, session }, listener) {
    this.user = user;
    this.listener = listener;
    this.#storedAs = `draft-files/${user}/${session}`;
    for (const file of tab.get(this.#storedAs) ?? []) this.#take(file);
  }

  get isEmpty() {
    return this.#items.length === 0;
  }

  get isFull() {
    return this.#items.length >= MOST_FILES;
  }

  get isUploading() {
    return this.#in("waiting").length + this.#in("uploading").length > 0;
  }

  get hasFailure() {
    return this.#in("failed").length > 0;
  }

  get stored() {
    return this.#items.flatMap(({ stored }) => stored ?? []);
  }

  /** @param {File[]} files */
  add(files) {
    const room = MOST_FILES - this.#items.length;
    if (files.length > room) toast(t("tooManyFiles", { count: MOST_FILES }));
    for (const file of files.slice(0, room)) this.#take(file);
    this.#changed();
    this.element.scrollTop = this.element.scrollHeight;
  }

  /** @param {string} text @param {() => void} giveBack Called if the server will not have it as a file. */
  addText(text, giveBack) {
    const time = new Date().toTimeString().slice(0, 8).replaceAll(":", "");
    const item = this.#take(new File([text], `${t("textFileName")}-${time}.txt`, { type: "text/plain" }), (why) => {
      item.remove();
      toast(why);
      giveBack();
    });
    this.#changed();
  }

  clear() {
    this.#items = [];
    this.element.replaceChildren();
    tab.set(this.#storedAs, null);
  }

  draw() {
    this.element.ariaLabel = t("attachments");
    for (const item of this.#items) item.draw();
  }

  /** @param {Attachment["state"]} state */
  #in(state) {
    return this.#items.filter((item) => item.state === state);
  }

  /** @param {File | Uploaded} file @param {(why: string) => void} [refused] */
  #take(file, refused) {
    /** @type {Attachment} */
    const item = new Attachment(file, this.user, {
      refused,
      changed: () => {
        this.#changed();
        if (item.state === "failed") item.element.scrollIntoView({ block: "nearest" });
      },
      removed: () => {
        this.#items = this.#items.filter((other) => other !== item);
        item.element.remove();
        this.listener.removed();
        this.#changed();
      },
    });
    this.#items.push(item);
    this.element.append(item.element);
    return item;
  }

  #changed() {
    for (const item of this.#in("waiting").slice(0, UPLOADS_AT_ONCE - this.#in("uploading").length)) item.upload();
    tab.set(this.#storedAs, this.stored.length ? this.stored : null);
    this.listener.changed();
  }
}
