// The words of the benchmark's turn, shared by the mocks that say them and the client that checks them.
// A turn's reference, `ref:<mode>:<number>`, travels through every call. The mode picks the mocks' behaviour.

export const AGENTS = ["travel-buddy", "restaurant"];
export const TOOL = "top_gainers";
export const WRITE = "hold_table";
export const HOLD = "H-17";
export const ANSWER_TOKENS = 200;
export const TOP_STOCK = "VNM";

const WORDS = "Start at the lake before the mist lifts, then ride up to the pine hills for phở and cà phê.".split(" ");

export function words(count) {
  return Array.from({ length: count }, (_, index) => ` ${WORDS[index % WORDS.length]}`);
}

/** Every token of the answer but the first, which is the reference. */
export const ANSWER_TAIL = words(ANSWER_TOKENS - 1);
const ANSWER_TAIL_TEXT = ANSWER_TAIL.join("");
const AGENT_PROSE = words(60).join("");

export const reference = (mode, number) => `ref:${mode}:${number}`;
export const findReference = (text) => /ref:[a-z-]+:\d+/.exec(text)?.[0];
export const modeOf = (ref) => ref?.split(":")[1];
export const writesIn = (mode) => (mode?.startsWith("everyday") ? 1 : 0);

export const question = (ref) => `Plan a weekend in Da Lat, find a table for two and list today's top stocks. ${ref}`;
/** A sentence that the model extracts as a fact. */
export const newFact = (thing) => `I love ${thing}.`;
export const findNewFact = (message) => /I love [^.]+\./.exec(message)?.[0];
export const lookUp = (query) => `Look up ${query}.`;
export const findQuery = (message) => /Look up ([^.]+)\./.exec(message)[1];
export const agentSignature = (agent, ref = "") => `${agent} answers ${ref}`;
export const agentReply = (agent, ref) => agentSignature(agent, ref) + AGENT_PROSE;
export const answer = (ref) => ref + ANSWER_TAIL_TEXT;
