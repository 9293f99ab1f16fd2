// A keyword search in 10,000 pages, after the first start and after a restart.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openTurn, parseEvents, readAll } from "../harness/client.js";
import { forTurns, load } from "../harness/load.js";
import { peakMiB } from "../harness/proc.js";
import { percentile } from "../harness/report.js";
import { extendedAgent, startServer } from "../harness/servers.js";
import { until, workFile } from "../harness/stage.js";
import { page, queryFor } from "../mocks/pages.js";
import { lookUp } from "../mocks/script.js";

const FILES = 1000;
const PAGES_EACH = 10;
const WARM_UP = 20;
const SEARCHES = 300;

/** Returns the agent file. */
function writeAgent(folder, files) {
  mkdirSync(join(folder, "pages"));
  for (let file = 0; file < files; file++) {
    const pages = Array.from({ length: PAGES_EACH }, (_, at) => page(file * PAGES_EACH + at));
    writeFileSync(join(folder, "pages", `${file}.md`), pages.join(""));
  }
  return extendedAgent(folder, '[documents]\nfolder = "pages"');
}

/** Throws unless the best source holds a word of the query. */
async function search(server, query) {
  const { ref, response } = await openTurn(server, { mode: "search", aside: lookUp(query) });
  const done = parseEvents(await readAll(response)).at(-1);
  const isAsked = (word) => query.split(" ").includes(word);
  if (!done.sources?.[0].text.split(/\W+/).some(isAsked)) throw new Error(`${ref} ended: ${JSON.stringify(done)}`);
}

async function filesRead(server, log) {
  const count = () => /the documents are indexed.*\bread\W+(\d+)/.exec(readFileSync(workFile("logs", `${log}.log`)));
  await until("the documents to be read", () => server.check() ?? count());
  return Number(count()[1]);
}

export async function documents(stage, { scale }) {
  const files = Math.ceil(FILES * scale);
  const folder = stage.folder();
  const settings = { agentFile: writeAgent(folder, files), store: join(folder, "store.db") };
  let asked = 0;
  const nextQuery = () => queryFor(asked++ % (files * PAGES_EACH));
  const records = [];
  for (const start of ["first", "restart"]) {
    const [began, log] = [performance.now(), `documents-${start}`];
    const server = await startServer(stage, "concierge", { ...settings, log });
    const read = await filesRead(server, log);
    await search(server, nextQuery());
    const firstAnswer = (performance.now() - began) / 1000;
    const searches = (count) => load({ atOnce: 1, more: forTurns(count), turn: () => search(server, nextQuery()) });
    await searches(WARM_UP);
    const latencies = await searches(SEARCHES);
    records.push({
      start,
      pages: files * PAGES_EACH,
      "files read": read,
      "first answer s": firstAnswer,
      "p50 ms": percentile(latencies, 50),
      "p99 ms": percentile(latencies, 99),
      "peak MiB": peakMiB(server.pid),
    });
    await server.stop();
  }
  return records;
}
