//! Reading and deleting conversations.

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Connection, SqlJournal,
    columns::{EntryRow, read_entry, read_key, read_ticket, set_aside_error},
    files, ledger,
    query::Query,
    rows, signed, sql, timestamp,
};
use crate::{
    domain::{
        event::Entry,
        ids::{ConversationKey, UserId},
        record::{SessionPlace, SessionRecord, TaskFilter, TurnFilter, TurnRecord},
        report::TurnState,
    },
    ports::{Archive, StoreResult},
};

const MOST_TURNS_OF_A_TASK: i64 = 100;
const IDLE_AT_ONCE: i64 = 200;

/// User, session, ticket, state, and the format and events of the last entry.
type TurnRow = (String, String, String, String, Option<i64>, Option<String>);

macro_rules! state {
    () => {
        "COALESCE(t.state, CASE WHEN c.unreadable = 1 THEN 'unreadable'
            WHEN t.number = c.finished + 1 THEN 'working' ELSE 'queued' END)"
    };
}

macro_rules! turns {
    ($($rest:expr),+) => {
        concat!(
            "SELECT c.user_id, c.session, t.ticket, ", state!(), ", e.format, e.events
            FROM turns t JOIN conversations c ON c.id = t.conversation
            LEFT JOIN entries e ON e.conversation = t.conversation AND e.turn = t.number AND e.seq = t.last_seq ",
            $($rest),+
        )
    };
}

/// The latest turn of each of a user's tasks, by session ($3), states ($4) and time ($5).
macro_rules! matching_tasks {
    () => {
        concat!(
            "WHERE t.agent = $1 AND t.user_id = $2 AND ($3 = '' OR c.session = $3) AND t.updated_at >= $5
            AND ($4 = '' OR $4 LIKE '%' || ", state!(), " || '%')
            AND NOT EXISTS (SELECT 1 FROM turns later
                WHERE later.agent = $1 AND later.user_id = $2 AND later.task = t.task AND later.number > t.number) "
        )
    };
}

fn read_turn((user, session, ticket, state, format, events): TurnRow) -> StoreResult<TurnRecord> {
    let last = format.zip(events).map(|(format, events)| read_entry((0, 0, format, events))).transpose()?;
    Ok(TurnRecord {
        key: read_key(user, session)?,
        ticket: read_ticket(&ticket)?,
        state: TurnState::ALL.into_iter().find(|known| known.name() == state).ok_or_else(set_aside_error)?,
        report: last.and_then(|entry| entry.report().cloned()),
    })
}

impl SqlJournal {
    async fn fetch_turns(&self, query: Query<TurnRow>) -> StoreResult<Vec<TurnRecord>> {
        let found = query.fetch_all(&self.database).await?;
        found.into_iter().map(read_turn).collect()
    }

    /// Says whether any conversation was deleted.
    async fn delete(&self, user: &UserId, conversations: Query) -> StoreResult<bool> {
        let (agent, user, chores) = (self.agent.clone(), user.clone(), self.chores());
        let work = async move |db: &mut Connection| {
            let deleted = conversations.execute(db).await?;
            files::release(db, &agent, &user).await?;
            ledger::release(db, &agent, chores).await.map(|()| deleted > 0)
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }
}

fn oldest_first<T>(mut newest_first: Vec<T>) -> Vec<T> {
    newest_first.reverse();
    newest_first
}

#[async_trait]
impl Archive for SqlJournal {
    async fn ping(&self) -> StoreResult<()> {
        self.presence.prove().await
    }

    async fn turn(&self, user: &UserId, id: &str) -> StoreResult<Option<TurnRecord>> {
        let query = turns!("WHERE t.agent = $1 AND t.user_id = $2 AND t.id = $3");
        Ok(self.fetch_turns(rows!(query, &*self.agent, &**user, id.replace('\0', " "))).await?.pop())
    }

    async fn entries(&self, key: &ConversationKey, turn: u64, seq: u64) -> StoreResult<Vec<Entry>> {
        let query =
            "SELECT e.turn, e.seq, e.format, e.events FROM conversations c JOIN entries e ON e.conversation = c.id
            WHERE c.agent = $1 AND c.user_id = $2 AND c.session = $3 AND e.turn = $4 AND e.seq >= $5 ORDER BY e.seq";
        let lookup = rows!(query, &*self.agent, &*key.user, &*key.session, signed(turn), signed(seq));
        let found: Vec<EntryRow> = lookup.fetch_all(&self.database).await?;
        found.into_iter().map(read_entry).collect()
    }

