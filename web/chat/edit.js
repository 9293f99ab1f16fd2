/** @import { Decision } from "../types.js" */
/** @import { Entry } from "./ledger.js" */
import { ArgumentsForm } from "../actions/arguments-form.js";
import { actionTitle } from "../actions/card.js";
import { ask } from "../dialog.js";
import { t } from "../i18n.js";

/**
 * Lets the user change an action and approve it. The form is in a dialog, where no redraw reaches it.
 * @param {Entry} entry
 * @param {() => string | null} obstacle Why no decision can be sent at this moment.
 * @returns {Promise<Decision | null>}
 */
export async function askForEdit({ id, action, draft }, obstacle) {
  const form = new ArgumentsForm(action, draft);
  /** @type {Decision | null} */
  let decision = null;
  await ask({
    title: t("editTitle", { action: actionTitle(action) }),
    content: [form.element],
    confirm: t("saveAndApprove"),
    async submit() {
      const { problem, edit } = form.read();
      const complaint = problem ?? obstacle();
      if (complaint) return complaint;
      decision = { id, approve: true, ...edit };
    },
  });
  return decision;
}
