// One turn as a client sees it, and the check that it was answered correctly.
import { Agent, request } from "node:http";
import { TAIL_BYTES } from "../mocks/completion.js";
import { AGENTS, answer, question, reference, writesIn } from "../mocks/script.js";

const SILENCE_MS = 180_000;
// Idle connections are dropped before any server drops them, so that no request races a close.
const agent = new Agent({ keepAlive: true, timeout: 2000 });

let turns = 0;

/** Ids in order would all land on one page of an index, which flatters a large store. */
const scatter = (number) => (Math.imul(number, 2654435761) >>> 0).toString(16).padStart(8, "0");

function send({ port }, options, body) {
  return new Promise((resolve, reject) => {
    const outgoing = request({ host: "127.0.0.1", port, agent, ...options }, (response) => {
      if (response.statusCode < 300) return resolve(response);
      response.resume();
      reject(new Error(`${options.path} answered ${response.statusCode}`));
    });
    outgoing.setTimeout(SILENCE_MS, () => outgoing.destroy(new Error(`${options.path} fell silent`)));
    outgoing.on("error", reject).end(body);
  });
}

export function readAll(response) {
  return new Promise((resolve, reject) => {
    const chunks = [];
    response.on("data", (chunk) => chunks.push(chunk));
    response.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

export const get = async (server, path) => String(await readAll(await send(server, { path })));

/** A GET, or with `body` a POST, in a user's name. */
export async function callAs(server, user, path, body) {
  const headers = { "content-type": "application/json", "x-greennode-agentbase-user-id": user };
  const response = await send(server, { method: body ? "POST" : "GET", path, headers }, JSON.stringify(body));
  return JSON.parse(await readAll(response));
}

/** The sum of a metric's series. */
export async function metric(server, name) {
  const series = (await get(server, "/metrics")).matchAll(new RegExp(`^${name}(?:\\{.*\\})? (\\S+)$`, "gm"));
  return [...series].reduce((sum, [, value]) => sum + Number(value), 0);
}

/** Sends a turn and returns its unread stream. Without `user`, it is a new user's first. `aside` opens the message. */
export async function openTurn(server, { mode = "plain", user, session, aside, detach } = {}) {
  const ref = reference(mode, ++turns);
  user ??= `${scatter(turns)}-visitor`;
  session ??= `trip-of-${user}`;
  const headers = {
    "content-type": "application/json",
    "x-greennode-agentbase-user-id": user,
    "x-greennode-agentbase-session-id": session,
  };
  const body = JSON.stringify({ message: aside ? `${aside} ${question(ref)}` : question(ref), detach });
  const response = await send(server, { method: "POST", path: "/api/chat/stream", headers }, body);
  return { ref, mode, user, session, response };
}

export function parseEvents(bytes) {
  const lines = String(bytes).split("\n");
  return lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
}

function isCorrect(bytes, { ref, mode }) {
  const events = parseEvents(bytes);
  const ofType = (type) => events.filter((event) => event.type === type);
  const answered = AGENTS.length - (mode.startsWith("agent-") ? 1 : 0);
  return (
    ofType("token")
      .map(({ text }) => text)
      .join("") === answer(ref) &&
    ofType("delegate_done").filter(({ ok }) => ok).length === answered &&
    ofType("tool").length === 1 + writesIn(mode) &&
    events.at(-1).type === "done" &&
    events.at(-1).response.startsWith(answer(ref))
  );
}

/** Reads an open turn to its end and returns its bytes. Throws unless it is correct. */
export async function finishTurn(server, turn) {
  const bytes = await readAll(turn.response);
  const correct = server.name === "relay" ? bytes.includes(TAIL_BYTES) : isCorrect(bytes, turn);
  if (!correct) throw new Error(`${server.name} got ${turn.ref} wrong; its stream ended: ${bytes.subarray(-700)}`);
  return bytes;
}

/** Resolves at an open turn's first token. */
export const firstToken = ({ response }) =>
  new Promise((resolve) => response.on("data", (chunk) => chunk.includes('"token"') && resolve()));

export const runTurn = async (server, options) => finishTurn(server, await openTurn(server, options));
