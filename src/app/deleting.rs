//! Deleting a conversation, or all that is known of a user.

use std::{sync::Arc, time::Duration};

use tokio::time::{sleep, timeout};

use super::Engine;
use crate::{
    domain::{
        ids::{AgentRef, ConversationKey, UserId},
        thread::ContextForm,
        turn::Stop,
    },
    ports::{StoreError, StoreResult},
};

/// How long a deletion waits for the facts in the conversation's messages to be saved.
const FACTS_WAIT: Duration = Duration::from_secs(5);
const FACTS_POLL: Duration = Duration::from_millis(50);

impl Engine {
    /// Its facts stay.
    pub async fn delete_session(&self, key: &ConversationKey) -> StoreResult<()> {
        let facts_are_saved = async {
            while self.memory.is_some() && self.ports.jobs.has_untried(key).await.unwrap_or(false) {
                sleep(FACTS_POLL).await;
            }
        };
        let _ = timeout(FACTS_WAIT, facts_are_saved).await;
        self.ports.archive.delete_session(key).await?;
        self.stop_where(Stop::Cancelled, |feed| feed.key == *key);
        Ok(())
    }

    /// The conversation, and then the sides that the agents of this process keep of it.
    pub async fn copies(self: &Arc<Self>, key: ConversationKey) -> StoreResult<Vec<(Arc<Self>, ConversationKey)>> {
        let (mut copies, mut next) = (vec![(self.clone(), key)], 0);
        while let Some((engine, key)) = copies.get(next).cloned() {
            for (label, member) in &engine.all_members() {
                copies.extend(engine.session_behind(&key, label).await?.map(|copy| (member.clone(), copy)));
            }
            next += 1;
        }
        Ok(copies)
    }

    /// Where an agent of this process, known here as `label`, keeps its side of the conversation.
    pub(super) async fn session_behind(
        &self,
        key: &ConversationKey,
        label: &str,
    ) -> StoreResult<Option<ConversationKey>> {
        let first = match self.ports.archive.turns(key, 2, 1).await {
            Err(StoreError::Unreadable(_)) => None,
            read => read?.pop(),
        };
        let agent = AgentRef { label: label.to_owned(), name: String::new() };
        let context = first.map(|first| ContextForm::Uuid.context_id(key, &agent, &first.ticket.request.id));
        Ok(context.and_then(|id| Some(ConversationKey { user: key.user.clone(), session: id.parse().ok()? })))
    }

    /// Conversations go first, since they hold the jobs that would write facts.
    pub async fn erase_user(&self, user: &UserId) -> StoreResult<()> {
        let archive = &self.ports.archive;
        let deleted = archive.delete_user(user).await;
        if let Err(StoreError::Unreadable(_)) = deleted {
            // A damaged page keeps its own conversation, and nothing else.
            for session in archive.sessions(user, None, usize::MAX).await? {
                let _ = archive.delete_session(&ConversationKey { user: user.clone(), session: session.id }).await;
            }
        } else {
            deleted.clone()?;
        }
        self.stop_where(Stop::Cancelled, |feed| feed.key.user == *user);
        if let Some(memory) = &self.memory {
            memory.erase(user).await?;
        }
        deleted
    }

    /// After an operator's erasure, for the lines that outlive it.
    pub async fn anonymise(&self, user: &UserId) -> StoreResult<()> {
        self.ports.ledger.anonymise(user).await
    }
}
