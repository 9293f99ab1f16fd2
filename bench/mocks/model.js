// The scripted model: it asks for two delegations and a tool, and answers only if all the results are right.
import { closing, delta, opening, TAIL_BYTES, TAIL_FRAMES } from "./completion.js";
import {
  AGENTS,
  agentSignature,
  ANSWER_TOKENS,
  findNewFact,
  findQuery,
  findReference,
  HOLD,
  modeOf,
  TOOL,
  TOP_STOCK,
  words,
  WRITE,
  writesIn,
} from "./script.js";
import { EVENT_STREAM, sendForever } from "./wire.js";

const PACED_TOKEN_MS = 10;
const HELD_TOKEN_MS = 2000;
const SUMMARY = words(120).join("");

let holding = true;

/** With `false`, lets the answers of `held` turns finish. */
export function hold(isOn) {
  holding = isOn;
}

const textOf = ({ content }) => (typeof content === "string" ? content : JSON.stringify(content));

function toolCalls(ref, tools) {
  // Only concierge asks for this, and a peer would refuse an argument that it does not know.
  const isAsked = tools?.some((tool) => tool.function.parameters.properties?.changes_something);
  const marked = isAsked ? { changes_something: false } : {};
  return callFrames(ref, [
    ...AGENTS.map((agent) => [agent, { request: `Do your part for Da Lat. ${ref}`, ...marked }]),
    [TOOL, { limit: 3 }],
    ...(writesIn(modeOf(ref)) ? [[WRITE, { guests: 2, note: ref }]] : []),
  ]);
}

function callFrames(ref, calls) {
  const frames = calls.map(([name, input], index) => {
    const id = `call_${ref?.split(":")[2]}_${index}`;
    const call = { index, id, type: "function", function: { name, arguments: JSON.stringify(input) } };
    return delta({ tool_calls: [call] });
  });
  return opening(null) + frames.join("");
}

/** `ref` is absent for the relay, which does not read the model's requests and so cannot pass it on. */
function resultsAreRight(results, ref) {
  const [healthy, faulty] = AGENTS.map((agent) => agentSignature(agent, ref));
  const expected = [healthy, modeOf(ref)?.startsWith("agent-") ? "TOOL_ERROR" : faulty, TOP_STOCK];
  if (writesIn(modeOf(ref))) expected.push(HOLD);
  return results.length === expected.length && expected.every((part) => results.some((text) => text.includes(part)));
}

/** Sends a token at each tick while `slowly()` holds, then the rest at once. */
function trickle(response, tickMs, slowly, end) {
  let sent = 0;
  const timer = setInterval(() => {
    if (sent < TAIL_FRAMES.length && slowly()) return response.write(TAIL_FRAMES[sent++]);
    clearInterval(timer);
    response.write(Buffer.concat(TAIL_FRAMES.slice(sent)));
    response.end(end);
  }, tickMs);
  response.on("close", () => clearInterval(timer));
}

/** A turn in the mode `search` has one call, and its answer is the reference. */
function searchReply(ref, query, results, promptTokens) {
  if (results.length) return opening(ref) + closing("stop", promptTokens, 1);
  return callFrames(ref, [["search_documents", { query }]]) + closing("tool_calls", promptTokens, 20);
}

function extracted({ message }) {
  const text = findNewFact(message);
  return JSON.stringify({ facts: text ? [{ quote: text, text, strategy: "user-preferences", replaces: [] }] : [] });
}

function sendAnswer(response, ref, end, counts) {
  response.write(opening(ref ?? ""));
  switch (modeOf(ref)) {
    case "paced":
    case "everyday-paced":
      return trickle(response, PACED_TOKEN_MS, () => true, end);
    case "held":
      counts.held++;
      counts.lastHeldAt = Date.now();
      return trickle(response, HELD_TOKEN_MS, () => holding, end);
    case "model-endless":
      return sendForever(response, delta({ content: SUMMARY }));
    case "model-endless-line":
      response.write("data: ");
      return sendForever(response, SUMMARY);
    default:
      response.write(TAIL_BYTES);
      response.end(end);
  }
}

export function serveModel({ body, size }, response, counts) {
  const { messages, tools } = body;
  const promptTokens = Math.ceil(size / 4);
  response.writeHead(200, EVENT_STREAM);
  if (textOf(messages[0]).startsWith("Summarise the conversation")) {
    counts.summaries++;
    return response.end(opening(SUMMARY) + closing("stop", promptTokens, 120));
  }
  if (textOf(messages[0]).startsWith("Extract lasting facts")) {
    counts.extractions++;
    return response.end(opening(extracted(JSON.parse(textOf(messages.at(-1))))) + closing("stop", promptTokens, 30));
  }
  counts.model++;
  const asked = messages.findLastIndex(({ role }) => role === "user");
  const ref = asked < 0 ? undefined : findReference(textOf(messages[asked]));
  const results = messages
    .slice(asked + 1)
    .filter(({ role }) => role === "tool")
    .map(textOf);
  if (modeOf(ref) === "search") {
    return response.end(searchReply(ref, findQuery(textOf(messages[asked])), results, promptTokens));
  }
  if (modeOf(ref) === "reminder") {
    counts.reminders++;
    counts.lastReminderAt = Date.now();
    return response.end(opening(ref) + closing("stop", promptTokens, 1));
  }
  if (results.length === 0) return response.end(toolCalls(ref, tools) + closing("tool_calls", promptTokens, 60));

  const end = closing("stop", promptTokens, ANSWER_TOKENS);
  if (resultsAreRight(results, tools ? ref : undefined)) return sendAnswer(response, ref, end, counts);
  response.end(opening(`Wrong results: ${JSON.stringify(results.map((text) => text.slice(0, 120)))}`) + end);
}
