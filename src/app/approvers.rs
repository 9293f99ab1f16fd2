//! What staff do: read the ledger, and decide what waits for them.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::timeout;

use super::{Engine, Following, Refusal, Update};
use crate::{
    domain::{
        admission::LONGEST_QUEUE,
        approval::{Decision, Review},
        ids::ConversationKey,
        ledger::{LedgerFilter, LedgerRecord, Stage},
        request::{Input, TurnRequest},
        staff::{MayNotDecide, Staff},
    },
    ports::{StoreError, StoreResult},
};

/// The decision is stored by then, and is carried out whether or not anyone waits.
const OUTCOME_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("No such approval.")]
    NotFound,
    #[error("{0}")]
    EditRefused(String),
    #[error(transparent)]
    NotTheirs(#[from] MayNotDecide),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Engine {
    pub async fn ledger(&self, filter: &LedgerFilter) -> StoreResult<Vec<LedgerRecord>> {
        self.ports.ledger.records(filter, self.now()).await
    }

    /// With what its members' rules denied. All else that they do is in its own ledger too.
    pub async fn team_ledger(self: &Arc<Self>, filter: &LedgerFilter) -> StoreResult<Vec<LedgerRecord>> {
        let (mut records, denied) = (self.ledger(filter).await?, Stage::Denied.name());
        let of_members = LedgerFilter { status: Some(denied.into()), ..filter.clone() };
        for member in
            self.team().iter().skip(1).filter(|_| filter.status.as_deref().is_none_or(|status| status == denied))
        {
            records.extend(member.ledger(&of_members).await?);
        }
        records.sort_by_key(|record| if filter.oldest_first { record.number } else { -record.number });
        records.truncate(filter.limit);
        Ok(records)
    }

    /// Those of the team's rules that they may decide for.
    pub fn approver_roles(self: &Arc<Self>, staff: &Staff) -> Vec<String> {
        let roles: BTreeSet<_> =
            self.team().iter().flat_map(|engine| staff.approver_roles(&engine.profile())).collect();
        roles.into_iter().collect()
    }

    pub fn may_decide(&self, staff: &Staff, record: &LedgerRecord) -> bool {
        let mut record = record.clone();
        if let (Some(_), Stage::Waiting { holder, .. }) = (self.member_holding(&record), &mut record.line.stage) {
            *holder = None;
        }
        staff.may_decide(&record).is_ok()
    }

    /// The agent of this process whose rule holds the action, and its id there.
    fn member_holding(&self, record: &LedgerRecord) -> Option<(Arc<Self>, String)> {
        let Stage::Waiting { holder: Some(holder), .. } = &record.line.stage else { return None };
        let member = self.setup().members.iter().find(|(label, _)| *label == holder.label)?.1.clone();
        Some((member, holder.approval.clone()))
    }

    /// Returns the action as it stands afterwards.
    pub async fn review(
        self: &Arc<Self>,
        staff: &Staff,
        decision: Decision,
        reason: Option<String>,
    ) -> Result<LedgerRecord, ReviewError> {
        let id = decision.id.clone();
        let before = self.ledger_record(&id).await?;
        if let Some((member, its_id)) = self.member_holding(&before) {
            Box::pin(member.review(staff, Decision { id: its_id, ..decision }, reason)).await?;
            self.ask_holder(before).await;
            return self.ledger_record(&id).await;
        }
        let role = staff.may_decide(&before)?.to_owned();
        let input = Input::Review(Box::new(Review { decision, by: staff.name.clone(), role, reason }));
        let mut following = self.submit_news(before.conversation().ok_or(ReviewError::NotFound)?, input).await?;
        let ended = timeout(OUTCOME_WAIT, following.outcome()).await;
        let after = self.ledger_record(&id).await?;
        let is_theirs = after.line.decisions.iter().skip(before.line.decisions.len()).any(|one| one.by == staff.name);
        match ended {
            Ok(Update::Ended(report)) if !is_theirs => {
                let note = report.approvals.into_iter().find(|card| card.id == id).and_then(|card| card.note);
                Err(note.map_or(MayNotDecide::Settled(after.line.stage.name()).into(), ReviewError::EditRefused))
            }
            _ => Ok(after),
        }
    }

    async fn ledger_record(&self, id: &str) -> Result<LedgerRecord, ReviewError> {
        let filter = LedgerFilter { id: Some(id.to_owned()), limit: 1, ..LedgerFilter::default() };
        self.ledger(&filter).await?.pop().ok_or(ReviewError::NotFound)
    }

    /// Starts a turn that no user asked for, in the task that last showed the cards: that is where its caller looks.
    pub(super) async fn submit_news(
        self: &Arc<Self>,
        key: ConversationKey,
        input: Input,
    ) -> Result<Following, Refusal> {
        let mut request = TurnRequest { detached: true, ..self.request(input) };
        let latest = self.turns(&key, u64::MAX, 2 * LONGEST_QUEUE as usize).await?;
        if let Some(shown) = latest
            .into_iter()
            .rfind(|turn| turn.state.is_answered() && !turn.ticket.request.input.is_unprompted())
            .map(|turn| turn.ticket.request)
        {
            (request.task, request.continues_task, request.caller) = (shown.task, true, shown.caller);
        }
        self.submit(key, request).await
    }
}
