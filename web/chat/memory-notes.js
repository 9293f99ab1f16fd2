/** @import { Fact, MemoryChange } from "../types.js" */
/** @import { Turn } from "./turn.js" */
import { h } from "../dom.js";
import { withoutAccents } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";

/** How far `now()` may be from the server's clock. */
const CLOCK_SLACK_MS = 6000;
/** A longer list is folded, so that it does not push the answer down. */
const MOST_UNFOLDED = 4;

/** @param {string} text */
function wordsOf(text) {
  return withoutAccents(text).replace(/[^\p{L}\p{N}]+/gu, " ").trim();
}

/**
 * Most facts are extracted after the reply has ended, so no event tells of them. Their source quotes
 * the message that they came from.
 * @param {Turn} turn
 * @param {Fact[]} facts
 */
export function learnedFrom({ message, startedAt }, facts) {
  const since = facts.filter(({ createdAt }) => Date.parse(createdAt) >= startedAt - CLOCK_SLACK_MS);
  const said = wordsOf(message ?? "");
  return since.filter(({ source }) => source && said.includes(wordsOf(source))).map(({ memory }) => memory);
}

/** @param {MemoryChange} change @param {string[] | undefined} facts */
export function memoryNote(change, facts) {
  if (!facts?.length) return null;
  const attributes = { class: `memory-note ${change}` };
  const label = h("strong", {}, icon("memory"), t(change));
  const list = h("ul", {}, ...facts.map((fact) => h("li", {}, fact)));
  if (facts.length <= MOST_UNFOLDED) return h("div", attributes, label, list);
  const summary = h("summary", {}, label, t("factCount", { count: facts.length }), icon("chevron"));
  return h("details", attributes, summary, list);
}
