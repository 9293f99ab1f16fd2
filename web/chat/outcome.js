/** @import { Approval, CallStatus } from "../types.js" */
/** @import { Step } from "./turn.js" */

/**
 * @param {{status: CallStatus, result: string, output?: string}} frame
 * @returns {Pick<Step, "state" | "output">}
 */
export function outcomeOf({ status, result, output = result }) {
  // Such a call has no result yet, and its text is for the model.
  if (status === "running") return { state: "background", output: "" };
  return { state: status === "question" ? "asking" : status, output };
}

/**
 * A call reports a wait for an answer like a wait for approval. Only its card tells them apart.
 * @param {Step} step @param {Approval[]} approvals
 */
export function pausedToAsk({ kind, name, input, state }, approvals) {
  if (state !== "awaiting") return false;
  const cards = approvals.filter(({ target, action }) =>
    kind === "agent"
      ? target === name
      : "tool" in action && action.tool === name && JSON.stringify(action.arguments) === JSON.stringify(input),
  );
  return cards.length > 0 && cards.every(({ form }) => form);
}

/** @param {Step} step */
export function wentWrong({ state }) {
  return state === "failed" || state === "unknown" || state === "denied";
}
