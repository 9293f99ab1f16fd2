//! Timers and the outbox. A turn's own are written in the journal's transactions.
//!
//! Invariant: a transaction locks a timer's conversation before the timer, as the journal does.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Connection, SqlJournal,
    columns::read_key,
    database::lock_name,
    from_json,
    inbox::{LONGEST_TITLE, Submission},
    now, rows, signed, sql, timestamp, to_json,
};
use crate::{
    domain::{
        ids::{ConversationKey, UserId},
        request::TurnRequest,
        text::one_line,
        timer::{Alarm, Queue, Timer, TimerChange},
    },
    ports::{Admission, StoreResult, StoredTimer, Timers},
};

const UPCOMING: &str = "upcoming";
const CHAT: &str = "chat";
/// For a timer that only a newer release can read.
const WHEN_UNREADABLE: Duration = Duration::from_secs(600);

/// User, session, id, time, holder, attempts and alarm.
type TimerRow = (String, String, String, i64, String, i64, String);

macro_rules! timers {
    ($rest:expr) => {
        concat!(
            "SELECT x.user_id, c.session, x.id, x.wake_at, x.holder, x.attempts, x.alarm
             FROM timers x JOIN conversations c ON c.id = x.conversation WHERE x.agent = $1 AND ",
            $rest
        )
    };
}

/// The timer $4 of the conversation $1, $2, $3.
macro_rules! this {
    () => {
        " WHERE conversation = (SELECT id FROM conversations WHERE agent = $1 AND user_id = $2 AND session = $3) AND id = $4"
    };
}

/// The same, if it is as it was read: with the holder $5, or with none and the time $6.
macro_rules! unchanged {
    () => {
        concat!(this!(), " AND holder = $5 AND (holder <> '' OR wake_at = $6)")
    };
}

fn read((user, session, id, at, holder, attempts, alarm): &TimerRow) -> StoreResult<StoredTimer> {
    Ok(StoredTimer {
        key: read_key(user.clone(), session.clone())?,
        timer: Timer { id: id.clone(), at: timestamp(*at), alarm: from_json(alarm)? },
        holder: holder.clone(),
        attempts: (*attempts).try_into().unwrap_or(0),
    })
}

fn subject(alarm: &Alarm) -> &str {
    match alarm {
        Alarm::Push(target) => &target.task,
        Alarm::Chat { .. } => CHAT,
        _ if alarm.count() > 0 => UPCOMING,
        _ => "",
    }
}

pub async fn write(db: &mut Connection, conversation: i64, change: &TimerChange) -> StoreResult<()> {
    let statement = match change {
        TimerChange::Set(timer) => {
            let upsert = "INSERT INTO timers (conversation, id, agent, user_id, queue, subject, wake_at, alarm)
                SELECT id, $2, agent, user_id, $3, $4, $5, $6 FROM conversations WHERE id = $1
                ON CONFLICT (conversation, id) DO UPDATE SET subject = $4, wake_at = $5, alarm = $6, holder = '', attempts = 0";
            let Timer { id, at, alarm } = &**timer;
            sql!(
                upsert,
                conversation,
                &**id,
                alarm.queue() as i64,
                subject(alarm),
                at.as_microsecond(),
                to_json(alarm)?
            )
        }
        TimerChange::Clear(id) => sql!("DELETE FROM timers WHERE conversation = $1 AND id = $2", conversation, &**id),
        TimerChange::CancelReminder(id) => {
            let delete = "DELETE FROM timers WHERE agent = (SELECT agent FROM conversations WHERE id = $1)
                AND user_id = (SELECT user_id FROM conversations WHERE id = $1) AND subject = $2 AND id = $3";
            sql!(delete, conversation, UPCOMING, &**id)
        }
        TimerChange::Push(task) => {
            let ring =
                "UPDATE timers SET wake_at = 0, holder = '', attempts = 0 WHERE conversation = $1 AND subject = $2";
            sql!(ring, conversation, &**task)
        }
    };
    statement.execute(db).await.map(drop)
}

