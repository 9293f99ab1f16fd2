// An A2A 0.3 agent that answers at once. The last of AGENTS misbehaves in the modes that begin with `agent-`.
import { agentReply, AGENTS, findReference, modeOf } from "./script.js";
import { EVENT_STREAM, frame, sendForever, sendJson } from "./wire.js";

function card(name, host) {
  return {
    name,
    description: `The ${name} specialist.`,
    url: `http://${host}/a2a`,
    version: "1.0.0",
    protocolVersion: "0.3.0",
    preferredTransport: "JSONRPC",
    capabilities: { streaming: true },
    defaultInputModes: ["text/plain"],
    defaultOutputModes: ["text/plain"],
    skills: [{ id: name, name, description: `Handles ${name} requests.`, tags: ["travel"] }],
  };
}

export const serveAgent =
  (name) =>
  ({ body, host }, response, counts) => {
    if (!body) return sendJson(response, card(name, host));
    const { id, method, params } = body;
    const refuse = (code, message) => sendJson(response, { jsonrpc: "2.0", id, error: { code, message } });
    if (method.startsWith("tasks/")) return refuse(-32001, "no such task");
    counts.agents++;
    const { contextId } = params.message;
    const ref = findReference(params.message.parts[0].text);
    const parts = [{ kind: "text", text: agentReply(name, ref) }];
    const reply = (result) => ({ jsonrpc: "2.0", id, result });
    const streamed = method === "message/stream";

    switch (name === AGENTS.at(-1) && modeOf(ref)) {
      case "agent-crashes":
        return sendJson(response, { error: "out of order" }, 500);
      case "agent-refuses":
        return refuse(-32603, "out of order");
      case "agent-hangs-up":
        return response.destroy();
      case "agent-endless": {
        response.writeHead(200, streamed ? EVENT_STREAM : { "content-type": "application/json" });
        const artifact = { artifactId: "reply", parts };
        const update = reply({ kind: "artifact-update", taskId: "endless", contextId, artifact, append: true });
        return sendForever(response, streamed ? frame(update) : " ");
      }
      default: {
        const message = reply({ kind: "message", messageId: `m${counts.agents}`, contextId, role: "agent", parts });
        if (streamed) response.writeHead(200, EVENT_STREAM).end(frame(message));
        else sendJson(response, message);
      }
    }
  };
