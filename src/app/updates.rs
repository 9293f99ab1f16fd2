//! Tells a follower what is new in a turn, from any point, without gaps or repeats.

use std::{collections::HashMap, fmt, str::FromStr};

use jiff::Timestamp;
use tokio::time::Instant;

use super::feed::Progress;
use crate::domain::{
    call::{Job, MemoryOperation},
    content::ToolResult,
    event::Event,
    report::Report,
};

/// How far a follower has read. Tokens are not journalled, so a hash tells whether a draft is still the same one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cursor {
    events: usize,
    draft_bytes: usize,
    draft_hash: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Update {
    Token(String),
    /// The tokens of the unfinished message no longer count.
    Reset,
    /// The model has made its calls, and any more tokens are a new message.
    StepEnded,
    /// The model takes no request for so many seconds.
    ModelBusy(u64),
    CallStarted {
        call: String,
        job: Job,
        at: Timestamp,
    },
    Partial {
        call: String,
        agent: String,
        text: String,
        append: bool,
    },
    /// What a tool last said of how far it is.
    ToolProgress {
        call: String,
        text: String,
    },
    CallEnded {
        call: String,
        job: Job,
        result: ToolResult,
        elapsed_ms: i64,
    },
    Memory {
        change: MemoryChange,
        facts: Vec<String>,
    },
    Ended(Box<Report>),
    StoreDown,
    Unreadable,
    Deleted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MemoryChange {
    Recalled,
    Remembered,
    Forgotten,
}

#[derive(Default)]
pub struct UpdateProjector {
    cursor: Cursor,
    /// Events that were looked at, which on resuming is fewer than were told.
    scanned: usize,
    running: HashMap<String, (Job, Timestamp)>,
    draft_edition: Option<u32>,
    /// The edition and length of each partial answer, as last told.
    partials: HashMap<String, (u32, usize)>,
    model_busy_until: Option<Instant>,
    told: Vec<(Cursor, Update)>,
}

fn hash(start: u32, text: &str) -> u32 {
    text.bytes().fold(start, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

impl Update {
    /// `None` for the steps, which a guest is not shown.
    pub fn for_guest(mut self) -> Option<Self> {
        match &mut self {
            Self::CallStarted { .. } | Self::Partial { .. } | Self::ToolProgress { .. } | Self::CallEnded { .. } => {
                return None;
            }
            Self::Ended(report) => report.hide_workings(),
            Self::Token(_) | Self::Reset | Self::StepEnded | Self::ModelBusy(_) | Self::Memory { .. } => {}
            Self::StoreDown | Self::Unreadable | Self::Deleted => {}
        }
        Some(self)
    }

    /// A guest's page gets no steps, so it alone must be told when one has ended.
    pub fn for_page(self, is_for_guest: bool) -> Option<Self> {
        if is_for_guest { self.for_guest() } else { Some(self).filter(|update| *update != Self::StepEnded) }
    }
}

impl UpdateProjector {
    pub fn new(cursor: Cursor) -> Self {
        Self { cursor, ..Self::default() }
    }

    /// Everything that a finished or running turn has recorded.
    pub fn retell(events: impl IntoIterator<Item = Event>) -> Vec<Update> {
        let mut progress = Progress::default();
        progress.extend(events);
        Self::default().catch_up(&progress).into_iter().map(|(_, update)| update).collect()
    }

    pub(super) fn cursor(&self) -> Cursor {
        self.cursor
    }

    /// The next draft may come from another run of the turn.
    pub(super) fn change_source(&mut self) {
        self.draft_edition = None;
    }

    pub(super) fn catch_up(&mut self, progress: &Progress) -> Vec<(Cursor, Update)> {
        self.tell_partials(progress);
        for (index, event) in progress.events.iter().enumerate().skip(self.scanned) {
            self.scanned = index + 1;
            let mut update = self.describe(event);
            if index < self.cursor.events {
                continue;
            }
            if let Event::Replied(step) = event {
                update = self.unseen_part(&step.text(), true).map(|text| Update::Token(text.to_owned()));
            }
            self.cursor = Cursor { events: index + 1, ..Cursor::default() };
            self.draft_edition = None;
            update.into_iter().for_each(|update| self.tell(update));
            if matches!(event, Event::Replied(step) if !step.is_answer() && !step.text().is_empty()) {
                self.tell(Update::StepEnded);
            }
        }
        if let Some(draft) = progress.draft.as_ref().filter(|_| progress.events.len() == self.cursor.events) {
            let changed = self.draft_edition.replace(draft.edition) != Some(draft.edition);
            if let Some(text) = self.unseen_part(&draft.text, changed) {
                self.cursor.draft_bytes += text.len();
                self.cursor.draft_hash = hash(self.cursor.draft_hash, text);
                self.tell(Update::Token(text.to_owned()));
            }
        }
        self.tell_partials(progress);
        self.tell_of_wait(progress.model_busy_until);
        std::mem::take(&mut self.told)
    }

    fn tell_of_wait(&mut self, until: Option<Instant>) {
        let is_news = std::mem::replace(&mut self.model_busy_until, until) != until;
        let has_ended = matches!(self.told.last(), Some((_, Update::Ended(_))));
        if let Some(left) =
            until.filter(|_| is_news && !has_ended).and_then(|until| until.checked_duration_since(Instant::now()))
        {
            self.tell(Update::ModelBusy(left.as_secs() + 1));
        }
    }

    fn tell(&mut self, update: Update) {
        self.told.push((self.cursor, update));
    }

    /// The part of `text` that the follower lacks, after a reset if it holds something else.
    fn unseen_part<'a>(&mut self, text: &'a str, verify: bool) -> Option<&'a str> {
        let told = text.get(..self.cursor.draft_bytes);
        if told.is_none_or(|told| verify && hash(0, told) != self.cursor.draft_hash) {
            self.cursor = Cursor { events: self.cursor.events, ..Cursor::default() };
            self.tell(Update::Reset);
        }
        Some(&text[self.cursor.draft_bytes..]).filter(|rest| !rest.is_empty())
    }

    fn tell_partials(&mut self, progress: &Progress) {
        for (call, draft) in &progress.partials {
            let Some(agent) = self.running.get(call).map(|(job, _)| job.agent().map(|agent| agent.name.clone())) else {
                continue;
            };
            let told = self.partials.insert(call.clone(), (draft.edition, draft.text.len()));
            let from = told.filter(|(edition, _)| *edition == draft.edition).map_or(0, |(_, length)| length);
            if let Some(text) = draft.text.get(from..).filter(|text| !text.is_empty()) {
                self.tell(match agent {
                    Some(agent) => {
                        Update::Partial { call: call.clone(), agent, text: text.to_owned(), append: from > 0 }
                    }
                    None => Update::ToolProgress { call: call.clone(), text: draft.text.clone() },
                });
            }
        }
    }

    fn describe(&mut self, event: &Event) -> Option<Update> {
        let memory =
            |change, facts: &Vec<String>| (!facts.is_empty()).then(|| Update::Memory { change, facts: facts.clone() });
        match event {
            Event::Recalled { facts, .. } => memory(MemoryChange::Recalled, facts),
            // Passing on a no is housekeeping.
            Event::Sent { job: Job::Decide { approve: false, .. }, .. } => None,
            Event::Sent { call, job, at, .. } | Event::Resumed { call, job, sent_at: at, .. } => {
                self.running.insert(call.clone(), (job.clone(), *at));
                (!matches!(job, Job::Memory { .. })).then(|| Update::CallStarted {
                    call: call.clone(),
                    job: job.clone(),
                    at: *at,
                })
            }
            Event::Finished { call, outcome, at } => match self.running.remove(call)? {
                (Job::Memory { operation: MemoryOperation::Recall, .. }, _) => {
                    memory(MemoryChange::Recalled, &outcome.facts)
                }
                (Job::Memory { operation: MemoryOperation::Remember, .. }, _) => {
                    memory(MemoryChange::Remembered, &outcome.facts)
                }
                (Job::Memory { operation: MemoryOperation::Forget, .. }, _) => {
                    memory(MemoryChange::Forgotten, &outcome.facts)
                }
                (job, sent) => {
                    let elapsed_ms = (at.as_millisecond() - sent.as_millisecond()).max(0);
                    Some(Update::CallEnded { call: call.clone(), job, result: outcome.result.clone(), elapsed_ms })
                }
            },
            Event::Ended(report) => Some(Update::Ended(report.clone())),
            _ => None,
        }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.events, self.draft_bytes, self.draft_hash)
    }
}