async fn lock_conversation(db: &mut Connection, agent: &str, key: &ConversationKey) -> StoreResult<Option<i64>> {
    macro_rules! find {
        ($lock:literal) => {
            concat!("SELECT id FROM conversations WHERE agent = $1 AND user_id = $2 AND session = $3", $lock)
        };
    }
    let query = if db.is_postgres() { find!(" FOR UPDATE") } else { find!("") };
    Ok(rows!(query, agent, &*key.user, &*key.session).fetch_optional(db).await?.map(|(id,)| id))
}

impl SqlJournal {
    async fn timers_about(&self, user: &UserId, subject: &str) -> StoreResult<Vec<StoredTimer>> {
        let query = timers!("x.user_id = $2 AND x.subject = $3");
        let lookup = rows!(query, &*self.agent, &**user, subject.replace('\0', " ")).fetch_all(&self.database);
        let found: Vec<TimerRow> = lookup.await?;
        Ok(found.iter().filter_map(|row| read(row).ok()).collect())
    }
}

#[async_trait]
impl Timers for SqlJournal {
    fn poll(&self) -> Option<Duration> {
        self.database.is_shared().then_some(self.database.lease / 2)
    }

    async fn due(
        &self,
        queue: Queue,
        now: Timestamp,
        limit: usize,
    ) -> StoreResult<(Vec<StoredTimer>, Option<Timestamp>)> {
        let (database, agent, queue) = (&self.database, &*self.agent, queue as i64);
        let first =
            "SELECT wake_at FROM timers WHERE agent = $1 AND queue = $2 AND wake_at < $3 ORDER BY wake_at LIMIT 1";
        let first = rows!(first, agent, queue, Timestamp::MAX.as_microsecond()).fetch_optional(database);
        let first = first.await?.map(|(at,)| timestamp(at));
        if first.is_none_or(|at| at > now) {
            return Ok((Vec::new(), first));
        }
        let query = timers!("x.queue = $2 AND x.wake_at <= $3 ORDER BY x.wake_at LIMIT $4");
        let lookup = rows!(query, agent, queue, now.as_microsecond(), signed(limit)).fetch_all(database);
        let (found, mut due): (Vec<TimerRow>, _) = (lookup.await?, Vec::new());
        for row in found {
            if let Ok(stored) = read(&row) {
                due.push(stored);
                continue;
            }
            tracing::error!(
                user = row.0,
                session = row.1,
                "a timer cannot be read; upgrade, or delete its conversation"
            );
            let put_off = concat!("UPDATE timers SET wake_at = $5", this!());
            let putting_off =
                sql!(put_off, agent.to_owned(), row.0, row.1, row.2, (now + WHEN_UNREADABLE).as_microsecond());
            putting_off.commit(&self.database).await?;
        }
        Ok((due, first))
    }

    async fn hold(&self, stored: &StoredTimer, holder: &str, until: Timestamp) -> StoreResult<bool> {
        let claim = concat!(
            "UPDATE timers SET holder = $7, wake_at = $8, attempts = attempts + CASE WHEN holder = $7 THEN 0 ELSE 1 END",
            unchanged!()
        );
        let StoredTimer { key, timer, holder: earlier, .. } = stored;
        let (user, session, at) = (key.user.to_string(), key.session.to_string(), timer.at.as_microsecond());
        let claiming = sql!(
            claim,
            self.agent.clone(),
            user,
            session,
            timer.id.clone(),
            earlier.clone(),
            at,
            holder,
            until.as_microsecond()
        );
        Ok(claiming.commit(&self.database).await? > 0)
    }

