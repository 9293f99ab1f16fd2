// A turn as users have it: some way into a session, with facts recalled and extracted, and a write that a rule allows.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { callAs } from "../harness/client.js";
import { AT_ONCE, forTurns, load, measure } from "../harness/load.js";
import { addFacts, runRecalling, withExtractions, withoutRate } from "../harness/remembering.js";
import { medians } from "../harness/report.js";
import { extendedAgent, startServer } from "../harness/servers.js";
import { benchFile } from "../harness/stage.js";
import { newFact } from "../mocks/script.js";

const EARLIER_TURNS = 5;
const MEASURED_TURNS = 5;
const PLACES = ["Da Lat", "Hanoi", "Hue", "Hoi An", "Sa Pa"];
const PASTIMES = ["cycling", "markets", "museums", "hostels", "street food", "long walks", "pottery", "live music"];
const FACTS = PLACES.flatMap((place) => PASTIMES.map((pastime) => `I enjoy ${pastime} in ${place}.`));
// One for each turn of a session.
const NEW_FACTS = "tea jazz trains lakes mangoes temples sunrises kayaks orchids caves".split(" ").map(newFact);

const LINES = [
  { tokens: "at once", mode: "everyday", users: 2 * AT_ONCE },
  // Each of these turns lasts two seconds.
  { tokens: "10 ms apart", mode: "everyday-paced", users: AT_ONCE, mostRounds: 1 },
];

async function converse(server, user, mode, turn) {
  const { receipts } = await runRecalling(server, FACTS[0], { user, mode, aside: NEW_FACTS[turn] });
  assert.deepEqual(
    receipts.map(({ status }) => status),
    ["done"],
  );
}

async function checkKept(server, user) {
  const { entries } = await callAs(server, user, `/api/ledger?actor=${user}`);
  assert.equal(entries.filter(({ status, rule }) => status === "done" && rule).length, NEW_FACTS.length, "writes");
  const { groups } = await callAs(server, user, `/api/memory?actor=${user}`);
  const kept = groups.flatMap(({ records }) => records.map(({ memory }) => memory));
  assert.deepEqual(kept.sort(), [...FACTS, ...NEW_FACTS].sort());
}

async function measureOnce(stage, agentFile, mode, count) {
  const server = await startServer(stage, "concierge", { agentFile });
  const users = Array.from({ length: count }, (_, at) => `regular-${at}`);
  for (const user of users) await addFacts(server, user, FACTS);

  const advance = (inMode, from, turns) =>
    withExtractions(stage, server, async () => {
      const latencies = [];
      for (let turn = from; turn < from + turns; turn++) {
        const each = (at) => converse(server, users[at], inMode, turn);
        latencies.push(...(await load({ more: forTurns(count), turn: each })));
      }
      return latencies;
    });
  await advance("everyday", 0, EARLIER_TURNS);
  const before = await stage.tellMocks("counts");
  const cost = await measure(stage, { servers: [server] }, () => advance(mode, EARLIER_TURNS, MEASURED_TURNS));
  const after = await stage.tellMocks("counts");

  const calls = ["model", "agents", "tools", "writes"].map((kind) => (after[kind] - before[kind]) / cost.turns);
  assert.deepEqual(calls, [2, 2, 1, 1], `model, agent, read and write calls in a turn: ${calls}`);
  for (const user of users) await checkKept(server, user);
  await server.stop();
  return withoutRate(cost);
}

export async function everyday(stage, { rounds, scale }) {
  const agentFile = extendedAgent(stage.folder(), readFileSync(benchFile("everyday.toml"), "utf8"));
  const records = [];
  for (const { tokens, mode, users, mostRounds = rounds } of LINES) {
    const runs = [];
    while (runs.length < mostRounds) runs.push(await measureOnce(stage, agentFile, mode, Math.ceil(users * scale)));
    records.push({ tokens, ...medians(runs) });
  }
  return records;
}
