// The cost of a turn early and late in a long session, against a first turn on the same server.
import { runTurn } from "../harness/client.js";
import { forTurns, load, measure } from "../harness/load.js";
import { againstFirst } from "../harness/report.js";
import { startServer } from "../harness/servers.js";

const SESSIONS = 8;
// A turn's cost rises and falls with each summary, so a window spans several of them.
const WINDOW = 100;

export async function session(stage, { scale }) {
  const server = await startServer(stage, "concierge");
  const advance = async (turns) => {
    const talk = (_, at) =>
      load({ atOnce: 1, more: forTurns(turns), turn: () => runTurn(server, { user: `regular-${at}` }) });
    return (await Promise.all(Array.from({ length: SESSIONS }, talk))).flat();
  };

  const records = [];
  let done = 0;
  for (const middle of [100, Math.max(200, 1000 * scale)]) {
    await advance(middle - WINDOW / 2 - done);
    done = middle + WINDOW / 2;
    const before = await stage.tellMocks("counts");
    const cost = await measure(stage, { servers: [server] }, () => advance(WINDOW));
    const summaries = (await stage.tellMocks("counts")).summaries - before.summaries;
    records.push({ "turns of the session": `${done - WINDOW + 1} to ${done}`, ...cost, summaries });
  }
  const firstTurns = () => load({ atOnce: SESSIONS, more: forTurns(SESSIONS * WINDOW), turn: () => runTurn(server) });
  const first = { "turns of the session": "1", ...(await measure(stage, { servers: [server] }, firstTurns)) };
  return againstFirst("against a first turn", [first, ...records]);
}
