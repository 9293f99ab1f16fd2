use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::domain::{
    approval::{Action, Approval, Decision, ReceiptStatus, Review},
    call::{CallResult, Job, MemoryOperation, Reply, ReplyKind},
    catalog::{AgentGate, Catalog, Target, ToolSpec},
    content::ToolCall,
    conversation::Conversation,
    event::Event,
    ids::AgentRef,
    ledger::Line,
    markers::marked,
    memory::{Recall, needs::is_safety_need},
    model::{Fault, ModelRequest},
    profile::{AgentPolicy, BackgroundPolicy, Conduct, Profile, ServerPolicy},
    reminder::ReminderPolicy,
    report::Report,
    request::{Caller, Input, LateResult, Ticket, TurnRequest},
    rules::Rule,
    schedule,
    step::{self, Step},
    thread::Thread,
    time_tools,
    timer::{Alarm, Timer, TimerChange},
    turn::{Effect, Signal, Stop, Turn, TurnSetting},
};

/// One conversation on Friday 25 December 2026, with these on offer:
///
/// - the tools `look` (reads), `book` and `cancel` (need a yes) and `jot` (writes without one);
/// - the agents `spa` (plain) and `desk` (has the approval extension);
/// - `ask_user` and the memory tools.
pub struct Scene {
    pub profile: Profile,
    pub catalog: Catalog,
    pub caller: Caller,
    pub now: Timestamp,
    pub facts: Vec<String>,
    /// Every job that has left, in order.
    pub sent: Vec<Job>,
    /// Begun and not answered.
    pub effects: Vec<Effect>,
    pub ledger: Vec<Line>,
    /// What the ledger holds of the user's other conversations.
    pub uncertain_targets: Vec<String>,
    pub recent: Option<Vec<Action>>,
    /// As the store would hold them.
    pub timers: Vec<Timer>,
    pub other_chats: Vec<Timer>,
    journal: Vec<Event>,
    ticket: Option<Ticket>,
    turn: Option<Turn>,
}

pub fn tool(name: &str, description: &str, gated: bool, read_only: bool) -> ToolSpec {
    let check =
        |arguments: &Value| if arguments["party"].is_string() { Err("party is no integer".into()) } else { Ok(()) };
    let (server, tool) = ("tables".to_owned(), name.to_owned());
    let target = Target::Tool { server, tool, gated, read_only, hidden: Some("guest".into()), check: Arc::new(check) };
    let properties =
        json!({ "party": { "type": "integer" }, "date": { "format": "date" }, "notes": { "type": "string" } });
    ToolSpec::new(name, description, json!({ "type": "object", "properties": properties }), target)
}

pub fn agent(name: &str, description: &str, gate: AgentGate, relays: bool, shares_message: bool) -> ToolSpec {
    ToolSpec::agent(AgentRef { label: name.into(), name: name.into() }, description, gate, relays, shares_message)
}

pub fn thread() -> Thread {
    Thread { context: "context".into(), task: Some("task".into()) }
}

/// What `desk` says when it has changed nothing.
pub fn from_desk(kind: ReplyKind, text: &str) -> CallResult {
    Ok(Reply { receipts_complete: true, ..Reply::new(kind, text) })
}

pub fn remote_card() -> Approval {
    let action = Action::Tool { tool: "book".into(), arguments: json!({ "party": 2 }) };
    Approval::new("far-1", "far", action, Timestamp::MAX)
}

pub fn card_from_desk() -> CallResult {
    Ok(Reply { approvals: vec![remote_card()], thread: Some(thread()), ..from_desk(ReplyKind::Question, "")? })
}

