// Runs the rows named on the command line and prints a table for each. Started by `bench/run`.
import { parseArgs } from "node:util";
import { record } from "./harness/record.js";
import { table } from "./harness/report.js";
import { SERVERS } from "./harness/servers.js";
import { Stage } from "./harness/stage.js";
import { cpu, idle, paced, start } from "./rows/compare.js";
import { documents } from "./rows/documents.js";
import { everyday } from "./rows/everyday.js";
import { facts } from "./rows/facts.js";
import { million } from "./rows/million.js";
import { open } from "./rows/open.js";
import { postgres } from "./rows/postgres.js";
import { replicas } from "./rows/replicas.js";
import { session } from "./rows/session.js";
import { soak } from "./rows/soak.js";
import { timers } from "./rows/timers.js";
import { unruly } from "./rows/unruly.js";

const ROWS = {
  everyday: [everyday, "A returning user's turn, with memory, rules and a write"],
  cpu: [cpu, "CPU per first turn, 32 at once"],
  idle: [idle, "Idle memory"],
  start: [start, "Start to healthy"],
  paced: [paced, "CPU per turn when tokens arrive 10 ms apart"],
  open: [open, "20,000 turns open at once on a slow model, or as many as fit"],
  session: [session, "The 100th and 1,000th turns of a session against a first turn"],
  facts: [facts, "A turn of a user with 10,000 facts against one with 1,000"],
  million: [million, "A store of a million turns against an empty one"],
  soak: [soak, "20,000 turns by thousands of users, with disconnects and failing agents"],
  unruly: [unruly, "A client that stops reading; a model or agent that never stops"],
  documents: [documents, "Searching 10,000 pages of documents, and restarting with them"],
  timers: [timers, "Idle CPU with 100,000 waiting timers; 1,000 reminders due at once"],
  postgres: [postgres, "PostgreSQL with one and two replicas"],
  replicas: [replicas, "20 replicas on one PostgreSQL: idle load, take-over and cancels"],
};
const HEADLINE = ["everyday", "cpu", "idle", "start"];
const SIGNALS = ["SIGINT", "SIGTERM"];

const USAGE = `Usage: bench/run [ROW… | all] [OPTION…]

Rows (default: ${HEADLINE.join(" ")}):
${Object.entries(ROWS)
  .map(([name, [, title]]) => `  ${name.padEnd(11)}${title}`)
  .join("\n")}

Options:
  --servers A,B  Whom cpu, idle, start and paced compare (${SERVERS})
  --rounds N     Runs in everyday, cpu, start, facts and replicas; the median is shown (3)
  --seconds N    The length of a timed run (5)
  --scale X      Resizes the long rows: 0.1 is a tenth of the turns (1)
  --record       Writes the tables into docs/performance.md, and redraws its chart

CONCIERGE_BIN and RELAY_BIN name binaries to use in place of a build.
BENCH_DIR holds the peers' venv, the stores and the logs (target/bench).`;

function refuse(problem) {
  console.error(`${problem}\n\n${USAGE}`);
  process.exit(2);
}

function readArguments() {
  const text = (fallback) => ({ type: "string", default: fallback });
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      servers: text(SERVERS.join()),
      rounds: text("3"),
      seconds: text("5"),
      scale: text("1"),
      record: { type: "boolean" },
      help: { type: "boolean" },
    },
  });
  const options = { ...values, servers: values.servers.split(",") };
  for (const name of ["rounds", "seconds", "scale"]) {
    options[name] = Number(values[name]);
    if (!(options[name] > 0)) throw new Error(`--${name} takes a positive number.`);
  }
  const named = positionals.flatMap((row) => (row === "all" ? Object.keys(ROWS) : row));
  const unknown =
    named.find((row) => !Object.hasOwn(ROWS, row)) ?? options.servers.find((name) => !SERVERS.includes(name));
  if (unknown !== undefined) throw new Error(`Unknown name: ${unknown}`);
  return { ...options, rows: named.length ? named : HEADLINE };
}

async function runRow(name, options) {
  const [row, title] = ROWS[name];
  console.log(`\n## ${name}: ${title}\n`);
  const began = performance.now();
  const stage = await Stage.open();
  const abandon = () => stage.close().then(() => process.exit(1));
  for (const signal of SIGNALS) process.on(signal, abandon);
  try {
    const records = await row(stage, options);
    stage.checkMocks();
    console.log(table(records));
    if (options.record) record(name, records);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  }
  await stage.close();
  for (const signal of SIGNALS) process.off(signal, abandon);
  console.error(`\n${name} took ${Math.round((performance.now() - began) / 1000)} s`);
}

let options;
try {
  options = readArguments();
} catch (error) {
  refuse(error.message);
}
if (options.help) console.log(USAGE);
else for (const name of options.rows) await runRow(name, options);
