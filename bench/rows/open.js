// Thousands of turns open at once, on a model that sends a token every two seconds until all are streaming.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { finishTurn, get, metric, openTurn } from "../harness/client.js";
import { forSeconds, forTurns, load, measure } from "../harness/load.js";
import { peakMiB, sockets } from "../harness/proc.js";
import { percentile } from "../harness/report.js";
import { startServer } from "../harness/servers.js";

const TURNS = 5000;
const HOLD_SECONDS = 10;

/** Opens a turn and waits for its first token. Returns the promise of its checked end, wrapped. */
async function openUntilStreaming(server) {
  const turn = await openTurn(server, { mode: "held" });
  const streaming = new Promise((resolve) =>
    turn.response.on("data", (chunk) => chunk.includes('"token"') && resolve()),
  );
  const finished = finishTurn(server, turn);
  // The race also keeps a later failure from going unhandled before the row awaits it.
  await Promise.race([streaming, finished]);
  return { finished };
}

async function probeHealth(server, seconds) {
  const latencies = [];
  for (const more = forSeconds(seconds); more(); await sleep(50)) {
    const began = performance.now();
    await get(server, "/health");
    latencies.push(performance.now() - began);
  }
  return { "/health p50 ms": percentile(latencies, 50), "/health p99 ms": percentile(latencies, 99) };
}

export async function open(stage, { scale }) {
  const server = await startServer(stage, "concierge");
  const turns = [];
  let whileOpen;
  const cost = await measure(stage, { servers: [server] }, async () => {
    const turn = async () => turns.push(await openUntilStreaming(server));
    const latencies = await load({ atOnce: 128, more: forTurns(TURNS * scale), turn });
    whileOpen = { ...(await probeHealth(server, HOLD_SECONDS)), sockets: sockets(server.pid) };
    assert.equal(await metric(server, "concierge_turns_in_flight"), turns.length, "not every turn is still open");
    await stage.tellMocks("release");
    await Promise.all(turns.map(({ finished }) => finished));
    return latencies;
  });
  const { "cores busy elsewhere": elsewhere } = cost;
  return [
    { completed: turns.length, "peak MiB": peakMiB(server.pid), ...whileOpen, "cores busy elsewhere": elsewhere },
  ];
}
