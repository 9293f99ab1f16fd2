//! Reading a call of the model's: what it would send, and whether that needs a yes before any rule has spoken.

use jiff::Timestamp;
use serde_json::Value;

use super::Turn;
use crate::domain::{
    addresses,
    call::{Job, MemoryOperation, OWN_SERVER, Risk},
    catalog::{AgentGate, Offer, Target, ToolSpec},
    clauses,
    consent::is_plain_yes,
    content::{Callee, Status, ToolCall, ToolResult, nests_within_limit},
    conversation::OpenTurn,
    event::Event,
    file::Opened,
    memory::{LONGEST_SAVED_FACT, forgetting::may_ask_to_forget, identity::mentions, needs::is_safety_need},
    phrases::OWN_WORDS,
    request::LONGEST_MESSAGE,
    schema, step,
    text::{clip, one_line},
};

pub(super) const OWN_REQUEST: &str = "not asked: that is the user's own request. Call the tool for it.";

pub(super) struct Plan {
    pub job: Job,
    pub risk: Risk,
    pub gated: bool,
    pub send_at: Option<Timestamp>,
}

impl Turn {
    /// Turns the model's call into a job, or into the result that ends it here.
    pub(super) fn plan(&mut self, id: &str) -> Result<Plan, ToolResult> {
        let proposed =
            self.open().calls.iter().filter(|call| self.state.find_call(&call.id).is_some() && !call.was_released());
        if proposed.take_while(|call| call.id != id).count() >= self.conduct().tool_calls {
            return Err(ToolResult::held_back(format!(
                "not sent: the limit of {} tool calls in a turn is reached. Answer with what you have.",
                self.conduct().tool_calls
            )));
        }
        let call = self.state.find_call(id).map(|(_, call)| call.clone()).unwrap_or_default();
        self.plan_call(call)
    }

    fn plan_call(&mut self, call: ToolCall) -> Result<Plan, ToolResult> {
        let catalog = self.setting.catalog.clone();
        let name = one_line(&call.name, 64);
        let own = ToolSpec::look_up(&call.name).filter(|_| catalog.find(&call.name).is_none());
        let spec = own
            .as_ref()
            .or_else(|| catalog.resolve(&call.name))
            .or_else(|| catalog.for_locked_tools())
            .ok_or_else(|| ToolResult::held_back(format!("there is no tool named '{name}'.")))?;
        let mut arguments = call
            .arguments
            .ok_or_else(|| ToolResult::held_back("not sent: the arguments were not a complete JSON object."))?;
        match &spec.target {
            Target::Forbidden => Err(ToolResult::denied(Callee::Tool(name))),
            Target::AskUser => {
                let question = text_argument(&arguments, "question", LONGEST_MESSAGE).map_err(unsent)?;
                if self.conduct().guided && !question.contains(['?', '？']) && mentions(&self.message(), &question) {
                    return Err(ToolResult::held_back(OWN_REQUEST));
                }
                self.record(Event::Questioned { question });
                Err(ToolResult::new(Status::Ok, "The question was put to the user."))
            }
            Target::SearchTools => Err(self.search_tools(&arguments)),
            Target::ReadResult => Err(self.read_result(&arguments)),
            Target::Memory(operation) => self.plan_memory(*operation, &arguments),
            Target::Later => self.plan_for_later(arguments),
            Target::Tool { server, tool, gated, read_only, hidden, check } => {
                if server == OWN_SERVER {
                    arguments = self.complete_arguments(tool, arguments).map_err(unsent)?;
                }
                if spec.offer == Offer::ForLockedTools {
                    arguments = serde_json::json!({});
                }
                if let (Some(hidden), Some(fields)) = (hidden, arguments.as_object_mut()) {
                    fields.shift_remove(hidden);
                }
                if self.conduct().guided {
                    self.ground(&spec.parameters, &mut arguments, *gated, *read_only)?;
                }
                if check(&arguments).is_err() {
                    schema::coerce(&spec.parameters, &mut arguments);
                }
                check(&arguments).map_err(|problem| {
                    ToolResult::held_back(format!("not sent: invalid arguments for '{name}': {problem}"))
                })?;
                let job = Job::Tool { server: server.clone(), tool: tool.clone(), arguments };
                Ok(Plan {
                    job,
                    risk: if *read_only { Risk::ReadOnly } else { Risk::Write },
                    gated: *gated,
                    send_at: None,
                })
            }
            Target::Agent { agent, gate, relays, shares_message } => {
                let request = text_argument(&arguments, "request", LONGEST_MESSAGE).map_err(unsent)?;
                let request = if *shares_message { self.with_own_words(request) } else { request };
                let request = if self.conduct().guided { self.with_needs(agent, request) } else { request };
                let files = self.files_named(&arguments["files"]).map_err(unsent)?;
                let job = Job::Delegate { agent: agent.clone(), request, files };
                // Anything but a clear "no change" is treated as a change.
                let only_asks = arguments["changes_something"] == false || arguments["changes_something"] == "false";
                let asks_first = *relays && !spec.acts_unasked;
                let gated = match gate {
                    AgentGate::Always => true,
                    AgentGate::Declared => !relays && !only_asks || !asks_first && self.is_uncertain(&job),
                    AgentGate::Never => false,
                };
                Ok(Plan { job, risk: if asks_first { Risk::AsksFirst } else { Risk::Write }, gated, send_at: None })
            }
        }
    }