    async fn turns(&self, key: &ConversationKey, before: u64, limit: usize) -> StoreResult<Vec<TurnRecord>> {
        let query = turns!(
            "WHERE c.agent = $1 AND c.user_id = $2 AND c.session = $3 AND t.number < $4 ORDER BY t.number DESC LIMIT $5"
        );
        self.fetch_turns(rows!(query, &*self.agent, &*key.user, &*key.session, signed(before), signed(limit)))
            .await
            .map(oldest_first)
    }

    async fn latest(&self, filter: &TurnFilter) -> StoreResult<Vec<TurnRecord>> {
        let query = turns!(
            "WHERE t.agent = $1 AND ($2 = '' OR t.user_id = $2) AND ($3 = '' OR t.state = $3)
            AND t.updated_at <= $4 AND (t.updated_at, t.id) < ($4, $5) ORDER BY t.updated_at DESC, t.id DESC LIMIT $6"
        );
        let (user, state) = (filter.user.as_deref().unwrap_or_default(), filter.state.map_or("", TurnState::name));
        let (before, last) =
            filter.after.as_ref().map_or((i64::MAX, ""), |(at, id)| (at.as_microsecond(), id.as_str()));
        let page = rows!(query, &*self.agent, user, state, before, last.replace('\0', " "), signed(filter.limit));
        let page = page.fetch_all(&self.database).await?;
        Ok(page.into_iter().filter_map(|row| read_turn(row).ok()).collect())
    }

    async fn task(&self, user: &UserId, id: &str) -> StoreResult<Vec<TurnRecord>> {
        let query = turns!("WHERE t.agent = $1 AND t.user_id = $2 AND t.task = $3 ORDER BY t.number DESC LIMIT $4");
        self.fetch_turns(rows!(query, &*self.agent, &**user, id.replace('\0', " "), MOST_TURNS_OF_A_TASK))
            .await
            .map(oldest_first)
    }

    async fn tasks(&self, user: &UserId, filter: &TaskFilter) -> StoreResult<(Vec<TurnRecord>, u64)> {
        let session = filter.session.as_deref().unwrap_or_default();
        let states = filter.states.iter().map(|state| state.name()).collect::<Vec<_>>().join(" ");
        let since = filter.updated_after.map_or(0, |at| at.as_microsecond());
        let (before, last) =
            filter.after.as_ref().map_or((i64::MAX, ""), |(at, task)| (at.as_microsecond(), task.as_str()));
        let page = turns!(
            matching_tasks!(),
            "AND (t.updated_at, t.task) < ($6, $7) ORDER BY t.updated_at DESC, t.task DESC LIMIT $8"
        );
        let page = rows!(
            page,
            &*self.agent,
            &**user,
            session,
            &*states,
            since,
            before,
            last.replace('\0', " "),
            signed(filter.limit)
        );
        let count =
            concat!("SELECT count(*) FROM turns t JOIN conversations c ON c.id = t.conversation ", matching_tasks!());
        let count = rows!(count, &*self.agent, &**user, session, &*states, since).fetch_one(&self.database);
        let (total,): (i64,) = count.await?;
        let page = page.fetch_all(&self.database).await?;
        // One unreadable conversation must not hide the others.
        Ok((page.into_iter().filter_map(|row| read_turn(row).ok()).collect(), total.cast_unsigned()))
    }

    async fn sessions(
        &self,
        user: &UserId,
        after: Option<SessionPlace>,
        limit: usize,
    ) -> StoreResult<Vec<SessionRecord>> {
        let query = "SELECT session, title, updated_at FROM conversations WHERE agent = $1 AND user_id = $2
            AND (updated_at, session) < ($3, $4) ORDER BY updated_at DESC, session DESC LIMIT $5";
        let (before, last) = after.map_or((i64::MAX, String::new()), |(at, id)| (at.as_microsecond(), id));
        let lookup = rows!(query, &*self.agent, &**user, before, last, signed(limit)).fetch_all(&self.database);
        let found: Vec<(String, String, i64)> = lookup.await?;
        let record = |(id, title, at): (String, _, _)| {
            Some(SessionRecord { id: id.try_into().ok()?, title, updated_at: timestamp(at) })
        };
        Ok(found.into_iter().filter_map(record).collect())
    }

