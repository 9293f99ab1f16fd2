// Clients that stop reading, and models and agents that never stop writing, beside ordinary users.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { openTurn, parseEvents, readAll, runTurn } from "../harness/client.js";
import { forSeconds, load, measure } from "../harness/load.js";
import { peakMiB } from "../harness/proc.js";
import { startServer } from "../harness/servers.js";

const UNRULY_TURNS = 16;
const ORDINARY_AT_ONCE = 4;

const CASES = [
  { name: "none" },
  { name: "client stops reading an endless answer", mode: "model-endless", stalls: true },
  { name: "model sends tokens without end", mode: "model-endless" },
  { name: "model sends one line without end", mode: "model-endless-line" },
  { name: "agent sends a body without end", mode: "agent-endless" },
  { name: "agent sends events without end", mode: "agent-endless", env: { A2A_STREAMING: "1" } },
];

/** Runs one unruly turn, `after` milliseconds from now, and says how the server ended it. */
async function misbehave(server, { mode }, after, readable) {
  await sleep(after);
  const { response } = await openTurn(server, { mode });
  await readable;
  const ending = await readAll(response).then(
    (bytes) => parseEvents(bytes).at(-1),
    () => undefined,
  );
  return ending?.state ?? ending?.type ?? "disconnected";
}

export async function unruly(stage, options) {
  const seconds = options.seconds / 2;
  const records = [];
  for (const trouble of CASES) {
    const server = await startServer(stage, "concierge", { env: trouble.env });
    const ordinary = (time) => load({ atOnce: ORDINARY_AT_ONCE, more: forSeconds(time), turn: () => runTurn(server) });
    await ordinary(1);

    const measured = measure(stage, { servers: [server] }, () => ordinary(seconds));
    // Spread over the first half of the run, so that the ordinary turns keep meeting them.
    const gapMs = (seconds * 1000) / 2 / UNRULY_TURNS;
    const begin = (_, at) => misbehave(server, trouble, at * gapMs, trouble.stalls && measured);
    const [cost, ...endings] = await Promise.all([
      measured,
      ...Array.from({ length: trouble.mode ? UNRULY_TURNS : 0 }, begin),
    ]);
    // A turn outlives a bad agent, but not a bad model.
    for (const ending of endings) assert.equal(ending, trouble.mode.startsWith("agent-") ? "done" : "failed");
    records.push({
      trouble: trouble.name,
      "ended as": [...new Set(endings)].join(", "),
      "peak MiB": peakMiB(server.pid),
      "others' turns": cost.turns,
      "others' p99 ms": cost["p99 ms"],
      "cores busy elsewhere": cost["cores busy elsewhere"],
    });
    await server.stop();
  }
  return records;
}
