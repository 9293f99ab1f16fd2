/** @import { Info } from "../types.js" */
import { brand, logo } from "../brand.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";

const MAX_STARTERS = 4;

/** Takes one example from each skill before a second from any. @param {Info["skills"]} skills */
function startersOf(skills) {
  return skills
    .flatMap(({ name, examples }) => examples.map((example, rank) => ({ name, example, rank })))
    .sort((a, b) => a.rank - b.rank)
    .slice(0, MAX_STARTERS);
}

/** What an empty chat shows. @param {Info} info @param {(message: string) => void} say */
export function welcome(info, say) {
  const starters = startersOf(info.skills).map(({ name, example }) => {
    const skill = info.skills.length > 1 && h("span", { class: "eyebrow" }, name);
    return h("li", {}, h("button", { class: "starter", click: () => say(example) }, skill, h("span", {}, example)));
  });
  return [
    logo(52),
    h("h2", {}, t("greeting", { agent: brand.title })),
    h("p", { class: "lead" }, info.description),
    starters.length > 0 && h("ul", { class: "starters", "aria-label": t("starters") }, ...starters),
    info.offline && !brand.isForGuests && h("p", { class: "callout warn" }, icon("alert"), t("offlineNote")),
  ];
}
