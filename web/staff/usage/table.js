/** @import { Share, Usage } from "../types.js" */
/** @import { StringName } from "../../i18n.js" */
import { h } from "../../dom.js";
import { t } from "../../i18n.js";
import { count, hitRate, money, percent } from "../figures.js";

/** @type {[StringName, (usage: Usage) => string][]} */
const FIGURES = [
  ["input", (usage) => count(usage.input_tokens)],
  ["cachedInput", (usage) => count(usage.cached_tokens)],
  ["cacheHits", (usage) => percent(hitRate(usage))],
  ["output", (usage) => count(usage.output_tokens)],
  ["modelCalls", (usage) => count(usage.model_calls)],
  ["cost", (usage) => money(usage.cost)],
];

/** @param {Usage} total */
export function totals(total) {
  const tiles = FIGURES.map(([name, text]) =>
    h("div", {}, h("dt", { class: "note" }, t(name)), h("dd", {}, text(total))),
  );
  return h("dl", { class: "totals" }, ...tiles);
}

/** @param {string} title @param {Share[]} shares @param {(name: string) => Node | string} label */
export function table(title, shares, label) {
  const heads = [title, ...FIGURES.map(([name]) => t(name))].map((text) => h("th", { scope: "col" }, text));
  const row = (/** @type {Share} */ share) =>
    h("tr", {}, h("th", { scope: "row" }, label(share.name)), ...FIGURES.map(([, text]) => h("td", {}, text(share))));
  return h(
    "div",
    { class: "figures", role: "group", tabindex: "0", "aria-label": title },
    h("table", { "aria-label": title }, h("thead", {}, h("tr", {}, ...heads)), h("tbody", {}, ...shares.map(row))),
  );
}
