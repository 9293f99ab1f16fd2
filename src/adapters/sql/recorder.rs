//! Model calls, usage and listings.

use std::collections::HashMap;

use async_trait::async_trait;
use jiff::civil::Date;

use super::{Connection, SqlJournal, from_json, rows, signed, sql, to_json};
use crate::{
    adapters::mocks::Offered,
    domain::{
        ids::{ConversationKey, UserId},
        recording::{ModelCall, Recording},
        spending::{Charge, Grouping, Spend, UsageFilter},
        thread::sha256_hex,
    },
    ports::{Listing, Recorder, StoreResult},
};

/// A request is kept whole once more than this share of it is new.
const WHOLE_FROM: usize = 4;
const COMPARED_AT_ONCE: usize = 64;

fn holder(day: Date, user: &str) -> String {
    sha256_hex(&format!("{day} {user}"))[..32].to_owned()
}

/// How many bytes `text` shares with `base` at its beginning, and of the rest at its end, in whole blocks.
fn shared(base: &str, text: &str, block: usize) -> (usize, usize) {
    let alike = |(old, new): (&[u8], &[u8])| (old == new).then_some(old.len());
    let (old, new) = (base.as_bytes(), text.as_bytes());
    let head = text.floor_char_boundary(old.chunks(block).zip(new.chunks(block)).map_while(alike).sum());
    let tail: usize = old[head..].rchunks(block).zip(new[head..].rchunks(block)).map_while(alike).sum();
    (head, text.len() - text.ceil_char_boundary(text.len() - tail))
}

fn restore(base: &str, head: usize, between: &str, tail: usize) -> Option<String> {
    Some([base.get(..head)?, between, base.get(base.len().checked_sub(tail)?..)?].concat())
}

pub(super) async fn write_calls(
    db: &mut Connection,
    conversation: i64,
    turn: i64,
    calls: Vec<ModelCall>,
) -> StoreResult<()> {
    for mut call in calls {
        let (mut request, at) = (std::mem::take(&mut call.request), call.started_at.as_microsecond());
        let latest = "SELECT at, request FROM model_calls WHERE conversation = $1 AND purpose = $2 AND base = at ORDER BY at DESC LIMIT 1";
        let whole: Option<(i64, String)> = rows!(latest, conversation, &*call.purpose).fetch_optional(&mut *db).await?;
        let delta = whole.map(|(base, text)| (base, shared(&text, &request, COMPARED_AT_ONCE)));
        let is_small =
            |(_, (head, tail)): &(i64, (usize, usize))| request.len() - head - tail <= request.len() / WHOLE_FROM;
        let (base, (head, tail)) = delta.filter(is_small).unwrap_or((at, (0, 0)));
        request.truncate(request.len() - tail);
        request.drain(..head);
        let insert = "INSERT INTO model_calls VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING";
        sql!(
            insert,
            conversation,
            at,
            turn,
            &*call.purpose,
            base,
            signed(head),
            signed(tail),
            to_json(&call)?,
            request
        )
        .execute(db)
        .await?;
    }
    Ok(())
}

pub(super) async fn write_charges(
    db: &mut Connection,
    team: &str,
    user: &str,
    is_named: bool,
    charges: Vec<Charge>,
) -> StoreResult<()> {
    for Charge { day, agent, model, spend } in charges {
        let add = "INSERT INTO usage VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
            ON CONFLICT (team, day, holder, agent, model) DO UPDATE SET
                user_id = CASE WHEN $6 = '' THEN usage.user_id ELSE $6 END, input = usage.input + $7,
                cached = usage.cached + $8, output = usage.output + $9, calls = usage.calls + $10,
                cost = COALESCE(usage.cost + $11, usage.cost, $11)";
        let [input, cached, output, calls] = [spend.input, spend.cached, spend.output, spend.calls].map(signed);
        sql!(
            add,
            team,
            day.to_string(),
            holder(day, user),
            agent,
            model,
            if is_named { user } else { "" },
            input,
            cached,
            output,
            calls,
            spend.cost.map(signed)
        )
        .execute(db)
        .await?;
    }
    Ok(())
}

impl SqlJournal {
    /// By the label of each agent and the name of each server.
    pub async fn listings(&self) -> StoreResult<HashMap<String, Offered>> {
        let query = rows!("SELECT source, listing FROM listings WHERE agent = $1", &*self.agent);
        let found: Vec<(String, String)> = query.fetch_all(&self.database).await?;
        found.into_iter().map(|(source, json)| Ok((source, from_json(&json)?))).collect()
    }
}

