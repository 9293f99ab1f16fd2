// The process that holds every mock, each on its own port. It reports its addresses and call counts to its parent.
import { once } from "node:events";
import { createServer } from "node:http";
import { serveAgent } from "./agent.js";
import { serveMcp, STOCK, TABLES } from "./mcp.js";
import { hold, serveModel } from "./model.js";
import { AGENTS } from "./script.js";

const counts = {
  model: 0,
  summaries: 0,
  extractions: 0,
  agents: 0,
  tools: 0,
  writes: 0,
  reminders: 0,
  lastReminderAt: 0,
  held: 0,
  lastHeldAt: 0,
};

async function listen(serve) {
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const chunks = [];
    request.on("data", (chunk) => chunks.push(chunk));
    request.on("end", () => {
      const bytes = Buffer.concat(chunks);
      const body = bytes.length ? JSON.parse(bytes) : undefined;
      serve({ body, size: bytes.length, host: request.headers.host }, response, counts);
    });
  });
  await once(server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

process.on("disconnect", () => process.exit());
process.on("message", (command) => {
  if (command !== "counts") hold(command === "hold");
  process.send(counts);
});
process.send({
  model: `${await listen(serveModel)}/v1`,
  agents: await Promise.all(AGENTS.map((name) => listen(serveAgent(name)))),
  mcp: `${await listen(serveMcp(STOCK))}/mcp`,
  tables: `${await listen(serveMcp(TABLES))}/mcp`,
});
