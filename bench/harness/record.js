// Writes a row's table into the manual, between its marks `<!-- ROW -->` and `<!-- /ROW -->`.
import { readFileSync, writeFileSync } from "node:fs";
import { chart } from "./chart.js";
import { table } from "./report.js";
import { benchFile } from "./stage.js";

const PAGE = benchFile("../docs/performance.md");
const CHART = benchFile("../docs/images/cpu-per-turn.svg");

// These help to judge a run, and stay on the terminal.
const LEFT_OUT = ["turns", "p50 ms", "harness CPU ms/turn", "cores busy elsewhere", "summaries", "others' turns"];

const abridged = (line) => Object.fromEntries(Object.entries(line).filter(([column]) => !LEFT_OUT.includes(column)));

export function record(row, records) {
  const page = readFileSync(PAGE, "utf8");
  const marked = new RegExp(`(?<=<!-- ${row} -->).*(?=<!-- /${row} -->)`, "s");
  if (!marked.test(page)) throw new Error(`${PAGE} has no marks for ${row}`);
  writeFileSync(
    PAGE,
    page.replace(marked, () => `\n\n${table(records.map(abridged))}\n\n`),
  );
  if (row === "cpu") writeFileSync(CHART, chart(records));
}
