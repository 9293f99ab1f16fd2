// The server renders and sanitises Markdown. All that waits is sent in one request, and one request
// runs at a time, which batches a history and throttles a stream alike.
import { json } from "./api.js";
import { h } from "./dom.js";

const PAUSE_MS = 90;
const MAX_TEXTS = 200;
/** At three bytes a character this stays under the server's default body limit. */
const MAX_CHARACTERS = 250_000;
const TIMEOUT_MS = 10_000;

/** @typedef {{text: string, isVetted: boolean}} Source */

/** @type {Map<Element, Source>} */
const waiting = new Map();
/** @type {WeakMap<Element, Source>} */
const wanted = new WeakMap();
/** @type {WeakMap<Element, string>} */
const rendered = new WeakMap();
/** @type {Promise<void> | null} */
let running = null;

/**
 * @param {Element} element
 * @param {string} text
 * @param {boolean} [isVetted] True for a finished reply, whose links the server has checked. In any
 *   other text a link may carry the user's data to a stranger, so its address is shown.
 */
export function showMarkdown(element, text, isVetted = false) {
  const shown = wanted.get(element) ?? { text: "", isVetted };
  if (shown.text === text && shown.isVetted === isVetted) return;
  wanted.set(element, { text, isVetted });
  waiting.set(element, { text, isVetted });
  running ??= Promise.resolve().then(renderWaiting);
}

/** Resolves when nothing waits to be rendered. */
export async function markdownSettled() {
  await running;
}

async function renderWaiting() {
  while (waiting.size) {
    const batch = takeBatch();
    try {
      const body = { texts: batch.map(([, { text }]) => text) };
      const { html } = await json("POST", "api/render", { body, signal: AbortSignal.timeout(TIMEOUT_MS) });
      batch.forEach(([element, source], index) => showHtml(element, source, html[index]));
    } catch {
      for (const [element, { text }] of batch) showPlain(element, text);
    }
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  }
  running = null;
}

function takeBatch() {
  const batch = [];
  let characters = 0;
  for (const entry of waiting) {
    characters += entry[1].text.length;
    if (batch.length && (batch.length === MAX_TEXTS || characters > MAX_CHARACTERS)) break;
    batch.push(entry);
    waiting.delete(entry[0]);
  }
  return batch;
}

/** @param {HTMLAnchorElement} link */
function showAddress(link) {
  if (!link.href || link.textContent === link.getAttribute("href")) return;
  link.after(" ", h("bdi", { class: "address", dir: "ltr" }, `(${link.href})`));
}

/** @param {Element} element @param {Source} source @param {string} html */
function showHtml(element, { text, isVetted }, html) {
  const template = h("template");
  template.innerHTML = html;
  for (const link of template.content.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.getAttribute("href") ?? "" });
    if (!isVetted) showAddress(link);
  }
  // What scrolls sideways must be reachable by keyboard.
  for (const code of template.content.querySelectorAll("pre")) code.tabIndex = 0;
  for (const table of template.content.querySelectorAll("table")) {
    const frame = h("div", { class: "table-frame", tabindex: "0" });
    table.replaceWith(frame);
    frame.append(table);
  }

  // Unchanged blocks stay, so that a selection survives streaming.
  const blocks = [...template.content.childNodes];
  let kept = 0;
  while (blocks[kept]?.isEqualNode(element.childNodes[kept] ?? null)) kept++;
  for (const stale of [...element.childNodes].slice(kept)) stale.remove();
  element.append(...blocks.slice(kept));
  rendered.set(element, text);
}

/** Without the server, what is new is still readable. @param {Element} element @param {string} text */
function showPlain(element, text) {
  if (!text.startsWith(rendered.get(element) ?? "")) {
    element.replaceChildren();
    rendered.delete(element);
  }
  element.querySelector(".plain")?.remove();
  element.append(h("p", { class: "plain" }, text.slice(rendered.get(element)?.length)));
  if (!waiting.has(element)) wanted.delete(element);
}
