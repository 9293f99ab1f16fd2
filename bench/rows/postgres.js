// The same turn on PostgreSQL, with one replica and with two.
import { measureTurns } from "../harness/load.js";
import { startPostgres } from "../harness/postgres.js";
import { startServer } from "../harness/servers.js";

export async function postgres(stage, { seconds }) {
  const records = [];
  for (const replicas of [1, 2]) {
    const database = await startPostgres(stage);
    const env = { DATABASE_URL: database.url };
    const begin = (_, at) => startServer(stage, "concierge", { env, log: `replica-${at + 1}` });
    const servers = await Promise.all(Array.from({ length: replicas }, begin));
    const read = async () => ({
      turns: (await stage.tellMocks("counts")).tools,
      wal: Number(database.query("SELECT pg_current_wal_lsn() - '0/0'")),
      commits: Number(database.query("SELECT pg_current_xact_id()")),
    });

    const before = await read();
    const cost = await measureTurns(stage, { servers, database }, { seconds });
    const after = await read();
    const perTurn = (what) => (after[what] - before[what]) / (after.turns - before.turns);
    records.push({
      replicas,
      ...cost,
      "commits/turn": perTurn("commits"),
      "WAL KiB/turn": perTurn("wal") / 1024,
      connections: database.connections(),
    });
    for (const child of [...servers, database]) await child.stop();
  }
  return records;
}
