// The cost of a turn on a store that holds a million, against an empty one.
import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { runTurn } from "../harness/client.js";
import { forTurns, load, measureTurns } from "../harness/load.js";
import { againstFirst } from "../harness/report.js";
import { startServer } from "../harness/servers.js";
import { benchFile } from "../harness/stage.js";

const TURNS = 1_000_000;
const REAL_USERS = 100;
const TURNS_EACH = 10;

/** Runs real turns, then copies them in SQL. */
async function fillStore(stage, turns) {
  const server = await startServer(stage, "concierge");
  for (let round = 0; round < TURNS_EACH; round++) {
    await load({ more: forTurns(REAL_USERS), turn: (index) => runTurn(server, { user: `user-${index}` }) });
  }
  await server.stop();
  const times = String(Math.ceil(turns / (REAL_USERS * TURNS_EACH)));
  const stored = execFileSync("python3", [benchFile("harness/multiply_store.py"), server.store, times]);
  return { store: server.store, turns: Number(stored), bytes: statSync(server.store).size };
}

export async function million(stage, { seconds, scale }) {
  const records = [];
  for (const { store, turns, bytes } of [{ turns: 0, bytes: 0 }, await fillStore(stage, TURNS * scale)]) {
    const server = await startServer(stage, "concierge", { store });
    const cost = await measureTurns(stage, { servers: [server] }, { seconds });
    records.push({ "turns stored": turns, GiB: bytes / 2 ** 30, ...cost, "start ms": server.startMs });
    await server.stop();
  }
  return againstFirst("against empty", records);
}
