// Browsers may deny or fill up storage; what cannot be stored then lasts until the page closes.

const PREFIX = "concierge.";

/** @param {() => Storage} area */
function store(area) {
  /** @type {Map<string, unknown>} */
  const unstored = new Map();
  return {
    /** @param {string} name @returns {any} */
    get(name) {
      try {
        return unstored.get(name) ?? JSON.parse(area().getItem(PREFIX + name) ?? "null");
      } catch {
        return null;
      }
    },
    /** @param {string} name @param {unknown} value Null removes it. */
    set(name, value) {
      unstored.delete(name);
      try {
        if (value === null) area().removeItem(PREFIX + name);
        else area().setItem(PREFIX + name, JSON.stringify(value));
      } catch {
        if (value !== null) unstored.set(name, value);
      }
    },
    /** @param {string} start */
    names(start) {
      const names = new Set(unstored.keys());
      try {
        for (const key of Object.keys(area())) if (key.startsWith(PREFIX)) names.add(key.slice(PREFIX.length));
      } catch {
        // See the top of the file.
      }
      return [...names].filter((name) => name.startsWith(start));
    },
  };
}

export const device = store(() => localStorage);
export const tab = store(() => sessionStorage);
