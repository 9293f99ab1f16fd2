// Chooses how the page proves who its user is, and renews that proof.
//
// Invariant: a page serves one user. If the server names another, the page starts afresh.
/** @import { Info, PublicInfo } from "./types.js" */
import { hideExpiry, showExpiry, turnAway } from "./access/barriers.js";
import { askForKey, restoreKey } from "./access/key.js";
import { beginSession, leave, signIn, whyNotSignIn } from "./access/session.js";
import { visit } from "./access/visitor.js";
import { ApiError, credentials, json, proof } from "./api.js";
import { applyBrand } from "./brand.js";
import { h } from "./dom.js";
import { isWidget, siteToken } from "./embedded.js";
import { t } from "./i18n.js";

/** The route is public, and tells a stranger only how to get in. @returns {Promise<Info | PublicInfo>} */
function describe(token = credentials.token) {
  return json("GET", "api/info", { headers: proof(token) });
}

/** @param {Info | PublicInfo} info @returns {info is Info} */
function isKnown(info) {
  return "auth" in info;
}

function signInButton() {
  return h("button", { class: "button primary", click: signIn }, t("signIn"));
}

/** @param {PublicInfo} about @returns {Promise<Info>} */
async function enterWidget(about) {
  for (const isRefused of [false, true]) {
    credentials.token = await siteToken(isRefused);
    if (!credentials.token) break;
    const info = await describe();
    if (isKnown(info)) return info;
  }
  if (credentials.token) return turnAway("siteTokenRefused");
  if (about.page?.visitors) credentials.token = await visit(about.agent);
  const info = await describe();
  if (isKnown(info)) return info;
  if (!about.sign_in) return turnAway("signInOnSite");
  // Providers do not let their pages be framed.
  return turnAway("signInNeeded", h("a", { class: "button primary", href: "./", target: "_blank" }, t("openChat")));
}

/** @param {PublicInfo} about @param {boolean} isForStaff @returns {Promise<Info>} */
async function enterPage(about, isForStaff) {
  const mayVisit = about.page?.visitors && !isForStaff;
  // A server with no authentication knows everyone, but its visitors are still kept apart.
  if (isKnown(about) && !(mayVisit && about.auth === "none")) return about;
  if (about.sign_in) {
    const why = whyNotSignIn();
    if (!why) signIn();
    return turnAway(why ?? "signInNeeded", signInButton());
  }
  if (mayVisit) credentials.token = await visit(about.agent);
  else if (about.takes_key === false) return turnAway("tokenNeeded");
  else await askForKey();
  const info = await describe();
  if (isKnown(info)) return info;
  throw new ApiError(401, null);
}

/** @param {Info} first @returns {Promise<boolean>} Whether the server knows the same user again. */
async function renew({ agent, auth, user }) {
  if (!user && !isWidget) await askForKey();
  const token = auth === "visitor" ? await visit(agent) : isWidget ? await siteToken(true) : "";
  // No other request may use it until it is known to be this user's.
  const info = await describe(token);
  if (isKnown(info)) {
    if (info.user === user) credentials.token = token;
    return isSameUser(info, user);
  }
  if (auth === "session" && !isWidget) showExpiry("workIsKept", signInButton);
  else showExpiry("reloadToSignIn", () => null);
  return false;
}

/** @param {Info} info @param {string | null} user */
function isSameUser(info, user) {
  if (info.user === user) hideExpiry();
  else leave();
  return info.user === user;
}

/** Describes the agent, once the server knows the caller. For one who cannot get in, it never ends. @param {boolean} isForStaff */
export async function enter(isForStaff) {
  credentials.token = "";
  if (!isWidget) restoreKey();
  const about = await describe();
  applyBrand(about, isForStaff);
  const info = isWidget ? await enterWidget(about) : await enterPage(about, isForStaff);
  credentials.isSession = info.auth === "session";
  if (credentials.isSession && info.user) beginSession(info.user);
  /** Several requests may be refused at once; they share one renewal. @type {Promise<boolean> | null} */
  let renewal = null;
  credentials.renew = () => (renewal ??= renew(info).finally(() => (renewal = null)));
  return info;
}

/** @param {Info} last @returns {Promise<Info>} The last, if the caller is no longer known. */
export async function refreshInfo(last) {
  let info = await describe();
  if (!isKnown(info) && (await credentials.renew())) info = await describe();
  return isKnown(info) && isSameUser(info, last.user) ? info : last;
}
