// The charts are for the eye. Each has a table with the same figures.
/** @import { Share, Usage, UsageReport } from "../types.js" */
/** @import { StringName } from "../../i18n.js" */
import { h } from "../../dom.js";
import { dateText } from "../../format.js";
import { t } from "../../i18n.js";
import { count, hitRate, money, percent, shape, tokensOf } from "../figures.js";

const DAY_MS = 86_400_000;
const MOST_BARS = 10;

/**
 * @typedef {object} Measure
 * @property {(usage: Usage) => number | null} of
 * @property {(value: number | null) => string} text
 * @property {number} [full] The end of its scale, if that is fixed.
 * @property {{tint: string, label: StringName, of: (usage: Usage) => number | null}[]} parts
 */

/** @type {Record<"tokens" | "cacheHits" | "cost", Measure>} */
export const MEASURES = {
  tokens: {
    of: tokensOf,
    text: (value) => count(value ?? 0),
    parts: [
      { tint: "cached", label: "cachedInput", of: (usage) => usage.cached_tokens },
      { tint: "input", label: "otherInput", of: (usage) => usage.input_tokens - usage.cached_tokens },
      { tint: "output", label: "output", of: (usage) => usage.output_tokens },
    ],
  },
  cacheHits: { of: hitRate, text: percent, full: 1, parts: [{ tint: "cached", label: "cachedShare", of: hitRate }] },
  cost: {
    of: ({ cost }) => cost,
    text: money,
    parts: [{ tint: "input", label: "pricedCost", of: ({ cost }) => cost }],
  },
};

/** A day of the agent's calendar, which the viewer's time zone must not shift. @param {string} day */
export function dayText(day) {
  return dateText(day, { dateStyle: "medium", timeZone: "UTC" });
}

/** @param {Measure} measure */
export function legend({ parts }) {
  const keys = parts.map(({ tint, label }) => h("li", {}, h("span", { class: `tint ${tint}` }), t(label)));
  return h("ul", { class: "legend note" }, ...keys);
}

/** @param {Measure} measure @param {Share[]} shares */
function topOf(measure, shares) {
  return measure.full ?? shares.reduce((top, share) => Math.max(top, measure.of(share) ?? 0), 0);
}

/** @param {Measure} measure @param {Share} share @param {number} top */
function segments({ parts }, share, top) {
  return parts.map(({ tint, of }) => shape(`tint ${tint}`, { size: (of(share) ?? 0) / (top || 1) }));
}

/** A column for each day, at its place in the period. @param {UsageReport} report @param {Measure} measure */
export function columns({ since, until, days }, measure) {
  const placeOf = (/** @type {string} */ day) => (Date.parse(day) - Date.parse(since)) / DAY_MS;
  const [length, top] = [placeOf(until) + 1, topOf(measure, days)];
  const column = (/** @type {Share} */ day) => {
    const element = shape(
      "column",
      { from: placeOf(day.name) / length, width: 1 / length },
      ...segments(measure, day, top),
    );
    element.title = `${dayText(day.name)}: ${measure.text(measure.of(day))}`;
    return element;
  };
  return h(
    "div",
    { class: "note", "aria-hidden": "true" },
    top > 0 && h("p", {}, measure.text(top)),
    h("div", { class: "columns" }, ...days.map(column)),
    h("p", { class: "axis" }, h("span", {}, dayText(since)), length > 1 && h("span", {}, dayText(until))),
  );
}

/** The largest first. @param {Share[]} shares @param {Measure} measure @param {(name: string) => string} label */
export function bars(shares, measure, label) {
  const top = topOf(measure, shares);
  const largest = shares.toSorted((a, b) => (measure.of(b) ?? 0) - (measure.of(a) ?? 0)).slice(0, MOST_BARS);
  const rows = largest.flatMap((share) => [
    h("span", { class: "bar-name" }, label(share.name)),
    h("span", { class: "bar" }, ...segments(measure, share, top)),
    h("span", { class: "bar-value" }, measure.text(measure.of(share))),
  ]);
  const rest = shares.length - largest.length;
  return h(
    "div",
    { class: "stack", "aria-hidden": "true" },
    h("div", { class: "bars" }, ...rows),
    rest > 0 && h("p", { class: "note" }, t("moreInTable", { count: rest })),
  );
}
