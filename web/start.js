/** @import { Info } from "./types.js" */
import { loadInfo } from "./auth.js";
import { byId } from "./dom.js";
import { titleOf } from "./format.js";
import { t, translatePage } from "./i18n.js";
import { drawPageIcons } from "./icons.js";
import { toggleTheme } from "./theme.js";

const RETRY_MS = 3000;

/** @returns {Promise<Info>} */
async function waitForServer() {
  for (;;) {
    try {
      return await loadInfo();
    } catch {
      byId("starting").textContent = t("waitingForServer");
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
}

/** Shows the frame of either page, once the server answers and the caller is signed in. */
export async function startPage() {
  drawPageIcons();
  translatePage();
  const info = await waitForServer();
  byId("theme").addEventListener("click", toggleTheme);
  byId("brand").textContent = titleOf(info.agent);
  byId("starting").remove();
  byId("app").hidden = false;
  return info;
}
