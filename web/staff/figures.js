// Tokens and cost, for reading.
/** @import { Usage } from "./types.js" */
import { h } from "../dom.js";
import { locale, t } from "../i18n.js";

const NO_FIGURE = "–";

/** @param {number} value */
export function count(value) {
  return value.toLocaleString(locale());
}

/** Prices name no currency. One call may cost far less than a hundredth. @param {number | null} cost */
export function money(cost) {
  if (cost === null) return NO_FIGURE;
  const digits =
    cost > 0 && cost < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return cost.toLocaleString(locale(), digits);
}

/** @param {Usage} usage */
export function tokensOf(usage) {
  return usage.input_tokens + usage.output_tokens;
}

/** @param {Usage} usage */
export function hitRate({ cached_tokens, input_tokens }) {
  return input_tokens ? cached_tokens / input_tokens : null;
}

/** @param {number | null} share */
export function percent(share) {
  return share === null ? NO_FIGURE : share.toLocaleString(locale(), { style: "percent" });
}

/** Null if nothing was counted. @param {Usage | null} usage */
export function usageLine(usage) {
  if (!usage || !tokensOf(usage)) return null;
  const [input, cached, output] = [usage.input_tokens, usage.cached_tokens, usage.output_tokens].map(count);
  const tokens = t("tokenLine", { input, cached, output });
  return usage.cost === null ? tokens : `${tokens} · ${t("costOf", { cost: money(usage.cost) })}`;
}

/**
 * A piece of a chart. The pages' policy forbids `style` attributes, so its shares are set as properties.
 * @param {string} kind @param {Record<string, number>} shares @param {Node[]} children
 */
export function shape(kind, shares, ...children) {
  const element = h("span", { class: kind }, ...children);
  for (const [name, share] of Object.entries(shares)) element.style.setProperty(`--${name}`, `${100 * share}%`);
  return element;
}
