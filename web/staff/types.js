// The shapes of usage and of inspected turns. Only the type checker reads this file.
/** @import { Action, Approval, CallStatus, Cause, Origin, Receipt, StoredFile } from "../types.js" */

/**
 * @typedef {{input_tokens: number, cached_tokens: number, output_tokens: number, model_calls: number,
 *   cost: number | null}} Usage
 * @typedef {Usage & {name: string}} Share
 * @typedef {"days" | "users" | "agents" | "models"} Grouping
 * @typedef {{since: string, until: string, total: Usage} & Record<Grouping, Share[]>} UsageReport
 */

/**
 * @typedef {object} Heading
 * @property {string} request_id
 * @property {string} user
 * @property {string} session
 * @property {number} number
 * @property {"message" | "decision" | "withdrawal" | Origin} kind
 * @property {string | null} message
 * @property {StoredFile[]} attachments
 * @property {"queued" | "working" | "completed" | "input-required" | "failed" | "cancelled" | "interrupted"} state
 * @property {Cause | null} cause
 * @property {string | null} response
 * @property {string} started_at
 * @property {number | null} elapsed_ms
 * @property {Usage | null} usage
 */

/**
 * @typedef {{text: string, reasoning: string | null, calls: {id: string, name: string, arguments: unknown}[],
 *   finish_reason: string | null}} ModelReply
 * @typedef {{type: "model", at: string, purpose: "converse" | "summarise" | "extract", model: string,
 *   elapsed_ms: number, request: Record<string, any> | null, reply: ModelReply | null, failure: string | null,
 *   usage: Usage}} ModelStep
 * @typedef {{type: "call", at: string, id: string, name: string | null, target: string | null, arguments: unknown,
 *   sent: Action | null, rule: string | null, cards: Approval[], status: CallStatus | null, result: string | null,
 *   elapsed_ms: number | null, turns: InspectedTurn[]}} CallStep
 * @typedef {{type: "decision", at: string, card: string, approve: boolean, by: string | null, role: string | null,
 *   reason: string | null}} DecisionStep
 * @typedef {ModelStep | CallStep | DecisionStep | {type: "recall", at: string, facts: string[]}
 *   | {type: "receipt", at: string, receipt: Receipt}} Step
 * @typedef {Heading & {agent: string, steps: Step[]}} InspectedTurn
 */

export {};
