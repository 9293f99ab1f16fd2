/** @import { Info } from "./types.js" */
import { credentials, json } from "./api.js";
import { ask } from "./dialog.js";
import { t } from "./i18n.js";
import { toast } from "./notices.js";
import { tab } from "./storage.js";

/** @type {Promise<boolean> | null} */
let asking = null;
let usesToken = false;

credentials.key = tab.get("key") ?? "";
credentials.renew = () => {
  if (usesToken) {
    toast(t("signInExpired"));
    return Promise.resolve(false);
  }
  // Several requests may be refused at once; they share one question.
  asking ??= askForKey().finally(() => (asking = null));
  return asking;
};

/** The route is public, and tells a stranger only the agent's name. @param {string} key */
async function infoFor(key) {
  const info = await json("GET", "api/info", { headers: key ? { "X-API-Key": key } : {} });
  return "auth" in info ? /** @type {Info} */ (info) : null;
}

function askForKey() {
  credentials.key = "";
  tab.set("key", null);
  return ask({
    title: t("keyTitle"),
    text: t("keyText"),
    field: { label: t("keyLabel"), kind: "secret" },
    confirm: t("continue"),
    required: true,
    async submit(key) {
      const fitsInHeader = /^[ -~]+$/.test(key);
      if (!fitsInHeader || !(await infoFor(key))) return t("keyWrong");
      credentials.key = key;
      tab.set("key", key);
    },
  });
}

/** Describes the agent, after asking for the API key if it takes one. @returns {Promise<Info>} */
export async function loadInfo() {
  const info = await infoFor(credentials.key);
  if (info) {
    usesToken = Boolean(info.user);
    return info;
  }
  if (await credentials.renew()) return loadInfo();
  throw new Error(t("signInExpired"));
}
