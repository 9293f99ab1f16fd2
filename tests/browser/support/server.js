import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

/** A loopback server on a free port. */
export async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    dropConnections: () => server.closeAllConnections(),
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

export async function bodyOf(request) {
  return JSON.parse((await text(request)) || "{}");
}

export function sendJson(response, body, status = 200) {
  response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body));
}

/** Returns a function that sends one event. */
export function startEvents(response) {
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  return (data) => response.write(`data: ${JSON.stringify(data)}\n\n`);
}

/** A promise that the test resolves with `open()`, to hold a reply at a known point. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}
