/**
 * Repeats a look at the server while the page is visible. One look ends before the next begins.
 * @param {number} pause In milliseconds.
 * @param {() => Promise<unknown> | undefined} look A failed one is made up for by the next.
 */
export function poll(pause, look) {
  setTimeout(async () => {
    if (!document.hidden) await look()?.catch(() => {});
    poll(pause, look);
  }, pause);
}
