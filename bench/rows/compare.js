// The rows that set the servers side by side.
import { setTimeout as sleep } from "node:timers/promises";
import { runTurn } from "../harness/client.js";
import { measureTurns } from "../harness/load.js";
import { peakMiB, privateMiB, residentMiB } from "../harness/proc.js";
import { medians, ratio } from "../harness/report.js";
import { startServer } from "../harness/servers.js";

function withRatios(records, field) {
  const ours = records.find(({ server }) => server === "concierge");
  const against = (record) => ({ ...record, "concierge against it": ratio(ours[field], record[field]) });
  return records.map((record) => (ours && record !== ours ? against(record) : record));
}

/** Each round starts every server afresh, one after the other, so that drift in the machine hits all alike. */
async function inRounds(stage, { servers, rounds }, compared, observe) {
  const runs = new Map(servers.map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const name of servers) {
      const server = await startServer(stage, name);
      runs.get(name).push(await observe(server));
      await server.stop();
    }
  }
  const records = [...runs].map(([server, results]) => ({ server, ...medians(results) }));
  return withRatios(records, compared);
}

const underLoad = (mode) => (stage, options) =>
  inRounds(stage, options, "CPU ms/turn", async (server) => ({
    ...(await measureTurns(stage, { servers: [server] }, { seconds: options.seconds, mode })),
    "peak MiB": peakMiB(server.pid),
  }));

export const cpu = underLoad("plain");
export const paced = (stage, options) => underLoad("paced")(stage, { ...options, rounds: 1 });

export const idle = (stage, options) =>
  inRounds(stage, { ...options, rounds: 1 }, "idle MiB", async (server) => {
    // One turn first, so that nothing hides behind lazy loading.
    await runTurn(server);
    await sleep(2000);
    return { "idle MiB": residentMiB(server.pid), "of which private": privateMiB(server.pid) };
  });

export const start = (stage, options) =>
  inRounds(stage, options, "start to healthy ms", ({ startMs }) => ({ "start to healthy ms": startMs }));
