// The server renders and sanitises Markdown. All that waits is sent in one request, and one request
// runs at a time, which batches a history and throttles a stream alike.
//
// Of a text that still grows, only the blocks that may yet change are sent, and only within a budget.
// What has not been rendered is shown as plain text.
import { isFinal, json } from "./api.js";
import { h, unbroken } from "./dom.js";

const PAUSE_MS = 90;
const RETRY_MS = 3000;
/** Each is sent in up to two pieces, and the server takes 200. */
const MAX_TEXTS = 100;
/** At three bytes a character this stays under the server's default body limit. */
const MAX_CHARACTERS = 250_000;
const TIMEOUT_MS = 10_000;
/** While a text grows, all that is sent of it stays within this many times its length, plus the allowance. */
const BUDGET = 3;
const ALLOWANCE = 2000;

/**
 * `vetted` is a finished reply, whose links the server has checked. In any other text a link may carry
 * the user's data to a stranger, so its address is shown.
 * @typedef {"growing" | "whole" | "vetted"} Stage
 * @typedef {{characters: number, nodes: number}} Extent
 * @typedef {object} View
 * @property {Element} element
 * @property {string} text
 * @property {Stage} stage
 * @property {string} rendered The start of a text that is shown as HTML.
 * @property {Extent} closed The start of that which cannot change.
 * @property {number} spent
 * @typedef {{view: View, text: string, stage: Stage, from: Extent, pieces: string[]}} Job
 */

const NOTHING = { characters: 0, nodes: 0 };
/** @type {WeakMap<Element, View>} */
const views = new WeakMap();
/** @type {Set<View>} */
const waiting = new Set();
/** @type {Promise<void> | null} */
let running = null;

/** @param {Element} element @param {string} text @param {Stage} [stage] */
export function showMarkdown(element, text, stage = "whole") {
  const view = views.get(element) ?? { element, text: "", stage, rendered: "", closed: NOTHING, spent: 0 };
  if (view.text === text && view.stage === stage) return;
  views.set(element, Object.assign(view, { text, stage }));
  if (stage === "growing") showRest(view);
  enqueue(view);
}

/** Resolves when nothing waits to be rendered. */
export async function markdownSettled() {
  await running;
}

/** @param {View} view */
function enqueue(view) {
  waiting.add(view);
  running ??= Promise.resolve().then(renderWaiting);
}

async function renderWaiting() {
  while (waiting.size) {
    const jobs = takeJobs();
    if (jobs.length) await render(jobs);
    await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  }
  running = null;
}

/** @param {Job[]} jobs */
async function render(jobs) {
  try {
    const body = { texts: jobs.flatMap(({ pieces }) => pieces) };
    const { html } = await json("POST", "api/render", { body, signal: AbortSignal.timeout(TIMEOUT_MS) });
    for (const job of jobs) showHtml(job, html.splice(0, job.pieces.length));
  } catch (error) {
    for (const { view } of jobs) {
      if (!view.text.startsWith(view.rendered)) {
        view.element.replaceChildren();
        Object.assign(view, { rendered: "", closed: NOTHING });
      }
      if (!isFinal(error)) setTimeout(() => view.element.isConnected && enqueue(view), RETRY_MS);
    }
  }
  for (const { view } of jobs) showRest(view);
}

function takeJobs() {
  const jobs = [];
  let characters = 0;
  for (const view of waiting) {
    characters += view.text.length;
    if (jobs.length && (jobs.length === MAX_TEXTS || characters > MAX_CHARACTERS)) break;
    waiting.delete(view);
    const job = jobFor(view);
    if (job) jobs.push(job);
  }
  return jobs;
}

/** @param {View} view @returns {Job | null} Null if the text has to grow first. */
function jobFor(view) {
  const { text, stage } = view;
  if (stage !== "growing") return { view, text, stage, from: NOTHING, pieces: [text] };
  const goesOn = text.startsWith(view.rendered);
  const from = goesOn ? view.closed : NOTHING;
  const rest = text.slice(from.characters);
  const spent = (goesOn ? view.spent : 0) + rest.length;
  if (spent > BUDGET * text.length + ALLOWANCE) return null;
  view.spent = spent;
  const end = endOfClosedBlocks(rest);
  return { view, text, stage, from, pieces: [rest.slice(0, end), rest.slice(end)] };
}

/** Where the last block begins that follows a blank line, outside fenced code. @param {string} text */
function endOfClosedBlocks(text) {
  let [end, fence] = [0, ""];
  for (const { 1: marks, index } of text.matchAll(/^ *(`{3,}|~{3,})|(?<=\n\n)(?=[^\s`~])/gm)) {
    if (!fence && text.startsWith("\n\n", index - 2) && text[index] !== " ") end = index;
    if (marks) fence = !fence ? marks : marks.startsWith(fence) ? "" : fence;
  }
  return end;
}

/** @param {HTMLAnchorElement} link */
function showAddress(link) {
  if (!link.href || link.textContent === link.getAttribute("href")) return;
  link.after(" ", h("bdi", { class: "address", dir: "ltr" }, `(${link.href})`));
}

/** @param {string} html @param {Stage} stage */
function nodesOf(html, stage) {
  const template = h("template");
  template.innerHTML = html;
  const { content } = template;
  for (const parent of content.querySelectorAll(":is(p, li, td, th, strong, em):not(a *)")) {
    for (const node of [...parent.childNodes]) if (node instanceof Text) node.replaceWith(...unbroken(node.data));
  }
  for (const link of content.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer", title: link.getAttribute("href") ?? "" });
    if (stage !== "vetted") showAddress(link);
  }
  // What scrolls sideways must be reachable by keyboard.
  for (const code of content.querySelectorAll("pre")) code.tabIndex = 0;
  for (const table of content.querySelectorAll("table")) {
    const frame = h("div", { class: "table-frame", tabindex: "0" });
    table.replaceWith(frame);
    frame.append(table);
  }
  return [...content.childNodes];
}

/** @param {Job} job @param {string[]} html One for each piece. */
function showHtml({ view, text, stage, from, pieces }, html) {
  const { element } = view;
  const [closed, open = []] = html.map((piece) => nodesOf(piece, stage));
  const stops = () => /** @type {HTMLElement[]} */ ([...element.querySelectorAll("a, [tabindex]")]);
  const focused = stops().findIndex((stop) => stop === document.activeElement);
  element.querySelector(".plain")?.remove();

  // Unchanged blocks stay, so that a selection survives streaming.
  const [shown, wanted] = [[...element.childNodes].slice(from.nodes), [...closed, ...open]];
  let kept = 0;
  while (wanted[kept]?.isEqualNode(shown[kept] ?? null)) kept++;
  for (const stale of shown.slice(kept)) stale.remove();
  element.append(...wanted.slice(kept));
  stops()[focused]?.focus({ preventScroll: true });

  view.rendered = text;
  const extent = { characters: from.characters + pieces[0].length, nodes: from.nodes + closed.length };
  view.closed = stage === "growing" ? extent : NOTHING;
}

/** Adds what is not rendered yet, on the last line where it goes on from there. @param {View} view */
function showRest({ element, text, rendered }) {
  if (!text.startsWith(rendered)) return;
  element.querySelector(".plain")?.remove();
  if (text === rendered) return;
  const rest = text.slice(rendered.trimEnd().length);
  const line = element.querySelector(":scope > p:last-child, :scope > :is(ul, ol):last-child > li:last-child");
  if (line) line.append(h("span", { class: "plain" }, rest));
  else element.append(h("p", { class: "plain" }, rest.trimStart()));
}
