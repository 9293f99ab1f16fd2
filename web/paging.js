/**
 * @template Item
 * @typedef {{items: Item[], next: string | null}} Page
 */

/**
 * Reads a list from its start, since any page may have changed.
 * @template Item
 * @param {number} count How many pages.
 * @param {(cursor: {after?: string}) => Promise<Page<Item>>} read
 * @returns {Promise<Page<Item>>}
 */
export async function readPages(count, read) {
  let { items, next } = await read({});
  while (next && --count > 0) {
    const page = await read({ after: next });
    [items, next] = [[...items, ...page.items], page.next];
  }
  return { items, next };
}
