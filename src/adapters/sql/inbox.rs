//! Admitting a request: finding out whether it is a repeat, and giving it a place in its conversation.

use super::{
    Connection,
    columns::{read_ticket, set_aside_error, write_ticket},
    database::lock_name,
    files::note_use,
    query::Place,
    rows, signed, sql, unreadable,
};
use crate::{
    domain::{
        admission::{self, LONGEST_QUEUE, NoNewTurn, Standing},
        ids::ConversationKey,
        request::{Ticket, TurnRequest},
        text::one_line,
    },
    ports::{Admission, Lease, StoreResult},
};

pub const LONGEST_TITLE: usize = 80;

pub struct Submission {
    pub agent: String,
    pub worker: i64,
    pub key: ConversationKey,
    pub request: TurnRequest,
}

impl Submission {
    pub async fn admit(self, db: &mut Connection) -> StoreResult<Admission> {
        // News for a conversation that was deleted meanwhile must not begin a new one.
        if let Some(subject) = self.request.input.subject()
            && self.standing(db, subject).await? == Standing::Unknown
        {
            return Ok(Admission::NotQueued(NoNewTurn::UnknownApproval));
        }
        if self.request.retry_key.is_some() || !self.request.input.decisions().is_empty() {
            lock_name(db, format!("inbox/{}/{}", self.agent, self.key.user)).await?;
            if let Some(verdict) = self.check_retry_key(db.into()).await? {
                return Ok(Admission::NotQueued(verdict));
            }
            if let Some(verdict) = self.check_decisions(db).await? {
                return Ok(Admission::NotQueued(verdict));
            }
        }
        self.enqueue(db).await
    }

    pub async fn check_retry_key(&self, db: Place<'_>) -> StoreResult<Option<NoNewTurn>> {
        let Some(retry_key) = self.request.retry_key.as_deref() else { return Ok(None) };
        let query = "SELECT c.session, t.ticket FROM turns t JOIN conversations c ON c.id = t.conversation
            WHERE t.agent = $1 AND t.user_id = $2 AND t.retry_key = $3";
        let found: Option<(String, String)> =
            rows!(query, &*self.agent, &*self.key.user, retry_key).fetch_optional(db).await?;
        let Some((session, ticket)) = found else { return Ok(None) };
        let (session, first) = (session.try_into().map_err(unreadable)?, read_ticket(&ticket)?.request);
        Ok(Some(admission::of_retry((&session, &first), (&self.key.session, &self.request))))
    }

    async fn check_decisions(&self, db: &mut Connection) -> StoreResult<Option<NoNewTurn>> {
        let mut standings = Vec::new();
        for decision in self.request.input.decisions() {
            standings.push(self.standing(db, &decision.id).await?);
        }
        Ok(admission::of_decisions(&standings))
    }

    async fn standing(&self, db: &mut Connection, approval: &str) -> StoreResult<Standing> {
        let query = "SELECT a.decided_in FROM approvals a JOIN conversations c ON c.id = a.conversation
            WHERE c.agent = $1 AND c.user_id = $2 AND c.session = $3 AND a.id = $4";
        let lookup = rows!(query, &*self.agent, &*self.key.user, &*self.key.session, approval.replace('\0', " "));
        let found: Option<(Option<String>,)> = lookup.fetch_optional(db).await?;
        Ok(found.map_or(Standing::Unknown, |(turn,)| turn.map_or(Standing::Undecided, Standing::DecidedIn)))
    }

    pub async fn enqueue(self, db: &mut Connection) -> StoreResult<Admission> {
        let Self { agent, worker, key, request } = self;
        let words = request.input.text().filter(|text| !text.is_empty());
        let words = words.or_else(|| Some(request.input.files().next()?.name.as_str().into()));
        let (title, at) = (one_line(&words.unwrap_or_default(), LONGEST_TITLE), request.received_at.as_microsecond());
        let join_queue =
            "INSERT INTO conversations AS c (agent, user_id, session, title, updated_at, owner, fence, accepted)
            VALUES ($1, $2, $3, $4, $5, $6, 1, 1)
            ON CONFLICT (agent, user_id, session) DO UPDATE SET
                accepted = c.accepted + 1, updated_at = $5, owner = COALESCE(c.owner, $6),
                fence = c.fence + CASE WHEN c.owner IS NULL THEN 1 ELSE 0 END
            WHERE c.accepted - c.finished <= $7 AND c.unreadable = 0
            RETURNING id, fence, accepted, finished";
        let joining = rows!(join_queue, &*agent, &*key.user, &*key.session, title, at, worker, signed(LONGEST_QUEUE));
        let place: Option<(i64, i64, i64, i64)> = joining.fetch_optional(&mut *db).await?;
        let Some((conversation, fence, number, finished)) = place else {
            let why = "SELECT unreadable FROM conversations WHERE agent = $1 AND user_id = $2 AND session = $3";
            let (unreadable,): (i64,) = rows!(why, &*agent, &*key.user, &*key.session).fetch_one(db).await?;
            return if unreadable == 1 {
                Err(set_aside_error())
            } else {
                Ok(Admission::NotQueued(NoNewTurn::QueueFull))
            };
        };

        let ticket = Ticket::new(number.cast_unsigned(), finished.cast_unsigned(), request);
        let TurnRequest { id, task, retry_key, input, .. } = &ticket.request;
        let insert =
            "INSERT INTO turns (conversation, number, agent, user_id, id, task, ticket, worker, retry_key, updated_at)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        let json = write_ticket(&ticket)?;
        sql!(insert, conversation, number, agent, &*key.user, &**id, &**task, json, worker, retry_key.clone(), at)
            .execute(db)
            .await?;
        for file in input.files() {
            note_use(db, conversation, &file.id).await?;
        }
        for decision in input.decisions() {
            let mark =
                "UPDATE approvals SET decided_in = $3 WHERE conversation = $1 AND id = $2 AND decided_in IS NULL";
            sql!(mark, conversation, &*decision.id, &**id).execute(db).await?;
        }
        // An import may have brought a summary and no turn.
        let any_entry = sql!("SELECT turn FROM entries WHERE conversation = $1 LIMIT 1", conversation);
        let is_blank = number == 1 && any_entry.fetch_optional(db).await?.is_none();
        let lease = (number == finished + 1).then_some(Lease { key, conversation, fence, is_blank });
        Ok(Admission::Queued(Box::new(ticket), lease))
    }
}
