// What the list and the timeline both say of a turn.
/** @import { Heading } from "../types.js" */
import { h } from "../../dom.js";
import { duration, moment, revealHidden } from "../../format.js";
import { t } from "../../i18n.js";
import { usageLine } from "../figures.js";

/** @type {Record<Heading["state"], string>} */
const TONES = {
  queued: "accent",
  working: "accent",
  completed: "good",
  "input-required": "accent",
  failed: "bad",
  cancelled: "neutral",
  interrupted: "warn",
};

/** @param {Heading} turn */
export function stateBadge({ state }) {
  return h("span", { class: `badge ${TONES[state]}` }, t(`state_${state}`));
}

/** @param {Heading} turn */
export function openingOf({ message, attachments, kind }) {
  return revealHidden(message || attachments.map(({ name }) => name).join(", ")) || t(`input_${kind}`);
}

/** @param {(string | null | false)[]} facts */
export function factLine(...facts) {
  return facts.filter(Boolean).join(" · ");
}

/** @param {Heading} turn */
export function factsOf({ started_at, elapsed_ms, usage }) {
  return factLine(moment(started_at), elapsed_ms !== null && duration(elapsed_ms), usageLine(usage));
}
