//! The ledger's rows. They are written in the journal's transactions.

use async_trait::async_trait;
use jiff::Timestamp;

use super::{
    Chores, Connection, SqlJournal, database::lock_name, from_json, now, query::Query, rows, signed, sql, to_json,
};
use crate::{
    domain::{
        approval::Action,
        call::Job,
        ids::{ConversationKey, UserId},
        ledger::{LedgerFilter, LedgerRecord, Line, Stage},
        rules::RECENT,
    },
    ports::{Ledger, StoreResult},
};

/// Joins `line` to what its row holds.
pub async fn write(db: &mut Connection, conversation: i64, line: Line) -> StoreResult<()> {
    let id = storable(&line.id);
    sql!("DELETE FROM judged WHERE conversation = $1 AND id = $2", conversation, &*id).execute(db).await?;
    let find = "SELECT number, line FROM ledger WHERE conversation = $1 AND id = $2";
    if let Some::<(i64, String)>((number, earlier)) = rows!(find, conversation, &*id).fetch_optional(&mut *db).await? {
        // A damaged row must not stop its conversation.
        let line = from_json(&earlier).into_iter().fold(line, Line::after);
        return update(db, number, &line).await;
    }
    let insert = "INSERT INTO ledger (agent, user_id, conversation, id, target_key, tool, status, role, is_held_elsewhere,
            decided_by, asked_at, sent_at, lapses_at, line)
        SELECT agent, user_id, id, $2, $3, $4, '', '', 0, '', $5, 0, 0, '' FROM conversations WHERE id = $1 RETURNING number";
    let inserting = rows!(
        insert,
        conversation,
        id,
        storable(&line.target_key),
        storable(line.tool()),
        line.asked_at.as_microsecond()
    );
    let (number,): (i64,) = inserting.fetch_one(&mut *db).await?;
    update(db, number, &line).await
}

async fn update(db: &mut Connection, number: i64, line: &Line) -> StoreResult<()> {
    let (role, is_held_elsewhere) = match &line.stage {
        Stage::Waiting { role, holder, .. } => (role.as_deref().unwrap_or_default(), i64::from(holder.is_some())),
        _ => ("", 0),
    };
    let decided_by = line.decisions.last().map_or("", |decided| &decided.by);
    let update = "UPDATE ledger SET status = $2, role = $3, is_held_elsewhere = $4, decided_by = $5, sent_at = $6,
        lapses_at = $7, line = $8 WHERE number = $1";
    let (sent_at, lapses_at) = (microseconds(line.sent_at, 0), microseconds(line.stage.lapses_at(), i64::MAX));
    sql!(
        update,
        number,
        line.stage.name(),
        storable(role),
        is_held_elsewhere,
        storable(decided_by),
        sent_at,
        lapses_at,
        to_json(line)?
    )
    .execute(db)
    .await
    .map(drop)
}

/// For the transaction that deleted conversations: their rows go too, or are kept for so long.
pub async fn release(db: &mut Connection, agent: &str, chores: Chores) -> StoreResult<()> {
    let keeps = chores.ledger_keeps.unwrap_or(RECENT);
    if chores.ledger_keeps.is_none() {
        // Deleting a chat must not reset a limit, so what a rule still counts stays.
        let counted_since = if chores.counts_recent { now() - signed(RECENT.as_micros()) } else { i64::MAX };
        let delete = "DELETE FROM ledger WHERE agent = $1 AND conversation IS NULL AND COALESCE(kept_until, 0) <= $2 AND sent_at < $3";
        sql!(delete, agent, now(), counted_since).execute(db).await?;
    }
    let keep = "UPDATE ledger SET kept_until = $2 WHERE agent = $1 AND conversation IS NULL AND kept_until IS NULL
        RETURNING number, line";
    let kept: Vec<(i64, String)> = rows!(keep, agent, now() + signed(keeps.as_micros())).fetch_all(&mut *db).await?;
    for (number, mut line) in
        kept.into_iter().filter_map(|(number, line)| Some((number, from_json::<Line>(&line).ok()?)))
    {
        if chores.ledger_keeps.is_none() {
            (line.message, line.result) = Default::default();
        }
        update(db, number, &line.without_conversation(Timestamp::now())).await?;
    }
    Ok(())
}

