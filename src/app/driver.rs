//! Runs a conversation's turns: it records what the state machine decides, and only then acts on it.
//!
//! Invariant: no effect starts before the events that came with it are durable.

use std::{pin::pin, sync::Arc, time::Duration};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};
use tracing::Instrument;

use super::{Engine, effect_runner::EffectRunner, feed::Feed, meter::Meter};
use crate::{
    domain::{
        conversation::{Conversation, Pending},
        event::Entry,
        ids::ConversationKey,
        ledger::DOUBT_LASTS,
        notice,
        profile::Profile,
        report::Report,
        request::{Caller, Input, TurnRequest},
        timer::{self, Alarm, Timer, TimerChange},
        turn::{Signal, Stop, Turn, TurnSetting},
    },
    ports::{Due, Lease, StoreError, StoreResult},
};

/// Results wait in memory this long for a failed store to come back.
const STORE_PATIENCE: Duration = Duration::from_secs(60);
const STORE_RETRY: Duration = Duration::from_millis(250);

struct Driven {
    state: Conversation,
    report: Report,
    lease_is_held: bool,
}

impl Engine {
    /// Runs turns until the queue is empty. `first` is a turn that was just admitted.
    pub(super) async fn run(self: Arc<Self>, lease: Lease, first: Option<(Due, Arc<Feed>)>) {
        let first_feed = first.as_ref().map(|(_, feed)| feed.clone());
        let mut outcome = self.run_queue(&lease, first).await;
        if let Err(error @ StoreError::Unreadable(_)) = &outcome {
            let (user, session) = (&*lease.key.user, &*lease.key.session);
            tracing::error!(%error, user, session, "it takes no more messages; upgrade, restore a backup, or delete it");
            outcome = self.ports.journal.set_aside(&lease).await;
            if outcome.is_err() {
                first_feed.iter().for_each(|feed| feed.report_store_down());
            }
        }
        if let Err(error @ StoreError::Unavailable(_)) = &outcome {
            tracing::error!(%error, "a conversation is on hold until the store is back");
            first_feed.iter().for_each(|feed| feed.report_store_down());
            self.leases_to_reclaim.lock().insert(lease.key);
        }
        first_feed.iter().for_each(|feed| self.close_feed(feed));
    }

    /// The conversation's state, and the entries of a turn that has not ended.
    async fn restore(&self, lease: &Lease) -> StoreResult<(Conversation, Vec<Entry>)> {
        let (mut state, mut unfinished) = (Conversation::default(), Vec::new());
        if lease.is_blank {
            return Ok((state, unfinished));
        }
        // Every lease raises the fence, so nobody else has written since.
        if let Some(rested) = self.resting.lock().take(&(lease.conversation, lease.fence)) {
            return Ok((rested, unfinished));
        }
        for entry in self.ports.journal.load(lease).await? {
            entry.events.iter().for_each(|event| state.apply(event));
            if state.open.is_none() || unfinished.first().is_some_and(|first: &Entry| first.turn != entry.turn) {
                unfinished.clear();
            }
            unfinished.extend(state.open.is_some().then_some(entry));
        }
        Ok((state, unfinished))
    }

    fn rest(&self, lease: &Lease, state: Conversation) {
        // One turn is quick to read again, and many conversations never have a second.
        if state.exchanges.len() > 1 {
            let bytes = state.rough_bytes();
            self.resting.lock().put((lease.conversation, lease.fence + 1), state, bytes, self.now());
        }
    }

