import { h, redraw } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { explain } from "../notices.js";

/**
 * Holds the answer to the latest request, whichever comes back last.
 * @template Value
 */
export class Loader {
  /** @type {Value | null} */
  value = null;
  /** @type {unknown} */
  error = null;
  isLoading = false;
  #loads = 0;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.onChange = onChange;
  }

  /** @param {() => Promise<Value>} read @param {Value | null} meanwhile Also stays if the request fails. */
  async load(read, meanwhile = null) {
    const load = ++this.#loads;
    Object.assign(this, { value: meanwhile, error: null, isLoading: true });
    this.onChange();
    const outcome = await read().then(
      (value) => ({ value }),
      (error) => ({ error }),
    );
    if (load !== this.#loads) return;
    Object.assign(this, outcome, { isLoading: false });
    this.onChange();
  }

  /** @param {HTMLElement} status @param {string | null} note Said once it has loaded. @param {boolean} isEmpty */
  drawState(status, note, isEmpty = false) {
    const problem = this.error ? explain(this.error) : null;
    redraw(status, [problem, this.isLoading, note], () => {
      if (problem) return [h("p", { class: "callout bad" }, icon("alert"), problem)];
      if (this.isLoading) return [h("p", { class: "note" }, t("loading"))];
      return [note && h("p", { class: isEmpty ? "nothing" : "note" }, note)];
    });
  }
}
