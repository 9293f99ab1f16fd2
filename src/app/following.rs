//! Following one turn: from its feed while it runs here, and otherwise from the journal.

use std::{sync::Arc, time::Duration};

use tokio::{sync::watch, time::sleep};

use super::{Cursor, Engine, Update, UpdateProjector, feed::Progress};
use crate::{
    domain::{ids::UserId, record::TurnRecord},
    ports::{StoreError, StoreResult},
};

const FIRST_POLL: Duration = Duration::from_millis(10);
const SLOWEST_POLL: Duration = Duration::from_millis(200);

pub struct Following {
    pub id: String,
    engine: Arc<Engine>,
    user: UserId,
    projector: UpdateProjector,
    live: Option<watch::Receiver<Progress>>,
    /// What was read from the journal, and how many entries that was.
    stored: (Progress, u64),
    pause: Duration,
    cancel_on_drop: bool,
    finished: bool,
    is_for_guest: bool,
}

impl Following {
    pub(super) fn new(engine: Arc<Engine>, user: UserId, id: String, from: Cursor) -> Self {
        let live = engine.feed(&user, &id).map(|feed| feed.watch());
        let projector = UpdateProjector::new(from);
        Self {
            id,
            is_for_guest: engine.profile().page.is_for_guests,
            engine,
            user,
            projector,
            live,
            stored: Default::default(),
            pause: Duration::ZERO,
            cancel_on_drop: false,
            finished: false,
        }
    }

    pub(super) fn cancel_on_drop(mut self, cancel: bool) -> Self {
        self.cancel_on_drop = cancel;
        self
    }

    /// Waits for news, and returns `None` after the last. Nothing is lost if the wait is given up.
    pub async fn next(&mut self) -> Option<Vec<(Cursor, Update)>> {
        while !self.finished {
            let mut updates = if self.live.is_some() { self.read_feed().await } else { self.read_journal().await };
            if self.is_for_guest {
                updates =
                    updates.into_iter().filter_map(|(cursor, update)| Some((cursor, update.for_guest()?))).collect();
            }
            if !updates.is_empty() {
                return Some(updates);
            }
        }
        None
    }

    /// The last update: the end of the turn, or why it cannot be followed.
    pub async fn outcome(&mut self) -> Update {
        let mut last = Update::Deleted;
        while let Some(mut updates) = self.next().await {
            last = updates.pop().map_or(last, |(_, update)| update);
        }
        last
    }

    async fn read_feed(&mut self) -> Vec<(Cursor, Update)> {
        let Some(live) = &mut self.live else { return Vec::new() };
        let (mut updates, ended, store_is_down, closed) = {
            let progress = live.borrow_and_update();
            (self.projector.catch_up(&progress), has_ended(&progress), progress.store_is_down, progress.closed)
        };
        if ended {
            self.mark_ended();
        } else if store_is_down {
            updates.push(self.give_up(Update::StoreDown));
        } else if updates.is_empty() && (closed || live.changed().await.is_err()) {
            self.live = None;
        }
        updates
    }

    async fn read_journal(&mut self) -> Vec<(Cursor, Update)> {
        sleep(self.pause).await;
        self.pause = (self.pause * 2).clamp(FIRST_POLL, SLOWEST_POLL);
        if let Some(feed) = self.engine.feed(&self.user, &self.id) {
            self.live = Some(feed.watch());
            self.projector.change_source();
            return Vec::new();
        }
        match self.fetch().await {
            Ok(Some(_)) => {
                if has_ended(&self.stored.0) {
                    self.mark_ended();
                }
                self.projector.catch_up(&self.stored.0)
            }
            Ok(None) => vec![self.give_up(Update::Deleted)],
            Err(StoreError::Unreadable(_)) => vec![self.give_up(Update::Unreadable)],
            Err(error) => {
                tracing::error!(request_id = %self.id, %error, "cannot follow the turn");
                vec![self.give_up(Update::StoreDown)]
            }
        }
    }

    async fn fetch(&mut self) -> StoreResult<Option<TurnRecord>> {
        let archive = &self.engine.ports.archive;
        let Some(turn) = archive.turn(&self.user, &self.id).await? else { return Ok(None) };
        for entry in archive.entries(&turn.key, turn.ticket.number, self.stored.1).await? {
            self.stored.1 = entry.seq + 1;
            self.stored.0.extend(entry.events);
        }
        Ok(Some(turn))
    }

    fn mark_ended(&mut self) {
        self.finished = true;
        self.cancel_on_drop = false;
    }

    fn give_up(&mut self, why: Update) -> (Cursor, Update) {
        self.finished = true;
        (self.projector.cursor(), why)
    }
}

fn has_ended(progress: &Progress) -> bool {
    progress.events.last().is_some_and(|event| event.report().is_some())
}

impl Drop for Following {
    fn drop(&mut self) {
        if self.cancel_on_drop && !self.engine.cancel_here(&self.user, &self.id) {
            let (engine, user, id) = (self.engine.clone(), self.user.clone(), self.id.clone());
            self.engine.spawn(async move {
                if let Err(error) = engine.cancel(&user, &id).await {
                    tracing::warn!(request_id = %id, %error, "cannot cancel the turn of a client that left");
                }
            });
        }
    }
}
