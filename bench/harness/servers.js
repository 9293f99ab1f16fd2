// How each server under test is started.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { get } from "./client.js";
import { benchFile, freePort, until, workFile } from "./stage.js";

/** The peers' interpreter, in a venv of their own that is installed when the pins change. */
function peerPython() {
  const requirements = benchFile("peers/requirements.txt");
  const [python, stamp] = [workFile("venv/bin/python"), workFile("venv/installed.txt")];
  const pins = readFileSync(requirements, "utf8");
  if (!existsSync(stamp) || readFileSync(stamp, "utf8") !== pins) {
    console.error("Installing the peers…");
    execFileSync("python3", ["-m", "venv", "--clear", workFile("venv")], { stdio: "inherit" });
    execFileSync(python, ["-m", "pip", "install", "--quiet", "-r", requirements], { stdio: "inherit" });
    writeFileSync(stamp, pins);
  }
  return python;
}

const peer = (file) => (urls, store) => ({
  command: [peerPython(), benchFile(`peers/${file}`)],
  env: { AGENT_URLS: urls.agents.join(), MCP_URL: urls.mcp, STORE: store },
});

const RECIPES = {
  concierge: (urls, store, agentFile = benchFile("agent.toml")) => ({
    command: [resolve(process.env.CONCIERGE_BIN), "serve", agentFile],
    env: {
      DATABASE_URL: `sqlite://${store}`,
      A2A_AGENTS: "BUDDY,RESTAURANT",
      A2A_AGENT_BUDDY_URL: urls.agents[0],
      A2A_AGENT_RESTAURANT_URL: urls.agents[1],
      MCP_STOCK_URL: urls.mcp,
      MCP_TABLES_URL: urls.tables,
      TURNS_PER_MINUTE: "1000000",
    },
  }),
  relay: (urls) => ({
    command: [resolve(process.env.RELAY_BIN)],
    env: { RELAY_AGENT_URLS: urls.agents.map((url) => `${url}/a2a`).join(), RELAY_MCP_URL: urls.mcp },
  }),
  langchain: peer("langchain_peer.py"),
  "pydantic-ai": peer("pydantic_ai_peer.py"),
};

export const SERVERS = Object.keys(RECIPES);

/** Writes agent.toml into `folder` with more tables at its end, and returns its path. */
export function extendedAgent(folder, tables) {
  const path = join(folder, "agent.toml");
  writeFileSync(path, `${readFileSync(benchFile("agent.toml"), "utf8")}\n${tables}\n`);
  return path;
}

/** Starts a server, on an empty store unless given one, and waits until it is healthy. */
export async function startServer(stage, name, { env: settings, store, agentFile, log = name } = {}) {
  const cwd = stage.folder();
  store ??= join(cwd, "store.db");
  const port = await freePort();
  const { command, env } = RECIPES[name](stage.urls, store, agentFile);
  const shared = { PATH: process.env.PATH, PORT: port, LLM_BASE_URL: stage.urls.model, LLM_MODEL: "scripted" };

  const began = performance.now();
  const child = stage.spawn(log, command, { cwd, env: { ...shared, ...env, ...settings } });
  const server = { ...child, name, port, store };
  const answers = (path) => () => {
    child.check();
    return get(server, path).then(
      () => true,
      () => false,
    );
  };
  await until(`${name} to be healthy`, answers("/health"), 2);
  const startMs = performance.now() - began;
  // Concierge would answer without an agent whose card it has yet to read; the peers make the turn wait.
  if (name === "concierge") await until("discovery", answers("/ready"));
  return { ...server, startMs };
}
