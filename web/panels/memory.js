/** @import { Fact, FactGroup, Info } from "../types.js" */
import { json, request } from "../api.js";
import { nameOf } from "../brand.js";
import { byId, h, redraw } from "../dom.js";
import { sentenceCase } from "../format.js";
import { t } from "../i18n.js";
import { askForFact, factRow } from "./fact.js";
import { Listing } from "./listing.js";

const PAGE = 50;
/** Facts are extracted in the background after a reply, as fast as the model happens to be. */
const LOOK_AGAIN_MS = [0, 700, 2000, 5000, 10_000, 20_000];

/** @param {string} strategy */
function headingOf(strategy) {
  if (strategy === "user-preferences") return t("preferences");
  return strategy === "trip-facts" ? t("tripFacts") : sentenceCase(strategy);
}

/** What an empty group says. @param {string} strategy */
function hintOf(strategy) {
  return t(strategy === "trip-facts" ? "noTripFacts" : "noPreferences");
}

/** The right column: what the agent remembers about the user. */
export class MemoryPanel {
  /** The first page of every group. @type {Listing<FactGroup>} */
  #overview = new Listing(
    async (_, signal) => ({ items: (await this.#read({}, signal)).groups, next: null }),
    () => this.#showGroups(),
  );
  /** By strategy. @type {Map<string, Listing<Fact>>} */
  #groups = new Map();
  /** @type {Listing<Fact>} */
  #matches = new Listing(
    async (query, signal) => {
      const { records, next } = await this.#read(query, signal);
      return { items: records, next };
    },
    () => this.draw(),
  );
  /** @type {HTMLInputElement} */
  #search = byId("fact-search");
  /** When the newest fact was made that was there before this chat was opened. @type {number | null} */
  #newAfter = null;
  /** @type {number[]} */
  #timers = [];

  /** @param {string} user @param {Info} info @param {(facts: Fact[]) => void} onChange */
  constructor(user, info, onChange) {
    this.info = info;
    this.user = user;
    this.enabled = info.memory;
    this.onChange = onChange;
    byId("memory").hidden = byId("open-memory").hidden = !info.memory;
    byId("add-fact").addEventListener("click", () => this.#add());
    this.#search.addEventListener("input", () => {
      if (this.#search.value.trim()) return this.#matches.search(this.#search.value);
      this.#matches.clear();
      this.draw();
    });
  }

  /** @param {string} user */
  open(user) {
    if (user !== this.user) {
      for (const listing of [this.#overview, this.#matches, ...this.#groups.values()]) listing.clear();
      this.#groups.clear();
      this.#search.value = "";
    }
    this.user = user;
    this.#newAfter = null;
    this.draw();
  }

  async refresh() {
    if (this.enabled) await Promise.all([this.#overview.refresh(), this.#matches.words && this.#matches.refresh()]);
  }

  watchForNewFacts() {
    this.#timers.forEach((timer) => clearTimeout(timer));
    this.#timers = LOOK_AGAIN_MS.map((delay) => setTimeout(() => this.refresh(), delay));
  }

  draw() {
    const groups = [...this.#groups];
    const facts = groups.flatMap(([, { items }]) => items ?? []);
    const hasNews = facts.some((fact) => this.#isNew(fact));
    this.onChange(facts);
    byId("open-memory").classList.toggle("has-news", hasNews);
    byId("memory-about").textContent = t("memoryAbout", { user: nameOf(this.info, this.user) });
    const matches = this.#matches;
    const inputs = [groups.map(([, { state }]) => state), matches.state, this.#overview.failed, hasNews];
    redraw(byId("facts"), inputs, () =>
      matches.items || matches.failed
        ? this.#section(t("matches"), matches, t("noFactMatches"))
        : [
            ...groups.flatMap(([strategy, listing]) => this.#section(headingOf(strategy), listing, hintOf(strategy))),
            ...this.#overview.footer("more-groups"),
          ],
    );
  }

  /** @param {Record<string, string>} query @param {AbortSignal} signal */
  #read(query, signal) {
    return json("GET", "api/memory", { query: { actor: this.user, limit: PAGE, ...query }, signal });
  }

  async #showGroups() {
    const groups = this.#overview.items ?? [];
    if (this.#overview.failed) return this.draw();
    const made = groups.flatMap(({ records }) => records.map(({ createdAt }) => Date.parse(createdAt)));
    this.#newAfter ??= Math.max(0, ...made);
    const names = groups.map(({ strategy }) => strategy);
    this.#groups = new Map(names.map((name) => [name, this.#groups.get(name) ?? this.#group(name)]));
    await Promise.all([...this.#groups.values()].map((listing) => listing.refresh()));
    this.draw();
  }

  /** @param {string} strategy @returns {Listing<Fact>} */
  #group(strategy) {
    return new Listing(
      async ({ after }, signal) => {
        // The overview has the first page, unless it could not be read.
        const first = this.#overview.items?.find((group) => group.strategy === strategy && !group.error);
        /** @type {FactGroup} */
        const { records, next, error } =
          first && !after ? first : (await this.#read({ strategy, ...(after && { after }) }, signal)).groups[0];
        if (error) throw new Error(error);
        return { items: records, next };
      },
      () => this.draw(),
    );
  }

  /** @param {Fact} fact */
  #isNew({ createdAt }) {
    return this.#newAfter !== null && Date.parse(createdAt) > this.#newAfter;
  }

  /** @param {string} heading @param {Listing<Fact>} listing @param {string} whenEmpty */
  #section(heading, listing, whenEmpty) {
    const facts = listing.items ?? [];
    const count = facts.length > 0 && h("span", { class: "count" }, `${facts.length}${listing.hasMore ? "+" : ""}`);
    const row = (/** @type {Fact} */ fact) => factRow(fact, this.#isNew(fact), this.user, () => this.refresh());
    return [
      h("h3", { class: "eyebrow" }, heading, count),
      facts.length > 0 && h("ul", { "aria-label": heading }, ...facts.map(row)),
      listing.items?.length === 0 && h("p", { class: "empty" }, whenEmpty),
      ...listing.footer(`more-facts/${heading}`),
    ];
  }

  async #add() {
    const query = { actor: this.user };
    const save = (/** @type {string} */ memory) => request("POST", "api/memory", { query, body: { memory } });
    if (await askForFact(t("addFact"), "", save)) this.watchForNewFacts();
  }
}
