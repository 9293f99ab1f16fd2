// Small pieces of a timeline. Nothing here is rendered as Markdown.
/** @import { Child } from "../../dom.js" */
import { h } from "../../dom.js";
import { revealHidden } from "../../format.js";
import { icon } from "../../icons.js";

/** Someone else's text, with its line breaks and hidden characters. @param {string} text */
export function verbatim(text) {
  return h("p", { class: "verbatim", dir: "auto" }, revealHidden(text));
}

/** @param {string} label @param {Child[]} content Without any, it is left out. */
export function labelled(label, ...content) {
  return content.some(Boolean) && h("div", { class: "labelled" }, h("p", { class: "eyebrow" }, label), ...content);
}

/** Drawn when first opened, since each request repeats the whole chat. @param {string} label @param {() => Child[]} draw */
export function folded(label, draw) {
  const details = h("details", { class: "disclosure" }, h("summary", {}, icon("chevron"), label));
  details.addEventListener("toggle", () => details.append(h("div", { class: "stack" }, ...draw())), { once: true });
  return details;
}
