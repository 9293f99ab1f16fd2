// Why the agent speaks when nobody has asked.
/** @import { Occurrence } from "../types.js" */
/** @import { Turn } from "./turn.js" */
import { h } from "../dom.js";
import { appointment } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";

/** @param {Occurrence} reminder */
function wordsOf({ message, due_at, missed, missed_before: count }) {
  return {
    label: t(missed ? "missedReminder" : "reminder"),
    message,
    due: t(missed ? "wasDue" : "dueOn", { date: appointment(due_at) }),
    gap: count > 0 && t("missedBefore", { count }),
  };
}

/** @param {Turn} turn */
export function spokenReminder({ reply }) {
  return reply?.reminder ? Object.values(wordsOf(reply.reminder)) : [];
}

/** @param {Turn} turn */
export function occasion({ origin, reply }) {
  if (origin !== "reminder" && origin !== "result") return [];
  // A reminder's own words come with the end of its turn.
  if (!reply?.reminder) return [h("h2", { class: "eyebrow" }, t(origin === "result" ? "lateResult" : "reminder"))];
  const { label, message, due, gap } = wordsOf(reply.reminder);
  return [
    h(
      "div",
      { class: `occasion ${reply.reminder.missed ? "warn" : "accent"}` },
      h("h2", {}, icon("bell"), label),
      h("p", { class: "in-words", dir: "auto" }, message),
      h("p", { class: "note" }, due, gap && ` · ${gap}`),
    ),
  ];
}
