//! Writing one entry.
//!
//! Invariant: an entry is written only while its writer's fence is the conversation's, checked under a lock.

use super::{Chores, Connection, jobs, ledger, recorder, rows, signed, sql, timers, unwritable};
use crate::{
    adapters::stored::{self, FORMAT},
    domain::{
        event::{Entry, Event},
        ledger::Line,
        recording::Recording,
        timer::TimerChange,
    },
    ports::{JobKind, StoreResult},
};

/// An entry, and what the other tables must learn from it.
pub struct Appending {
    conversation: i64,
    fence: i64,
    turn: i64,
    seq: i64,
    events: String,
    asked: Vec<String>,
    /// The cards and the work that the turn leaves open.
    left_open: Vec<String>,
    lines: Vec<Line>,
    timers: Vec<TimerChange>,
    user: String,
    recording: Recording,
    has_snapshot: bool,
    /// The state and time of the turn's end.
    end: Option<(&'static str, i64)>,
    chores: Chores,
}

impl Appending {
    pub fn new(conversation: i64, fence: i64, user: &str, entry: &Entry, chores: Chores) -> StoreResult<Self> {
        let asked = entry.events.iter().filter_map(|event| match event {
            Event::Asked(pending) => Some(pending.approval.id.clone()),
            Event::Suspended { id, .. } => Some(id.clone()),
            _ => None,
        });
        let cards = entry.report().into_iter().flat_map(|report| &report.approvals).map(|card| &card.id);
        let work = entry.report().into_iter().flat_map(|report| &report.background).map(|work| &work.id);
        Ok(Self {
            conversation,
            fence,
            turn: signed(entry.turn),
            seq: signed(entry.seq),
            events: stored::write_events(&entry.events).map_err(unwritable)?,
            asked: asked.collect(),
            left_open: cards.chain(work).cloned().collect(),
            timers: entry.timers.clone(),
            lines: entry.lines.clone(),
            user: user.to_owned(),
            recording: entry.recording.clone(),
            has_snapshot: entry.has_snapshot(),
            end: entry.report().map(|report| (report.state.name(), report.at.as_microsecond())),
            chores,
        })
    }

    /// Whether the lease is still held, or `None` if it was lost before the entry was written.
    pub async fn run(mut self, db: &mut Connection) -> StoreResult<Option<bool>> {
        macro_rules! insert {
            ($lock:literal) => {
                concat!(
                    "INSERT INTO entries SELECT id, $2, $3, fence, $5, $6 FROM conversations WHERE id = $1 AND fence = $4",
                    $lock,
                    " ON CONFLICT DO NOTHING"
                )
            };
        }
        let insert = if db.is_postgres() { insert!(" FOR UPDATE") } else { insert!("") };
        let Self { conversation, fence, turn, seq, .. } = self;
        let inserting = sql!(insert, conversation, turn, seq, fence, FORMAT, std::mem::take(&mut self.events));
        if inserting.execute(db).await? == 0 {
            return self.earlier_attempt(db).await;
        }
        for approval in &self.asked {
            let index = "INSERT INTO approvals (conversation, id) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            sql!(index, conversation, &**approval).execute(db).await?;
        }
        for line in std::mem::take(&mut self.lines) {
            ledger::write(db, conversation, line).await?;
        }
        for change in &self.timers {
            timers::write(db, conversation, change).await?;
        }
        let Recording { calls, charges } = std::mem::take(&mut self.recording);
        recorder::write_calls(db, conversation, turn, calls).await?;
        recorder::write_charges(db, &self.chores.team, &self.user, true, charges).await?;
        if self.has_snapshot {
            self.drop_superseded_snapshots(db).await?;
            sql!("UPDATE conversations SET snapshot = $2 WHERE id = $1", conversation, turn).execute(db).await?;
        }
        let Some((state, at)) = self.end else { return Ok(Some(true)) };
        let end = "UPDATE turns SET state = $3, last_seq = $4, updated_at = $5, cancelled = 0 WHERE conversation = $1 AND number = $2";
        sql!(end, conversation, turn, state, seq, at).execute(db).await?;
        for approval in &self.left_open {
            // It takes another decision, which must not be read as a repeat of this turn's.
            let reopen = "UPDATE approvals SET decided_in = NULL WHERE conversation = $1 AND id = $3
                AND decided_in = (SELECT id FROM turns WHERE conversation = $1 AND number = $2)";
            sql!(reopen, conversation, turn, &**approval).execute(db).await?;
        }
        if self.chores.counts_recent {
            sql!("DELETE FROM judged WHERE conversation = $1", conversation).execute(db).await?;
        }
        if self.chores.extracts {
            let queue = "INSERT INTO jobs (conversation, turn, kind, agent, user_id, queued_at)
                SELECT conversation, id, $3, agent, user_id, updated_at FROM turns WHERE conversation = $1 AND number = $2";
            sql!(queue, conversation, turn, jobs::name(JobKind::Extract)).execute(db).await?;
        }
        let release = "UPDATE conversations SET finished = $2, owner = CASE WHEN accepted > $2 THEN owner END
            WHERE id = $1 RETURNING accepted";
        let (accepted,): (i64,) = rows!(release, conversation, turn).fetch_one(db).await?;
        Ok(Some(accepted > turn))
    }

    async fn drop_superseded_snapshots(&self, db: &mut Connection) -> StoreResult<()> {
        let earlier = "SELECT turn, seq, events FROM entries WHERE conversation = $1
            AND (turn, seq) < ($2, $3) AND (turn = (SELECT snapshot FROM conversations WHERE id = $1)
                OR format = 1 AND events LIKE '%{\"snapshot\":%')";
        let earlier: Vec<(i64, i64, String)> =
            rows!(earlier, self.conversation, self.turn, self.seq).fetch_all(&mut *db).await?;
        for (turn, seq, events) in earlier {
            let Some(events) = stored::without_snapshots(&events) else { continue };
            let rewrite = "UPDATE entries SET events = $4 WHERE conversation = $1 AND turn = $2 AND seq = $3";
            sql!(rewrite, self.conversation, turn, seq, events).execute(db).await?;
        }
        Ok(())
    }

    /// A commit can succeed and its answer be lost.
    async fn earlier_attempt(&self, db: &mut Connection) -> StoreResult<Option<bool>> {
        let query = "SELECT c.fence, c.owner FROM entries e JOIN conversations c ON c.id = e.conversation
            WHERE e.conversation = $1 AND e.turn = $2 AND e.seq = $3 AND e.fence = $4";
        let found: Option<(i64, Option<i64>)> =
            rows!(query, self.conversation, self.turn, self.seq, self.fence).fetch_optional(db).await?;
        Ok(found
            .map(|(fence, owner)| fence == self.fence && owner.is_some())
            .filter(|held| *held || self.end.is_some()))
    }
}
