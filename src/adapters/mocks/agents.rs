//! Agents that answer from the script, and carry out the cards that it gives them.

use std::{collections::HashMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use uuid::Uuid;

use super::{Ending, MockCard, Offers, Script};
use crate::{
    domain::{
        approval::{Action, Approval, Decision, ReceiptStatus},
        call::{CallError, CallResult, Reply},
    },
    ports::{Address, Card, Clock, DiscoveryError, Listener, Payload, RemoteAgents},
};

const CARD_LIFETIME: Duration = Duration::from_secs(24 * 3_600);

pub struct MockedAgents {
    /// For the cards of the agents that `offers` lacks, and for calls to `members` that have no mock.
    pub real: Arc<dyn RemoteAgents>,
    /// They run in this process, with their own tools mocked.
    pub members: Vec<String>,
    /// Without them no yes is ever given, so any agent may be asked that waits for one.
    pub has_mocks: bool,
    pub offers: Arc<Offers>,
    pub script: Arc<Mutex<Script>>,
    pub clock: Arc<dyn Clock>,
    pub raised: Mutex<HashMap<String, (Approval, MockCard)>>,
}

impl MockedAgents {
    fn raise(&self, target: &str, card: MockCard) -> Approval {
        let arguments = card.arguments.0.clone();
        let action = match card.tool.clone() {
            Some(tool) => Action::Tool { tool, arguments },
            None => Action::request(arguments["request"].as_str().unwrap_or_default()),
        };
        let approval = Approval::new(Uuid::new_v4().to_string(), target, action, self.clock.now() + CARD_LIFETIME);
        let approval = Approval { editable: true, ..approval };
        self.raised.lock().insert(approval.id.clone(), (approval.clone(), card));
        approval
    }

    fn decide(&self, decision: &Decision) -> Option<Reply> {
        let (approval, card) = self.raised.lock().remove(&decision.id)?;
        let status = match card.status {
            _ if !decision.approve => {
                return Some(Reply {
                    receipts: vec![approval.receipt(ReceiptStatus::Declined, "")],
                    ..Reply::default()
                });
            }
            Ending::Ok => ReceiptStatus::Done,
            Ending::Question => ReceiptStatus::Answered,
            Ending::Failed | Ending::Denied => ReceiptStatus::Failed,
            Ending::Unknown => ReceiptStatus::Unknown,
        };
        let name = card.tool.unwrap_or(approval.target.clone());
        let receipt = approval.receipt(status, card.result.unwrap_or_else(|| self.script.lock().stand_in(&name)));
        Some(Reply { receipts: vec![receipt], ..Reply::answer(card.reply.unwrap_or_default()) })
    }
}

#[async_trait]
impl RemoteAgents for MockedAgents {
    async fn discover(&self, label: &str) -> Result<Card, DiscoveryError> {
        match self.offers.agents.get(label) {
            Some(agent) => Ok(agent.clone().into()),
            None => self.real.discover(label).await,
        }
    }

    async fn send(&self, to: &Address, payload: &Payload, listener: Listener) -> CallResult {
        let Card { name, relays, acts_unasked, .. } =
            self.discover(&to.label).await.map_err(|_| CallError::NotConnected)?;
        let scripted = match payload {
            Payload::Decision(decision) => self.decide(decision).map(Ok),
            Payload::Text(text, _) => {
                let mock =
                    self.script.lock().find(|called| called == name || called == to.label, &json!({ "request": text }));
                mock.map(|mock| {
                    let reply = mock.reply()?;
                    Ok(Reply {
                        approvals: mock.cards.into_iter().map(|card| self.raise(&name, card)).collect(),
                        ..reply
                    })
                })
            }
        };
        let reply = match scripted {
            Some(reply) => reply?,
            None if self.members.contains(&to.label) || !self.has_mocks && !acts_unasked => {
                return self.real.send(to, payload, listener).await;
            }
            None if self.offers.agents.contains_key(&to.label) => Reply::answer(self.script.lock().stand_in(&name)),
            None => return Err(self.script.lock().hold_back(&name)),
        };
        Ok(Reply { receipts_complete: relays, ..reply })
    }

    async fn inquire(&self, to: &Address, patient: bool) -> CallResult {
        match self.members.contains(&to.label) || !self.has_mocks {
            true => self.real.inquire(to, patient).await,
            false => Err(CallError::Unknown("it is a mock".into())),
        }
    }

    async fn cancel(&self, to: &Address) {
        if self.members.contains(&to.label) || !self.has_mocks {
            self.real.cancel(to).await;
        }
    }
}