impl Scene {
    pub fn new() -> Self {
        let mut catalog = Catalog::default();
        for spec in [
            tool("look", "Shows stock prices.", false, true),
            tool("book", "Takes a booking.", true, false),
            tool("cancel", "Drops a booking.", true, false),
            tool("jot", "Writes in the diary.", false, false),
            agent("spa", "Gives a massage.", AgentGate::Declared, false, false),
            agent("desk", "Plans a trip.", AgentGate::Declared, true, false),
            ToolSpec::ask_user(),
            ToolSpec::memory(MemoryOperation::Remember),
            ToolSpec::memory(MemoryOperation::Recall),
            ToolSpec::memory(MemoryOperation::Forget),
        ] {
            catalog.add([spec.into()]);
        }
        let policy = AgentPolicy { label: "desk".into(), ..AgentPolicy::default() };
        let tables = ServerPolicy { name: "tables".into(), ..ServerPolicy::default() };
        let profile = Profile { agents: vec![policy], servers: vec![tables], ..Profile::example() };
        let (facts, sent, effects, journal, ticket, turn) = Default::default();
        let (ledger, uncertain_targets, recent) = (Vec::new(), Vec::new(), Some(Vec::new()));
        let now = "2026-12-25T10:00:00Z".parse().unwrap();
        Self {
            profile,
            catalog,
            caller: Caller::Person,
            now,
            facts,
            sent,
            effects,
            ledger,
            uncertain_targets,
            recent,
            timers: Vec::new(),
            other_chats: Vec::new(),
            journal,
            ticket,
            turn,
        }
    }

    pub fn with(change: impl FnOnce(&mut Conduct)) -> Self {
        let mut scene = Self::new();
        change(&mut scene.profile.conduct);
        scene
    }

    /// In Paris, with `[reminders]` and `[background]`.
    pub fn keeping_time(mut self) -> Self {
        let (after, give_up, lease) = (Duration::from_secs(20), Duration::from_hours(24), Duration::from_secs(10));
        self.profile.background = Some(BackgroundPolicy { after, give_up, lease });
        self.profile.reminders = Some(ReminderPolicy::default());
        self.profile.timezone = schedule::zone("Europe/Paris").unwrap();
        self.catalog.add(time_tools::offered(&self.profile).into_iter().map(Into::into));
        self
    }

    pub fn ruled_by(rules: impl IntoIterator<Item = Rule>) -> Self {
        let mut scene = Self::new();
        scene.profile.rules =
            rules.into_iter().zip(1..).map(|(rule, number)| Arc::new(Rule { number, ..rule })).collect();
        scene
    }

    pub fn minutes_pass(&mut self, minutes: u64) -> &mut Self {
        self.now += Duration::from_secs(60 * minutes);
        self
    }

    pub fn clock_shows(&mut self, time: &str) -> &mut Self {
        self.now = schedule::instant(time, &self.profile.timezone).unwrap();
        self
    }

    /// The earliest timer that would begin a turn now.
    pub fn due(&self) -> Option<&Timer> {
        let rings = |timer: &&Timer| timer.at <= self.now && !matches!(timer.alarm, Alarm::Work(_));
        self.timers.iter().filter(rings).min_by_key(|timer| timer.at)
    }

    pub fn timer_rings(&mut self) -> &mut Self {
        let timer = self.due().expect("no timer is due").clone();
        let (request, next) = timer.ring(uuid::Uuid::nil(), self.now).unwrap();
        self.timers.retain(|other| other.id != timer.id);
        self.timers.extend(next);
        self.arrives(request.input.clone(), |ticket| {
            ticket.request = TurnRequest { id: ticket.request.id.clone(), ..request }
        })
    }

    /// The oldest running call goes to the background.
    pub fn call_outlasts(&mut self) -> &mut Self {
        let Effect::Send { call, .. } = self.effects.remove(0) else { panic!("no call runs") };
        self.signal(Signal::Outlasted { call })
    }

    pub fn result_comes(&mut self, id: &str, result: CallResult) -> &mut Self {
        self.arrives(Input::Result(Box::new(LateResult { id: id.into(), result })), |_| {})
    }

    pub fn user_says(&mut self, text: &str) -> &mut Self {
        self.arrives(Input::Message(text.into()), |_| {})
    }

    /// On every card that the last reply showed.
    pub fn user_decides(&mut self, approve: bool) -> &mut Self {
        let decisions = self.report().approvals.iter().map(|card| Decision::new(&card.id, approve)).collect();
        self.arrives(Input::Decisions(decisions), |_| {})
    }