impl FromStr for Cursor {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.splitn(3, '.');
        let mut next = || parts.next().unwrap_or_default();
        Ok(Self { events: next().parse()?, draft_bytes: next().parse()?, draft_hash: next().parse()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{app::feed::Draft, domain::step::Step};

    fn updates(projector: &mut UpdateProjector, progress: &Progress) -> Vec<Update> {
        projector.catch_up(progress).into_iter().map(|(_, update)| update).collect()
    }

    fn resumed_after(shown: &str) -> UpdateProjector {
        let mut first = UpdateProjector::default();
        first.catch_up(&Progress { draft: Some(Draft { text: shown.into(), edition: 0 }), ..Progress::default() });
        UpdateProjector::new(first.cursor().to_string().parse().unwrap())
    }

    #[test]
    fn a_follower_resumes_inside_a_message_from_the_journal() {
        let recorded =
            Progress { events: vec![Event::Replied(Step::saying("Xin chào bạn"))], ..Progress::default() };
        assert_eq!(updates(&mut resumed_after("Xin chà"), &recorded), [Update::Token("o bạn".into())]);
    }

    #[test]
    fn a_message_written_anew_after_a_crash_resets_the_follower() {
        let recorded = Progress { events: vec![Event::Replied(Step::saying("Hello again"))], ..Progress::default() };
        assert_eq!(
            updates(&mut resumed_after("Howdy"), &recorded),
            [Update::Reset, Update::Token("Hello again".into())]
        );
    }
}
