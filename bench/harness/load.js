// Closed-loop load, and what it costs.
import assert from "node:assert/strict";
import { runTurn } from "./client.js";
import { cpuMs, familyCpuMs, machineCpuMs } from "./proc.js";
import { percentile } from "./report.js";

export const AT_ONCE = 32;

/** Keeps `atOnce` calls of `turn(index, worker)` going while `more(index)` holds. Returns their latencies. */
export async function load({ atOnce = AT_ONCE, more, turn }) {
  const latencies = [];
  let started = 0;
  let ended = false;
  const work = async (_, worker) => {
    while (!ended && more(started)) {
      const began = performance.now();
      await turn(started++, worker);
      latencies.push(performance.now() - began);
    }
  };
  await Promise.all(Array.from({ length: atOnce }, work)).finally(() => (ended = true));
  return latencies;
}

export const forTurns = (count) => (index) => index < count;

export function forSeconds(seconds) {
  const deadline = performance.now() + seconds * 1000;
  return () => performance.now() < deadline;
}

/** Runs `work`, which returns its turns' latencies, and works out the cost of a turn. */
export async function measure(stage, { servers, database }, work) {
  const read = () => ({
    wall: performance.now(),
    server: cpuMs(...servers.map(({ pid }) => pid)),
    database: database ? familyCpuMs(database.pid) : 0,
    harness: cpuMs(process.pid, stage.mocks.pid),
    machine: machineCpuMs(),
  });
  const before = read();
  const latencies = await work();
  const after = read();
  const spent = (what) => after[what] - before[what];
  const turns = latencies.length;
  const others = spent("machine") - spent("server") - spent("database") - spent("harness");
  return {
    turns,
    "CPU ms/turn": spent("server") / turns,
    ...(database && { "database CPU ms/turn": spent("database") / turns }),
    "turns/s": (1000 * turns) / spent("wall"),
    "p50 ms": percentile(latencies, 50),
    "p99 ms": percentile(latencies, 99),
    "harness CPU ms/turn": spent("harness") / turns,
    "cores busy elsewhere": Math.max(0, others / spent("wall")),
  };
}

/** Warms the servers up, then measures turns dealt to them in rotation. Each must make exactly its five calls. */
export async function measureTurns(stage, system, { seconds, mode, atOnce }) {
  const { servers } = system;
  const turn = (index) => runTurn(servers[index % servers.length], { mode });
  await load({ atOnce, more: forSeconds(seconds / 5), turn });

  const before = await stage.tellMocks("counts");
  const cost = await measure(stage, system, () => load({ atOnce, more: forSeconds(seconds), turn }));
  const after = await stage.tellMocks("counts");
  const calls = ["model", "agents", "tools"].map((kind) => (after[kind] - before[kind]) / cost.turns);
  assert.deepEqual(calls, [2, 2, 1], `model, agent and tool calls in a turn: ${calls}`);
  return cost;
}
