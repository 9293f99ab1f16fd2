// Turns of users who have facts in long-term memory.
import assert from "node:assert/strict";
import { callAs, parseEvents, runTurn } from "./client.js";
import { forTurns, load } from "./load.js";
import { cpuMs } from "./proc.js";
import { until } from "./stage.js";

export function addFacts(server, user, facts) {
  const turn = (index) => callAs(server, user, `/api/memory?actor=${user}`, { memory: facts[index] });
  return load({ more: forTurns(facts.length), turn });
}

/** Runs a turn and returns its last event. Throws unless the turn recalled `fact`. */
export async function runRecalling(server, fact, options) {
  const done = parseEvents(await runTurn(server, options)).at(-1);
  assert.ok(done.memories_used.includes(fact), `"${fact}" is not among the facts recalled: ${done.memories_used}`);
  return done;
}

/** Runs `work`, which returns its turns' latencies, and waits for the extraction that follows each turn. */
export async function withExtractions(stage, server, work) {
  const extractions = async () => (await stage.tellMocks("counts")).extractions;
  const before = await extractions();
  const latencies = await work();
  await until("every extraction", async () => server.check() ?? (await extractions()) - before >= latencies.length);
  // The last facts are saved after the model has answered. Asking the server about them would add to its CPU time.
  let spent;
  await until("the server to fall quiet", () => spent === (spent = cpuMs(server.pid)), 100);
  assert.equal((await extractions()) - before, latencies.length, "extractions");
  return latencies;
}

/** Leaves out the throughput, which the wait for extractions distorts. */
export const withoutRate = (cost) => Object.fromEntries(Object.entries(cost).filter(([field]) => field !== "turns/s"));
