// What a reply shows whatever the model wrote: the specialists' own answers, and the engine's lines.
/** @import { Turn } from "./turn.js" */
import { h } from "../dom.js";
import { titleOf } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { showMarkdown } from "../markdown.js";

/** The share of an answer's words with which a reply counts as having passed it on. */
const PASSED_ON = 0.7;
const ANSWERED = ["ok", "awaiting", "asking"];

/** @param {string} text */
function wordsOf(text) {
  return new Set(text.toLowerCase().match(/[\p{L}\p{N}]+/gu));
}

/** Each is open, unless the reply already says the same. @param {Turn} turn */
export function specialistAnswers(turn) {
  if (turn.working) return [];
  const said = wordsOf(turn.text);
  const answers = turn.steps.filter(({ kind, state, output }) => kind === "agent" && output && ANSWERED.includes(state));
  return answers.flatMap(({ name, output }) => {
    const words = [...wordsOf(output)];
    const kept = words.filter((word) => said.has(word)).length;
    const isInReceipt = turn.receipts.some(({ target }) => target === name);
    if (kept === words.length) return [];
    const answer = h("div", { class: "markdown" });
    showMarkdown(answer, output);
    return h(
      "details",
      { class: "disclosure specialist", open: kept < PASSED_ON * words.length && !isInReceipt && "" },
      h("summary", {}, icon("chevron"), t("answeredBy", { agent: titleOf(name) })),
      answer,
    );
  });
}

/** @param {Turn} turn */
export function engineLines({ reply, correction }) {
  /** @param {string} text */
  const warning = (text) => h("p", { class: "callout warn" }, icon("alert"), text);
  return [
    reply?.truncated && warning(t("truncated")),
    correction && warning(correction),
    ...(reply?.unread ?? []).map(warning),
    ...(reply?.questions ?? []).map(({ agent, text }) =>
      h("p", { class: "callout neutral" }, icon("question"), t("agentAsks", { agent: titleOf(agent), text })),
    ),
  ];
}
