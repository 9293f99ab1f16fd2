/** @import { Uploaded } from "../types.js" */
import { ApiError, isFinal } from "../api.js";
import { h, redraw } from "../dom.js";
import { fileSize, revealHidden } from "../format.js";
import { t } from "../i18n.js";
import { icon, iconButton } from "../icons.js";
import { announce, explain } from "../notices.js";
import { fileLabel } from "./label.js";
import { preview } from "./list.js";
import { upload } from "./transfer.js";

const REFUSALS = /** @type {const} */ ([400, 409, 413, 415]);

/** @param {unknown} error */
function whyNotTaken(error) {
  if (error instanceof DOMException) return t("fileUnreadable");
  if (!(error instanceof ApiError)) return explain(error);
  const status = REFUSALS.find((refusal) => refusal === error.status);
  return status ? t(`file_${status}`, { reason: error.message }) : explain(error);
}

/** One file of a message that is being written, from its choosing until the server has it. */
export class Attachment {
  /** @type {"waiting" | "uploading" | "ready" | "failed"} */
  state = "waiting";
  /** @type {Uploaded | null} */
  stored = null;
  /** @type {unknown} */
  #error = null;
  #file;
  #lifetime = new AbortController();
  #progress = h("progress");
  element = h("li", { class: "file attachment" });

  /**
   * @param {File | Uploaded} file @param {string} user
   * @param {{changed: () => void, removed: () => void, refused?: (why: string) => void}} listener
   */
  constructor(file, user, listener) {
    this.#file = file;
    this.user = user;
    this.listener = listener;
    if (!(file instanceof File)) Object.assign(this, { stored: file, state: "ready" });
  }

  async upload() {
    const [file, { signal }] = [this.#file, this.#lifetime];
    if (!(file instanceof File)) return;
    this.state = "uploading";
    const onProgress = (/** @type {number} */ share) => {
      // With all of it sent, the server still reads it, for who knows how long.
      if (share < 1) this.#progress.value = share;
      else this.#progress.removeAttribute("value");
    };
    onProgress(0);
    try {
      // A dropped folder would otherwise fail like a lost connection.
      await (file.size ? file.slice(0, 1) : file).arrayBuffer();
      this.stored = await upload(file, this.user, { signal, onProgress });
      this.state = "ready";
    } catch (error) {
      this.#error = error;
      this.state = "failed";
    }
    if (signal.aborted) return;
    const name = revealHidden(file.name);
    announce(`${t(this.stored ? "attached" : "notAttached", { name })} ${this.#remark()}`.trim());
    if (!this.stored && isFinal(this.#error)) this.listener.refused?.(this.#remark());
    this.listener.changed();
  }

  remove() {
    this.#lifetime.abort();
    this.listener.removed();
  }

  draw() {
    const { state, stored } = this;
    const { name } = stored ?? this.#file;
    const bytes = this.#file instanceof File ? this.#file.size : this.#file.bytes;
    const named = { name: revealHidden(name) };
    const remark = this.#remark();
    const mayRetry = state === "failed" && !isFinal(this.#error) && !(this.#error instanceof DOMException);
    this.element.classList.toggle("bad", state === "failed");
    this.element.classList.toggle("warn", Boolean(stored?.note));
    this.#progress.ariaLabel = t("uploading", named);
    const isUnderWay = state === "waiting" || state === "uploading";
    redraw(this.element, isUnderWay || state, () => [
      stored && preview(stored, this.user),
      icon(remark ? "alert" : "file"),
      fileLabel(name, fileSize(bytes)),
      mayRetry && iconButton("retry", t("retryFile", named), () => this.#retry()),
      iconButton("close", t("removeFile", named), () => this.remove()),
      isUnderWay && this.#progress,
      remark && h("p", { class: "file-remark" }, remark),
    ]);
  }

  #retry() {
    this.state = "waiting";
    this.listener.changed();
  }

  #remark() {
    if (this.state === "failed") return whyNotTaken(this.#error);
    return this.stored?.note ? t("fileNote", { note: this.stored.note }) : "";
  }
}
