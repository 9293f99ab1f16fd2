import { json } from "./api.js";
import { poll } from "./poll.js";

const POLL_MS = 5000;
const TIMEOUT_MS = 15_000;

/**
 * Tells when any of a user's chats has a new turn. That chat becomes the newest, so one row is enough to read.
 * @param {() => string} user @param {() => void} listener
 */
export function watchForNews(user, listener) {
  let last = "";
  poll(POLL_MS, async () => {
    const options = { query: { actor: user(), limit: 1 }, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const newest = JSON.stringify((await json("GET", "api/sessions", options)).sessions);
    if (newest !== last) listener();
    last = newest;
  });
}
