import { ApiError } from "./api.js";
import { byId } from "./dom.js";
import { t } from "./i18n.js";

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), 5000);
}

/** For screen readers only. @param {string} text */
export function announce(text) {
  byId("announcer").textContent = text;
}

/** @param {unknown} error */
export function explain(error) {
  if (!(error instanceof ApiError)) return t("unreachable");
  if (error.cause === "over_budget") return t("over_budget");
  if (error.status === 401) return t("signInExpired");
  if (error.status === 429) return t("tooMany");
  return error.status >= 500 ? t("serverTrouble") : t("refused", { reason: error.message });
}

/** @param {unknown} error */
export function report(error) {
  toast(explain(error));
}
