//! What a running turn has produced so far.
//!
//! Followers pull from it at their own pace, so a client that stops reading costs nothing more.

use tokio::{sync::watch, time::Instant};

use crate::domain::{event::Event, ids::ConversationKey, request::TurnRequest, turn::Stop};

/// Text that is still being written, and is not journalled.
#[derive(Debug, Default)]
pub struct Draft {
    pub text: String,
    /// Changes whenever the text is replaced instead of extended.
    pub edition: u32,
}

#[derive(Debug, Default)]
pub struct Progress {
    pub events: Vec<Event>,
    /// The model's message that will be the next event.
    pub draft: Option<Draft>,
    /// Remote agents' answers, by call.
    pub partials: Vec<(String, Draft)>,
    pub model_busy_until: Option<Instant>,
    pub store_is_down: bool,
    pub closed: bool,
}

pub struct Feed {
    pub key: ConversationKey,
    pub id: String,
    pub detached: bool,
    progress: watch::Sender<Progress>,
    stop: watch::Sender<Option<Stop>>,
}

impl Draft {
    fn write(&mut self, text: &str, append: bool) {
        if !append && !text.starts_with(&self.text) {
            self.edition += 1;
        }
        if !append {
            self.text.clear();
        }
        self.text.push_str(text);
    }
}

impl Progress {
    /// Snapshots and counts say nothing to a follower, and must not end the draft.
    pub fn extend(&mut self, events: impl IntoIterator<Item = Event>) {
        for event in events.into_iter().filter(|event| !matches!(event, Event::Snapshot(_) | Event::Spent(_))) {
            self.draft = None;
            self.events.push(event);
        }
    }
}

impl Feed {
    pub fn new(key: ConversationKey, request: &TurnRequest) -> Self {
        let (progress, stop) = (watch::Sender::default(), watch::Sender::default());
        Self { key, id: request.id.clone(), detached: request.detached, progress, stop }
    }

    pub fn watch(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Takes events that are durable.
    pub fn publish(&self, events: Vec<Event>) {
        self.progress.send_modify(|progress| {
            progress.store_is_down = false;
            progress.extend(events);
        });
    }

    pub fn write_draft(&self, text: &str, append: bool) {
        self.progress.send_modify(|progress| progress.draft.get_or_insert_default().write(text, append));
    }

    pub fn draft(&self) -> String {
        self.progress.borrow().draft.as_ref().map(|draft| draft.text.clone()).unwrap_or_default()
    }

    pub fn write_partial(&self, call: &str, text: &str, append: bool) {
        self.progress.send_modify(|progress| {
            if !progress.partials.iter().any(|(id, _)| id == call) {
                progress.partials.push((call.to_owned(), Draft::default()));
            }
            progress.partials.iter_mut().filter(|(id, _)| id == call).for_each(|(_, draft)| draft.write(text, append));
        });
    }

    pub fn report_model_busy(&self, until: Option<Instant>) {
        if until > Some(Instant::now()) {
            self.progress.send_modify(|progress| progress.model_busy_until = until);
        }
    }

    pub fn report_store_down(&self) {
        self.progress.send_modify(|progress| progress.store_is_down = true);
    }

    pub fn close(&self) {
        self.progress.send_modify(|progress| progress.closed = true);
    }

    pub fn stop(&self, stop: Stop) {
        self.stop.send_if_modified(|current| current.is_none() && current.replace(stop).is_none());
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.borrow().is_some()
    }

    pub async fn stopped(&self) -> Stop {
        let mut stop = self.stop.subscribe();
        stop.wait_for(Option::is_some).await.ok().and_then(|stop| *stop).unwrap_or(Stop::Interrupted)
    }
}
