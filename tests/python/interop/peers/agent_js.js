// Puppet agents on @a2a-js/sdk, one for each card in the second argument. common.py describes puppets.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import { AgentCard, Message, Part, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import {
  AgentEvent,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  defaultServerCallContextBuilder,
  validateVersion,
} from "@a2a-js/sdk/server";

const [testUrl, cards] = process.argv.slice(2);
const askTest = (topic, question) => fetch(`${testUrl}/${topic}`, { method: "POST", body: JSON.stringify(question) });
const agentMessage = (contextId, parts) => ({ messageId: randomUUID(), role: "ROLE_AGENT", contextId, parts });

function statusUpdate(ids, state, parts = []) {
  const message = parts.length ? agentMessage(ids.contextId, parts) : undefined;
  const status = { state: `TASK_STATE_${state.toUpperCase().replace("-", "_")}`, message };
  return AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status }));
}

function puppet(agent) {
  const contexts = new Map();
  return {
    async execute({ taskId, contextId, task, userMessage, context }, bus) {
      contexts.set(taskId, contextId);
      const response = await askTest("execute", {
        agent,
        task_id: taskId,
        context_id: contextId,
        parts: userMessage.parts.map(Part.toJSON),
        headers: context.state.get("headers"),
      });
      let opened = false;
      for await (const line of createInterface({ input: Readable.fromWeb(response.body) })) {
        const { do: action, parts, append } = JSON.parse(line);
        if (action === "crash") throw new Error("the agent crashed");
        if (action === "message") {
          bus.publish(AgentEvent.message(Message.fromJSON(agentMessage(contextId, parts))));
          continue;
        }
        if (!opened) {
          const status = { state: "TASK_STATE_SUBMITTED" };
          bus.publish(AgentEvent.task({ ...task, ...Task.fromJSON({ id: taskId, contextId, status }) }));
          opened = true;
        }
        if (action === "artifact") {
          const update = { taskId, contextId, append, artifact: { artifactId: "answer", parts } };
          bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
        } else {
          bus.publish(statusUpdate({ taskId, contextId }, action, parts));
        }
      }
    },
    async cancelTask(taskId, bus) {
      await askTest("cancel", { task_id: taskId });
      bus.publish(statusUpdate({ taskId, contextId: contexts.get(taskId) }, "canceled"));
    },
  };
}

async function answer({ card, transport }, request, response) {
  const { headers } = request;
  const context = defaultServerCallContextBuilder({ headers, requestedVersion: headers["a2a-version"] });
  validateVersion(context.requestedVersion, card, "JSONRPC");
  const result = await transport.handle(await json(request), context);
  if (!result[Symbol.asyncIterator]) return response.end(JSON.stringify(result));
  for await (const event of result) {
    if (!response.headersSent) response.setHeader("Content-Type", "text/event-stream");
    response.write(`data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

const agents = new Map();
const server = createServer((request, response) => {
  const agent = agents.get(request.url.split("/")[1]);
  if (!agent) return response.writeHead(404).end();
  response.setHeader("Content-Type", "application/json");
  if (request.method === "GET") return response.end(JSON.stringify(AgentCard.toJSON(agent.card)));
  answer(agent, request, response).catch((error) => {
    const body = JSON.stringify({ jsonrpc: "2.0", id: null, error: JsonRpcTransportHandler.mapToJSONRPCError(error) });
    response.end(response.headersSent ? `event: error\ndata: ${body}\n\n` : body);
  });
});

server.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  for (const [name, fields] of Object.entries(JSON.parse(cards))) {
    const supportedInterfaces = [{ url: `${url}/${name}/a2a`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
    const card = AgentCard.fromJSON({ ...fields, supportedInterfaces });
    const handler = new DefaultRequestHandler(card, new InMemoryTaskStore(), puppet(name));
    agents.set(name, { card, transport: new JsonRpcTransportHandler(handler) });
  }
  console.log(url);
});
