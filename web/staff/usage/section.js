/** @import { Grouping, UsageReport } from "../types.js" */
import { disclosure } from "../../actions/card.js";
import { json } from "../../api.js";
import { byId, h, redraw } from "../../dom.js";
import { revealHidden } from "../../format.js";
import { t } from "../../i18n.js";
import { filledIn, linkTo, readAddress, submitToAddress } from "../filters.js";
import { Loader } from "../loader.js";
import { bars, columns, dayText, legend, MEASURES } from "./charts.js";
import { table, totals } from "./table.js";

/** @type {Grouping[]} */
const GROUPINGS = ["days", "users", "agents", "models"];

/** @param {Grouping} grouping @param {string} name */
function nameIn(grouping, name) {
  if (grouping === "days") return dayText(name);
  return revealHidden(name) || t(grouping === "users" ? "erasedUsers" : "agentsElsewhere");
}

/** @param {UsageReport} report @param {Grouping} grouping */
function figuresOf(report, grouping) {
  return table(t(`by_${grouping}`), report[grouping], (name) =>
    grouping === "users" && name ? h("a", { href: linkTo("turns", { actor: name }) }, name) : nameIn(grouping, name),
  );
}

/** Tokens, cache hits and cost. */
export class UsageSection {
  name = /** @type {const} */ ("usage");
  /** @type {HTMLFormElement} */
  #form = byId("usage-filters");
  /** @type {Loader<UsageReport>} */
  #report = new Loader(() => this.draw());
  /** Outside what is redrawn for another measure, so that open tables stay open. */
  #charts = new Map(GROUPINGS.map((grouping) => [grouping, h("div")]));

  constructor() {
    submitToAddress(this.#form, this.name, () => this.open());
    byId("measures").addEventListener("change", () => this.draw());
  }

  open() {
    const query = readAddress(this.#form);
    this.#report.load(() => json("GET", "api/usage", { query }));
  }

  draw() {
    const report = this.#report.value;
    const isEmpty = !report?.days.length;
    const period = report && { since: dayText(report.since), until: dayText(report.until) };
    this.#report.drawState(byId("usage-state"), period && t(isEmpty ? "noUsage" : "period", period), isEmpty);
    byId("usage-report").hidden = isEmpty;
    if (!report || isEmpty) return;

    redraw(byId("usage-totals"), report.total, () => [totals(report.total)]);
    redraw(byId("usage-charts"), report, () =>
      [...this.#charts].map(([grouping, chart]) =>
        h(
          "div",
          { class: "chart stack" },
          h("h3", {}, t(`by_${grouping}`)),
          chart,
          disclosure(t("asTable"), figuresOf(report, grouping)),
        ),
      ),
    );
    this.#drawCharts(report);
  }

  /** @param {UsageReport} report */
  #drawCharts(report) {
    const chosen = /** @type {keyof typeof MEASURES} */ (filledIn(byId("measures")).measure);
    const measure = MEASURES[chosen];
    const isUnpriced = chosen === "cost" && report.total.cost === null;
    redraw(byId("usage-legend"), [chosen, isUnpriced], () => [
      isUnpriced ? h("p", { class: "callout neutral" }, t("noPrice")) : legend(measure),
    ]);
    for (const [grouping, chart] of this.#charts)
      redraw(chart, [report, chosen], () => [
        grouping === "days"
          ? columns(report, measure)
          : bars(report[grouping], measure, (name) => nameIn(grouping, name)),
      ]);
  }
}
