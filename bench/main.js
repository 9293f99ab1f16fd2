// Runs the rows named on the command line and prints a table for each. Started by `bench/run`.
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { chart } from "./harness/chart.js";
import { table } from "./harness/report.js";
import { SERVERS } from "./harness/servers.js";
import { Stage } from "./harness/stage.js";
import { cpu, idle, paced, start } from "./rows/compare.js";
import { open } from "./rows/open.js";
import { postgres } from "./rows/replicas.js";
import { session } from "./rows/session.js";
import { soak } from "./rows/soak.js";
import { unruly } from "./rows/unruly.js";

const ROWS = {
  cpu: [cpu, "CPU per turn, 32 at once"],
  idle: [idle, "Idle memory"],
  start: [start, "Start to healthy"],
  paced: [paced, "CPU per turn when tokens arrive 10 ms apart"],
  open: [open, "5,000 turns open at once on a slow model"],
  session: [session, "The 1,000th turn of a session against the 100th"],
  soak: [soak, "100,000 turns by 10,000 users, with disconnects and failing agents"],
  unruly: [unruly, "A client that stops reading; a model or agent that never stops"],
  postgres: [postgres, "PostgreSQL with one and two replicas"],
};
const HEADLINE = ["cpu", "idle", "start"];

const USAGE = `Usage: bench/run [ROW… | all] [OPTION…]

Rows (default: ${HEADLINE.join(" ")}):
${Object.entries(ROWS)
  .map(([name, [, title]]) => `  ${name.padEnd(10)}${title}`)
  .join("\n")}

Options:
  --servers A,B  Whom cpu, idle, start and paced compare (${SERVERS})
  --rounds N     Runs of each server in a comparison; the median is shown (3)
  --seconds N    The length of a timed run (10)
  --scale X      Shrinks the long rows: 0.1 is a tenth of the turns (1)
  --chart FILE   Draws the cpu row as SVG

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
      seconds: text("10"),
      scale: text("1"),
      chart: { type: "string" },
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
  const stage = await Stage.open();
  const abandon = (reason) => {
    console.error(reason);
    return stage.close().then(() => process.exit(1));
  };
  const endings = ["SIGINT", "SIGTERM", "unhandledRejection"];
  for (const ending of endings) process.on(ending, abandon);
  const records = await row(stage, options).catch(abandon);
  await stage.close();
  for (const ending of endings) process.off(ending, abandon);
  console.log(table(records));
  if (name === "cpu" && options.chart) writeFileSync(options.chart, chart(records));
}

let options;
try {
  options = readArguments();
} catch (error) {
  refuse(error.message);
}
if (options.help) console.log(USAGE);
else for (const name of options.rows) await runRow(name, options);
