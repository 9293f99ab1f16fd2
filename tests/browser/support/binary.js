import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

const BINARY = resolve(import.meta.dirname, "../../..", process.env.CONCIERGE_BIN ?? "target/debug/concierge");

async function launch(args, folder, env, onLog) {
  const child = spawn(BINARY, args, {
    cwd: folder,
    env: {
      PATH: process.env.PATH,
      HOME: folder,
      PORT: "0",
      SHUTDOWN_GRACE_SECONDS: "1",
      DATABASE_URL: `sqlite://${folder}/test.db`,
      ...env,
    },
  });
  const exited = once(child, "exit");
  child.stderr.on("data", onLog);
  const url = await new Promise((listening, failed) => {
    createInterface(child.stdout).on("line", (line) => {
      const address = /listening on (http\S+)/.exec(line)?.[1];
      if (address) listening(new URL(address).origin);
    });
    exited.then(() => listening(null), failed);
  });
  return {
    url,
    async kill(signal) {
      child.kill(signal);
      await exited;
    },
  };
}

/** Runs `concierge` on a free port, in an empty folder, with none of the developer's settings. */
export async function startConcierge(args, { env = {}, agentFile, files = {} } = {}) {
  const folder = await mkdtemp(join(tmpdir(), "concierge-browser-"));
  if (agentFile) await writeFile(join(folder, "agent.toml"), agentFile);
  for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), content);
  let log = "";
  const start = async () => {
    const started = await launch(args, folder, env, (chunk) => (log += chunk));
    if (!started.url) throw new Error(`concierge ${args.join(" ")} exited:\n${log}`);
    return started;
  };
  let running = await start();
  return {
    url: running.url,
    log: () => log,
    /** Returns the new address. The database stays. */
    async crashAndRestart() {
      await running.kill("SIGKILL");
      running = await start();
      return running.url;
    },
    async stop() {
      await running.kill("SIGTERM");
      await rm(folder, { recursive: true });
    },
  };
}
