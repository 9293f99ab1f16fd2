// A fleet on one PostgreSQL: what it costs when idle, and how soon one replica acts on what happened at another.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { callAs, firstToken, openTurn, parseEvents, readAll } from "../harness/client.js";
import { startPostgres } from "../harness/postgres.js";
import { cpuMs, familyCpuMs } from "../harness/proc.js";
import { format, median } from "../harness/report.js";
import { extendedAgent, startServer } from "../harness/servers.js";
import { until } from "../harness/stage.js";
import { answer } from "../mocks/script.js";

const REPLICAS = 20;
const TURNS_ON_THE_DEAD = 20;
const CANCELS_PER_ROUND = 3;
const SETTLE_MS = 2000;
const DATABASE = { max_connections: 15 * REPLICAS, shared_preload_libraries: "pg_stat_statements" };

async function idleLoad(database, servers, seconds) {
  const statements = () => Number(database.query("SELECT sum(calls) FROM pg_stat_statements"));
  const cpu = () => [familyCpuMs(database.pid), cpuMs(...servers.map(({ pid }) => pid))];
  await sleep(SETTLE_MS);
  const [statementsBefore, before] = [statements(), cpu()];
  await sleep(seconds * 1000);
  const [databaseMs, replicasMs] = cpu().map((ms, at) => ms - before[at]);
  return {
    // One of them is the first reading.
    "Idle: statements/s": (statements() - statementsBefore - 1) / seconds,
    "Idle: database CPU ms/s": databaseMs / seconds,
    "Idle: all replicas' CPU ms/s": replicasMs / seconds,
    "Idle: connections": database.connections(),
  };
}

/** A detached turn whose model has begun to answer. `stream` ends with its bytes, or none if the server dies. */
async function openHeld(server) {
  const turn = await openTurn(server, { mode: "held", detach: true });
  const streaming = firstToken(turn).then(() => true);
  const stream = readAll(turn.response).catch(() => "");
  assert.equal(await Promise.race([streaming, stream]), true, `${turn.ref} ended before its first token`);
  return { ...turn, stream };
}

const stored = async (server, { user, session }) =>
  (await callAs(server, user, `/api/sessions/${session}/turns`)).turns[0];

/** Milliseconds from a cancel sent to `other` until the turn's stream on `owner` has ended. */
async function cancelElsewhere(owner, other) {
  const turn = await openHeld(owner);
  const { request_id: id } = await stored(other, turn);
  // So that cancels do not fall in step with a poll.
  await sleep(Math.random() * 250);
  const began = performance.now();
  await callAs(other, turn.user, `/api/turns/${id}/cancel`, {});
  const bytes = await turn.stream;
  const elapsed = performance.now() - began;
  assert.equal(parseEvents(bytes).at(-1).state, "cancelled");
  return elapsed;
}

/** Milliseconds from `kill -9` until the model has been asked again for each of the victim's turns. */
async function takeOver(stage, victim, survivor) {
  const turns = await Promise.all(Array.from({ length: TURNS_ON_THE_DEAD }, () => openHeld(victim)));
  const before = await stage.tellMocks("counts");
  const killedAt = Date.now();
  await victim.stop();
  await stage.tellMocks("release");
  await until("the take-over", async () => (await stage.tellMocks("counts")).held - before.held >= turns.length);

  for (const turn of turns) {
    await until(`${turn.ref} to complete`, async () => (await stored(survivor, turn)).state === "completed");
    assert.equal((await stored(survivor, turn)).events.at(-1).response, answer(turn.ref));
  }
  const after = await stage.tellMocks("hold");
  const calls = ["held", "agents", "tools"].map((kind) => after[kind] - before[kind]);
  assert.deepEqual(calls, [turns.length, 0, 0], `answers, agent calls and tool calls made again: ${calls}`);
  return after.lastHeldAt - killedAt;
}

const spread = (values) => `${format(median(values))} (longest ${format(Math.max(...values))})`;

export async function replicas(stage, { seconds, rounds }) {
  const database = await startPostgres(stage, DATABASE);
  database.query("CREATE EXTENSION pg_stat_statements");
  // Long-term memory has background work of its own, which belongs in the idle load.
  const settings = { agentFile: extendedAgent(stage.folder(), "[memory]"), env: { DATABASE_URL: database.url } };
  let started = 0;
  const begin = () => startServer(stage, "concierge", { ...settings, log: `replica-${++started}` });
  const servers = [];
  while (servers.length < REPLICAS) servers.push(await begin());

  const idle = await idleLoad(database, servers, 4 * seconds);
  const [cancels, takeOvers] = [[], []];
  for (let at = 0; at < rounds * CANCELS_PER_ROUND; at++) {
    cancels.push(await cancelElsewhere(servers[at % REPLICAS], servers[(at + 1) % REPLICAS]));
  }
  while (takeOvers.length < rounds) {
    takeOvers.push(await takeOver(stage, servers.shift(), servers[0]));
    servers.push(await begin());
  }
  const figures = { ...idle, "Take-over, ms": spread(takeOvers), "Cancel from another replica, ms": spread(cancels) };
  return Object.entries(figures).map(([name, value]) => ({ [`${REPLICAS} replicas`]: name, measured: value }));
}
