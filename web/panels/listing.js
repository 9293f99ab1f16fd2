/** @import { Page } from "../paging.js" */
import { isFinal } from "../api.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { readPages } from "../paging.js";

const RETRY_MS = 3000;
const TYPING_PAUSE_MS = 200;
const TIMEOUT_MS = 15_000;

/**
 * A list that the server searches and pages. A read that fails is repeated until it works.
 * @template Item
 */
export class Listing {
  /** Null until loaded. @type {Item[] | null} */
  items = null;
  hasMore = false;
  failed = false;
  /** What is searched for. */
  words = "";
  #pages = 1;
  #reads = 0;
  #timer = 0;

  /**
   * @param {(query: {q?: string, after?: string}, signal: AbortSignal) => Promise<Page<Item>>} read
   * @param {() => void} onChange
   */
  constructor(read, onChange) {
    this.read = read;
    this.onChange = onChange;
  }

  /** All that a drawing of it depends on. */
  get state() {
    return [this.items, this.hasMore, this.failed, this.words];
  }

  /** Empties it, and stops any read. */
  clear() {
    this.#restart("");
    Object.assign(this, { items: null, hasMore: false, failed: false });
  }

  /** @param {string} words */
  search(words) {
    this.#restart(words.trim());
    this.#timer = setTimeout(() => this.refresh(), TYPING_PAUSE_MS);
  }

  async refresh() {
    clearTimeout(this.#timer);
    const read = ++this.#reads;
    const search = this.words ? { q: this.words } : {};
    try {
      const { items, next } = await readPages(this.#pages, (cursor) =>
        this.read({ ...search, ...cursor }, AbortSignal.timeout(TIMEOUT_MS)),
      );
      if (read !== this.#reads) return;
      Object.assign(this, { items, hasMore: Boolean(next), failed: false });
    } catch (error) {
      if (read !== this.#reads) return;
      this.failed = true;
      if (!isFinal(error)) this.#timer = setTimeout(() => this.refresh(), RETRY_MS);
    }
    this.onChange();
  }

  /** What follows the items. @param {string} id Keeps the focus on the button through a redraw. */
  footer(id) {
    const click = () => {
      this.#pages++;
      this.refresh();
    };
    return [
      this.failed && h("p", { class: "empty" }, t("listFailed")),
      this.hasMore && h("button", { id, type: "button", class: "button more", click }, t("showMore")),
    ];
  }

  /** @param {string} words */
  #restart(words) {
    clearTimeout(this.#timer);
    this.#reads++;
    this.#pages = 1;
    this.words = words;
  }
}