    /// Of the first card, with a yes to the others.
    pub fn user_edits(&mut self, arguments: Value) -> &mut Self {
        let mut decisions: Vec<_> = self.report().approvals.iter().map(|card| Decision::new(&card.id, true)).collect();
        decisions[0].arguments = Some(arguments);
        self.arrives(Input::Decisions(decisions), |_| {})
    }

    /// On the first card, as mia with a reason.
    pub fn approver_decides(&mut self, role: &str, approve: bool, change: impl FnOnce(&mut Review)) -> &mut Self {
        let decision = Decision::new(&self.report().approvals[0].id, approve);
        let mut review = Review { decision, by: "mia".into(), role: role.into(), reason: Some("A regular".into()) };
        change(&mut review);
        self.arrives(Input::Review(Box::new(review)), |_| {})
    }

    pub fn arrives(&mut self, input: Input, change: impl FnOnce(&mut Ticket)) -> &mut Self {
        self.enqueue(input, change).restart(None)
    }

    /// Its turn begins at the next `restart`.
    pub fn enqueue(&mut self, input: Input, change: impl FnOnce(&mut Ticket)) -> &mut Self {
        let seen = self.ticket.as_ref().map_or(0, |ticket| ticket.number);
        let request = TurnRequest::new(input, uuid::Uuid::from_u128((seen + 1).into()), self.now);
        let mut ticket = Ticket { number: seen + 1, seen, request: TurnRequest { caller: self.caller, ..request } };
        change(&mut ticket);
        self.ticket = Some(ticket);
        self
    }

    pub fn state(&self) -> Conversation {
        let mut state = Conversation::default();
        self.journal.iter().for_each(|event| state.apply(event));
        state
    }

    /// Builds the turn from the journal alone, as a new process does.
    pub fn restart(&mut self, stop: Option<Stop>) -> &mut Self {
        let state = self.state();
        let (profile, catalog) = (self.profile.clone().into(), self.catalog.clone().into());
        let (user, uncertain_targets) = ("alice".parse().unwrap(), self.uncertain_targets.clone());
        let upcoming = self.timers.iter().filter(|timer| matches!(timer.alarm, Alarm::Reminder(_)));
        let upcoming = upcoming.chain(&self.other_chats).cloned().collect();
        let setting = TurnSetting { profile, catalog, user, uncertain_targets, upcoming };
        let turn = self.turn.insert(Turn::new(state, setting, self.now));
        turn.begin(self.ticket.clone().unwrap(), stop);
        self.effects.clear();
        self.collect()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        self.turn.as_mut().unwrap().handle(signal, self.now);
        self.collect()
    }

    /// `draft` is what the model had written so far.
    pub fn stop(&mut self, stop: Stop, draft: &str) -> &mut Self {
        self.signal(Signal::Stop { stop, draft: draft.into() })
    }

    fn collect(&mut self) -> &mut Self {
        let (events, effects) = self.turn.as_mut().unwrap().take_output();
        self.journal.extend(events);
        for line in self.turn.as_mut().unwrap().take_lines() {
            match self.ledger.iter_mut().find(|earlier| earlier.id == line.id) {
                Some(earlier) => *earlier = line.after(earlier.clone()),
                None => self.ledger.push(line),
            }
        }
        for change in self.turn.as_mut().unwrap().take_timers() {
            match change {
                TimerChange::Set(timer) => {
                    self.timers.retain(|earlier| earlier.id != timer.id);
                    self.timers.push(*timer);
                }
                TimerChange::Clear(id) | TimerChange::CancelReminder(id) => self.timers.retain(|timer| timer.id != id),
                TimerChange::Push(_) => {}
            }
        }
        for effect in effects {
            match &effect {
                Effect::Recall => {
                    let pinned = self.facts.iter().filter(|fact| is_safety_need(fact)).cloned().collect();
                    return self.signal(Signal::Recalled(Recall { facts: self.facts.clone(), pinned, is_all: true }));
                }
                Effect::CountRecent { .. } => return self.signal(Signal::Recent(self.recent.clone())),
                Effect::Send { job, .. } => self.sent.push(job.clone()),
                Effect::KeepFollowing { .. } => continue,
                _ => {}
            }
            self.effects.push(effect);
        }
        self
    }

