// The operator's title, logo and colour, and whether the page is for guests.
/** @import { Info, PublicInfo } from "./types.js" */
import { accentsOf } from "./colors.js";
import { h } from "./dom.js";
import { titleOf } from "./format.js";
import { speakToGuests, t, translatePage } from "./i18n.js";

export const brand = { title: "", logo: "assets/logo.svg", isForGuests: false };

/** @param {PublicInfo} info @param {boolean} isForStaff */
export function applyBrand({ agent, page }, isForStaff) {
  document.title = brand.title = page?.title ?? titleOf(agent);
  brand.isForGuests = Boolean(page?.guest) && !isForStaff;
  if (brand.isForGuests) {
    speakToGuests();
    translatePage();
  }
  if (page?.logo) {
    brand.logo = "logo";
    document.querySelector('link[rel="icon"]')?.setAttribute("href", brand.logo);
    for (const image of document.querySelectorAll("img.logo")) image.setAttribute("src", brand.logo);
  }
  for (const [name, value] of Object.entries(page?.color ? accentsOf(page.color) : {}))
    document.documentElement.style.setProperty(name, value);
}

/** @param {number} height */
export function logo(height) {
  return h("img", { class: "logo", src: brand.logo, alt: "", height: String(height) });
}

/** What the page calls its user. @param {Info} info @param {string} user */
export function nameOf({ name, auth }, user) {
  return name || (auth === "visitor" ? t("visitor") : brand.isForGuests ? t("you") : user);
}
