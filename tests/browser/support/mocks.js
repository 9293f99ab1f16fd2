// What the binary talks to. A reply is a list of pieces: text is sent, and a gate or a function is waited for.
import { bodyOf, listen, sendJson, startEvents } from "./server.js";

/** A piece of a model's reply that calls a tool or an agent. */
export function call(name, args) {
  return { name, arguments: JSON.stringify(args) };
}

/** A request that the model marks as changing nothing, which a plain agent gets with no card. */
export function consult(agent, request) {
  return call(agent, { request, changes_something: false });
}

/** In place of a reply: the model refuses the request. */
export const MODEL_ERROR = Symbol("model error");
/** In place of a reply: a rate limit. */
export const busyFor = (seconds) => ({ busy: seconds });
/** In place of a reply: the provider does not know the key. */
export const WRONG_KEY = Symbol("wrong key");
/** Ends a reply as the token limit does. */
export const CUT = Symbol("cut");
/** In place of a tool's result: the connection closes without an answer. */
export const HANG_UP = Symbol("hang up");

/** An OpenAI-compatible model that gives the replies queued with `says`, in order, and reports `usage` if that is set. */
export async function startModel() {
  const queue = [];
  const model = { requests: [], abandoned: 0, says: (...pieces) => queue.push(pieces) };
  const server = await listen(async (request, response) => {
    const body = await bodyOf(request);
    const isExtraction = body.messages[0].content.startsWith("Extract lasting facts");
    if (!isExtraction) model.requests.push(body);
    const pieces = isExtraction ? ['{"facts":[]}'] : (queue.shift() ?? [MODEL_ERROR]);
    if (pieces[0] === MODEL_ERROR) return sendJson(response, { error: { message: "refused by the mock" } }, 400);
    if (pieces[0] === WRONG_KEY) return sendJson(response, { error: { message: "wrong key" } }, 401);
    if (pieces[0].busy) return response.writeHead(429, { "Retry-After": pieces[0].busy }).end();

    response.on("close", () => (model.abandoned += response.writableEnded ? 0 : 1));
    const send = startEvents(response);
    const chunk = (delta, finish_reason = null) =>
      send({
        id: "mock",
        object: "chat.completion.chunk",
        created: 0,
        model: "mock",
        choices: [{ index: 0, delta, finish_reason }],
      });
    let calls = 0;
    for (const piece of pieces) {
      if (piece instanceof Promise) await piece;
      else if (typeof piece === "function") await piece();
      else if (typeof piece === "string") chunk({ content: piece });
      else if (piece !== CUT)
        chunk({
          tool_calls: [
            { index: calls, id: `call-${model.requests.length}-${calls++}`, type: "function", function: piece },
          ],
        });
    }
    chunk({}, pieces.includes(CUT) ? "length" : calls ? "tool_calls" : "stop");
    if (model.usage)
      send({ id: "mock", object: "chat.completion.chunk", created: 0, model: "mock", choices: [], usage: model.usage });
    response.end("data: [DONE]\n\n");
  });
  return Object.assign(model, server);
}

/** A streaming A2A 0.3 agent that answers with `agent.reply`, or with 503 while `agent.down`. */
export async function startAgent(name) {
  const agent = { requests: [], reply: ["Here is a plan."], down: false };
  const tasks = new Map();
  const server = await listen(async (request, response) => {
    if (agent.down) return sendJson(response, { error: "down" }, 503);
    if (request.method === "GET") {
      return sendJson(response, {
        name,
        description: "Plans trips.",
        url: `${server.url}/a2a`,
        version: "1.0.0",
        protocolVersion: "0.3.0",
        capabilities: { streaming: true },
        defaultInputModes: ["text/plain"],
        defaultOutputModes: ["text/plain"],
        skills: [],
      });
    }
    const { id, method, params } = await bodyOf(request);
    if (method.startsWith("tasks/")) {
      const task = tasks.get(params.id);
      if (method === "tasks/cancel") task.status = { state: "canceled" };
      return sendJson(response, { jsonrpc: "2.0", id, result: task });
    }
    agent.requests.push(params.message.parts[0].text);
    const send = startEvents(response);
    const task = { kind: "task", id: `task-${id}`, contextId: params.message.contextId };
    tasks.set(task.id, task);
    const parts = [];
    const update = (fields) => {
      parts.push(...(fields.artifact?.parts ?? []));
      task.status = fields.status ?? task.status;
      if (parts.length) task.artifacts = [{ artifactId: "reply", parts }];
      send({ jsonrpc: "2.0", id, result: { taskId: task.id, contextId: task.contextId, ...fields } });
    };
    update({ kind: "status-update", status: { state: "working" }, final: false });
    for (const [index, piece] of agent.reply.entries()) {
      if (piece instanceof Promise) await piece;
      else
        update({
          kind: "artifact-update",
          append: index > 0,
          artifact: { artifactId: "reply", parts: [piece.kind ? piece : { kind: "text", text: piece }] },
        });
    }
    update({ kind: "status-update", status: { state: "completed" }, final: true });
    response.end();
  });
  return Object.assign(agent, server);
}

/**
 * An MCP server with a tool that reads, `look_up`, and two that write, `book_table` and `refund`.
 * With a `question`, a call puts that to the user first, and what comes back is added to `answers`.
 */
export async function startTools() {
  const tools = { calls: [], answers: [], question: null, result: { text: '{"booking_id":"bk-1"}' } };
  let finishCall;
  const describe = (name, readOnlyHint, schema = {}) => ({
    name,
    description: name,
    inputSchema: { type: "object", ...schema },
    annotations: { readOnlyHint },
  });
  const refund = describe("refund", false, {
    properties: { amount: { type: "number", minimum: 1 }, order: { type: "string" } },
    required: ["amount"],
  });
  const server = await listen(async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params, result } = await bodyOf(request);
    if (result) {
      tools.answers.push(result);
      finishCall();
      return response.writeHead(202).end();
    }
    const answer = (result) => sendJson(response, { jsonrpc: "2.0", id, result });
    if (id === undefined) return response.writeHead(202).end();
    switch (method) {
      case "initialize":
        return answer({
          protocolVersion: "2025-06-18",
          capabilities: { tools: {} },
          serverInfo: { name: "tables", version: "1" },
        });
      case "ping":
        return answer({});
      case "tools/list":
        return answer({ tools: [describe("look_up", true), describe("book_table", false), refund] });
      case "tools/call": {
        tools.calls.push({ name: params.name, arguments: params.arguments });
        if (tools.result === HANG_UP) return response.destroy();
        const { text, more = [], isError } = tools.result;
        const outcome = { content: [{ type: "text", text }, ...more], isError: Boolean(isError) };
        if (!tools.question) return answer(outcome);
        const send = startEvents(response);
        send({ jsonrpc: "2.0", id: "question", method: "elicitation/create", params: tools.question });
        await new Promise((resolve) => (finishCall = resolve));
        send({ jsonrpc: "2.0", id, result: outcome });
        return response.end();
      }
      default:
        return sendJson(response, { jsonrpc: "2.0", id, error: { code: -32601, message: "Method not found" } });
    }
  });
  return Object.assign(tools, server);
}