    /// The card must hold the very action, so only what we would send ourselves can wait.
    fn plan_for_later(&mut self, arguments: Value) -> Result<Plan, ToolResult> {
        let send_at = Some(self.time_to_send(arguments.clone()).map_err(unsent)?);
        let name = text_argument(&arguments, "tool", 128).map_err(unsent)?;
        let why = match self.setting.catalog.resolve(&name).map(|spec| &spec.target) {
            Some(Target::Agent { relays: true, .. }) => {
                "that agent raises its own cards. Ask it now, and tell it the time."
            }
            Some(Target::Tool { read_only: true, .. }) => "that tool only reads. Set a reminder to look then.",
            Some(Target::Tool { server, .. }) if server != OWN_SERVER => "",
            Some(Target::Agent { .. } | Target::Forbidden) | None => "",
            Some(_) => "that tool cannot be called later.",
        };
        let inner = match &arguments["arguments"] {
            _ if !why.is_empty() => return Err(unsent(why.into())),
            Value::String(text) => serde_json::from_str(text).ok().filter(nests_within_limit),
            other => Some(other.clone()),
        };
        let call = ToolCall { name, arguments: inner.filter(Value::is_object), ..ToolCall::default() };
        Ok(Plan { gated: true, send_at, ..self.plan_call(call)? })
    }

    /// A model that rewrites a request can lose or garble its details.
    fn with_own_words(&self, request: String) -> String {
        let message = &*self.message();
        if request.contains(message.trim_end_matches(['.', '!'])) || is_plain_yes(message) {
            return request;
        }
        let mut rest = clauses::requests(message);
        let rest = match rest.iter().position(|part| request.starts_with(part)) {
            Some(own) if rest.len() > 1 => {
                rest.remove(own);
                rest.join("; ")
            }
            _ => message.to_owned(),
        };
        clip(&format!("{request}{OWN_WORDS}{rest}"), LONGEST_MESSAGE).to_owned()
    }

    /// Once outside text has been read, the model may be speaking for a web page and not for the user.
    fn plan_memory(&self, operation: MemoryOperation, arguments: &Value) -> Result<Plan, ToolResult> {
        let text = text_argument(arguments, operation.signature().1, LONGEST_SAVED_FACT).map_err(unsent)?;
        let exposed = self.state.has_outside_text;
        if exposed && operation == MemoryOperation::Remember {
            return Err(ToolResult::new(
                Status::Ok,
                "Noted. Lasting facts in the user's own message are saved after this reply.",
            ));
        }
        // A small model may drop an allergy in answer to "Hello".
        let is_unasked = self.conduct().guided && is_safety_need(&text) && !may_ask_to_forget(&self.message(), &text);
        let gated = operation == MemoryOperation::Forget && (exposed || is_unasked);
        let OpenTurn { recalled, recalled_all, .. } = self.open();
        if gated && *recalled_all && !recalled.iter().flatten().any(|fact| mentions(fact, &text)) {
            return Err(ToolResult::held_back("not sent: no remembered fact matches that."));
        }
        Ok(Plan { job: Job::Memory { operation, text }, risk: Risk::ReadOnly, gated, send_at: None })
    }

    pub(super) fn has_composed_address(&self, job: &Job) -> bool {
        let description = self.setting.catalog.spec_of(job).map_or("", |spec| &spec.description);
        let is_known = |address: &str| addresses::is_given(address, description) || self.was_given(address);
        self.state.has_outside_text
            && !matches!(job, Job::Memory { .. })
            && !addresses::in_arguments(&job.action().arguments()).into_iter().all(is_known)
    }

    /// By the operator, the user, an agent, a tool or a file. The engine's own results may quote the model.
    pub(super) fn was_given(&self, address: &str) -> bool {
        let exchanges = &self.state.exchanges;
        let is_outside = |call: &&ToolCall| {
            let target = self.setting.catalog.resolve(&call.name).map(|spec| &spec.target);
            matches!(target, Some(Target::Tool { .. } | Target::Agent { .. }))
        };
        let calls = exchanges.iter().flat_map(|exchange| step::calls(&exchange.steps)).filter(is_outside);
        let results = calls.filter_map(|call| call.result.as_ref()).filter(|result| result.status.went_well());
        let texts = results
            .map(|result| result.whole.as_ref().map_or_else(|| result.content.text(), |long| (*long.text).into()));
        let files = self
            .opened
            .values()
            .filter_map(|file| if let Opened::Text(long) = file { Some((*long.text).into()) } else { None });
        let sources = exchanges.iter().map(|exchange| exchange.message()).chain(texts).chain(files);
        sources.chain([self.setting.profile.prompt.as_str().into()]).any(|source| addresses::is_given(address, &source))
    }
}

pub(super) fn text_argument(arguments: &Value, name: &str, longest: usize) -> Result<String, String> {
    let text = arguments[name].as_str().map(str::trim).filter(|text| (1..=longest).contains(&text.chars().count()));
    text.map(str::to_owned).ok_or_else(|| format!("'{name}' must be text of 1 to {longest} characters."))
}

fn unsent(why: String) -> ToolResult {
    ToolResult::held_back(format!("not sent: {why}"))
}
