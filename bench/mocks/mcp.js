// A stateless MCP server with one read-only tool.
import { TOOL, TOP_STOCK } from "./script.js";
import { sendJson } from "./wire.js";

const STOCKS = [TOP_STOCK, "FPT", "HPG"].map((symbol, rank) => ({
  symbol,
  price: 70 - rank,
  change_percent: 6 - rank,
}));

const RESULTS = {
  initialize: {
    protocolVersion: "2025-06-18",
    capabilities: { tools: {} },
    serverInfo: { name: "stock", version: "1" },
  },
  ping: {},
  "tools/list": {
    tools: [
      {
        name: TOOL,
        description: "The stocks that rose most today.",
        inputSchema: { type: "object", properties: { limit: { type: "integer" } } },
        annotations: { readOnlyHint: true },
      },
    ],
  },
  "tools/call": { content: [{ type: "text", text: JSON.stringify({ stocks: STOCKS }) }], isError: false },
};

export function serveMcp({ body }, response, counts) {
  if (!body) return response.writeHead(405).end();
  const { id, method } = body;
  if (id === undefined) return response.writeHead(202).end();
  if (method === "tools/call") counts.tools++;
  const outcome = RESULTS[method]
    ? { result: RESULTS[method] }
    : { error: { code: -32601, message: "No such method" } };
  sendJson(response, { jsonrpc: "2.0", id, ...outcome });
}
