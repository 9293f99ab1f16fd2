//! A stored conversation as a scenario, with its results as mocks.

use std::collections::{HashMap, HashSet};

use super::{
    super::eval::{Choice, Exchange, Scenario, statuses},
    Story,
    comparing::Run,
};
use crate::{
    adapters::mocks::{Ending, Json, Mock, MockAgent, MockCard, MockTool, Offered, Offers},
    domain::{
        approval::{Action, Approval, Decision, ReceiptStatus},
        call::Job,
        content::{Callee, Status},
        profile::{Profile, is_named},
        request::Input,
        text::one_line,
        timeline::CallStory,
    },
};

impl Story {
    fn calls(&self) -> impl Iterator<Item = &CallStory> {
        self.turns.iter().flat_map(|turn| turn.timeline.calls())
    }

    fn card(&self, id: &str) -> Option<&Approval> {
        self.calls().flat_map(|call| &call.cards).filter(|card| card.id == id).last()
    }
}

/// The latest listings, and what they lack of the calls in `stories`, for the agents and servers of `profile`.
pub fn offers(listings: HashMap<String, Offered>, stories: &[Story], profile: &Profile) -> Offers {
    let mut offers = Offers::default();
    for (source, offered) in listings {
        match offered {
            Offered::Agent(agent) => drop(offers.agents.insert_sorted(source, agent)),
            Offered::Tools(tools) => drop(offers.tools.insert_sorted(source, tools)),
        }
    }
    let calls = || stories.iter().flat_map(Story::calls);
    for job in calls().filter_map(|call| call.job.as_ref()) {
        let had_cards = || {
            calls().any(|call| call.job.as_ref().is_some_and(|own| own.name() == job.name()) && !call.cards.is_empty())
        };
        let name = job.name().to_owned();
        match job {
            Job::Tool { server, .. } => {
                let tools = offers.tools.entry(server.clone()).or_default();
                if tools.iter().all(|tool| tool.name != name) {
                    tools.push(MockTool { name, read_only: !had_cards(), ..MockTool::default() });
                }
            }
            Job::Delegate { agent, .. } => {
                let relayed =
                    || calls().any(|call| matches!(&call.job, Some(Job::Decide { agent: own, .. }) if own == agent));
                offers.agents.entry(agent.label.clone()).or_insert_with(|| MockAgent {
                    name,
                    asks_first: relayed(),
                    ..MockAgent::default()
                });
            }
            Job::Decide { .. } | Job::Memory { .. } => {}
        }
    }
    offers.agents.retain(|label, _| profile.agents.iter().any(|agent| agent.label == *label));
    offers.tools.retain(|name, _| profile.servers.iter().any(|server| server.name == *name));
    offers
}

pub fn scenario(story: &Story, offers: &Offers, profile: &Profile) -> Scenario {
    let (mut known, first) = (HashSet::new(), &story.turns[0].ticket.request);
    let exchange = |turn: &Run| {
        let request = &turn.ticket.request;
        let recalled =
            turn.timeline.recalled().filter(|fact| profile.memory.is_some() && known.insert((*fact).clone()));
        Exchange {
            at: Some(request.received_at),
            message: request.input.text().unwrap_or_default().into(),
            decisions: choices(story, &request.input),
            memories: recalled.cloned().collect(),
            mocks: turn
                .timeline
                .calls()
                .flat_map(|call| result_mock(story, call).into_iter().chain(check_mock(call, profile)))
                .collect(),
            original: Some(request.clone()),
            ..Exchange::default()
        }
    };
    // A check that was never recorded passes, and gives its card no summary.
    let listed = || offers.tools.values().flatten();
    let checks = profile.servers.iter().flat_map(|server| &server.checks).map(|(_, check)| check);
    let checks = checks.filter(|check| listed().any(|tool| is_named(check, &tool.name)));
    Scenario {
        name: one_line(&first.input.text().unwrap_or_default(), 80),
        roles: first.identity.roles.clone(),
        claims: Some(first.identity.claims.clone())
            .filter(|claims| !claims.is_empty())
            .map(|claims| Json(claims.into())),
        turns: story.turns.iter().map(exchange).collect(),
        mocks: checks.map(|check| Mock { call: check.clone(), ..Mock::default() }).collect(),
        tools: offers.tools.clone(),
        agents: offers.agents.clone(),
        ..Scenario::default()
    }
}

