// Every decision is confirmed in a dialog. The list behind it refreshes itself, so a card can move
// under a finger, and the dialog keeps what is typed.
/** @import { LedgerEntry } from "../types.js" */
import { ArgumentsForm } from "../actions/arguments-form.js";
import { actionTitle, inWords, proposal, sendTime } from "../actions/card.js";
import { ApiError, json, route } from "../api.js";
import { ask } from "../dialog.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { askerOf } from "./entry.js";

const MAX_REASON = 1000;

/** @typedef {"approve" | "edit" | "refuse"} Choice */

/**
 * @param {LedgerEntry} entry
 * @param {Choice} choice
 * @param {() => boolean} hasChanged Whether another approver has moved the entry on meanwhile.
 * @param {(decided: LedgerEntry) => void} onDecided Called even if the dialog is closed before the answer comes.
 */
export function askForDecision(entry, choice, hasChanged, onDecided) {
  const form = choice === "edit" ? new ArgumentsForm(entry.action) : null;
  const reason = h("textarea", { rows: "2", maxlength: String(MAX_REASON) });
  return ask({
    title: t(`${choice}Title`, { action: actionTitle(entry.action) }),
    text: `${t("askedBy")} ${askerOf(entry)}`,
    content: [
      sendTime(entry.send_at),
      form?.element ?? h("div", { class: "card-body" }, inWords(entry), ...proposal(entry.action, entry.may_repeat)),
      h("label", {}, h("span", {}, t("reasonLabel")), reason),
    ],
    confirm: t(choice === "edit" ? "saveAndApprove" : choice),
    destructive: choice === "refuse",
    async submit() {
      const { problem, edit } = form?.read() ?? {};
      if (problem) return problem;
      if (hasChanged()) return t("changedMeanwhile");
      const body = { approve: choice !== "refuse", reason: reason.value.trim() || undefined, ...edit };
      try {
        onDecided(await json("POST", route`api/approvals/${entry.id}`, { body }));
      } catch (error) {
        if (error instanceof ApiError && [404, 409].includes(error.status)) return t("noLongerWaiting");
        throw error;
      }
    },
  });
}
