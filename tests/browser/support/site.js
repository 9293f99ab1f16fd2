import { AnyPage } from "./any-page.js";
import { ChatPage } from "./chat-page.js";
import { listen } from "./server.js";

/** It would wreck a widget that the site's styles could reach. */
const STYLES = `html { font-size: 40px; } body { font: 18px serif; background: #fff; }
  button, iframe, dialog, div, concierge-widget { display: none !important; color: red !important; }`;
const ASK_FOR_TOKEN = 'window.conciergeToken = async () => (await fetch("/token")).text();';

/**
 * The operator's own site, with a strict policy. Set `agent` to the agent's address, `written` to the
 * token in the script tag, and `token` to the one that the site gives when asked.
 */
export async function startSite() {
  const site = { agent: "", written: "", token: "" };
  const server = await listen(({ url }, response) => {
    const policy = `default-src 'none'; style-src 'self'; script-src 'self' ${site.agent}; frame-src ${site.agent};
      connect-src 'self' ${site.agent}; require-trusted-types-for 'script'`.replace(/\s+/g, " ");
    const page = `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">
      <title>Hotel</title><link rel="stylesheet" href="/site.css"><script src="/site.js"></script>
      <script src="${site.agent}/widget.js" data-token="${site.written}" async></script>
      <main><h1>Hotel</h1><a href="/rooms">Rooms</a></main>`;
    const files = {
      "/site.css": ["text/css", STYLES],
      "/site.js": ["text/javascript", ASK_FOR_TOKEN],
      "/token": ["text/plain", site.token],
    };
    const [type, body] = files[url] ?? ["text/html", page];
    response.writeHead(200, { "Content-Type": type, "Content-Security-Policy": policy }).end(body);
  });
  // Under this name it is another site than the agent, and not only another origin.
  return Object.assign(site, server, { url: server.url.replace("127.0.0.1", "localhost"), sibling: server.url });
}

/** A page of the site, and the chat in its frame. */
export class SitePage extends AnyPage {
  constructor(page) {
    super(page);
    this.launcher = this.button("Open the chat");
    this.chat = new ChatPage(page.frameLocator("iframe"));
  }
}
