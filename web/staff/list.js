import { h, redraw } from "../dom.js";

/**
 * Gives each item an element of its own and redraws only those that changed, so that focus and
 * open details survive a refresh.
 * @template {{id: string}} Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} draw
 */
export function drawList(list, items, draw) {
  const shown = new Map([...list.children].map((slot) => [slot.getAttribute("data-id"), slot]));
  const wanted = new Set(items.map(({ id }) => id));
  for (const [id, slot] of shown) if (!wanted.has(id ?? "")) slot.remove();
  items.forEach((item, index) => {
    const slot = shown.get(item.id) ?? h("div", { "data-id": item.id });
    if (list.children[index] !== slot) list.insertBefore(slot, list.children[index] ?? null);
    redraw(slot, item, () => [draw(item)]);
  });
}