    /// What the model is being asked.
    pub fn request(&self) -> &ModelRequest {
        let asked = self.effects.iter().find_map(|effect| match effect {
            Effect::AskModel(request) | Effect::Summarise { request, .. } => Some(request),
            _ => None,
        });
        asked.expect("the model is not being asked")
    }

    pub fn model_replies(&mut self, reply: Result<Step, Fault>) -> &mut Self {
        let reply = reply.map_err(|fault| fault.because("it was told to"));
        match self.effects.pop() {
            Some(Effect::AskModel(_)) => self.signal(Signal::Model(reply)),
            Some(Effect::Summarise { turns, .. }) => self.signal(Signal::Summarised { turns, reply }),
            other => panic!("the model is not being asked: {other:?}"),
        }
    }

    pub fn model_says(&mut self, text: &str) -> &mut Self {
        self.model_replies(Ok(Step::saying(text)))
    }

    pub fn model_calls(&mut self, name: &str, arguments: Value) -> &mut Self {
        self.model_writes_and_calls("", &[(name, arguments)])
    }

    pub fn model_asks(&mut self, agent: &str, request: &str) -> &mut Self {
        self.model_calls(agent, json!({ "request": request, "changes_something": false }))
    }

    pub fn model_writes_and_calls(&mut self, text: &str, calls: &[(&str, Value)]) -> &mut Self {
        let call = |(name, arguments): &(&str, Value)| ToolCall {
            name: (*name).into(),
            arguments: Some(arguments.clone()),
            ..ToolCall::default()
        };
        self.model_replies(Ok(Step::new(None, text, calls.iter().map(call).collect())))
    }

    /// Ends the oldest call or inquiry that is running.
    pub fn call_returns(&mut self, result: CallResult) -> &mut Self {
        let (Effect::Send { call, .. } | Effect::Inquire { call, .. }) = self.effects.remove(0) else {
            panic!("no call runs")
        };
        self.signal(Signal::Returned { call, result })
    }

    pub fn check_returns(&mut self, result: CallResult) -> &mut Self {
        let Some(Effect::Preview { call, .. }) = self.effects.pop() else { panic!("no check runs") };
        self.signal(Signal::Previewed { call, result })
    }

    pub fn call_answers(&mut self, text: &str) -> &mut Self {
        self.call_returns(Ok(Reply::answer(text)))
    }

    pub fn task_opens(&mut self) -> &mut Self {
        let Effect::Send { call, .. } = &self.effects[0] else { panic!("no call runs") };
        self.signal(Signal::TaskOpened { call: call.clone(), thread: thread() })
    }

    /// A whole turn that ends with one card for `book`.
    pub fn card_is_raised(&mut self) -> &mut Self {
        self.user_says("Please book a table").model_calls("book", json!({ "party": 2 })).model_says("Here it is.")
    }

    pub fn model_books(&mut self, party: i64) -> &mut Self {
        self.user_says("Please book a table").model_calls("book", json!({ "party": party }))
    }

    /// Whom each open card waits for.
    pub fn waits_for(&self) -> Vec<String> {
        self.report().approvals.iter().map(|card| card.awaited_role().unwrap_or("user").to_owned()).collect()
    }

    pub fn sent_parties(&self) -> Vec<Value> {
        self.sent.iter().map(|job| job.action().arguments()["party"].clone()).collect()
    }

    pub fn has_ended(&self) -> bool {
        self.journal.last().and_then(Event::report).is_some()
    }

    pub fn report(&self) -> Report {
        self.journal.last().and_then(Event::report).cloned().expect("the turn has not ended")
    }

    pub fn statuses(&self) -> Vec<ReceiptStatus> {
        self.report().receipts.iter().map(|receipt| receipt.status).collect()
    }

    /// The result that the model is reading last.
    pub fn last_result(&self) -> String {
        let mut calls = self.request().rounds.iter().flat_map(|round| step::calls(&round.steps));
        marked(calls.next_back().unwrap().result.as_ref().unwrap())
    }

    /// All of the request, for looking for words in.
    pub fn prompt(&self) -> String {
        let ModelRequest { summary, rounds, .. } = self.request();
        format!("{summary:?} {rounds:?}")
    }
}
