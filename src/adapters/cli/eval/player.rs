//! Plays a scenario's turns on an engine.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{
    Rehearsal,
    scenario::{Exchange, Scenario},
};
use crate::{
    adapters::mocks::Script,
    app::{Engine, Update},
    domain::{
        approval::{Approval, Decision, Review},
        ids::{ConversationKey, UserId},
        report::Report,
        request::{Input, TurnRequest},
        rules::Identity,
        staff::Staff,
    },
};

/// Of a turn with specialists. Waiting for them beforehand keeps a rate limit from timing a specialist out.
const REQUESTS_PER_TURN: usize = 7;

/// An agent that is ready to rehearse.
#[derive(Clone)]
pub struct Case {
    pub engine: Arc<Engine>,
    pub rehearsal: Arc<Rehearsal>,
    /// The tool servers whose `url_env` is not set.
    pub left_out: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("no open card takes its decision")]
pub struct NoCard;

pub struct Player<'a> {
    case: &'a Case,
    scenario: &'a Scenario,
    user: UserId,
    session: String,
    open: Vec<Approval>,
}

fn fresh_name() -> String {
    format!("eval-{}", &uuid::Uuid::new_v4().simple().to_string()[..8])
}

impl<'a> Player<'a> {
    /// Without `user`, one that the agent has never met.
    pub async fn begin(case: &'a Case, scenario: &'a Scenario, user: Option<UserId>) -> Result<Self> {
        let of_turns = scenario
            .turns
            .iter()
            .enumerate()
            .flat_map(|(turn, said)| said.mocks.iter().map(move |mock| (Some(turn), mock.clone())));
        *case.rehearsal.script.lock() =
            Script::new(scenario.mocks.iter().map(|mock| (None, mock.clone())).chain(of_turns));
        case.rehearsal.clock.set(scenario.turns[0].at);
        for engine in case.engine.team() {
            engine.setup().directory.first_round().await;
        }
        let user = user.map_or_else(|| fresh_name().try_into(), Ok)?;
        let player = Self { case, scenario, user, session: fresh_name(), open: Vec::new() };
        player.remember(&scenario.memories).await?;
        Ok(player)
    }

    pub fn user(&self) -> &UserId {
        &self.user
    }

    async fn remember(&self, facts: &[String]) -> Result<()> {
        for fact in facts {
            let memory = self.case.engine.memory.as_ref().context("the agent has no long-term memory")?;
            memory.add(&self.user, fact, None).await?;
        }
        Ok(())
    }

    /// Gives the turn's id and its end.
    pub async fn play(&mut self, turn: usize) -> Result<(String, Report)> {
        let (Case { engine, rehearsal, .. }, exchange) = (self.case, &self.scenario.turns[turn]);
        if exchange.new_session {
            (self.session, self.open) = (fresh_name(), Vec::new());
        }
        self.remember(&exchange.memories).await?;
        engine.wait_for_model(REQUESTS_PER_TURN).await;
        exchange.at.inspect(|at| rehearsal.clock.set(Some(*at)));
        rehearsal.script.lock().begin_turn(turn);
        rehearsal.notes.lock().called.clear();
        let key = ConversationKey { user: self.user.clone(), session: self.session.parse()? };
        let request = self.request(exchange)?;
        let mut following = match request.input {
            // A member may hold the action, and then the news of it is the turn.
            Input::Review(review) => {
                engine.review(&Staff { name: review.by, roles: vec![review.role] }, review.decision, None).await?;
                let id = engine.turns(&key, u64::MAX, 1).await?.pop().context("it left no turn")?.ticket.request.id;
                engine.follow(&key.user, &id, Default::default()).await?.context("it left no turn")?
            }
            _ => engine.submit(key, request).await?,
        };
        let id = following.id.clone();
        let Update::Ended(report) = following.outcome().await else { bail!("it did not end") };
        self.open.clone_from(&report.approvals);
        Ok((id, *report))
    }

    fn request(&self, exchange: &Exchange) -> Result<TurnRequest> {
        let engine = &self.case.engine;
        let input = match &exchange.original {
            _ if !exchange.decisions.is_empty() => self.decisions(exchange)?,
            Some(original) => original.input.clone(),
            None => Input::message(&exchange.message, Vec::new(), engine.profile().conduct.message_chars)?,
        };
        let claims = self.scenario.claims.as_ref().and_then(|claims| claims.0.as_object().cloned()).unwrap_or_default();
        let fresh =
            TurnRequest { identity: Identity { roles: self.scenario.roles.clone(), claims }, ..engine.request(input) };
        Ok(match exchange.original.clone() {
            Some(TurnRequest { caller, language, accept_language, keep_approvals, identity, .. }) => {
                TurnRequest { caller, language, accept_language, keep_approvals, identity, ..fresh }
            }
            None => fresh,
        })
    }

    fn decisions(&self, exchange: &Exchange) -> Result<Input, NoCard> {
        let mut decisions: Vec<Decision> = Vec::new();
        for choice in &exchange.decisions {
            let is_its = |card: &&Approval| {
                card.awaited_role() == choice.role.as_deref()
                    && choice.card.as_ref().is_none_or(|name| name == card.name())
                    && decisions.iter().all(|taken| taken.id != card.id)
            };
            let mut cards: Vec<_> = self.open.iter().filter(is_its).collect();
            cards.sort_by_key(|card| Some(&card.action) != choice.original.as_ref());
            cards.truncate(if choice.card.is_some() { 1 } else { usize::MAX });
            let arguments = choice.arguments.clone().map(|edit| edit.0);
            decisions.extend(cards.into_iter().map(|card| Decision {
                id: card.id.clone(),
                approve: choice.approve,
                arguments: arguments.clone(),
            }));
        }
        let first = decisions.first().cloned().ok_or(NoCard)?;
        Ok(match exchange.decisions[0].role.clone() {
            Some(role) => Input::Review(Review { decision: first, by: role.clone(), role, reason: None }.into()),
            None => Input::Decisions(decisions),
        })
    }
}
