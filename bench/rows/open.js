// Thousands of turns open at once, on a model that sends a token every two seconds until all are streaming.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { finishTurn, firstToken, get, metric, openTurn, runTurn } from "../harness/client.js";
import { forSeconds, forTurns, load } from "../harness/load.js";
import { localPorts, openFileLimit, peakMiB, residentMiB } from "../harness/proc.js";
import { format, percentile } from "../harness/report.js";
import { startServer } from "../harness/servers.js";

const TURNS = 20_000;
const OPENING_AT_ONCE = 64;
// For the store, and for the calls to agents and tools of the turns that are opening.
const SPARE = 400;

/** Opens a turn and waits for its first token. Returns the promise of its checked end, wrapped. */
async function openUntilStreaming(server) {
  const turn = await openTurn(server, { mode: "held" });
  const streaming = firstToken(turn);
  const finished = finishTurn(server, turn).then(() => {});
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
  return percentile(latencies, 99);
}

/** An open turn holds two of the server's sockets: one from its client, and one to the model. */
function whatFits(server, wanted) {
  const [files, ports] = [openFileLimit(server.pid), localPorts()];
  const bounds = [
    { count: wanted },
    { count: Math.floor((files - SPARE) / 2), limit: `${format(files)} open files` },
    { count: ports - SPARE, limit: `${format(ports)} local ports` },
  ];
  return bounds.sort((a, b) => a.count - b.count)[0];
}

export async function open(stage, { seconds, scale }) {
  const wanted = Math.ceil(TURNS * scale);
  const server = await startServer(stage, "concierge", { env: { MAX_TURNS_IN_FLIGHT: wanted + SPARE } });
  const { count, limit } = whatFits(server, wanted);
  await runTurn(server);
  const idleMiB = residentMiB(server.pid);

  const turns = [];
  const turn = async () => turns.push(await openUntilStreaming(server));
  await load({ atOnce: OPENING_AT_ONCE, more: forTurns(count), turn });
  const healthMs = await probeHealth(server, seconds);
  assert.equal(await metric(server, "concierge_turns_in_flight"), count, "not every turn is still open");
  const openMiB = residentMiB(server.pid);
  await stage.tellMocks("release");
  await Promise.all(turns.map(({ finished }) => finished));

  const line = (when, MiB) => {
    const eachMiB = (MiB - idleMiB) / count;
    const shortfall = limit && {
      "limited by": limit,
      [`MiB for ${format(wanted)}, extrapolated`]: idleMiB + eachMiB * wanted,
    };
    return { when, "open turns": count, MiB, "KiB/turn": eachMiB * 1024, ...shortfall };
  };
  return [
    { ...line("all are streaming", openMiB), "/health p99 ms": healthMs },
    line("all end at once", peakMiB(server.pid)),
  ];
}
