// The operator's API key, which one tab keeps.
import { credentials, json } from "../api.js";
import { ask } from "../dialog.js";
import { t } from "../i18n.js";
import { tab } from "../storage.js";

export function restoreKey() {
  credentials.key = tab.get("key") ?? "";
}

/** @param {string} key */
async function isAccepted(key) {
  const fitsInHeader = /^[ -~]+$/.test(key);
  return fitsInHeader && "auth" in (await json("GET", "api/info", { headers: { "X-API-Key": key } }));
}

export async function askForKey() {
  credentials.key = "";
  tab.set("key", null);
  await ask({
    title: t("keyTitle"),
    text: t("keyText"),
    field: { label: t("keyLabel"), kind: "secret" },
    confirm: t("continue"),
    required: true,
    async submit(key) {
      if (!(await isAccepted(key))) return t("keyWrong");
      credentials.key = key;
      tab.set("key", key);
    },
  });
}
