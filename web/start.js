/** @import { Info } from "./types.js" */
import { signOut } from "./access/session.js";
import { ApiError } from "./api.js";
import { enter } from "./auth.js";
import { brand } from "./brand.js";
import { byId } from "./dom.js";
import { isWidget } from "./embedded.js";
import { t, translatePage } from "./i18n.js";
import { drawPageIcons } from "./icons.js";
import { report } from "./notices.js";
import { toggleTheme } from "./theme.js";

const RETRY_MS = 3000;

/** @param {boolean} isForStaff @returns {Promise<Info>} */
async function waitForServer(isForStaff) {
  for (;;) {
    try {
      return await enter(isForStaff);
    } catch (error) {
      const { status = 0, waitSeconds = 0 } = error instanceof ApiError ? error : {};
      byId("starting").textContent = t(status === 429 ? "crowded" : status === 503 ? "unavailable" : "waitingForServer");
      await new Promise((resume) => setTimeout(resume, Math.max(RETRY_MS, 1000 * waitSeconds)));
    }
  }
}

/** Shows the frame of either page, once the server answers and the caller is signed in. */
export async function startPage({ isForStaff = false } = {}) {
  drawPageIcons();
  translatePage();
  const info = await waitForServer(isForStaff);
  byId("theme").addEventListener("click", toggleTheme);
  byId("brand").textContent = brand.title;
  byId("sign-out").hidden = info.auth !== "session" || isWidget;
  byId("sign-out").addEventListener("click", () => signOut(info.user ?? "").catch(report));
  byId("starting").remove();
  byId("app").hidden = false;
  return info;
}
