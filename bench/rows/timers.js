// What waiting timers cost an idle server, and how soon a crowd of reminders for one instant has started.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { callAs, metric } from "../harness/client.js";
import { forTurns, load } from "../harness/load.js";
import { cpuMs, residentMiB } from "../harness/proc.js";
import { extendedAgent, startServer } from "../harness/servers.js";
import { until } from "../harness/stage.js";
import { reference } from "../mocks/script.js";

const WAITING = 100_000;
const EACH = 50;
const DUE_AT_ONCE = 1000;
const DAY_MS = 86_400_000;
const SETTLE_MS = 2000;
/** Ample for setting one reminder. */
const SETTING_MS = 5;
const SESSION = "reminders";

const remind = (server, user, message, at) =>
  callAs(server, user, "/api/reminders", { session: SESSION, message, at: new Date(at).toISOString() });

async function fillStore(stage, agentFile, count) {
  const server = await startServer(stage, "concierge", { agentFile });
  const [users, tomorrow] = [Math.ceil(count / EACH), Date.now() + DAY_MS];
  const turn = (index) => remind(server, `waiting-${index % users}`, "Water the plants", tomorrow + index * 1000);
  await load({ more: forTurns(count), turn });
  await server.stop();
  return server.store;
}

async function idleCost(server, seconds) {
  await sleep(SETTLE_MS);
  const before = cpuMs(server.pid);
  await sleep(seconds * 1000);
  return { "idle CPU ms/s": (cpuMs(server.pid) - before) / seconds, "idle MiB": residentMiB(server.pid) };
}

/** Returns the seconds until the model has been called for the last. Throws unless each ran once. */
async function ringTogether(stage, server, count) {
  const forEachUser = (work) =>
    load({ more: forTurns(count), turn: (index) => work(`due-${index}`, reference("reminder", index)) });
  const before = await stage.tellMocks("counts");
  const due = Date.now() + SETTLE_MS + count * SETTING_MS;
  await forEachUser((user, ref) => remind(server, user, ref, due));
  assert.ok(Date.now() < due, "the reminders were due before all were set");

  const started = async () => (await stage.tellMocks("counts")).reminders - before.reminders;
  await until("every reminder to start", async () => server.check() ?? (await started()) >= count);
  await until("every reminder to end", async () => (await metric(server, "concierge_turns_in_flight")) === 0);
  await forEachUser(async (user, ref) => {
    const { turns } = await callAs(server, user, `/api/sessions/${SESSION}/turns`);
    const endings = turns.map(({ state, events }) => [state, events.at(-1).response.split("\n")[0]]);
    assert.deepEqual(endings, [["completed", ref]]);
  });
  assert.equal(await started(), count, "model calls for reminders");
  return ((await stage.tellMocks("counts")).lastReminderAt - due) / 1000;
}

export async function timers(stage, { seconds, scale }) {
  const agentFile = extendedAgent(stage.folder(), `[reminders]\nper_user = ${EACH}`);
  const count = Math.ceil(DUE_AT_ONCE * scale);
  const records = [];
  for (const waiting of [0, Math.ceil(WAITING * scale)]) {
    const store = await fillStore(stage, agentFile, waiting);
    const server = await startServer(stage, "concierge", { agentFile, store });
    records.push({
      "timers waiting": waiting,
      // An idle server uses so little that /proc's ticks need a longer run.
      ...(await idleCost(server, 2 * seconds)),
      "due at once": count,
      "last started s": await ringTogether(stage, server, count),
    });
    await server.stop();
  }
  return records;
}
