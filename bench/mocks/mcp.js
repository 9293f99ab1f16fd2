// Stateless MCP servers with one tool each: a read, and a write.
import { HOLD, TOOL, TOP_STOCK, WRITE } from "./script.js";
import { sendJson } from "./wire.js";

const STOCKS = [TOP_STOCK, "FPT", "HPG"].map((symbol, rank) => ({
  symbol,
  price: 70 - rank,
  change_percent: 6 - rank,
}));

export const STOCK = {
  name: "stock",
  counter: "tools",
  tool: {
    name: TOOL,
    description: "The stocks that rose most today.",
    inputSchema: { type: "object", properties: { limit: { type: "integer" } } },
    annotations: { readOnlyHint: true },
  },
  output: { stocks: STOCKS },
};

export const TABLES = {
  name: "tables",
  counter: "writes",
  tool: {
    name: WRITE,
    description: "Holds a table for an hour.",
    inputSchema: {
      type: "object",
      properties: { guests: { type: "integer", minimum: 1 }, note: { type: "string" } },
      required: ["guests"],
    },
    annotations: { readOnlyHint: false },
  },
  output: { hold: HOLD },
};

export function serveMcp({ name, counter, tool, output }) {
  const results = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name, version: "1" } },
    ping: {},
    "tools/list": { tools: [tool] },
    "tools/call": { content: [{ type: "text", text: JSON.stringify(output) }], isError: false },
  };
  return ({ body }, response, counts) => {
    if (!body) return response.writeHead(405).end();
    const { id, method } = body;
    if (id === undefined) return response.writeHead(202).end();
    if (method === "tools/call") counts[counter]++;
    const outcome = results[method]
      ? { result: results[method] }
      : { error: { code: -32601, message: "No such method" } };
    sendJson(response, { jsonrpc: "2.0", id, ...outcome });
  };
}
