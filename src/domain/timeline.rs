//! What happened in one turn, in order, as an operator inspects it and a replay repeats it.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    approval::{Approval, Receipt},
    call::Job,
    content::ToolResult,
    event::Event,
    recording::{CONVERSING, ModelCall},
    spending::Spend,
    step::Step,
};

#[derive(Debug, Clone, Default)]
pub struct CallStory {
    pub id: String,
    /// As the model called it.
    pub name: String,
    pub arguments: Option<Value>,
    pub job: Option<Job>,
    /// The card that this call carries out or declines.
    pub answers: Option<String>,
    /// What the ledger calls it.
    pub action_id: String,
    pub rule: Option<String>,
    pub cards: Vec<Approval>,
    pub sent_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub result: Option<ToolResult>,
}

#[derive(Debug, Clone)]
pub enum Moment {
    Recalled(Vec<String>),
    Model(Box<ModelCall>),
    Call(Box<CallStory>),
    Decision { card: String, approve: bool, by: Option<String>, role: Option<String>, reason: Option<String> },
    Receipt(Box<Receipt>),
}

/// With the time of each, or else that of the one before it.
#[derive(Debug, Clone, Default)]
pub struct Timeline(pub Vec<(Timestamp, Moment)>);

pub fn action_id(request_id: &str, place: usize) -> String {
    format!("ap-{request_id}-{}", place + 1)
}

impl Timeline {
    /// With no `recorded` calls, the journal's own replies stand for them.
    pub fn of(events: impl IntoIterator<Item = Event>, recorded: Vec<ModelCall>) -> Self {
        let (mut timeline, mut now, mut request_id) = (Self::default(), Timestamp::default(), String::new());
        let is_recorded = recorded.iter().any(|call| call.purpose == CONVERSING);
        for event in events {
            match event {
                Event::Started(ticket) => (now, request_id) = (ticket.request.received_at, ticket.request.id),
                Event::Recalled { facts, .. } => timeline.0.push((now, Moment::Recalled(facts))),
                Event::Replied(step) => {
                    if let Some(generation) = &step.generation {
                        now = generation.started_at;
                    }
                    if !is_recorded {
                        timeline.0.push((now, Moment::Model(ModelCall::behind(&step, now).into())));
                    }
                    for call in step.content.calls().cloned() {
                        let action_id = action_id(&request_id, timeline.calls().count());
                        let (id, name, arguments, result) = (call.id, call.name, call.arguments, call.result);
                        let story = CallStory { id, name, arguments, result, action_id, ..CallStory::default() };
                        timeline.0.push((now, Moment::Call(story.into())));
                    }
                }
                Event::Released { approval, call, approve, by, role, reason } => {
                    timeline.0.push((now, Moment::Decision { card: approval.clone(), approve, by, role, reason }));
                    let (answers, action_id) = (Some(approval.clone()), approval);
                    let story = CallStory { id: call, answers, action_id, ..CallStory::default() };
                    timeline.0.push((now, Moment::Call(story.into())));
                }
                Event::Asked(pending) => timeline.in_call(&pending.call.id.clone(), |call| {
                    call.job.get_or_insert(pending.job);
                    call.rule = pending.hold.rule;
                    call.cards.retain(|card| card.id != pending.approval.id);
                    call.cards.push(pending.approval);
                }),
                Event::Allowed { call, by, .. } => timeline.in_call(&call, |call| call.rule = Some(by)),
                Event::Sent { call, job, at, .. } => {
                    timeline.in_call(&call, |call| (call.job, call.sent_at) = (Some(job), Some(at)))
                }
                Event::Resumed { id, call, job, sent_at } => {
                    let (job, sent_at) = (Some(job), Some(sent_at));
                    let story = CallStory { id: call, action_id: id, job, sent_at, ..CallStory::default() };
                    timeline.0.push((now, Moment::Call(story.into())));
                }
                Event::Finished { call, outcome, at } => {
                    now = at;
                    timeline.in_call(&call, |call| (call.result, call.ended_at) = (Some(outcome.result), Some(at)));
                }
                Event::Settled(receipt) => timeline.0.push((now, Moment::Receipt(receipt.into()))),
                Event::TaskOpened { .. } | Event::Suspended { .. } | Event::Questioned { .. } | Event::Spent(_) => {}
                Event::Snapshot(_) | Event::Ended(_) => {}
            }
        }
        for (at, moment) in &mut timeline.0 {
            if let Moment::Call(call) = moment {
                *at = call.sent_at.or(call.ended_at).unwrap_or(*at);
            }
        }
        timeline.0.extend(recorded.into_iter().map(|call| (call.started_at, Moment::Model(call.into()))));
        timeline.0.sort_by_key(|(at, _)| *at);
        timeline
    }

    pub fn calls(&self) -> impl Iterator<Item = &CallStory> {
        self.0.iter().filter_map(|(_, moment)| if let Moment::Call(call) = moment { Some(&**call) } else { None })
    }

    pub fn calls_mut(&mut self) -> impl Iterator<Item = &mut CallStory> {
        self.0
            .iter_mut()
            .filter_map(|(_, moment)| if let Moment::Call(call) = moment { Some(&mut **call) } else { None })
    }

    pub fn recalled(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|(_, moment)| if let Moment::Recalled(facts) = moment { &facts[..] } else { &[] })
    }

    fn in_call(&mut self, id: &str, change: impl FnOnce(&mut CallStory)) {
        self.calls_mut().find(|call| call.id == id).map(change);
    }
}

impl ModelCall {
    fn behind(step: &Step, started_at: Timestamp) -> Self {
        let mut call = Self { purpose: CONVERSING.into(), started_at, reply: Some(step.clone()), ..Self::default() };
        if let Some(generation) = &step.generation {
            (call.model, call.elapsed_ms) = (generation.model.clone(), generation.elapsed_ms);
            call.spend = Spend::of(generation.usage.unwrap_or_default(), None);
        }
        call
    }
}
