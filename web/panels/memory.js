/** @import { Fact, FactGroup } from "../types.js" */
import { json, request, route } from "../api.js";
import { ask } from "../dialog.js";
import { byId, h, redraw } from "../dom.js";
import { dateText, sentenceCase } from "../format.js";
import { t } from "../i18n.js";
import { iconButton } from "../icons.js";

/** Facts are extracted in the background after a reply, as fast as the model happens to be. */
const LOOK_AGAIN_MS = [0, 700, 2000, 5000, 10_000, 20_000];

/** @param {string} strategy */
function headingOf(strategy) {
  if (strategy === "user-preferences") return t("preferences");
  return strategy === "trip-facts" ? t("tripFacts") : sentenceCase(strategy);
}

/** The right column: what the agent remembers about the user. */
export class MemoryPanel {
  /** Null until loaded. @type {FactGroup[] | null} */
  #groups = null;
  /** Facts that were there before this chat was opened. @type {Set<string> | null} */
  #old = null;
  /** @type {number[]} */
  #timers = [];
  #refreshes = 0;

  /** @param {string} user @param {boolean} enabled @param {(facts: Fact[]) => void} onChange */
  constructor(user, enabled, onChange) {
    this.user = user;
    this.enabled = enabled;
    this.onChange = onChange;
    byId("memory").hidden = byId("open-memory").hidden = !enabled;
    byId("add-fact").addEventListener("click", () => this.#write(t("addFact"), "", "POST", "api/memory"));
  }

  /** @param {string} user */
  open(user) {
    if (user !== this.user) this.#groups = null;
    this.user = user;
    this.#old = null;
    this.draw();
  }

  async refresh() {
    if (!this.enabled) return;
    const refresh = ++this.#refreshes;
    /** @type {{groups: FactGroup[]}} */
    const { groups } = await json("GET", "api/memory", { query: { actor: this.user } });
    if (refresh !== this.#refreshes) return;
    this.#groups = groups;
    this.#old ??= new Set(groups.flatMap(({ records }) => records.map(({ id }) => id)));
    this.draw();
  }

  watchForNewFacts() {
    this.#timers.forEach((timer) => clearTimeout(timer));
    // A failed look is made up for by the next.
    this.#timers = LOOK_AGAIN_MS.map((delay) => setTimeout(() => this.refresh().catch(() => {}), delay));
  }

  draw() {
    const groups = this.#groups ?? [];
    const facts = groups.flatMap(({ records }) => records);
    const fresh = facts.map(({ id }) => id).filter((id) => this.#old && !this.#old.has(id));
    this.onChange(facts);
    byId("open-memory").classList.toggle("has-news", fresh.length > 0);
    byId("memory-about").textContent = t("memoryAbout", { user: this.user });
    redraw(byId("facts"), [groups, fresh], () =>
      groups.flatMap(({ strategy, records, error }) => [
        h(
          "h3",
          { class: "eyebrow" },
          headingOf(strategy),
          records.length > 0 && h("span", { class: "count" }, String(records.length)),
        ),
        records.length
          ? h(
              "ul",
              { "aria-label": headingOf(strategy) },
              ...records.map((fact) => this.#row(fact, fresh.includes(fact.id))),
            )
          : h(
              "p",
              { class: "empty" },
              t(error ? "memoryFailed" : strategy === "trip-facts" ? "noTripFacts" : "noPreferences"),
            ),
      ]),
    );
  }

  /** @param {Fact} fact @param {boolean} isNew */
  #row({ id, memory, source, relayed, expiresAt }, isNew) {
    const path = route`api/memory/${id}`;
    const notes = [
      source ? t(source === memory ? "ownWords" : "source", { source }) : t("noSource"),
      relayed && t("relayed"),
      expiresAt && t("keptUntil", { date: dateText(expiresAt, { day: "numeric", month: "short" }) }),
    ];
    return h(
      "li",
      { class: "fact" },
      isNew && h("span", { class: "badge accent" }, t("new")),
      h("p", { class: "fact-text" }, memory),
      h(
        "div",
        { class: "fact-foot" },
        h("span", { class: "note" }, notes.filter(Boolean).join(" · ")),
        iconButton(
          "edit",
          t("editFactNamed", { fact: memory }),
          () => this.#write(t("editFact"), memory, "PATCH", path),
          `edit-fact/${id}`,
        ),
        iconButton(
          "trash",
          t("forgetFactNamed", { fact: memory }),
          () => this.#forget(memory, path),
          `forget-fact/${id}`,
        ),
      ),
    );
  }

  /** @param {string} title @param {string} value @param {string} method @param {string} path */
  async #write(title, value, method, path) {
    const query = { actor: this.user };
    const saved = await ask({
      title,
      field: { label: t("fact"), kind: "paragraph", value },
      confirm: t("save"),
      submit: async (memory) => void (await request(method, path, { query, body: { memory } })),
    });
    if (saved) this.watchForNewFacts();
  }

  /** @param {string} fact @param {string} path */
  async #forget(fact, path) {
    const query = { actor: this.user };
    const forgotten = await ask({
      title: t("forgetTitle"),
      text: fact,
      confirm: t("forget"),
      destructive: true,
      submit: async () => {
        await request("DELETE", path, { query });
        await this.refresh();
      },
    });
    if (forgotten) byId("add-fact").focus();
  }
}
