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
    const walBytes = () => Number(database.query("SELECT pg_current_wal_lsn() - '0/0'"));

    const before = { wal: walBytes(), ...(await stage.tellMocks("counts")) };
    const cost = await measureTurns(stage, { servers, database }, { seconds });
    const turnsWithWarmUp = (await stage.tellMocks("counts")).tools - before.tools;
    const others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'";
    records.push({
      replicas,
      ...cost,
      "WAL KiB/turn": (walBytes() - before.wal) / 1024 / turnsWithWarmUp,
      connections: Number(database.query(others)),
    });
    for (const child of [...servers, database]) await child.stop();
  }
  return records;
}
