// HTTP plumbing shared by the mocks.

export const EVENT_STREAM = { "content-type": "text/event-stream" };

export const frame = (value) => `data: ${JSON.stringify(value)}\n\n`;

export function sendJson(response, value, status = 200) {
  const body = JSON.stringify(value);
  response.writeHead(status, { "content-type": "application/json", "content-length": Buffer.byteLength(body) });
  response.end(body);
}

/** Writes `piece` over and over, as fast as the reader takes it, until the reader hangs up. */
export function sendForever(response, piece) {
  const block = Buffer.from(piece.repeat(Math.ceil(65536 / piece.length)));
  const next = (error) => {
    if (!error && !response.destroyed) response.write(block, (failure) => setImmediate(next, failure));
  };
  next();
}
