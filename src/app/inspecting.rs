//! What an operator can learn of a stored turn, and of what the models cost.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};
use jiff::Timestamp;

use super::Engine;
use crate::{
    domain::{
        ids::ConversationKey,
        ledger::LedgerFilter,
        record::{TurnFilter, TurnRecord},
        spending::{Grouping, Spend, UsageFilter},
        timeline::{CallStory, Timeline},
    },
    ports::{Archive, Recorder, StoreResult},
};

const TURNS_AT_ONCE: usize = 200;

pub struct Inspection {
    pub agent: String,
    pub record: TurnRecord,
    pub timeline: Timeline,
    /// The turns of the specialists in this process, each with the id of the call that began it.
    pub nested: Vec<(String, Inspection)>,
}

pub async fn read_timeline(
    archive: &dyn Archive,
    recorder: &dyn Recorder,
    record: &TurnRecord,
) -> StoreResult<Timeline> {
    let entries = archive.entries(&record.key, record.ticket.number, 0).await?;
    let recorded = recorder.model_calls(&record.key, record.ticket.number).await?;
    Ok(Timeline::of(entries.into_iter().flat_map(|entry| entry.events), recorded))
}

impl Engine {
    /// Newest first.
    pub async fn latest_turns(&self, filter: &TurnFilter) -> StoreResult<Vec<TurnRecord>> {
        self.ports.archive.latest(filter).await
    }

    pub async fn usage(&self, filter: &UsageFilter, by: Grouping, limit: usize) -> StoreResult<Vec<(String, Spend)>> {
        self.ports.recorder.usage(filter, by, limit).await
    }

    pub async fn timeline(&self, record: &TurnRecord) -> StoreResult<Timeline> {
        read_timeline(&*self.ports.archive, &*self.ports.recorder, record).await
    }

    pub fn inspect(self: Arc<Self>, record: TurnRecord) -> BoxFuture<'static, StoreResult<Inspection>> {
        async move {
            let (mut timeline, mut nested) = (self.timeline(&record).await?, Vec::new());
            for call in timeline.calls_mut() {
                let (id, user) = (Some(call.action_id.clone()), Some(record.key.user.clone()));
                let line = self.ledger(&LedgerFilter { id, user, limit: 1, ..LedgerFilter::default() }).await?.pop();
                call.rule = line.and_then(|found| found.line.rule).or(call.rule.take());
                nested.extend(
                    self.inspect_behind(&record.key, call).await?.into_iter().map(|turn| (call.id.clone(), turn)),
                );
            }
            Ok(Inspection { agent: self.profile().name.to_string(), record, timeline, nested })
        }
        .boxed()
    }

    /// A conversation has one call to an agent at a time, so the turns that began during it are its own.
    async fn inspect_behind(&self, key: &ConversationKey, call: &CallStory) -> StoreResult<Vec<Inspection>> {
        let (agent, setup) = (call.job.as_ref().and_then(|job| job.agent()), self.setup());
        let member = setup.members.iter().find(|(label, _)| agent.is_some_and(|agent| agent.label == *label));
        let Some(((label, member), sent_at)) = member.zip(call.sent_at) else { return Ok(Vec::new()) };
        let Some(key) = self.session_behind(key, label).await? else { return Ok(Vec::new()) };
        let (during, mut before, mut found) = (sent_at..=call.ended_at.unwrap_or(Timestamp::MAX), u64::MAX, Vec::new());
        loop {
            let page = member.turns(&key, before, TURNS_AT_ONCE).await?;
            let earlier = page
                .first()
                .filter(|first| first.ticket.request.received_at >= sent_at)
                .map(|first| first.ticket.number);
            for turn in page.into_iter().rev().filter(|turn| during.contains(&turn.ticket.request.received_at)) {
                found.insert(0, member.clone().inspect(turn).await?);
            }
            let Some(number) = earlier else { return Ok(found) };
            before = number;
        }
    }
}