    async fn users(&self, after: Option<UserId>, limit: usize) -> StoreResult<Vec<UserId>> {
        let query =
            "SELECT DISTINCT user_id FROM conversations WHERE agent = $1 AND user_id > $2 ORDER BY user_id LIMIT $3";
        let lookup = rows!(query, &*self.agent, after.as_deref().unwrap_or_default(), signed(limit));
        let found: Vec<(String,)> = lookup.fetch_all(&self.database).await?;
        Ok(found.into_iter().filter_map(|(user,)| user.try_into().ok()).collect())
    }

    async fn delete_session(&self, key: &ConversationKey) -> StoreResult<()> {
        let delete = "DELETE FROM conversations WHERE agent = $1 AND user_id = $2 AND session = $3";
        let deleting = sql!(delete, self.agent.clone(), key.user.to_string(), key.session.to_string());
        self.delete(&key.user, deleting).await?;
        self.database.scrub().await;
        Ok(())
    }

    async fn delete_idle(&self, before: Timestamp, now: Timestamp) -> StoreResult<Vec<ConversationKey>> {
        let last_turns = turns!(
            "WHERE c.agent = $1 AND c.updated_at < $2 AND c.owner IS NULL AND t.number = c.finished
            AND t.updated_at < $2 AND (c.user_id, c.session) > ($3, $4) ORDER BY c.user_id, c.session LIMIT $5"
        );
        let (mut deleted, mut after) = (Vec::new(), (String::new(), String::new()));
        loop {
            let page = rows!(last_turns, &*self.agent, before.as_microsecond(), after.0, after.1, IDLE_AT_ONCE);
            let page: Vec<TurnRow> = page.fetch_all(&self.database).await?;
            let Some((user, session, ..)) = page.last() else { break };
            after = (user.clone(), session.clone());
            // What cannot be read may hold an open card.
            for TurnRecord { key, ticket, report, .. } in page.into_iter().filter_map(|row| read_turn(row).ok()) {
                if report.is_some_and(|report| report.has_open_card(now)) {
                    continue;
                }
                // A message may have come since the page was read, and a reminder needs its conversation.
                let delete = "DELETE FROM conversations
                    WHERE agent = $1 AND user_id = $2 AND session = $3 AND accepted = $4 AND updated_at < $5
                    AND NOT EXISTS (SELECT 1 FROM timers WHERE conversation = conversations.id AND queue = 0)";
                let (user, session, number) = (key.user.to_string(), key.session.to_string(), signed(ticket.number));
                let deleting = sql!(delete, self.agent.clone(), user, session, number, before.as_microsecond());
                if self.delete(&key.user, deleting).await? {
                    deleted.push(key);
                }
            }
        }
        self.drop_unused_files().await?;
        let unname = "UPDATE usage SET user_id = '' WHERE team = $1 AND day < $2 AND user_id <> ''";
        let unnaming = sql!(unname, self.agent.clone(), before.strftime("%F").to_string());
        unnaming.commit(&self.database).await?;
        if !deleted.is_empty() {
            self.database.scrub().await;
        }
        Ok(deleted)
    }

    async fn delete_user(&self, user: &UserId) -> StoreResult<()> {
        let deleting =
            sql!("DELETE FROM conversations WHERE agent = $1 AND user_id = $2", self.agent.clone(), user.to_string());
        for delete in [
            "DELETE FROM secrets WHERE agent = $1 AND user_id = $2",
            "DELETE FROM files WHERE agent = $1 AND user_id = $2",
        ] {
            let deleting = sql!(delete, self.agent.clone(), user.to_string());
            deleting.commit(&self.database).await?;
        }
        self.delete(user, deleting).await?;
        // After the conversations, so that no running turn names them again.
        // A day that is over in every time zone needs no `holder` for its budget.
        let unname = "UPDATE usage SET user_id = '', holder = CASE WHEN day < $3 THEN $4 ELSE holder END WHERE team = $1 AND user_id = $2";
        let over = (Timestamp::now() - jiff::SignedDuration::from_hours(24)).strftime("%F").to_string();
        let unnaming =
            sql!(unname, self.chores().team.to_string(), user.to_string(), over, uuid::Uuid::new_v4().to_string());
        unnaming.commit(&self.database).await?;
        self.database.scrub().await;
        Ok(())
    }
}