    async fn run_queue(self: &Arc<Self>, lease: &Lease, mut first: Option<(Due, Arc<Feed>)>) -> StoreResult<()> {
        let (mut state, mut unfinished) = self.restore(lease).await?;
        loop {
            let (due, feed) = match first.take() {
                Some(first) => first,
                None => {
                    let Some(due) = self.ports.journal.next(lease).await? else { return Ok(()) };
                    let feed = self.open_feed(&lease.key, &due.ticket.request);
                    (due, feed)
                }
            };
            let request = due.ticket.request.clone();
            let span = self.ports.observer.turn_started(&lease.key, &request);
            unfinished.retain(|entry| entry.turn == due.ticket.number);
            let driven =
                self.drive(lease, &feed, state, due, std::mem::take(&mut unfinished)).instrument(span.clone()).await;
            self.ports.observer.turn_ended(&span, &request, driven.as_ref().ok().map(|driven| &driven.report));
            self.close_feed(&feed);
            self.memory.iter().for_each(|memory| memory.wake_upkeep());
            match driven? {
                Driven { lease_is_held: false, state, .. } => {
                    self.rest(lease, state);
                    return Ok(());
                }
                driven => state = driven.state,
            }
        }
    }

    /// `recorded` is what a dead process had journalled of this turn.
    async fn drive(
        self: &Arc<Self>,
        lease: &Lease,
        feed: &Arc<Feed>,
        state: Conversation,
        due: Due,
        recorded: Vec<Entry>,
    ) -> StoreResult<Driven> {
        let (number, request) = (due.ticket.number, due.ticket.request.clone());
        let mut seq = recorded.last().map_or(0, |entry| entry.seq + 1);
        let stop = match (due.cancelled, !request.detached && (due.orphaned || seq > 0)) {
            (true, _) => Some(Stop::Cancelled),
            (false, caller_is_gone) => caller_is_gone.then_some(Stop::Interrupted),
        };
        feed.publish(recorded.into_iter().flat_map(|entry| entry.events).collect());

        let (setup, meter) = (self.setup(), Arc::new(Meter::default()));
        // Nobody waits on a resumed turn, or on one that the clock began, so it can wait for its tools.
        if request.detached && (due.orphaned || !request.input.is_from_user()) && stop.is_none() {
            setup.directory.first_round().await;
        }
        let to_approve = state.jobs_to_approve(&setup.profile.phrasebook, &request);
        if !to_approve.is_empty() {
            setup.directory.refresh(&to_approve).await;
        }
        let (catalog, user) = (setup.directory.catalog_for(&lease.key.user).await, lease.key.user.clone());
        let uncertain_targets = match setup.profile.agents.is_empty() && setup.profile.servers.is_empty() {
            true => Vec::new(),
            false => self.ports.ledger.uncertain_targets(&user, self.now() - DOUBT_LASTS).await?,
        };
        let (notices, mut noticed) = mpsc::unbounded_channel();
        let runner = EffectRunner::new(self, &setup, &meter, feed, &request, notices);
        let upcoming = self.upcoming_for(&lease.key, &setup.profile).await?;
        let setting = TurnSetting { profile: setup.profile.clone(), catalog, user, uncertain_targets, upcoming };
        if let Input::Result(late) = &request.input {
            let waiting = state.background.iter().filter(|suspended| suspended.id == late.id);
            waiting.filter_map(|one| one.call.job.as_ref()).for_each(|job| runner.note_usage(job, &late.result));
        }
        let mut turn = Turn::new(state, setting, self.ports.clock.now());
        turn.begin(due.ticket, stop);

        let mut running = FuturesUnordered::new();
        let mut stopped = pin!(feed.stopped().fuse());
        // A specialist in this process may be the one that waits, so every open turn hears of it.
        let mut model_busy = setup.models[0].gate.watch();
        model_busy.mark_changed();
        loop {
            let (events, effects) = turn.take_output();
            let mut signals = Vec::new();
            if !events.is_empty() {
                let (lines, timers) = (turn.take_lines(), turn.take_timers());
                let mut entry = Entry { turn: number, seq, events, lines, timers, recording: meter.take_recording() };
                self.add_outbox(&mut entry, &lease.key, &request, &setup.profile);
                let lease_is_held = {
                    let mut recording = pin!(self.record(lease, feed, &entry));
                    // Calls go on while the disk works, and what ends meanwhile shares the next entry.
                    loop {
                        tokio::select! {
                            biased;
                            recorded = &mut recording => break recorded,
                            Some(signal) = running.next() => signals.extend(signal),
                        }
                    }
                };
                // A user must not get a model call for free by deleting its conversation.
                if matches!(lease_is_held, Err(StoreError::Fenced)) {
                    self.ports.recorder.add(&lease.key, &request.id, entry.recording.clone()).await?;
                }
                let lease_is_held = lease_is_held?;
                seq += 1;
                self.note_timers(&entry.timers);
                let report = entry.report().cloned();
                feed.publish(entry.events);
                if let Some(report) = report {
                    effects.into_iter().for_each(|effect| runner.perform_after_end(effect, turn.state()));
                    if turn.state().pending.iter().any(Pending::is_held_elsewhere) {
                        self.action_is_held.notify_one();
                    }
                    return Ok(Driven { state: turn.into_state(), report, lease_is_held });
                }
            }
            running.extend(effects.into_iter().map(|effect| runner.perform(effect, turn.state())));

            if signals.is_empty() {
                tokio::select! {
                    biased;
                    Some(signal) = noticed.recv() => signals.push(*signal),
                    stop = &mut stopped => signals.push(Signal::Stop { stop, draft: feed.draft() }),
                    Some(signal) = running.next() => signals.extend(signal),
                    Ok(()) = model_busy.changed() => feed.report_model_busy(*model_busy.borrow()),
                }
            }
            // A task's id must be known before the result that follows it.
            let earlier: Vec<_> = std::iter::from_fn(|| noticed.try_recv().ok()).map(|signal| *signal).collect();
            let now = self.ports.clock.now();
            if feed.is_stopped() {
                meter.end(now, |_| {});
            }
            turn.count(meter.take_spend());
            earlier.into_iter().chain(signals).for_each(|signal| turn.handle(signal, now));
        }
    }

