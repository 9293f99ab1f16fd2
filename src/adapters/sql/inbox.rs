//! Admitting a request: finding out whether it is a repeat, and giving it a place in its conversation.

use sqlx::AnyConnection;

use super::{database::take_turns, from_json, rows, signed, sql, to_json};
use crate::{
    domain::{
        ids::ConversationKey,
        request::{LONGEST_QUEUE, Ticket, TurnRequest},
        text::one_line,
    },
    ports::{Admission, Lease},
};

pub const LONGEST_TITLE: usize = 80;

pub struct Submission {
    pub agent: String,
    pub worker: i64,
    pub key: ConversationKey,
    pub request: TurnRequest,
}

impl Submission {
    pub async fn admit(self, db: &mut AnyConnection) -> sqlx::Result<Admission> {
        if self.request.retry_key.is_some() || !self.request.input.decisions().is_empty() {
            take_turns(db, format!("inbox/{}/{}", self.agent, self.key.user)).await?;
            if let Some(verdict) = self.check_retry_key(db).await? {
                return Ok(verdict);
            }
            if let Some(verdict) = self.check_decisions(db).await? {
                return Ok(verdict);
            }
        }
        self.enqueue(db).await
    }

    async fn check_retry_key(&self, db: &mut AnyConnection) -> sqlx::Result<Option<Admission>> {
        let Some(retry_key) = self.request.retry_key.as_deref() else { return Ok(None) };
        let query = "SELECT c.session, t.ticket FROM turns t JOIN conversations c ON c.id = t.conversation
            WHERE t.agent = $1 AND t.user_id = $2 AND t.retry_key = $3";
        let found: Option<(String, String)> =
            rows!(query, &*self.agent, &*self.key.user, retry_key).fetch_optional(db).await?;
        let Some((session, ticket)) = found else { return Ok(None) };
        let first = from_json::<Ticket>(&ticket)?.request;
        let is_same = session == *self.key.session && first.input == self.request.input;
        Ok(Some(if is_same { Admission::Repeat(first.id) } else { Admission::KeyReused }))
    }

    async fn check_decisions(&self, db: &mut AnyConnection) -> sqlx::Result<Option<Admission>> {
        let query = "SELECT a.decided_in FROM approvals a JOIN conversations c ON c.id = a.conversation
            WHERE c.agent = $1 AND c.user_id = $2 AND c.session = $3 AND a.id = $4";
        let mut deciders = Vec::new();
        for decision in self.request.input.decisions() {
            let lookup =
                rows!(query, &*self.agent, &*self.key.user, &*self.key.session, decision.id.replace('\0', " "));
            let found: Option<(Option<String>,)> = lookup.fetch_optional(&mut *db).await?;
            let Some((decided_in,)) = found else { return Ok(Some(Admission::UnknownApproval)) };
            deciders.push(decided_in);
        }
        deciders.dedup();
        // Decisions that were made in different turns get a new one, which repeats each outcome.
        Ok(match deciders.as_slice() {
            [Some(turn)] => Some(Admission::Repeat(turn.clone())),
            _ => None,
        })
    }

    async fn enqueue(self, db: &mut AnyConnection) -> sqlx::Result<Admission> {
        let Self { agent, worker, key, request } = self;
        let (title, at) =
            (one_line(request.input.text().unwrap_or_default(), LONGEST_TITLE), request.received_at.as_microsecond());
        let join_queue =
            "INSERT INTO conversations AS c (agent, user_id, session, title, updated_at, owner, fence, accepted)
            VALUES ($1, $2, $3, $4, $5, $6, 1, 1)
            ON CONFLICT (agent, user_id, session) DO UPDATE SET
                accepted = c.accepted + 1, updated_at = $5, owner = COALESCE(c.owner, $6),
                fence = c.fence + CASE WHEN c.owner IS NULL THEN 1 ELSE 0 END
            WHERE c.accepted - c.finished <= $7
            RETURNING id, fence, accepted, finished";
        let joining = rows!(join_queue, &*agent, &*key.user, &*key.session, title, at, worker, signed(LONGEST_QUEUE));
        let place: Option<(i64, i64, i64, i64)> = joining.fetch_optional(&mut *db).await?;
        let Some((conversation, fence, number, finished)) = place else { return Ok(Admission::QueueFull) };

        let ticket = Ticket { number: number.cast_unsigned(), seen: finished.cast_unsigned(), request };
        let TurnRequest { id, task, retry_key, input, .. } = &ticket.request;
        let insert =
            "INSERT INTO turns (conversation, number, agent, user_id, id, task, ticket, worker, retry_key, updated_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        let json = to_json(&ticket)?;
        sql!(insert, conversation, number, agent, &*key.user, &**id, &**task, json, worker, retry_key.clone(), at)
            .execute(&mut *db)
            .await?;
        for decision in input.decisions() {
            let mark =
                "UPDATE approvals SET decided_in = $3 WHERE conversation = $1 AND id = $2 AND decided_in IS NULL";
            sql!(mark, conversation, &*decision.id, &**id).execute(&mut *db).await?;
        }
        Ok(Admission::Queued(Box::new(ticket), (number == finished + 1).then_some(Lease { key, conversation, fence })))
    }
}
