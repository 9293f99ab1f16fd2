// The shapes of docs/api.md. Only the type checker reads this file.

/**
 * @typedef {object} PublicInfo What a stranger is told.
 * @property {string} agent
 * @property {boolean} [sign_in]
 * @property {boolean} [takes_key]
 * @property {{title: string | null, color: string | null, logo: boolean, guest: boolean, visitors: boolean}} [page]
 */

/**
 * @typedef {PublicInfo & Details} Info
 * @typedef {object} Details
 * @property {string} description
 * @property {"none" | "key" | "jwt" | "session" | "visitor"} auth
 * @property {string | null} user
 * @property {string | null} name
 * @property {string} llm_model
 * @property {Cause | null} llm_error How the last call of the model went.
 * @property {boolean} offline
 * @property {boolean} bookings
 * @property {boolean} memory
 * @property {boolean} files
 * @property {boolean} reminders
 * @property {boolean} timers The server may add a turn by itself.
 * @property {number} message_chars
 * @property {{label: string, name: string | null, reachable: boolean}[]} agents
 * @property {{name: string, reachable: boolean}[]} servers
 * @property {{name: string, examples: string[]}[]} skills
 * @property {boolean} operator
 * @property {string[]} approver_roles
 * @property {number | null} ledger_days
 */

/**
 * @typedef {{user: string, session: string}} Place
 * @typedef {{id: string, title: string, updated_at: string}} Session
 * @typedef {{id: string, memory: string, source: string | null, relayed: boolean, pinned: boolean,
 *   createdAt: string, expiresAt: string | null}} Fact
 * @typedef {{strategy: string, records: Fact[], next: string | null, error?: string}} FactGroup
 * @typedef {"recalled" | "remembered" | "forgotten"} MemoryChange
 */

/**
 * @typedef {{id: string, name: string, media_type: string, bytes: number}} StoredFile
 * @typedef {StoredFile & {note?: string}} Uploaded
 * @typedef {{name: string, media_type: string, url: string}} LinkedFile
 * @typedef {{file: string, heading?: string, page?: number, text: string}} Source
 */

/**
 * @typedef {{tool: string, arguments: unknown} | {request: string, files?: StoredFile[]}} Action
 * @typedef {{id: string, target: string, action: Action, expires_at: string, may_repeat?: boolean,
 *   waiting_for?: string, approver?: string, editable?: boolean, note?: string, summary?: string,
 *   form?: Form, send_at?: string}} Approval
 * @typedef {"done" | "answered" | "failed" | "declined" | "expired" | "unknown"} ReceiptStatus
 * @typedef {{id: string, target: string, action: Action, status: ReceiptStatus, result: string | null,
 *   decided_by?: string, decided_as?: string, reason?: string, summary?: string}} Receipt
 * @typedef {{id: string, approve: boolean, arguments?: unknown}} Decision
 * @typedef {{message: string, attachments?: StoredFile[]}} Message
 * @typedef {Message | {decisions: Decision[]}} Input
 */

/**
 * @typedef {{id: string, session: string, message: string, at: string, cron: string | null, timezone: string}} Reminder
 * @typedef {{id: string, message: string, due_at: string, missed: boolean, missed_before: number}} Occurrence
 * @typedef {{id: string, target: string, action: Action, since: string}} Work A call in the background.
 * @typedef {"review" | "recheck" | "reminder" | "result"} Origin What began a turn, if its user did not.
 */

/**
 * A tool's question to the user, or a link to sign in at.
 * @typedef {object} Form
 * @property {string} message
 * @property {{properties?: Record<string, FieldSchema | null>, required?: string[]}} [schema]
 * @property {string} [url] To open before answering.
 * @property {boolean} [under_way] A write has reached its server, and waits for the answer.
 */

/**
 * @typedef {{enum?: string[], enumNames?: string[], oneOf?: unknown[], anyOf?: unknown[]}} Choices
 * @typedef {Choices & {type?: string, title?: string, description?: string, default?: unknown, format?: string,
 *   minLength?: number, maxLength?: number, minimum?: number, maximum?: number, items?: Choices,
 *   minItems?: number, maxItems?: number}} FieldSchema
 */

/**
 * An input that the server has not confirmed, as the browser stores it.
 * @typedef {object} Submission
 * @property {string} key Its idempotency key.
 * @property {Input} input
 * @property {Place} place
 * @property {number} at
 * @property {"answer" | "stopped" | "paused" | null} held Why only the user may send it: it could answer a card,
 *   the user pressed Stop, or it did not go for another reason that waiting will not mend.
 * @property {string | null} [after] The chat's newest turn before it was first tried. Absent if that is not known.
 * @property {{status: number, error: string, cause?: Cause}} [refusal] Of the last attempt.
 */

/**
 * @typedef {{agent: string, text: string}} Question
 * @typedef {{request_id: string, response: string, reply: string, approvals: Approval[], receipts: Receipt[],
 *   truncated?: boolean, correction?: string, questions?: Question[], unread?: string[],
 *   files?: (StoredFile | LinkedFile)[], data?: unknown[], sources?: Source[], background?: Work[],
 *   reminder?: Occurrence}} Reply
 * @typedef {"model_busy" | "model_refused_key" | "model_silent" | "model_failed" | "over_budget" | "internal"} Cause
 * @typedef {"ok" | "question" | "awaiting" | "running" | "denied" | "failed" | "unknown"} CallStatus
 * @typedef {"failed" | "cancelled" | "interrupted" | "unavailable"} Failure
 * @typedef {{type: "turn", request_id: string}
 *   | {type: "token", text: string, model_busy_seconds?: number}
 *   | {type: "reset" | "pause"}
 *   | {type: "delegate", call: string, agent: string, request: string, at: number}
 *   | {type: "delegate_text", call: string, text: string, append: boolean}
 *   | {type: "tool", call: string, name: string, arguments: unknown, at: number}
 *   | {type: "tool_progress", call: string, text: string}
 *   | {type: "delegate_done" | "tool_done", call: string, status: CallStatus, elapsed_ms: number, result: string,
 *      output?: string}
 *   | {type: "memory", change: MemoryChange, facts: string[]}
 *   | {type: "done"} & Reply
 *   | {type: "error", request_id: string, state: Failure, receipts?: Receipt[], cause?: Cause,
 *      reply?: string, correction?: string}} Frame
 */

/**
 * @typedef {object} StoredTurn
 * @property {string} request_id
 * @property {number} number
 * @property {Origin} [cause]
 * @property {string} created_at
 * @property {string | null} message
 * @property {StoredFile[]} [attachments]
 * @property {Decision[] | null} decisions
 * @property {Frame[]} events
 */

/**
 * @typedef {"waiting" | "approved" | "scheduled" | "sending" | "denied" | ReceiptStatus} LedgerStatus
 * @typedef {object} LedgerEntry
 * @property {string} id
 * @property {string | null} user Null once erased.
 * @property {string | null} session
 * @property {string} target
 * @property {Action} action
 * @property {string} [summary]
 * @property {Action} [proposed] What it was before an edit.
 * @property {string} message
 * @property {string | null} rule
 * @property {LedgerStatus} status
 * @property {string | null} waiting_for
 * @property {string | null} expires_at
 * @property {string} [send_at]
 * @property {boolean} may_repeat
 * @property {string} asked_at
 * @property {string | null} decided_by
 * @property {{by: string | null, role: string | null, approve: boolean, reason: string | null, at: string}[]} decisions
 * @property {string} result
 * @property {boolean} [may_decide] Only in the list of approvals.
 */

export {};
