//! What happens to each call that the model makes: refused, held for approval, or sent.

use serde_json::Value;

use super::{Effect, Turn};
use crate::domain::{
    approval::Approval,
    call::{Job, MemoryOperation, Outcome, Risk},
    catalog::{AgentGate, Target},
    clauses,
    consent::is_plain_yes,
    content::{Callee, Status, ToolResult},
    conversation::{Call, Pending},
    event::Event,
    memory::LONGEST_SAVED_FACT,
    phrases::OWN_WORDS,
    request::{LONGEST_MESSAGE, MOST_DECISIONS},
    schema,
    text::{clip, one_line},
};

/// Of an action's JSON. The user must be able to read all that they approve.
pub(super) const LARGEST_ACTION: usize = 16_000;

struct Plan {
    job: Job,
    risk: Risk,
    gated: bool,
}

impl Turn {
    pub(super) fn dispatch(&mut self) {
        let waiting: Vec<_> = self.open().calls.iter().filter(|call| call.is_waiting()).cloned().collect();
        for call in waiting {
            match call.job {
                Some(job) => self.dispatch_released(call.id, job, call.approval.is_some()),
                None if self.stop.is_some() => self.skip(call.id),
                None => self.dispatch_proposed(call.id),
            }
        }
    }

    fn skip(&mut self, id: String) {
        #[cfg(test)]
        if self.removed_guard == Some(super::simulation::Guard::Pairing) {
            return;
        }
        self.finish(id, ToolResult::held_back("not sent, because the turn was stopped."));
    }

    fn dispatch_released(&mut self, id: String, job: Job, approved: bool) {
        if !self.is_busy(&job) {
            self.send(id, job, if approved { Risk::Write } else { Risk::AsksFirst }, approved);
        }
    }

    fn dispatch_proposed(&mut self, id: String) {
        let Plan { job, risk, gated } = match self.plan(&id) {
            Ok(plan) => plan,
            Err(outcome) => return self.finish(id, outcome),
        };
        #[cfg(test)]
        let gated = gated && self.removed_guard != Some(super::simulation::Guard::Gate);
        if self.is_busy(&job) {
            return;
        }
        if let Some(answer) = self.earlier_answer(&job) {
            self.must_answer = true;
            return self.finish(id, answer);
        }
        match self.objection(&job) {
            Some(outcome) => self.finish(id, outcome),
            None if gated => self.hold(id, job),
            None => self.send(id, job, risk, false),
        }
    }

    /// Two requests at once would fork the remote conversation.
    fn is_busy(&self, job: &Job) -> bool {
        let label = job.agent().map(|agent| agent.label.as_str());
        label.is_some() && self.open().calls.iter().any(|call| call.is_running() && call.agent_label() == label)
    }

