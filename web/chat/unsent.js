/** @import { Submission } from "../types.js" */
import { ApiError } from "../api.js";
import { h } from "../dom.js";
import { t } from "../i18n.js";
import { icon } from "../icons.js";
import { explain } from "../notices.js";

/**
 * @typedef {object} UnsentControls
 * @property {boolean} enabled
 * @property {(submission: Submission) => void} sendNow
 * @property {(submission: Submission) => void} discard
 */

/** Why a submission waits, and what becomes of it. @param {Submission} submission */
export function whyUnsent({ held, refusal }) {
  const fate = t(held === null ? "unsentGoes" : held === "answer" ? "unsentAnswer" : "unsentHeld");
  return refusal ? `${explain(new ApiError(refusal.status, refusal))} ${fate}` : fate;
}

/** @param {Submission} submission @param {UnsentControls} controls */
export function unsentNotice(submission, { enabled, sendNow, discard }) {
  const { key, held, input } = submission;
  /** @param {string} name @param {string} label @param {(submission: Submission) => void} act @param {boolean} isOn */
  const button = (name, label, act, isOn) => {
    const element = h("button", { id: `${name}/${key}`, class: "button", disabled: !isOn && "" }, label);
    // The notice may appear under the second click of a double click.
    element.addEventListener("click", ({ detail }) => detail <= 1 && act(submission));
    return element;
  };
  return h(
    "div",
    { class: "callout warn" },
    icon("clock"),
    h("p", {}, whyUnsent(submission)),
    h(
      "div",
      { class: "buttons" },
      button("send", t(held ? "sendNow" : "retry"), sendNow, enabled),
      button("discard", t("decisions" in input ? "takeBack" : "discard"), discard, true),
    ),
  );
}
