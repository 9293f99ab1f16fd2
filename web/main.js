/** @import { Info } from "./types.js" */
import { loadInfo } from "./auth.js";
import { Chat } from "./chat/chat.js";
import { byId } from "./dom.js";
import { titleCase } from "./format.js";
import { t, toggleLanguage, translatePage } from "./i18n.js";
import { drawPageIcons } from "./icons.js";
import { report } from "./notices.js";
import { closeDrawer, openDrawer } from "./panels/drawers.js";
import { MemoryPanel } from "./panels/memory.js";
import { SessionList } from "./panels/sessions.js";
import { drawStatus } from "./panels/status.js";
import { UserPicker } from "./panels/users.js";
import { currentPlace, linkTo } from "./place.js";
import { toggleTheme } from "./theme.js";

const STATUS_EVERY_MS = 30_000;
const START_RETRY_MS = 2000;

/** @returns {Promise<Info>} */
async function waitForServer() {
  for (;;) {
    try {
      return await loadInfo();
    } catch {
      byId("starting").textContent = t("waitingForServer");
      await new Promise((resume) => setTimeout(resume, START_RETRY_MS));
    }
  }
}

drawPageIcons();
translatePage();
let info = await waitForServer();
let connected = true;
let place = currentPlace(info.user);

const users = new UserPicker(place.user, Boolean(info.user));
const sessions = new SessionList(place, titleCase(info.agent));
const memory = new MemoryPanel(place.user, info.memory);
const chat = new Chat(info, {
  accepted: () => Promise.allSettled([sessions.refresh(), users.refresh()]),
  finished() {
    memory.watchForNewFacts();
    Promise.allSettled([sessions.refresh(), refreshStatus()]);
  },
});

function refreshPanels() {
  return Promise.all([users.refresh(), sessions.refresh(), memory.refresh()]);
}

async function refreshStatus() {
  const latest = await loadInfo().catch(() => null);
  connected = latest !== null;
  info = latest ?? info;
  drawStatus(info, connected);
}

/** Catches up with other tabs and clients. The status strip is what reports a failure here. */
function refreshQuietly() {
  if (!document.hidden) Promise.allSettled([refreshStatus(), refreshPanels()]);
}

function openPlace() {
  place = currentPlace(info.user);
  closeDrawer();
  users.open(place.user);
  sessions.open(place);
  memory.open(place.user);
  chat.open(place);
  refreshPanels().catch(report);
}

function newChat() {
  location.assign(linkTo(place.user));
}

byId("new-chat").addEventListener("click", newChat);
byId("theme").addEventListener("click", toggleTheme);
byId("language").addEventListener("click", () => {
  toggleLanguage();
  drawStatus(info, connected);
  for (const view of [sessions, memory, chat]) view.draw();
});
addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || document.querySelector("dialog[open]")) return;
  if (event.code === "KeyO" && event.shiftKey) {
    event.preventDefault();
    newChat();
  } else if (event.code === "KeyK" && !event.shiftKey) {
    event.preventDefault();
    openDrawer("sidebar");
    byId("session-search").focus();
  }
});
addEventListener("hashchange", openPlace);
addEventListener("online", refreshQuietly);
document.addEventListener("visibilitychange", refreshQuietly);
setInterval(refreshQuietly, STATUS_EVERY_MS);

byId("brand").textContent = titleCase(info.agent);
byId("starting").remove();
byId("app").hidden = false;
drawStatus(info, connected);
openPlace();
