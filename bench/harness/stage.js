// One row's mocks, processes and scratch folder, all gone when the row ends.
import { fork, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, mkdtempSync, openSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

const PATIENCE_MS = 120_000;

export const benchFile = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const workFile = (...path) => resolve(process.env.BENCH_DIR, ...path);

export async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export async function until(what, condition, everyMs = 50) {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await condition())) {
    if (performance.now() > deadline) throw new Error(`gave up waiting for ${what}`);
    await sleep(everyMs);
  }
}

export class Stage {
  #cleanups = [];

  static async open() {
    const stage = new Stage();
    mkdirSync(workFile("logs"), { recursive: true });
    stage.mocks = fork(benchFile("mocks/main.js"));
    stage.#cleanups.push(() => stage.mocks.kill());
    [stage.urls] = await once(stage.mocks, "message");
    return stage;
  }

  checkMocks() {
    if (!this.mocks.connected) throw new Error("the mocks have ended");
  }

  /** Sends `counts`, `hold` or `release` to the mocks, and returns how many calls they have had. */
  async tellMocks(command) {
    this.checkMocks();
    this.mocks.send(command);
    return (await once(this.mocks, "message"))[0];
  }

  folder(parent = workFile()) {
    const path = mkdtempSync(join(parent, "concierge-bench-"));
    this.#cleanups.push(() => rmSync(path, { recursive: true, force: true }));
    return path;
  }

  /** Starts a program with its output in logs/NAME.log. `check` throws once it has exited. */
  spawn(name, [program, ...args], { stopSignal = "SIGKILL", ...options }) {
    const logPath = workFile("logs", `${name}.log`);
    const log = openSync(logPath, "w");
    const child = spawn(program, args, { ...options, stdio: ["ignore", log, log] });
    closeSync(log);
    let ending;
    const exited = once(child, "exit")
      .catch((error) => [error.message])
      .then((how) => (ending = how));
    const stop = () => {
      if (child.pid) child.kill(stopSignal);
      return exited;
    };
    const check = () => {
      if (ending) throw new Error(`${name} ended (${ending[0] ?? ending[1]}); see ${logPath}`);
    };
    this.#cleanups.push(stop);
    return { pid: child.pid, stop, check };
  }

  async close() {
    while (this.#cleanups.length) await this.#cleanups.pop()();
  }
}
