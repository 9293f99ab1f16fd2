// A throwaway PostgreSQL server with default settings but for those given, so commits are synced.
import { execFileSync, spawnSync } from "node:child_process";
import { chownSync } from "node:fs";
import { join } from "node:path";
import { freePort, until } from "./stage.js";

const output = (program, ...args) => execFileSync(program, args, { encoding: "utf8" }).trim();

/** PostgreSQL refuses to run as root. */
function account() {
  if (process.getuid() !== 0) return {};
  return { uid: Number(output("id", "-u", "postgres")), gid: Number(output("id", "-g", "postgres")) };
}

export async function startPostgres(stage, settings = {}) {
  const tool = (name) => join(output("pg_config", "--bindir"), name);
  // On disk, and within reach of the account `postgres`.
  const folder = stage.folder("/var/tmp");
  const options = { ...account(), cwd: folder };
  if (options.uid) chownSync(folder, options.uid, options.gid);
  execFileSync(tool("initdb"), ["-D", "data", "-U", "bench", "-A", "trust", "-E", "UTF8", "--no-sync"], options);

  const port = String(await freePort());
  const command = [tool("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", folder];
  command.push(...Object.entries(settings).map(([name, value]) => `--${name}=${value}`));
  const server = stage.spawn("postgres", command, { ...options, stopSignal: "SIGINT" });
  const url = `postgres://bench@127.0.0.1:${port}/postgres`;
  await until("PostgreSQL", () => {
    server.check();
    return spawnSync(tool("pg_isready"), ["-d", url]).status === 0;
  });
  const query = (sql) => output(tool("psql"), url, "-XAtc", sql);
  const others = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'";
  return { ...server, url, query, connections: () => Number(query(others)) };
}