fn choices(story: &Story, input: &Input) -> Vec<Choice> {
    let choice = |decision: &Decision, role| Choice {
        approve: decision.approve,
        card: Some(story.card(&decision.id).map_or(&*decision.id, Approval::name).to_owned()),
        original: story.card(&decision.id).map(|card| card.action.clone()),
        arguments: decision.arguments.clone().map(Json),
        role,
    };
    match input {
        Input::Review(review) => vec![choice(&review.decision, Some(review.role.clone()))],
        _ => input.decisions().iter().map(|decision| choice(decision, None)).collect(),
    }
}

fn result_mock(story: &Story, call: &CallStory) -> Option<Mock> {
    let (job, result) = (call.job.as_ref().filter(|_| call.sent_at.is_some())?, call.result.as_ref()?);
    let (arguments, cards) = match job {
        Job::Tool { arguments, .. } if result.status != Status::Awaiting => (Some(Json(arguments.clone())), Vec::new()),
        Job::Delegate { .. } => (None, call.cards.iter().map(|card| card_mock(story, card)).collect()),
        Job::Tool { .. } | Job::Decide { .. } | Job::Memory { .. } => return None,
    };
    let status = match result.status {
        Status::Ok | Status::Awaiting => Ending::Ok,
        Status::Running => return None,
        Status::Question => Ending::Question,
        Status::Denied => Ending::Denied,
        Status::Failed => Ending::Failed,
        Status::Unknown => Ending::Unknown,
    };
    let result = result.whole.as_ref().map_or_else(|| result.content.text().into(), |long| long.text.to_string());
    Some(Mock { call: job.name().into(), arguments, result, status, cards })
}

fn card_mock(story: &Story, card: &Approval) -> MockCard {
    let receipts = story.turns.iter().flat_map(|turn| &turn.report.receipts);
    let receipt = receipts
        .rev()
        .find(|receipt| receipt.id == card.id && receipt.is_news() && receipt.status != ReceiptStatus::Declined);
    MockCard {
        tool: matches!(card.action, Action::Tool { .. }).then(|| card.name().into()),
        arguments: Json(card.action.arguments()),
        result: receipt.map(|receipt| receipt.result.clone()),
        reply: story
            .calls()
            .filter(|call| receipt.is_some() && call.answers.as_ref() == Some(&card.id))
            .filter_map(|call| Some(call.result.as_ref()?.content.text().into()))
            .last(),
        status: match receipt.map(|receipt| receipt.status) {
            Some(ReceiptStatus::Answered) => Ending::Question,
            Some(ReceiptStatus::Failed) => Ending::Failed,
            Some(ReceiptStatus::Unknown) => Ending::Unknown,
            _ => Ending::Ok,
        },
    }
}

/// The journal holds a check's answer only as a card's summary, or as the refusal of a call that was never sent.
fn check_mock(call: &CallStory, profile: &Profile) -> Option<Mock> {
    let (tool, arguments, result, status) = match (&call.job, call.result.as_ref()?) {
        (Some(Job::Tool { tool, arguments, .. }), _) => {
            (tool, arguments, call.cards.first()?.summary.clone()?, Ending::Ok)
        }
        (None, result) if result.status == Status::Failed => {
            let Some(Callee::Tool(tool)) = &result.callee else { return None };
            (tool, call.arguments.as_ref()?, result.content.text().into(), Ending::Failed)
        }
        _ => return None,
    };
    let check = profile.servers.iter().find_map(|server| server.check_for(tool))?;
    Some(Mock { call: check.into(), arguments: Some(Json(arguments.clone())), result, status, cards: Vec::new() })
}

/// The scenario, expecting the calls, cards and receipts of `runs`. A turn that could not be played is left out.
pub fn expecting(mut scenario: Scenario, runs: &[Option<Run>]) -> Scenario {
    let turns = std::mem::take(&mut scenario.turns).into_iter().zip(runs);
    for (mut exchange, run) in turns.filter_map(|(exchange, run)| Some((exchange, run.as_ref()?))) {
        let called = run
            .calls()
            .into_iter()
            .filter(|call| call.job.as_ref().is_some_and(|job| !matches!(job, Job::Memory { .. })));
        exchange.calls = called.map(|call| call.name.clone()).collect::<indexmap::IndexSet<_>>().into_iter().collect();
        exchange.approvals = Some(run.report.approvals.len());
        let of_tools = run.report.approvals.iter().filter(|card| matches!(card.action, Action::Tool { .. }));
        exchange.arguments = of_tools.map(|card| (card.name().into(), Json(card.action.arguments()))).collect();
        exchange.receipts = Some(statuses(&run.report)).filter(|all| !all.is_empty());
        if exchange.message.is_empty() && exchange.decisions.is_empty() {
            exchange.message = "(a file)".into();
        }
        scenario.turns.push(exchange);
    }
    scenario
}
