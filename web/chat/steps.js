/** @import { Step } from "./turn.js" */
import { jsonBlock, oneLine } from "../actions/fields.js";
import { now } from "../api.js";
import { h, redraw } from "../dom.js";
import { duration, labelOf, structured, titleOf } from "../format.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { showMarkdown } from "../markdown.js";
import { wentWrong } from "./outcome.js";

const STATE_ICONS = /** @type {const} */ ({
  running: "spinner",
  ok: "check",
  background: "clock",
  awaiting: "shield",
  asking: "question",
  failed: "alert",
  unknown: "alert",
  denied: "alert",
  stopped: "close",
});
/** The engine's own request, when it passes a yes to the agent that asked for it. */
const PASSED_ON_YES = "Approved by the user";

/** @param {Step} step */
function elapsedOf(step) {
  return step.elapsed ?? (step.state === "running" ? Math.max(0, now() - step.startedAt) : 0);
}

/** @param {Step} step */
export function nameOf({ kind, name }) {
  return kind === "agent" ? titleOf(name) : labelOf(name);
}

/** Why a step went wrong, to be seen without opening it. @param {Step} step */
function reasonOf({ state, output }) {
  if (state === "denied" || state === "unknown") return t(`reason_${state}`);
  return state === "failed" ? output.charAt(0).toUpperCase() + output.slice(1) : "";
}

/** @param {Step[]} steps */
function overlap(steps) {
  const byStart = steps.toSorted((a, b) => a.startedAt - b.startedAt);
  return byStart.some(
    (step, index) => index > 0 && step.startedAt < byStart[index - 1].startedAt + elapsedOf(byStart[index - 1]),
  );
}

class StepRow {
  #label = h("span", { class: "step-label" });
  #bar = h("span", { class: "step-bar" });
  #time = h("span", { class: "step-time" });
  #state = h("span", { class: "step-state" });
  #detail = h("div", { class: "step-detail" });
  #partial = h("div", { class: "markdown" });
  #live = h("div", { class: "step-live", inert: "" }, this.#partial);
  #details = h(
    "details",
    {},
    h("summary", {}, this.#label, h("span", { class: "step-track" }, this.#bar), this.#time, this.#state),
    this.#detail,
  );
  #reason = h("p", { class: "step-reason" });
  #progress = h("p", { class: "step-progress", dir: "auto" });
  element = h("li", {}, this.#details, this.#live, this.#progress, this.#reason);

  /** @param {Step} step @param {number} start Of the whole timeline. @param {number} span */
  update(step, start, span) {
    const { kind, name, input, output, state } = step;
    this.element.className = `step ${kind} ${state}`;
    redraw(this.#label, [kind, name, input], () => [
      h("span", { class: "step-kind" }, icon(kind)),
      h("strong", {}, nameOf(step)),
      h("span", { class: "step-input" }, input === PASSED_ON_YES ? t("passedOnYes") : oneLine(input)),
    ]);
    redraw(this.#state, state, () => [
      icon(STATE_ICONS[state]),
      h("span", { class: "visually-hidden" }, t(`step_${state}`)),
    ]);
    this.#state.title = t(`step_${state}`);
    redraw(this.#reason, state, () => [reasonOf(step)]);
    this.#time.textContent = state === "stopped" ? "" : duration(elapsedOf(step));
    this.#bar.style.setProperty("--from", String((step.startedAt - start) / span));
    this.#bar.style.setProperty("--length", String(elapsedOf(step) / span));

    const progress = state === "running" && step.progress;
    redraw(this.#progress, progress, () => [progress]);
    this.#live.hidden = state !== "running" || !output;
    if (!this.#live.hidden) showMarkdown(this.#partial, output, "growing");

    // Results are long and seldom opened, so they are drawn on demand.
    const drawDetail = () => {
      if (this.#details.open) redraw(this.#detail, [state, input], () => detailOf(step));
    };
    this.#details.ontoggle = drawDetail;
    drawDetail();
  }
}

/** @param {Step} step */
function detailOf(step) {
  const { kind, input, output, state } = step;
  const asked = [
    h("p", { class: "eyebrow" }, t(kind === "agent" ? "request" : "arguments")),
    typeof input === "string" ? h("p", { class: "verbatim" }, input) : jsonBlock(input ?? {}),
  ];
  if (state === "running" || !output) return asked;
  const value = structured(output);
  const isProse = !value && kind === "agent" && !wentWrong(step);
  const result = value
    ? jsonBlock(value)
    : isProse
      ? h("div", { class: "markdown" })
      : h("p", { class: "verbatim" }, output);
  if (isProse) showMarkdown(result, output);
  return [...asked, h("p", { class: "eyebrow" }, t("result")), result];
}

/** The calls of one turn, on a shared time axis. */
export class StepsView {
  /** @type {StepRow[]} */
  #rows = [];
  #summary = h("summary", {});
  #list = h("ol", {});
  element = h("details", { class: "steps", open: "" }, this.#summary, this.#list);

  /** @param {Step[]} steps */
  update(steps) {
    this.element.hidden = steps.length === 0;
    if (this.element.hidden) return;
    const start = Math.min(...steps.map((step) => step.startedAt));
    const span = Math.max(1, ...steps.map((step) => step.startedAt + elapsedOf(step) - start));

    for (const surplus of this.#rows.splice(steps.length)) surplus.element.remove();
    steps.forEach((step, index) => {
      const row = (this.#rows[index] ??= new StepRow());
      if (!row.element.parentNode) this.#list.append(row.element);
      row.update(step, start, span);
    });

    /** @param {"agent" | "tool"} kind */
    const counted = (kind) => {
      const count = new Set(steps.filter((step) => step.kind === kind).map((step) => step.name)).size;
      return count > 0 && t(count === 1 ? `one_${kind}` : `many_${kind}`, { count });
    };
    const unknown = steps.filter((step) => step.state === "unknown").length;
    const failures = steps.filter(wentWrong).length - unknown;
    const who = [counted("agent"), counted("tool")].filter(Boolean).join(t("and"));
    const timed = steps.every((step) => step.elapsed !== null);
    const how = [overlap(steps) && t("inParallel"), timed && duration(span)].filter(Boolean).join(" · ");
    redraw(this.#summary, [who, how, failures, unknown], () => [
      icon("chevron"),
      h("strong", {}, who),
      failures > 0 && h("span", { class: "badge bad" }, t("failedCount", { count: failures })),
      unknown > 0 && h("span", { class: "badge warn" }, t("unansweredCount", { count: unknown })),
      h("span", { class: "note" }, how),
    ]);
  }
}
