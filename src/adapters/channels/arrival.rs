//! What a chat service's update says, whichever service sent it.

use crate::domain::{approval::Decision, ids::ConversationKey, language::Language};

pub struct Arrival {
    pub key: ConversationKey,
    /// The same on a redelivery.
    pub delivery: String,
    pub message_id: Option<String>,
    pub name: Option<String>,
    pub language: Option<Language>,
    pub said: Said,
}

pub enum Said {
    Message {
        text: String,
        /// With its name.
        file: Option<(String, Source)>,
        may_be_a_yes: bool,
    },
    Click {
        query: String,
        decision: Decision,
    },
    Start,
    Unsupported,
}

pub enum Source {
    Id(String),
    Url(String),
}
