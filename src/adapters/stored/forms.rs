//! Format 2, field by field. A rename in the domain does not compile until it is mapped here.
//!
//! A new field with a default keeps the format. Any other change of the JSON needs a new one, and a step in `upgrade`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::domain::{
    approval::*,
    call::*,
    content::*,
    conversation::*,
    event::*,
    file::*,
    form::{Form, Pause},
    ids::AgentRef,
    language::Language,
    ledger::*,
    long_text::LongText,
    model::Cause,
    notice::*,
    recording::{ModelCall, Recording},
    reminder::*,
    report::*,
    request::*,
    rules::Identity,
    spending::Spend,
    step::*,
    thread::Thread,
    timer::*,
};

/// Stores each domain type in the form that follows it.
macro_rules! stored_as {
    ($($domain:ty => $form:ident),* $(,)?) => {$(
        impl Serialize for $domain {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                $form::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $domain {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $form::deserialize(deserializer)
            }
        }
    )*};
}

stored_as! {
    Event => StoredEvent, Entry => StoredEntry, Ticket => StoredTicket, TurnRequest => StoredTurnRequest,
    Input => StoredInput, Caller => StoredCaller, Decision => StoredDecision, Content => StoredContent,
    Part => StoredPart, FileRef => StoredFileRef, ToolCall => StoredToolCall, Reasoning => StoredReasoning,
    ToolResult => StoredToolResult, Status => StoredStatus, Callee => StoredCallee, Step => StoredStep,
    Finish => StoredFinish, Generation => StoredGeneration, Usage => StoredUsage, Job => StoredJob,
    MemoryOperation => StoredMemoryOperation, AgentRef => StoredAgentRef, Risk => StoredRisk, Thread => StoredThread,
    Outcome => StoredOutcome, Action => StoredAction, Approval => StoredApproval, Pending => StoredPending,
    Receipt => StoredReceipt, ReceiptStatus => StoredReceiptStatus, Report => StoredReport,
    TurnState => StoredTurnState, Delegation => StoredDelegation, Question => StoredQuestion, Cause => StoredCause,
    Conversation => StoredConversation, Language => StoredLanguage, Exchange => StoredExchange, Said => StoredSaid,
    Sequel => StoredSequel, Ending => StoredEnding, Room => StoredRoom, OpenTurn => StoredOpenTurn,
    Call => StoredCall, Hold => StoredHold, Identity => StoredIdentity, Review => StoredReview,
    Recheck => StoredRecheck, Line => StoredLine, Stage => StoredStage, Holder => StoredHolder,
    Decided => StoredDecided, Form => StoredForm, LongText => StoredLongText, FileKind => StoredFileKind,
    Spend => StoredSpend, ModelCall => StoredModelCall, Link => StoredLink, Source => StoredSource,
    Reply => StoredReply,
    ReplyKind => StoredReplyKind,
    CallError => StoredCallError,
    Pause => StoredPause,
    LateResult => StoredLateResult,
    Suspended => StoredSuspended,
    Running => StoredRunning,
    Reminder => StoredReminder,
    Occurrence => StoredOccurrence,
    Alarm => StoredAlarm,
    Work => StoredWork,
    Notice => StoredNotice,
    News => StoredNews,
    PushTarget => StoredPushTarget,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Event", rename_all = "snake_case")]
enum StoredEvent {
    Started(Box<Ticket>),
    Recalled {
        facts: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pinned: Vec<String>,
        #[serde(default)]
        is_all: bool,
    },
    Replied(Step),
    Asked(Box<Pending>),
    Released {
        approval: String,
        call: String,
        approve: bool,
        by: Option<String>,
        role: Option<String>,
        reason: Option<String>,
    },
    Allowed {
        call: String,
        job: Job,
        approval: Box<Approval>,
        by: String,
    },
    Sent {
        call: String,
        job: Job,
        risk: Risk,
        at: Timestamp,
    },
    TaskOpened {
        call: String,
        thread: Thread,
    },
    Suspended {
        call: String,
        id: String,
        followed_until: Timestamp,
    },
    Resumed {
        id: String,
        call: String,
        job: Job,
        sent_at: Timestamp,
    },
    Finished {
        call: String,
        outcome: Outcome,
        at: Timestamp,
    },
    Settled(Receipt),
    Spent(Spend),
    Questioned {
        question: String,
    },
    Snapshot(Box<Conversation>),
    Ended(Box<Report>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Entry")]
struct StoredEntry {
    turn: u64,
    seq: u64,
    events: Vec<Event>,
    #[serde(skip)]
    lines: Vec<Line>,
    #[serde(skip)]
    recording: Recording,
    #[serde(skip)]
    timers: Vec<TimerChange>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ticket")]
struct StoredTicket {
    number: u64,
    seen: u64,
    request: TurnRequest,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TurnRequest")]
struct StoredTurnRequest {
    id: String,
    task: String,
    continues_task: bool,
    input: Input,
    caller: Caller,
    detached: bool,
    received_at: Timestamp,
    retry_key: Option<String>,
    message_id: Option<String>,
    #[serde(default)]
    via: Vec<String>,
    trace_parent: Option<String>,
    language: Option<Language>,
    #[serde(skip_serializing_if = "Option::is_none")]
    accept_language: Option<Language>,
    #[serde(skip_serializing_if = "Option::is_none")]
    keep_approvals: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    identity: Identity,
    #[serde(skip_serializing_if = "Option::is_none")]
    timezone: Option<String>,
    #[serde(skip)]
    last_seen: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Input", rename_all = "snake_case")]
enum StoredInput {
    Message(Content),
    Decisions(Vec<Decision>),
    Withdrawal,
    Review(Box<Review>),
    Recheck(Box<Recheck>),
    Reminder(Box<Occurrence>),
    Result(Box<LateResult>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Caller", rename_all = "snake_case")]
enum StoredCaller {
    Person,
    PlainAgent,
    Relay,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Decision")]
struct StoredDecision {
    id: String,
    approve: bool,
    arguments: Option<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Content")]
struct StoredContent(Vec<Part>);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Part", rename_all = "snake_case")]
enum StoredPart {
    Text(String),
    File(FileRef),
    Call(Box<ToolCall>),
    Reasoning(Reasoning),
    Link(Link),
    Data(Value),
    Source(Source),
    #[serde(skip)]
    Picture(Picture),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileRef")]
struct StoredFileRef {
    id: String,
    name: String,
    media_type: String,
    bytes: u64,
    #[serde(default)]
    kind: FileKind,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "FileKind", rename_all = "snake_case")]
enum StoredFileKind {
    Image,
    Text,
    Scan,
    Other,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Link")]
struct StoredLink {
    name: String,
    media_type: Option<String>,
    url: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Source")]
struct StoredSource {
    file: String,
    heading: Option<String>,
    page: Option<u32>,
    text: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ToolCall")]
struct StoredToolCall {
    id: String,
    name: String,
    arguments: Option<Value>,
    extra: Option<Value>,
    result: Option<ToolResult>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reasoning")]
struct StoredReasoning {
    provider: Option<String>,
    field: String,
    text: String,
    #[serde(default)]
    details: Vec<Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ToolResult")]
struct StoredToolResult {
    status: Status,
    callee: Option<Callee>,
    content: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    whole: Option<LongText>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "LongText")]
struct StoredLongText {
    id: String,
    text: Arc<str>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Status", rename_all = "snake_case")]
enum StoredStatus {
    Ok,
    Question,
    Awaiting,
    Running,
    Denied,
    Failed,
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Callee", rename_all = "snake_case")]
enum StoredCallee {
    Tool(String),
    Agent(String),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Step")]
struct StoredStep {
    content: Content,
    finish: Finish,
    generation: Option<Box<Generation>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Finish", rename_all = "snake_case")]
enum StoredFinish {
    Complete,
    Truncated,
    Stopped,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Generation")]
struct StoredGeneration {
    model: String,
    usage: Option<Usage>,
    finish_reason: Option<String>,
    started_at: Timestamp,
    elapsed_ms: u64,
    prompt_hash: String,
    tools_hash: String,
    #[serde(default, skip_serializing_if = "is_default")]
    is_blind: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Usage")]
struct StoredUsage {
    input: u64,
    cached: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    stored: u64,
    output: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Spend")]
struct StoredSpend {
    input: u64,
    cached: u64,
    output: u64,
    calls: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    cost: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ModelCall")]
struct StoredModelCall {
    purpose: String,
    model: String,
    started_at: Timestamp,
    elapsed_ms: u64,
    /// It has a column of its own.
    #[serde(skip)]
    request: String,
    reply: Option<Step>,
    failure: Option<String>,
    spend: Spend,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Job", rename_all = "snake_case")]
enum StoredJob {
    Tool {
        server: String,
        tool: String,
        arguments: Value,
    },
    Delegate {
        agent: AgentRef,
        request: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<FileRef>,
    },
    Decide {
        agent: AgentRef,
        approval: String,
        approve: bool,
        arguments: Option<Value>,
    },
    Memory {
        operation: MemoryOperation,
        text: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "MemoryOperation", rename_all = "snake_case")]
enum StoredMemoryOperation {
    Remember,
    Recall,
    Forget,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "AgentRef")]
struct StoredAgentRef {
    label: String,
    name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Risk", rename_all = "snake_case")]
enum StoredRisk {
    ReadOnly,
    AsksFirst,
    Write,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Thread")]
struct StoredThread {
    context: String,
    task: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Outcome")]
struct StoredOutcome {
    result: ToolResult,
    thread: Option<Thread>,
    #[serde(default)]
    facts: Vec<String>,
    #[serde(default)]
    receipts_complete: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Action", untagged)]
enum StoredAction {
    Tool {
        tool: String,
        arguments: Value,
    },
    Request {
        request: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<FileRef>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Approval")]
struct StoredApproval {
    id: String,
    target: String,
    action: Action,
    expires_at: Timestamp,
    #[serde(default)]
    may_repeat: bool,
    approver: Option<String>,
    #[serde(default)]
    is_confirmed: bool,
    #[serde(default)]
    editable: bool,
    note: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    form: Option<Form>,
    #[serde(skip_serializing_if = "Option::is_none")]
    send_at: Option<Timestamp>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Form")]
struct StoredForm {
    message: String,
    schema: Value,
    link: Option<String>,
    is_under_way: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pending")]
struct StoredPending {
    approval: Approval,
    job: Job,
    asked_in: u64,
    task: String,
    call: ToolCall,
    reasoning: Option<Reasoning>,
    #[serde(default)]
    hold: Hold,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Receipt")]
struct StoredReceipt {
    id: String,
    target: String,
    action: Action,
    status: ReceiptStatus,
    #[serde(default)]
    result: String,
    decided_by: Option<String>,
    decided_as: Option<String>,
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ReceiptStatus", rename_all = "snake_case")]
enum StoredReceiptStatus {
    Done,
    Answered,
    Failed,
    Declined,
    Expired,
    Unknown,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Report")]
struct StoredReport {
    state: TurnState,
    reply: String,
    notice: String,
    delegations: Vec<Delegation>,
    memories_used: Vec<String>,
    approvals: Vec<Approval>,
    receipts: Vec<Receipt>,
    at: Timestamp,
    #[serde(default)]
    truncated: bool,
    correction: Option<String>,
    #[serde(default)]
    questions: Vec<Question>,
    #[serde(default)]
    receipts_complete: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    has_other_question: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    outputs: Content,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unread: Vec<String>,
    cause: Option<Cause>,
    #[serde(default, skip_serializing_if = "is_default")]
    usage: Option<Spend>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    background: Vec<Running>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reminder: Option<Occurrence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    language: Option<Language>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "TurnState", rename_all = "kebab-case")]
enum StoredTurnState {
    Queued,
    Working,
    Completed,
    InputRequired,
    Failed,
    Cancelled,
    Interrupted,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Delegation")]
struct StoredDelegation {
    agent: String,
    ok: bool,
    elapsed_ms: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Question")]
struct StoredQuestion {
    agent: String,
    text: String,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Cause", rename_all = "snake_case")]
enum StoredCause {
    ModelBusy,
    ModelRefusedKey,
    ModelSilent,
    ModelFailed,
    OverBudget,
    Internal,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Conversation")]
struct StoredConversation {
    origin: String,
    language: Option<Language>,
    summary: Option<String>,
    exchanges: Vec<Exchange>,
    room: Option<Room>,
    pending: Vec<Pending>,
    receipts: Vec<Receipt>,
    threads: BTreeMap<String, Thread>,
    uncertain_targets: BTreeSet<String>,
    unsettled: Vec<(u64, Call)>,
    unreported_receipts: Vec<Receipt>,
    #[serde(default = "in_doubt")]
    has_outside_text: bool,
    #[serde(default)]
    has_other_question: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    just_approved: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    files: Vec<FileRef>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    background: Vec<Suspended>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timezone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_asked: Option<(u64, Caller)>,
    open: Option<OpenTurn>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Language", rename_all = "snake_case")]
enum StoredLanguage {
    English,
    Vietnamese,
    French,
    German,
    Spanish,
    Japanese,
    Korean,
    Chinese,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Exchange")]
struct StoredExchange {
    said: Said,
    at: Option<Timestamp>,
    #[serde(default)]
    sequels: Vec<Sequel>,
    #[serde(default)]
    facts: Vec<String>,
    steps: Vec<Step>,
    ending: Option<Ending>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Said", rename_all = "snake_case")]
enum StoredSaid {
    Message(Content),
    Decision { approved: bool, language: Option<Language> },
    Reminder(String),
    Nothing,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Sequel", rename_all = "snake_case")]
enum StoredSequel {
    NeverSent(Receipt),
    NowKnown(Receipt),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Ending")]
struct StoredEnding {
    state: TurnState,
    reply: String,
    is_suspect: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Room")]
struct StoredRoom {
    tokens: usize,
    until_turn: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "OpenTurn")]
struct StoredOpenTurn {
    ticket: Ticket,
    model_calls: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    spent: Spend,
    recalled: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pinned: Vec<String>,
    #[serde(default)]
    recalled_all: bool,
    memories_used: Vec<String>,
    calls: Vec<Call>,
    receipts: Vec<Receipt>,
    question: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Call")]
struct StoredCall {
    id: String,
    job: Option<Job>,
    approval: Option<Approval>,
    decided_by: Option<String>,
    #[serde(default)]
    hold: Hold,
    sent: Option<(Risk, Timestamp)>,
    thread: Option<Thread>,
    ended: Option<(Status, Timestamp)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resumes: Option<String>,
    #[serde(default)]
    receipts_complete: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Hold")]
struct StoredHold {
    address: Option<String>,
    identity: Identity,
    rule: Option<String>,
    granted: Vec<String>,
    reason: Option<String>,
    thread: Option<Thread>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ahead_of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    behind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resume: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    answer: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    is_from_plain_agent: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    approved_by: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Identity")]
struct StoredIdentity {
    roles: Vec<String>,
    claims: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Review")]
struct StoredReview {
    decision: Decision,
    by: String,
    role: String,
    reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Recheck")]
struct StoredRecheck {
    id: String,
    approval: Option<Approval>,
    receipt: Option<Receipt>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Line")]
struct StoredLine {
    id: String,
    target: String,
    target_key: String,
    action: Action,
    proposed: Option<Action>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<String>,
    message: String,
    rule: Option<String>,
    stage: Stage,
    may_repeat: bool,
    decisions: Vec<Decided>,
    result: String,
    asked_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    send_at: Option<Timestamp>,
    sent_at: Option<Timestamp>,
    updated_at: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Stage", rename_all = "snake_case")]
enum StoredStage {
    Waiting { role: Option<String>, expires_at: Timestamp, holder: Option<Holder> },
    Approved,
    Scheduled,
    Sending,
    Denied,
    Ended(ReceiptStatus),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Holder")]
struct StoredHolder {
    label: String,
    approval: String,
    thread: Thread,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Decided")]
struct StoredDecided {
    by: String,
    role: Option<String>,
    approve: bool,
    reason: Option<String>,
    at: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "LateResult")]
struct StoredLateResult {
    id: String,
    result: CallResult,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reply")]
struct StoredReply {
    content: Content,
    kind: ReplyKind,
    thread: Option<Thread>,
    approvals: Vec<Approval>,
    receipts: Vec<Receipt>,
    receipts_complete: bool,
    facts: Vec<String>,
    pause: Option<Pause>,
    usage: Option<Spend>,
    #[serde(skip)]
    files: Vec<RawFile>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ReplyKind", rename_all = "snake_case")]
enum StoredReplyKind {
    Answer,
    Question,
    Failure,
    Stopped,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "CallError", rename_all = "snake_case")]
enum StoredCallError {
    NotConnected,
    Throttled(Option<std::time::Duration>),
    Denied,
    Refused(String),
    Unknown(String),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Pause", rename_all = "snake_case")]
enum StoredPause {
    Question { form: Form, resume: String },
    SignIn { link: String },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Suspended")]
struct StoredSuspended {
    id: String,
    call: Call,
    step: Step,
    followed_until: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Running")]
struct StoredRunning {
    id: String,
    target: String,
    action: Action,
    since: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Reminder")]
struct StoredReminder {
    id: String,
    message: String,
    due: Timestamp,
    cron: Option<String>,
    timezone: String,
    identity: Identity,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Occurrence")]
struct StoredOccurrence {
    id: String,
    message: String,
    due: Timestamp,
    timezone: String,
    missed_before: Option<(usize, Timestamp)>,
    is_missed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Alarm", rename_all = "snake_case")]
enum StoredAlarm {
    Cards { first: String, task: String, caller: Caller, scheduled: Vec<Approval> },
    Reminder(Reminder),
    Work(Work),
    Webhook { to: String, notice: Notice },
    Push(PushTarget),
    Chat { request_id: String, turn: u64, part: usize },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Work")]
struct StoredWork {
    job: Job,
    thread: Option<Thread>,
    since: Timestamp,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Notice")]
struct StoredNotice {
    request_id: String,
    at: Timestamp,
    news: News,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "News", rename_all = "snake_case")]
enum StoredNews {
    Action(Box<Line>),
    Message { cause: String, text: String },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "PushTarget")]
struct StoredPushTarget {
    task: String,
    id: String,
    url: String,
    token: Option<String>,
    authorization: Option<(String, Option<String>)>,
    is_0_3: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An older snapshot does not say, so the guard holds.
fn in_doubt() -> bool {
    true
}