/// PostgreSQL cannot store NUL.
fn storable(text: &str) -> String {
    text.replace('\0', " ")
}

fn microseconds(at: Option<Timestamp>, otherwise: i64) -> i64 {
    at.map_or(otherwise, |at| at.as_microsecond())
}

/// The conditions of a query, and the texts to bind to them. Only numbers are written into the statement.
struct Conditions {
    clauses: String,
    texts: Vec<String>,
}

impl Conditions {
    fn of(agent: &str, filter: &LedgerFilter, now: i64) -> Self {
        let mut all = Self { clauses: "l.agent = $1".into(), texts: vec![agent.to_owned()] };
        for (column, wanted) in [
            ("l.id", filter.id.as_deref()),
            ("l.user_id", filter.user.as_deref()),
            ("l.tool", filter.tool.as_deref()),
            ("l.decided_by", filter.decided_by.as_deref()),
        ] {
            wanted.into_iter().for_each(|wanted| all.one_of(column, [wanted]));
        }
        match filter.status.as_deref() {
            Some("waiting") => all.and(format!("l.status = 'waiting' AND l.lapses_at > {now}")),
            Some("expired") => all.and(format!("(l.status = 'expired' OR l.lapses_at <= {now})")),
            other => other.into_iter().for_each(|status| all.one_of("l.status", [status])),
        }
        if !filter.roles.is_empty() {
            all.one_of("l.role", filter.roles.iter().map(String::as_str));
        }
        let bounds = [
            (!filter.roles.is_empty() && !filter.with_held).then(|| "l.is_held_elsewhere = 0".to_owned()),
            filter.held_elsewhere.then(|| "l.status = 'waiting' AND l.is_held_elsewhere = 1".to_owned()),
            filter.since.map(|at| format!("l.asked_at >= {}", at.as_microsecond())),
            filter.until.map(|at| format!("l.asked_at < {}", at.as_microsecond())),
            filter.after.map(|number| format!("l.number {} {number}", if filter.oldest_first { '>' } else { '<' })),
        ];
        bounds.into_iter().flatten().for_each(|bound| all.and(bound));
        all
    }

    fn and(&mut self, clause: String) {
        self.clauses = format!("{} AND {clause}", self.clauses);
    }

    fn one_of<'a>(&mut self, column: &str, texts: impl IntoIterator<Item = &'a str>) {
        let first = self.texts.len() + 1;
        self.texts.extend(texts.into_iter().map(storable));
        let places: Vec<_> = (first..=self.texts.len()).map(|place| format!("${place}")).collect();
        self.and(format!("{column} IN ({})", places.join(", ")));
    }
}

#[async_trait]
impl Ledger for SqlJournal {
    async fn records(&self, filter: &LedgerFilter, now: Timestamp) -> StoreResult<Vec<LedgerRecord>> {
        let Conditions { clauses, texts } = Conditions::of(&self.agent, filter, now.as_microsecond());
        let query = format!(
            "SELECT l.number, l.user_id, COALESCE(c.session, ''), l.line FROM ledger l
            LEFT JOIN conversations c ON c.id = l.conversation WHERE {clauses} ORDER BY l.number {} LIMIT {}",
            if filter.oldest_first { "ASC" } else { "DESC" },
            signed(filter.limit),
        );
        let lookup = Query::new(query, texts.into_iter().map(Into::into).collect());
        let found: Vec<(i64, String, String, String)> = lookup.fetch_all(&self.database).await?;
        let record = |(number, user, session, line): (i64, String, String, String)| {
            let line = from_json::<Line>(&line)?.seen_at(now);
            Ok(LedgerRecord { number, user: user.try_into().ok(), session: session.try_into().ok(), line })
        };
        found.into_iter().map(record).collect()
    }

