// The chat's side of the widget. widget.js is the site's.
import { isComposing } from "./dom.js";

const ANSWER_MS = 15_000;

export const isWidget = parent !== window && new URLSearchParams(location.search).has("widget");

/** The server lets only listed origins frame this page, so the parent is one of them. @type {Promise<MessagePort>} */
const site = new Promise((connected) => {
  addEventListener("message", ({ source, data, ports }) => {
    if (isWidget && source === parent && data === "concierge" && ports[0]) connected(ports[0]);
  });
});

/** @param {boolean} isRefused The last one was. @returns {Promise<string>} Empty if the site has no user. */
export async function siteToken(isRefused) {
  const { port1, port2 } = new MessageChannel();
  (await site).postMessage({ type: "token", isRefused }, [port2]);
  return new Promise((resolve, reject) => {
    const fail = () => reject(new Error("The site gave no token."));
    port1.onmessage = ({ data }) => (typeof data === "string" ? resolve(data) : fail());
    setTimeout(fail, ANSWER_MS);
  });
}

/** The site's Back button is not for moving between chats. @param {string} hash */
export function goTo(hash) {
  if (isWidget) location.replace(hash);
  else location.assign(hash);
}

/** @param {KeyboardEvent} event */
async function closeOnEscape(event) {
  const hasOtherUse = isComposing(event) || document.querySelector("dialog[open], .panel.open, #stop:not([hidden])");
  if (event.key === "Escape" && !hasOtherUse) (await site).postMessage({ type: "close" });
}

if (isWidget) {
  addEventListener("keydown", closeOnEscape, { capture: true });
  addEventListener("click", (event) => {
    const hash = event.target instanceof Element && event.target.closest('a[href^="#"]')?.getAttribute("href");
    if (!hash) return;
    event.preventDefault();
    goTo(hash);
  });
}
