/** @import { CallStatus } from "../types.js" */
/** @import { Step } from "./turn.js" */

/**
 * @param {{status: CallStatus, result: string, output?: string}} frame
 * @returns {Pick<Step, "state" | "output">}
 */
export function outcomeOf({ status, result, output = result }) {
  return { state: status === "question" ? "asking" : status, output };
}

/** @param {Step} step */
export function wentWrong({ state }) {
  return state === "failed" || state === "unknown" || state === "denied";
}
