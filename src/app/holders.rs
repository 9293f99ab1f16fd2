//! Asks the agents that hold our users' actions what their approvers have decided.

use std::{sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use tokio::time::timeout;

use super::Engine;
use crate::{
    domain::{
        approval::Recheck,
        ledger::{LedgerFilter, LedgerRecord, REMOTE_GRACE, Stage},
        request::Input,
    },
    ports::{Address, StoreResult},
};

const QUICKEST: Duration = Duration::from_secs(2);
/// Also while nothing waits, since another replica may have left something.
const SLOWEST: Duration = Duration::from_secs(60);
/// The pause is this share of the time for which the newest action has waited.
const PATIENCE: u32 = 30;
const PAGE: usize = 100;
const ASKED_AT_ONCE: usize = 8;

impl Engine {
    pub(super) async fn watch_holders(self: Arc<Self>) {
        while !self.is_draining() {
            let pause = self.ask_holders().await.unwrap_or(SLOWEST);
            let _ = timeout(pause, self.action_is_held.notified()).await;
        }
    }

    /// Returns the pause until the next round.
    async fn ask_holders(self: &Arc<Self>) -> StoreResult<Duration> {
        let mut filter = LedgerFilter { held_elsewhere: true, limit: PAGE, ..LedgerFilter::default() };
        let mut pause = SLOWEST;
        loop {
            let page = self.ledger(&filter).await?;
            let Some(last) = page.last() else { return Ok(pause.max(QUICKEST)) };
            filter.after = Some(last.number);
            let waited = page.iter().map(|record| self.now().duration_since(record.line.updated_at).unsigned_abs());
            pause = waited.map(|waited| waited / PATIENCE).fold(pause, Duration::min);
            stream::iter(page).for_each_concurrent(ASKED_AT_ONCE, |record| self.ask_holder(record)).await;
        }
    }

    pub(super) async fn ask_holder(self: &Arc<Self>, record: LedgerRecord) {
        let (Some(key), Stage::Waiting { role, expires_at, holder: Some(holder) }) =
            (record.conversation(), record.line.stage)
        else {
            return;
        };
        let to = Address {
            keeps_approvals: true,
            ..Address::new(holder.label, key.user.clone(), holder.thread, record.line.id.clone())
        };
        let reply = self.setup().agents.inquire(&to, false).await.unwrap_or_default();
        let receipt = reply.receipts.into_iter().find(|receipt| receipt.id == holder.approval);
        let approval = reply.approvals.into_iter().find(|card| {
            card.id == holder.approval && card.is_confirmed && card.expires_at != expires_at && card.approver != role
        });
        if receipt.is_some() || approval.is_some() || expires_at <= self.now() - REMOTE_GRACE {
            let input = Input::Recheck(Box::new(Recheck { id: record.line.id, approval, receipt }));
            // Waiting for it keeps the next round from bringing the same news.
            if let Ok(mut following) = self.submit_news(key, input).await {
                let _ = timeout(SLOWEST, following.outcome()).await;
            }
        }
    }
}
