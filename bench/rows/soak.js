// Many turns by many users, with disconnects and failing agents: do memory, tasks and sockets level off?
import { once } from "node:events";
import { metric, openTurn, runTurn } from "../harness/client.js";
import { forTurns, load } from "../harness/load.js";
import { residentMiB, sockets } from "../harness/proc.js";
import { format, highest } from "../harness/report.js";
import { startServer } from "../harness/servers.js";
import { until } from "../harness/stage.js";

const USERS = 2000;
const TURNS_EACH = 10;

/** The model holds its answer back, so the turn is still running when the client leaves after `cue`. */
async function leave(server, user, cue) {
  const { response } = await openTurn(server, { user, mode: "held" });
  response.on("data", (chunk) => chunk.includes(cue) && response.destroy());
  await once(response, "close");
  if (response.complete) throw new Error(`the turn of ${user} ended before its client could leave`);
}

// Of every 50 turns, these five go wrong.
const CYCLE = 50;
const MISHAPS = [
  (server, user) => leave(server, user, '"delegate"'),
  (server, user) => leave(server, user, '"token"'),
  ...["agent-crashes", "agent-refuses", "agent-hangs-up"].map(
    (mode) => (server, user) => runTurn(server, { user, mode }),
  ),
];

export async function soak(stage, { scale }) {
  const server = await startServer(stage, "concierge");
  const users = Math.ceil(USERS * scale);
  // After an unknown outcome, a user's next request to that agent needs a yes. So a new user takes their place.
  const replaced = Array(users).fill(0);
  const readings = [];
  for (let round = 1; round <= TURNS_EACH; round++) {
    const turn = (index) => {
      const mishap = MISHAPS[(index + round * MISHAPS.length) % CYCLE];
      const user = `user-${index}-${replaced[index]}`;
      if (!mishap) return runTurn(server, { user });
      replaced[index]++;
      return mishap(server, user);
    };
    await load({ more: forTurns(users), turn });
    await until("every turn to end", async () => (await metric(server, "concierge_turns_in_flight")) === 0);
    readings.push({
      MiB: residentMiB(server.pid),
      tasks: await metric(server, "concierge_tasks"),
      sockets: sockets(server.pid),
    });
  }
  const half = TURNS_EACH / 2;
  return [0, half].map((from) => ({
    "highest in turns": `${format(from * users + 1)} to ${format((from + half) * users)}`,
    ...highest(readings.slice(from, from + half)),
  }));
}
