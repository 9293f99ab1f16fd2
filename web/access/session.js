// Signing in and out at the agent's provider. The session is a cookie that no script can read.
import { addressOf, json } from "../api.js";
import { outbox } from "../chat/outbox.js";
import { ask } from "../dialog.js";
import { t } from "../i18n.js";
import { device, tab } from "../storage.js";

/** Several agents may share an origin. */
const HOME = addressOf("", {}).pathname;
/** Who is signed in, for the other tabs. False after a sign-out. */
const SIGNED_IN = `signed-in${HOME}`;
/** This tab has left for the provider, and has not come back with a session. */
const HAS_TRIED = `signing-in${HOME}`;
const PERSONAL = /^(user$|(unsent|read|chat|draft|draft-files)\/)/;

function forgetPerson() {
  for (const area of [device, tab]) for (const name of area.names("")) if (PERSONAL.test(name)) area.set(name, null);
}

/** Leaves nothing on show, even if the browser brings this page back. */
export function leave(address = location.pathname + location.search) {
  document.body.hidden = true;
  addEventListener("pageshow", () => location.reload());
  location.replace(address);
}

export function signIn() {
  const page = location.pathname.slice(HOME.length);
  tab.set(HAS_TRIED, true);
  leave(addressOf("auth/login", { next: page + location.hash }).href);
}

/** Why a stranger is not sent to the provider unasked, which would undo a sign-out or go round in circles. */
export function whyNotSignIn() {
  if (device.get(SIGNED_IN) !== false) return tab.get(HAS_TRIED) ? "signInIncomplete" : null;
  forgetPerson();
  return tab.get(HAS_TRIED) ? "signInIncomplete" : "signedOut";
}

/** All tabs share the cookie, so this one ends when another signs out, or in as someone else. @param {string} user */
export function beginSession(user) {
  tab.set(HAS_TRIED, null);
  device.set(SIGNED_IN, user);
  addEventListener("storage", ({ key }) => key?.endsWith(SIGNED_IN) && device.get(SIGNED_IN) !== user && leave());
}

/** @param {string} user */
export async function signOut(user) {
  const submit = async () => {
    const { url } = await json("POST", "auth/logout");
    forgetPerson();
    device.set(SIGNED_IN, false);
    leave(url ?? undefined);
  };
  const count = outbox.waiting({ user }).length;
  if (!count) return submit();
  const text = t("signOutDrops", { count });
  await ask({ title: t("signOutTitle"), text, confirm: t("signOut"), destructive: true, submit });
}
