// A call's result is written for the model, with a marker in front. People get a state and plain words.
/** @import { Step } from "./turn.js" */

/**
 * @param {Step["kind"]} kind
 * @param {boolean} ok
 * @param {string} result
 * @returns {Pick<Step, "state" | "output">}
 */
export function outcomeOf(kind, ok, result) {
  if (!ok) {
    if (result.startsWith("DENIED_BY_POLICY")) return { state: "denied", output: "" };
    const [reason, unknown] = result.replace(/^TOOL_ERROR: (\w+ '[^']*' failed: )?/, "").split(" OUTCOME_UNKNOWN:");
    return { state: unknown ? "unknown" : "failed", output: reason };
  }
  // Only agents ask. A tool whose text begins like this is quoting something.
  const asking = kind === "agent" && /^(?:(AWAITING_APPROVAL):.*|INPUT_REQUIRED:)\s*/.exec(result);
  if (!asking) return { state: "ok", output: result };
  return { state: asking[1] ? "awaiting" : "asking", output: result.slice(asking[0].length) };
}

/** @param {Step} step */
export function wentWrong({ state }) {
  return state === "failed" || state === "unknown" || state === "denied";
}
