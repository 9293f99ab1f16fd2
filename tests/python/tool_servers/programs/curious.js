// A stdio server on the official JavaScript SDK, whose questions come at awkward times.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { EventEmitter, once } from "node:events";

const server = new McpServer({ name: "curious", version: "1" });
const desk = new EventEmitter();
const requestedSchema = { type: "object", properties: { answer: { type: "string" } }, required: ["answer"] };
const ask = (message) => server.server.elicitInput({ message, requestedSchema }).catch(() => null);

function offer(name, run) {
  const respond = async () => ({ content: [{ type: "text", text: JSON.stringify(await run()) }] });
  server.registerTool(name, { annotations: { readOnlyHint: true } }, respond);
}

async function askWhenBusy() {
  await once(desk, "busy");
  const answer = await ask("Is your passport B1234567?");
  desk.emit("free");
  return answer;
}

offer("ask_late", askWhenBusy);
offer("ask_twice", () => Promise.all([ask("Your name?"), askWhenBusy()]));
offer("keep_busy", async () => {
  if (desk.emit("busy")) await once(desk, "free");
  return "done";
});

process.stdin.on("end", () => process.exit());
await server.connect(new StdioServerTransport());
