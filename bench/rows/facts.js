// The cost of a whole turn, with its recall and extraction, as a user's facts grow tenfold.
import { forTurns, load, measure } from "../harness/load.js";
import { addFacts, runRecalling, withExtractions, withoutRate } from "../harness/remembering.js";
import { againstFirst, medians } from "../harness/report.js";
import { extendedAgent, startServer } from "../harness/servers.js";
import { factWords } from "../mocks/pages.js";
import { newFact } from "../mocks/script.js";

const SIZES = [1000, 10_000];
const WARM_UP = 10;
const TURNS = 100;
const WORDS_SHARED = 8;
// A user's facts change now and then, so a server cannot keep what it worked out from them for good.
const NEW_FACT_EVERY = 10;

const fact = (number) => factWords(number).join(" ");

/** Each turn opens a session, and names some words of another of the user's facts. */
function ask(server, { user, size }, number) {
  const about = (number * 7919) % size;
  const news = number % NEW_FACT_EVERY ? "" : ` ${newFact(fact(size + number))}`;
  const aside = `I was thinking of ${factWords(about).slice(0, WORDS_SHARED).join(" ")}.${news}`;
  return runRecalling(server, fact(about), { user, session: `chat-${number}`, aside });
}

export async function facts(stage, { rounds, scale }) {
  const server = await startServer(stage, "concierge", { agentFile: extendedAgent(stage.folder(), "[memory]") });
  let asked = 0;
  const talk = (person, turns) =>
    withExtractions(stage, server, () =>
      load({ atOnce: 1, more: forTurns(turns), turn: () => ask(server, person, asked++) }),
    );

  const people = SIZES.map((size) => ({ user: `knows-${size}`, size: Math.ceil(size * scale), runs: [] }));
  for (const person of people) {
    const known = Array.from({ length: person.size }, (_, number) => fact(number));
    await addFacts(server, person.user, known);
    await talk(person, WARM_UP);
  }
  for (let round = 0; round < rounds; round++) {
    for (const person of people) {
      person.runs.push(withoutRate(await measure(stage, { servers: [server] }, () => talk(person, TURNS))));
    }
  }
  const records = people.map(({ size, runs }) => ({ facts: size, ...medians(runs) }));
  return againstFirst("against the fewer", records);
}