    async fn count_in(&self, key: &ConversationKey, id: &str, job: &Job, since: Timestamp) -> StoreResult<Vec<Action>> {
        let (agent, key, id) = (self.agent.clone(), key.clone(), id.to_owned());
        let (target, action) = (storable(&job.target_key()), to_json(&job.action())?);
        let work = async move |db: &mut Connection| {
            lock_name(db, format!("recent/{agent}/{}", key.user)).await?;
            let join = "INSERT INTO judged SELECT id, $4, $5, $6 FROM conversations
                WHERE agent = $1 AND user_id = $2 AND session = $3 ON CONFLICT DO NOTHING";
            sql!(join, &*agent, &*key.user, &*key.session, &*id, &*target, &*action).execute(db).await?;
            // One statement, so that an action that moves from one table to the other is seen exactly once.
            let others =
                "SELECT line, '' FROM ledger WHERE agent = $1 AND user_id = $2 AND target_key = $3 AND id <> $4
                    AND sent_at >= $5 AND status IN ('sending', 'done', 'answered', 'unknown')
                UNION ALL SELECT '', j.action FROM judged j JOIN conversations c ON c.id = j.conversation
                WHERE c.agent = $1 AND c.user_id = $2 AND j.target_key = $3 AND j.id <> $4";
            let others: Vec<(String, String)> =
                rows!(others, &*agent, &*key.user, &*target, &*id, since.as_microsecond()).fetch_all(db).await?;
            let read = |(line, action): (String, String)| match line.is_empty() {
                true => from_json(&action),
                false => from_json(&line).map(|line: Line| line.action),
            };
            others.into_iter().map(read).collect()
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    async fn uncertain_targets(&self, user: &UserId, since: Timestamp) -> StoreResult<Vec<String>> {
        let query = "SELECT DISTINCT target_key FROM ledger l
            WHERE agent = $1 AND user_id = $2 AND status = 'unknown' AND sent_at >= $3 AND NOT EXISTS (
                SELECT 1 FROM ledger WHERE agent = $1 AND user_id = $2 AND target_key = l.target_key
                AND sent_at > l.sent_at AND status IN ('done', 'answered'))";
        let lookup = rows!(query, &*self.agent, &**user, since.as_microsecond()).fetch_all(&self.database);
        let found: Vec<(String,)> = lookup.await?;
        Ok(found.into_iter().map(|(target,)| target).collect())
    }

    async fn anonymise(&self, user: &UserId) -> StoreResult<()> {
        let (agent, user) = (self.agent.clone(), user.clone());
        let work = async move |db: &mut Connection| {
            let detach = "UPDATE ledger SET user_id = '' WHERE agent = $1 AND user_id = $2 AND conversation IS NULL
                RETURNING number, line";
            let found: Vec<(i64, String)> = rows!(detach, &*agent, &*user).fetch_all(&mut *db).await?;
            for (number, line) in &found {
                match from_json::<Line>(line) {
                    Ok(line) => update(db, *number, &line.without_person(&user)).await?,
                    Err(_) => _ = sql!("DELETE FROM ledger WHERE number = $1", *number).execute(db).await?,
                }
            }
            Ok(found.len())
        };
        if self.database.write(move |db| Box::pin(async move { work(db).await })).await? > 0 {
            self.database.scrub().await;
        }
        Ok(())
    }

    async fn purge(&self) -> StoreResult<()> {
        let delete = "DELETE FROM ledger WHERE agent = $1 AND conversation IS NULL AND kept_until <= $2";
        let deleting = sql!(delete, self.agent.clone(), now());
        if deleting.commit(&self.database).await? > 0 {
            self.database.scrub().await;
        }
        Ok(())
    }
}