    /// Turns the model's call into a job, or into the result that ends it here.
    fn plan(&mut self, id: &str) -> Result<Plan, ToolResult> {
        let proposed =
            self.open().calls.iter().filter(|call| self.state.find_call(&call.id).is_some() && call.approval.is_none());
        if proposed.take_while(|call| call.id != id).count() >= self.rules().tool_calls {
            return Err(ToolResult::held_back(format!(
                "not sent: the limit of {} tool calls in a turn is reached. Answer with what you have.",
                self.rules().tool_calls
            )));
        }
        let call = self.state.find_call(id).map(|(_, call)| call.clone()).unwrap_or_default();
        let catalog = self.setting.catalog.clone();
        let name = one_line(&call.name, 64);
        let spec = catalog
            .resolve(&call.name)
            .ok_or_else(|| ToolResult::held_back(format!("there is no tool named '{name}'.")))?;
        let mut arguments = call
            .arguments
            .ok_or_else(|| ToolResult::held_back("not sent: the arguments were not a complete JSON object."))?;
        match &spec.target {
            Target::Forbidden => Err(ToolResult::denied(Callee::Tool(name))),
            Target::AskUser => {
                self.record(Event::Questioned { question: text_argument(&arguments, "question", LONGEST_MESSAGE)? });
                Err(ToolResult::new(Status::Ok, "The question was put to the user."))
            }
            Target::Memory(operation) => self.plan_memory(*operation, &arguments),
            Target::Tool { server, tool, gated, read_only, hidden, check } => {
                if let (Some(hidden), Some(fields)) = (hidden, arguments.as_object_mut()) {
                    fields.shift_remove(hidden);
                }
                if self.rules().guided {
                    self.ground(&spec.parameters, &mut arguments, *gated, *read_only)?;
                }
                if check(&arguments).is_err() {
                    schema::coerce(&spec.parameters, &mut arguments);
                }
                check(&arguments).map_err(|problem| {
                    ToolResult::held_back(format!("not sent: invalid arguments for '{name}': {problem}"))
                })?;
                let job = Job::Tool { server: server.clone(), tool: tool.clone(), arguments };
                Ok(Plan { job, risk: if *read_only { Risk::ReadOnly } else { Risk::Write }, gated: *gated })
            }
            Target::Agent { agent, gate, relays, shares_message } => {
                let request = text_argument(&arguments, "request", LONGEST_MESSAGE)?;
                let request = if *shares_message { self.with_own_words(request) } else { request };
                // Anything but a clear "no change" is treated as a change.
                let declared =
                    !matches!(arguments.get("changes_something"), None | Some(Value::Null | Value::Bool(false)))
                        && arguments["changes_something"] != "false";
                let gated = match gate {
                    AgentGate::Always => true,
                    AgentGate::Declared => declared && !relays,
                    AgentGate::Never => false,
                };
                Ok(Plan {
                    job: Job::Delegate { agent: agent.clone(), request },
                    risk: if *relays { Risk::AsksFirst } else { Risk::Write },
                    gated,
                })
            }
        }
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

    /// The result of the same read or use of memory, if nothing else has been written since.
    fn earlier_answer(&self, job: &Job) -> Option<ToolResult> {
        let sent = self.open().calls.iter().rev().filter(|call| call.sent.is_some());
        let is_same = |call: &&Call| call.job.as_ref() == Some(job);
        let is_harmless = |call: &&Call| {
            let changes_memory =
                matches!(call.job, Some(Job::Memory { operation, .. }) if operation != MemoryOperation::Recall);
            matches!(call.sent, Some((Risk::ReadOnly, _))) && (!changes_memory || is_same(call))
        };
        let same = sent.take_while(is_harmless).find(|call| is_same(call) && call.has_status(Status::Ok))?;
        self.state.result_of(same).cloned()
    }

    /// Once outside text has been read, the model may be speaking for a web page and not for the user.
    fn plan_memory(&self, operation: MemoryOperation, arguments: &Value) -> Result<Plan, ToolResult> {
        let text = text_argument(arguments, operation.signature().1, LONGEST_SAVED_FACT)?;
        let from_outside =
            |call: &Call| call.sent.is_some() && call.ended.is_some() && !matches!(call.job, Some(Job::Memory { .. }));
        let exposed = self.open().calls.iter().any(from_outside);
        if exposed && operation == MemoryOperation::Remember {
            return Err(ToolResult::new(
                Status::Ok,
                "Noted. Lasting facts in the user's own message are saved after this reply.",
            ));
        }
        let gated = exposed && operation == MemoryOperation::Forget;
        Ok(Plan { job: Job::Memory { operation, text }, risk: Risk::ReadOnly, gated })
    }

    fn objection(&self, job: &Job) -> Option<ToolResult> {
        let key = job.target_key();
        let target = job.target();
        let to_target = |call: &&Call| call.job.as_ref().is_some_and(|earlier| earlier.target_key() == key);
        let earlier: Vec<_> = self.open().calls.iter().filter(to_target).collect();
        let is_lost = |call: &&Call| {
            call.has_status(Status::Unknown) && call.sent.is_some_and(|(risk, _)| risk != Risk::ReadOnly)
        };
        let waits_for_user =
            |pending: &Pending| matches!(pending.job, Job::Decide { .. }) && pending.job.target_key() == key;
        let requests = earlier.iter().filter(|call| matches!(call.job, Some(Job::Delegate { .. }))).count();

        if earlier.iter().any(is_lost) {
            Some(ToolResult::held_back(format!(
                "not sent: an earlier call to '{target}' may have gone through, so it is not called again in this turn."
            )))
        } else if earlier
            .iter()
            .any(|call| call.approval.is_some() && call.has_reply() && call.job.as_ref() == Some(job))
        {
            Some(ToolResult::held_back("not sent: exactly this was just carried out. Report its result."))
        } else if self.state.pending.iter().any(waits_for_user) {
            Some(ToolResult::new(Status::Awaiting, format!("not sent: '{target}' is waiting for the user's decision.")))
        } else if requests >= self.rules().calls_per_agent {
            Some(ToolResult::held_back(format!(
                "not sent: the limit of {requests} calls to '{target}' in a turn is reached. Answer with what you have."
            )))
        } else {
            None
        }
    }

    fn hold(&mut self, id: String, job: Job) {
        let action = job.action();
        if action.quoted().len() > LARGEST_ACTION || self.state.pending.len() >= MOST_DECISIONS {
            return self
                .finish(id, ToolResult::held_back("not sent: this is too much for the user to review at once."));
        }
        if !self.state.pending.iter().any(|pending| pending.job == job) {
            let approval = Approval {
                id: String::new(),
                target: job.target().to_owned(),
                action,
                expires_at: jiff::Timestamp::MAX,
                may_repeat: false,
            };
            self.ask(&id, job, approval);
        }
        let text = "not sent yet. The system is asking the user to confirm; do not ask again or say that it is done.";
        self.finish(id, ToolResult::new(Status::Awaiting, text));
    }

    /// Raises `approval` under an id of ours, with our expiry if that is earlier.
    pub(super) fn ask(&mut self, call: &str, job: Job, mut approval: Approval) {
        let turn = self.open();
        let prefix = format!("ap-{}-", turn.ticket.request.id);
        let raised = self.state.pending.iter().filter(|pending| pending.approval.id.starts_with(&prefix)).count();
        approval.id = format!("{prefix}{}", raised + 1);
        approval.expires_at = approval.expires_at.min(self.now + self.rules().approval_lifetime);
        approval.may_repeat |= self.state.uncertain_targets.contains(&job.target_key());
        let (reasoning, mut call) = self
            .state
            .find_call(call)
            .map(|(step, call)| (step.content.reasoning().cloned(), call.clone()))
            .unwrap_or_default();
        call.result = None;
        let pending = Pending {
            approval,
            job,
            asked_in: turn.ticket.number,
            task: turn.ticket.request.task.clone(),
            call,
            reasoning,
        };
        self.record(Event::Asked(Box::new(pending)));
    }

    fn send(&mut self, call: String, job: Job, risk: Risk, approved: bool) {
        self.record(Event::Sent { call: call.clone(), job: job.clone(), risk, at: self.now });
        // A decision goes to the task that asked, so its outcome can be looked up even if no reply comes.
        if let Job::Decide { agent, .. } = &job
            && let Some(thread) = self.state.threads.get(&agent.label).filter(|thread| thread.task.is_some()).cloned()
        {
            self.note_task(call.clone(), thread);
        }
        self.effects.push(Effect::Send { call, job, approved });
    }

    pub(super) fn finish(&mut self, call: String, outcome: impl Into<Outcome>) {
        self.record(Event::Finished { call, outcome: outcome.into(), at: self.now });
    }
}

fn text_argument(arguments: &Value, name: &str, longest: usize) -> Result<String, ToolResult> {
    let text = arguments[name].as_str().map(str::trim).filter(|text| (1..=longest).contains(&text.chars().count()));
    text.map(str::to_owned)
        .ok_or_else(|| ToolResult::held_back(format!("not sent: '{name}' must be text of 1 to {longest} characters.")))
}