#[async_trait]
impl Recorder for SqlJournal {
    async fn add(&self, key: &ConversationKey, turn: &str, recording: Recording) -> StoreResult<()> {
        let (agent, team, user, id) = (self.agent.clone(), self.chores().team, key.user.to_string(), turn.to_owned());
        let work = async move |db: &mut Connection| {
            let find = "SELECT conversation, number FROM turns WHERE agent = $1 AND user_id = $2 AND id = $3";
            let found = rows!(find, agent, &*user, id).fetch_optional(&mut *db).await?;
            if let Some((conversation, turn)) = found {
                write_calls(db, conversation, turn, recording.calls).await?;
            }
            // If the turn is gone, so may its user be.
            write_charges(db, &team, &user, found.is_some(), recording.charges).await
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    async fn model_calls(&self, key: &ConversationKey, turn: u64) -> StoreResult<Vec<ModelCall>> {
        let query = "SELECT m.about, whole.request, m.head, m.request, m.tail FROM conversations c
            JOIN model_calls m ON m.conversation = c.id
            JOIN model_calls whole ON whole.conversation = c.id AND whole.at = m.base
            WHERE c.agent = $1 AND c.user_id = $2 AND c.session = $3 AND m.turn = $4 ORDER BY m.at";
        let lookup = rows!(query, &*self.agent, &*key.user, &*key.session, signed(turn));
        let found: Vec<(String, String, i64, String, i64)> = lookup.fetch_all(&self.database).await?;
        let read = |(about, base, head, between, tail): (String, String, i64, String, i64)| {
            let request = restore(&base, head as usize, &between, tail as usize).unwrap_or_default();
            Ok(ModelCall { request, ..from_json(&about)? })
        };
        found.into_iter().map(read).collect()
    }

    async fn tokens_on(&self, user: &UserId, day: Date) -> StoreResult<Vec<(String, u64)>> {
        let query = "SELECT agent, input + output FROM usage WHERE team = $1 AND day = $2 AND holder = $3";
        let lookup = rows!(query, self.chores().team.to_string(), day.to_string(), holder(day, user));
        let found: Vec<(String, i64)> = lookup.fetch_all(&self.database).await?;
        Ok(found.into_iter().map(|(agent, tokens)| (agent, tokens.cast_unsigned())).collect())
    }

    async fn usage(&self, filter: &UsageFilter, by: Grouping, limit: usize) -> StoreResult<Vec<(String, Spend)>> {
        let query =
            "SELECT CASE $5 WHEN 'Day' THEN day WHEN 'User' THEN user_id WHEN 'Agent' THEN agent ELSE model END,
                CAST(SUM(input) AS BIGINT), CAST(SUM(cached) AS BIGINT), CAST(SUM(output) AS BIGINT),
                CAST(SUM(calls) AS BIGINT), CAST(COALESCE(SUM(cost), -1) AS BIGINT)
            FROM usage WHERE team = $1 AND day BETWEEN $2 AND $3 AND ($4 = '' OR user_id = $4)
            GROUP BY 1 ORDER BY SUM(input + output) DESC, 1 LIMIT $6";
        let (first, last, user) =
            (filter.first_day.to_string(), filter.last_day.to_string(), filter.user.as_deref().unwrap_or_default());
        let lookup = rows!(query, self.chores().team.to_string(), first, last, user, format!("{by:?}"), signed(limit));
        let found: Vec<(String, i64, i64, i64, i64, i64)> = lookup.fetch_all(&self.database).await?;
        let read = |(name, input, cached, output, calls, cost): (String, i64, i64, i64, i64, i64)| {
            let [input, cached, output, calls] = [input, cached, output, calls].map(i64::cast_unsigned);
            (name, Spend { input, cached, output, calls, cost: cost.try_into().ok() })
        };
        Ok(found.into_iter().map(read).collect())
    }

    async fn keep_listing(&self, source: &str, listing: Listing) -> StoreResult<()> {
        let upsert = "INSERT INTO listings VALUES ($1, $2, $3)
            ON CONFLICT (agent, source) DO UPDATE SET listing = $3 WHERE listings.listing <> $3";
        let writing = sql!(upsert, self.agent.clone(), source.to_owned(), to_json(&Offered::from(listing))?);
        writing.commit(&self.database).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_request_is_restored_from_what_it_shares_with_another() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = || (0..rng.usize(..6)).map(|_| ['a', 'é', 'è', 'ũ', 'ế'][rng.usize(..5)]).collect::<String>();
        for (base, request) in std::iter::repeat_with(|| (text(), text())).take(5_000) {
            let (head, tail) = shared(&base, &request, 1 + base.len() % 3);
            assert_eq!(restore(&base, head, &request[head..request.len() - tail], tail), Some(request));
        }
    }
}
