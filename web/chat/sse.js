/** @import { Frame } from "../types.js" */

/**
 * Reads server-sent events. `EventSource` would not do: it cannot send headers.
 * @param {Response} response
 * @param {() => void} onBytes Called for keep-alive comments too.
 * @returns {AsyncGenerator<{id: string | null, frame: Frame}>}
 */
export async function* readFrames(response, onBytes) {
  if (!response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream")) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unread = "";
  for (;;) {
    const { done, value } = await reader.read();
    if (done) return;
    onBytes();
    const events = (unread + value).split(/\r?\n\r?\n/);
    unread = events.pop() ?? "";
    for (const event of events) {
      const lines = event.split(/\r?\n/);
      const field = (/** @type {string} */ name) =>
        lines.filter((line) => line.startsWith(name)).map((line) => line.slice(name.length).trim());
      const data = field("data:").join("\n");
      if (data) yield { id: field("id:").at(-1) ?? null, frame: JSON.parse(data) };
    }
  }
}
