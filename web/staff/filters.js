// A section's filters, which live in the address as `#<section>?<filters>`.

/** @param {HTMLFormElement} form */
export function filledIn(form) {
  /** @type {Record<string, string>} */
  const filters = {};
  for (const [name, value] of new FormData(form)) if (String(value).trim()) filters[name] = String(value).trim();
  return filters;
}

/** @param {string} section @param {Record<string, string>} filters */
export function linkTo(section, filters) {
  const query = String(new URLSearchParams(filters));
  return query ? `#${section}?${query}` : `#${section}`;
}

export function inAddress() {
  return new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
}

/** Sets the form from the address. @param {HTMLFormElement} form */
export function readAddress(form) {
  const given = inAddress();
  for (const control of form.elements)
    if (control instanceof HTMLInputElement || control instanceof HTMLSelectElement)
      control.value = given.get(control.name) ?? "";
  return filledIn(form);
}

/** @param {HTMLFormElement} form @param {string} section @param {() => void} reload For filters that did not change. */
export function submitToAddress(form, section, reload) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const link = linkTo(section, filledIn(form));
    if (link === location.hash) reload();
    else location.hash = link;
  });
}
