import { h } from "./dom.js";

/** @param {string} name @param {Blob} content */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} text @returns {Promise<boolean>} Whether the browser allowed it. */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // Plain HTTP has no clipboard API.
    const holder = document.body.appendChild(h("textarea", { class: "visually-hidden" }, text));
    holder.select();
    const copied = document.execCommand("copy");
    holder.remove();
    return copied;
  }
}
