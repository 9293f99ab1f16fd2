//! How a turn ended.

use jiff::Timestamp;

use super::{
    approval::{Action, Approval, Receipt},
    content::{Content, Part},
    language::Language,
    model::Cause,
    reminder::Occurrence,
    spending::Spend,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum TurnState {
    #[default]
    Queued,
    Working,
    Completed,
    /// Answered, with an approval or a question open.
    InputRequired,
    Failed,
    Cancelled,
    /// Its process died while a caller was attached.
    Interrupted,
}

impl TurnState {
    pub const ALL: [Self; 7] = [
        Self::Queued,
        Self::Working,
        Self::Completed,
        Self::InputRequired,
        Self::Failed,
        Self::Cancelled,
        Self::Interrupted,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Working => "working",
            Self::Completed => "completed",
            Self::InputRequired => "input-required",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }

    pub fn is_open(self) -> bool {
        matches!(self, Self::Queued | Self::Working)
    }

    pub fn is_answered(self) -> bool {
        matches!(self, Self::Completed | Self::InputRequired)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Report {
    pub state: TurnState,
    /// The model's answer, as much as it wrote before a stop, or the engine's apology.
    pub reply: String,
    /// All of the engine's own lines.
    pub notice: String,
    pub delegations: Vec<Delegation>,
    pub memories_used: Vec<String>,
    pub approvals: Vec<Approval>,
    pub receipts: Vec<Receipt>,
    pub at: Timestamp,
    pub truncated: bool,
    /// The engine's line against a claim of an action that the journal does not hold.
    pub correction: Option<String>,
    /// Those that the model did not pass on.
    pub questions: Vec<Question>,
    /// Nothing was changed that `receipts` lacks.
    pub receipts_complete: bool,
    /// Beside its cards, it asks something that a bare yes could answer.
    pub has_other_question: bool,
    /// The files, links, data and sources that its calls brought.
    pub outputs: Content,
    /// The engine's lines on files that the model could not read.
    pub unread: Vec<String>,
    /// Why the model gave no answer.
    pub cause: Option<Cause>,
    /// `None` if it was not recorded.
    pub usage: Option<Spend>,
    pub background: Vec<Running>,
    /// The one that began the turn.
    pub reminder: Option<Occurrence>,
    /// That of `notice`, if it has cards that a door may have to word.
    pub language: Option<Language>,
}

/// A call that goes on in the background.
#[derive(Debug, Clone, PartialEq)]
pub struct Running {
    pub id: String,
    pub target: String,
    pub action: Action,
    pub since: Timestamp,
}

/// What a specialist asks the user.
#[derive(Debug, Clone, PartialEq)]
pub struct Question {
    pub agent: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Delegation {
    pub agent: String,
    pub ok: bool,
    pub elapsed_ms: i64,
}

impl Report {
    /// A turn that was not answered shows no cards.
    pub fn shown_cards(&self) -> &[Approval] {
        if self.state.is_answered() { &self.approvals } else { &[] }
    }

    /// Without what its calls were and what they brought, but for their files and links.
    pub fn hide_workings(&mut self) {
        self.outputs.0.retain(|part| matches!(part, Part::File(_) | Part::Link(_)));
        (self.delegations, self.usage) = (Vec::new(), None);
    }

    /// It answered or acted, so asking again would not simply be another try.
    pub fn has_an_outcome(&self) -> bool {
        self.state.is_answered() || !self.receipts.is_empty()
    }

    pub fn has_open_card(&self, now: Timestamp) -> bool {
        self.approvals.iter().any(|approval| approval.expires_at > now)
    }

    /// The whole answer, for a client that shows only text.
    pub fn response(&self) -> String {
        paragraphs([self.reply.as_str(), self.notice.as_str()])
    }
}

pub fn paragraphs<T: AsRef<str>>(parts: impl IntoIterator<Item = T>) -> String {
    let parts = parts.into_iter().filter(|part| !part.as_ref().trim().is_empty());
    parts.map(|part| part.as_ref().trim().to_owned()).collect::<Vec<_>>().join("\n\n")
}
