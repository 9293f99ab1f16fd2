import { request as forward } from "node:http";
import { pipeline } from "node:stream";
import { listen } from "./server.js";

/**
 * A reverse proxy between the browser and the binary, to break or reshape the connection.
 * `streams` is what happens to event streams: they "pass", or the binary gets the request and the
 * browser gets "502" or nothing at all ("buffer").
 */
export async function startNetwork(target, { prefix = "", headers = {} } = {}) {
  const network = { target, up: true, streams: "pass", requests: [] };
  const server = await listen((request, response) => {
    if (!network.up) return response.destroy();
    if (!request.url.startsWith(`${prefix}/`)) return response.writeHead(404).end();
    const path = request.url.slice(prefix.length);
    network.requests.push({ path, headers: request.headers });
    const options = { path, method: request.method, headers: { ...request.headers, ...headers }, agent: false };
    const upstream = forward(network.target, options, (reply) => {
      if (network.streams !== "pass" && reply.headers["content-type"]?.startsWith("text/event-stream")) {
        if (network.streams === "502") response.writeHead(502).end("Bad gateway");
        return;
      }
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      pipeline(reply, response, () => {});
    });
    upstream.on("error", () => response.destroy());
    response.on("close", () => upstream.destroy());
    request.pipe(upstream);
  });
  return Object.assign(network, server, {
    url: `${server.url}${prefix}`,
    cut() {
      network.up = false;
      server.dropConnections();
    },
  });
}
