import { request } from "./api.js";
import { refreshInfo } from "./auth.js";
import { Chat } from "./chat/chat.js";
import { wentWrong } from "./chat/outcome.js";
import { byId } from "./dom.js";
import { goTo, isWidget } from "./embedded.js";
import { toggleLanguage } from "./i18n.js";
import { watchForNews } from "./news.js";
import { closeDrawer, openDrawer } from "./panels/drawers.js";
import { MemoryPanel } from "./panels/memory.js";
import { SessionList } from "./panels/sessions.js";
import { drawStatus } from "./panels/status.js";
import { Upcoming } from "./panels/upcoming.js";
import { UserPicker } from "./panels/users.js";
import { currentPlace, linkTo } from "./place.js";
import { startPage } from "./start.js";

const STATUS_EVERY_MS = 30_000;
/** While the server or one of its agents is down. */
const RETRY_MS = 3000;

let info = await startPage();
let connected = true;
let place = currentPlace(info.user);

const users = new UserPicker(place.user, info);
const sessions = new SessionList(place, info);
const memory = new MemoryPanel(place.user, info, (facts) => chat.showFacts(facts));
const upcoming = new Upcoming(info, showNews);
const chat = new Chat(info, {
  shown: (firstMessage, isWhole) => sessions.describeOpenChat(firstMessage, isWhole),
  finished(turn) {
    if (!turn.id) return void refreshStatus();
    memory.watchForNewFacts();
    sessions.refresh();
    if (turn.steps.some(wentWrong)) probeStatus();
    else refreshStatus();
  },
});

function showNews() {
  sessions.refresh();
  upcoming.refresh();
  chat.catchUp();
}

async function refreshStatus() {
  const latest = await refreshInfo(info).catch(() => null);
  connected = latest !== null;
  info = latest ?? info;
  drawStatus(info, connected);
}

/** Has the server try its agents and tools first. It answers 503 if one is down, which the strip then shows. */
async function probeStatus() {
  await request("GET", "ready").catch(() => {});
  await refreshStatus();
}

async function watchForRecovery() {
  const allWell = connected && [...info.agents, ...info.servers].every(({ reachable }) => reachable);
  if (!allWell && !document.hidden) await refreshStatus();
  setTimeout(watchForRecovery, RETRY_MS);
}

/** Catches up with other tabs and clients. */
function refreshQuietly() {
  chat.deliver();
  if (document.hidden) return;
  refreshStatus();
  memory.refresh();
  showNews();
}

function openPlace() {
  place = currentPlace(info.user);
  closeDrawer();
  users.open(place.user);
  sessions.open(place);
  memory.open(place.user);
  upcoming.open(place.user);
  chat.open(place);
  sessions.refresh();
  memory.refresh();
}

function newChat() {
  goTo(linkTo(place.user));
}

byId("new-chat").addEventListener("click", newChat);
byId("language").addEventListener("click", () => {
  toggleLanguage();
  drawStatus(info, connected);
  for (const view of [users, sessions, memory, chat]) view.draw();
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
// Not `hashchange`: it fires later, and what is typed until then would stay in the old chat.
addEventListener("popstate", () => {
  if (location.hash !== linkTo(place.user, place.session)) openPlace();
});
addEventListener("online", refreshQuietly);
addEventListener("focus", refreshQuietly);
document.addEventListener("visibilitychange", refreshQuietly);
setInterval(refreshQuietly, STATUS_EVERY_MS);
watchForRecovery();
if (info.timers) watchForNews(() => place.user, showNews);

byId("staff").hidden = !info.approver_roles.length || isWidget;
drawStatus(info, connected);
openPlace();
