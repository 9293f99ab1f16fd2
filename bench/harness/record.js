// Writes a row's tables into the manual, between its marks `<!-- ROW -->` and `<!-- /ROW -->`.
import { readFileSync, writeFileSync } from "node:fs";
import { chart } from "./chart.js";
import { benchFile } from "./stage.js";

const PAGE = benchFile("../docs/performance.md");
const CHART = benchFile("../docs/images/cpu-per-turn.svg");

export function record(row, records, tables) {
  const page = readFileSync(PAGE, "utf8");
  const marked = new RegExp(`(?<=<!-- ${row} -->).*(?=<!-- /${row} -->)`, "s");
  if (!marked.test(page)) throw new Error(`${PAGE} has no marks for ${row}`);
  writeFileSync(
    PAGE,
    page.replace(marked, () => `\n\n${tables}\n\n`),
  );
  if (row === "cpu") writeFileSync(CHART, chart(records));
}
