// Browsers may deny or fill up storage; the page then works without remembering.

/** @param {() => Storage} area */
function store(area) {
  return {
    /** @param {string} name @returns {any} */
    get(name) {
      try {
        return JSON.parse(area().getItem(`concierge.${name}`) ?? "null");
      } catch {
        return null;
      }
    },
    /** @param {string} name @param {unknown} value Null removes it. */
    set(name, value) {
      try {
        if (value === null) area().removeItem(`concierge.${name}`);
        else area().setItem(`concierge.${name}`, JSON.stringify(value));
      } catch {
        // See the top of the file.
      }
    },
  };
}

export const preferences = store(() => localStorage);
export const tab = store(() => sessionStorage);
