//! Turns and sessions as they are read back.

use jiff::Timestamp;

use super::{
    ids::{ConversationKey, SessionId, UserId},
    report::{Report, TurnState},
    request::Ticket,
};

#[derive(Debug, Clone, PartialEq)]
pub struct TurnRecord {
    pub key: ConversationKey,
    pub ticket: Ticket,
    pub state: TurnState,
    pub report: Option<Report>,
}

impl TurnRecord {
    pub fn updated_at(&self) -> Timestamp {
        self.report.as_ref().map_or(self.ticket.request.received_at, |report| report.at)
    }

    /// The user's message and the answer, where there are any.
    pub fn utterances(&self) -> Vec<Utterance> {
        let request = &self.ticket.request;
        let asked = request.input.text().map(|text| Utterance {
            from_user: true,
            text: text.into_owned(),
            at: request.received_at,
        });
        let answered =
            self.report.as_ref().map(|report| Utterance { from_user: false, text: report.response(), at: report.at });
        asked.into_iter().chain(answered).filter(|utterance| !utterance.text.is_empty()).collect()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct SessionRecord {
    pub id: SessionId,
    pub title: String,
    pub updated_at: Timestamp,
}

/// Where a session stands in its user's list.
pub type SessionPlace = (Timestamp, String);

impl SessionRecord {
    pub fn place(&self) -> SessionPlace {
        (self.updated_at, self.id.to_string())
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Utterance {
    pub from_user: bool,
    pub text: String,
    pub at: Timestamp,
}

impl Utterance {
    pub fn role(&self) -> &'static str {
        if self.from_user { "user" } else { "assistant" }
    }
}

#[derive(Debug, Clone, Default)]
pub struct TaskFilter {
    pub session: Option<SessionId>,
    /// Empty for any.
    pub states: Vec<TurnState>,
    pub updated_after: Option<Timestamp>,
    /// The update time and id of the last task of the page before.
    pub after: Option<(Timestamp, String)>,
    pub limit: usize,
}

#[derive(Debug, Clone, Default)]
pub struct TurnFilter {
    pub user: Option<UserId>,
    /// One in which turns end.
    pub state: Option<TurnState>,
    /// The update time and id of the last turn of the page before.
    pub after: Option<(Timestamp, String)>,
    pub limit: usize,
}
