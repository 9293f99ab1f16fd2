// The user and session on show live in the address, so reload, Back and bookmarks work.
/** @import { Place } from "./types.js" */
import { isWidget } from "./embedded.js";
import { device } from "./storage.js";

/** The API's alphabet, less the ids that a URL would read as a relative path. @param {string} id */
export function isValidId(id) {
  return /^[\w.:@+=~-]{1,128}$/.test(id) && !/^\.\.?$/.test(id);
}

/** Unlike `crypto.randomUUID`, this also works on plain HTTP. */
export function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {string} user @param {string} [session] A new one by default. */
export function linkTo(user, session = randomId()) {
  return `#${new URLSearchParams({ user, session })}`;
}

/**
 * Reads the address, and completes it where it names no valid user or session.
 * @param {string | null} signedInUser
 * @returns {Place}
 */
export function currentPlace(signedInUser) {
  const named = new URLSearchParams(location.hash.slice(1));
  const valid = (/** @type {string | null} */ id) => (id && isValidId(id) ? id : null);
  const user = signedInUser ?? valid(named.get("user")) ?? valid(device.get("user")) ?? "guest";
  const session = valid(named.get("session")) ?? (isWidget ? valid(device.get(`chat/${user}`)) : null) ?? randomId();
  // Each page of the site loads the frame anew, with no address of its own.
  if (isWidget) device.set(`chat/${user}`, session);
  history.replaceState(null, "", linkTo(user, session));
  device.set("user", user);
  return { user, session };
}