    async fn fire(
        &self,
        stored: &StoredTimer,
        request: &TurnRequest,
        next: Option<Timer>,
    ) -> StoreResult<Option<Admission>> {
        let (agent, worker, request) = (self.agent.clone(), self.presence.worker, request.clone());
        let StoredTimer { key, timer: Timer { id, at, .. }, holder, .. } = stored.clone();
        let work = async move |db: &mut Connection| {
            let Some(conversation) = lock_conversation(db, &agent, &key).await? else { return Ok(None) };
            let lock = concat!("UPDATE timers SET attempts = attempts", unchanged!());
            let locking = sql!(lock, &*agent, &*key.user, &*key.session, &*id, holder, at.as_microsecond());
            if locking.execute(db).await? == 0 {
                return Ok(None);
            }
            let admission = Submission { agent, worker, key, request }.enqueue(db).await?;
            if matches!(admission, Admission::Queued(..)) {
                write(db, conversation, &next.map_or(TimerChange::Clear(id), Into::into)).await?;
            }
            Ok(Some(admission))
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    async fn ring(&self, holder: &str) -> StoreResult<bool> {
        // Anyone may ask, so only a known holder costs a write.
        let find = "SELECT conversation FROM timers WHERE holder = $1 AND holder <> '' AND agent = $2";
        if sql!(find, holder, &*self.agent).fetch_optional(&self.database).await?.is_none() {
            return Ok(false);
        }
        let ringing =
            sql!("UPDATE timers SET wake_at = 0, holder = '' WHERE holder = $1 AND holder <> ''", holder.to_owned());
        ringing.commit(&self.database).await.map(|_| true)
    }

    async fn add(&self, key: &ConversationKey, timer: Timer, most: usize) -> StoreResult<bool> {
        let (agent, key) = (self.agent.clone(), key.clone());
        let work = async move |db: &mut Connection| {
            lock_name(db, format!("timers/{agent}/{}", key.user)).await?;
            let others = "SELECT alarm FROM timers WHERE agent = $1 AND user_id = $2 AND subject = $3 AND id <> $4";
            let others: Vec<(String,)> =
                rows!(others, &*agent, &*key.user, subject(&timer.alarm), &*timer.id).fetch_all(&mut *db).await?;
            let count = |(alarm,): &(String,)| from_json::<Alarm>(alarm).map_or(0, |alarm| alarm.count()).max(1);
            if others.iter().map(count).sum::<usize>() >= most {
                return Ok(false);
            }
            if let Alarm::Reminder(reminder) = &timer.alarm {
                let begin = "INSERT INTO conversations (agent, user_id, session, title, updated_at, fence, accepted)
                    VALUES ($1, $2, $3, $4, $5, 0, 0) ON CONFLICT DO NOTHING";
                let title = one_line(&reminder.message, LONGEST_TITLE);
                sql!(begin, &*agent, &*key.user, &*key.session, title, now()).execute(db).await?;
            }
            if let Some(conversation) = lock_conversation(db, &agent, &key).await? {
                write(db, conversation, &timer.into()).await?;
            }
            Ok(true)
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    async fn remove(&self, key: &ConversationKey, id: &str) -> StoreResult<bool> {
        let (user, session, id) = (key.user.to_string(), key.session.to_string(), id.replace('\0', " "));
        let deleting = sql!(concat!("DELETE FROM timers", this!()), self.agent.clone(), user, session, id);
        Ok(deleting.commit(&self.database).await? > 0)
    }

    async fn upcoming(&self, user: &UserId) -> StoreResult<Vec<StoredTimer>> {
        let mut all = self.timers_about(user, UPCOMING).await?;
        all.sort_by_key(|stored| stored.timer.at);
        Ok(all)
    }

    async fn pushes(&self, user: &UserId, task: &str) -> StoreResult<Vec<StoredTimer>> {
        self.timers_about(user, task).await
    }

    async fn unsent(&self, key: &ConversationKey) -> StoreResult<Vec<StoredTimer>> {
        Ok(self.timers_about(&key.user, CHAT).await?.into_iter().filter(|stored| stored.key == *key).collect())
    }
}