    async fn upcoming_for(&self, key: &ConversationKey, profile: &Profile) -> StoreResult<Vec<Timer>> {
        let Some(timers) = self.ports.timers.as_ref().filter(|_| profile.reminders.is_some()) else {
            return Ok(Vec::new());
        };
        let all = timers.upcoming(&key.user).await?.into_iter();
        Ok(all.filter(|stored| stored.key != *key || !stored.timer.is_for_cards()).map(|stored| stored.timer).collect())
    }

    fn add_outbox(&self, entry: &mut Entry, key: &ConversationKey, request: &TurnRequest, profile: &Profile) {
        if !profile.webhooks.is_empty() {
            let notices = notice::notices(request, &entry.lines, &entry.receipts(), entry.report(), self.now());
            entry.timers.extend(timer::deliveries(&notices, &profile.webhooks, entry.seq));
        }
        if profile.pushes && request.caller != Caller::Person && entry.report().is_some() {
            entry.timers.push(TimerChange::Push(request.task.clone()));
        }
        let is_in_a_chat = profile.channels.iter().any(|channel| channel.chat_of(key).is_some());
        if let Some(at) = entry.report().filter(|_| is_in_a_chat).map(|report| report.at) {
            let alarm = Alarm::Chat { request_id: request.id.clone(), turn: entry.turn, part: 0 };
            entry.timers.push(Timer { id: format!("chat/{}", entry.turn), at, alarm }.into());
        }
        if self.ports.timers.is_none() {
            entry.timers.clear();
        }
    }

    async fn record(&self, lease: &Lease, feed: &Feed, entry: &Entry) -> StoreResult<bool> {
        let began = Instant::now();
        let mut failures = 0;
        loop {
            match self.ports.journal.append(lease, entry).await {
                Err(error @ StoreError::Unavailable(_)) if began.elapsed() < STORE_PATIENCE => {
                    failures += 1;
                    // One failure may be only a stale connection.
                    if failures == 2 {
                        tracing::error!(%error, "cannot record the turn; nothing more is sent until the store is back");
                        feed.report_store_down();
                    }
                    sleep(STORE_RETRY).await;
                }
                outcome => return outcome,
            }
        }
    }
}
