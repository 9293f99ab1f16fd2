// How far this browser has shown each of a user's chats. All its tabs share that.
/** @import { Session } from "../types.js" */
import { device } from "../storage.js";

const MOST_KEPT = 200;

/**
 * Times are the server's. A chat that is not named counts as read up to `floor`.
 * @typedef {{floor: number, chats: [id: string, until: number][]}} Marks
 */

const nameFor = (/** @type {string} */ user) => `read/${user}`;
const timeOf = (/** @type {Session} */ { updated_at }) => Date.parse(updated_at);

/** @param {Session} session @param {Marks} marks */
function isNewer(session, { floor, chats }) {
  return timeOf(session) > (chats.find(([id]) => id === session.id)?.[1] ?? floor);
}

/** On a first visit, all that is there counts as read. @param {string} user @param {Session[]} sessions */
export function unreadAmong(user, sessions) {
  if (!device.get(nameFor(user))) device.set(nameFor(user), { floor: Math.max(0, ...sessions.map(timeOf)), chats: [] });
  /** @type {Marks} */
  const marks = device.get(nameFor(user));
  return sessions.filter((session) => isNewer(session, marks)).map(({ id }) => id);
}

/** @param {string} user @param {Session} session */
export function markRead(user, session) {
  /** @type {Marks | null} */
  const marks = device.get(nameFor(user));
  if (!marks || !isNewer(session, marks)) return;
  const chats = marks.chats.filter(([id]) => id !== session.id);
  chats.push([session.id, timeOf(session)]);
  const dropped = chats.sort(([, a], [, b]) => b - a).splice(MOST_KEPT);
  device.set(nameFor(user), { floor: Math.max(marks.floor, ...dropped.map(([, until]) => until)), chats });
}

/** @param {string} user */
export function forgetMarks(user) {
  device.set(nameFor(user), null);
}
