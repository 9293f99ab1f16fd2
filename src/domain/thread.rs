//! Our conversation with a remote agent.

use serde::Deserialize;
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::ids::{AgentRef, ConversationKey, LONGEST_ID};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Thread {
    pub context: String,
    /// The task that is running or waits for an answer.
    pub task: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContextForm {
    /// `<session>:<agent>`, as the Python samples send it.
    Session,
    #[default]
    Uuid,
}

impl ContextForm {
    /// `origin` tells a session from an earlier, deleted one of the same name.
    pub fn context_id(self, key: &ConversationKey, agent: &AgentRef, origin: &str) -> String {
        let ConversationKey { user, session } = key;
        match self {
            Self::Session if session.len() + 1 + agent.name.len() <= LONGEST_ID => format!("{session}:{}", agent.name),
            Self::Session => format!("{}:{}", &sha256_hex(session)[..32], agent.name),
            Self::Uuid => {
                let name = format!("{user}/{session}/{}/{origin}", agent.label);
                Uuid::new_v5(&Uuid::NAMESPACE_URL, name.as_bytes()).to_string()
            }
        }
    }
}

pub fn sha256_hex(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context(form: ContextForm, user: &str, session: &str, origin: &str) -> String {
        let key = ConversationKey { user: user.parse().unwrap(), session: session.parse().unwrap() };
        form.context_id(&key, &AgentRef { label: "TB".into(), name: "travel-buddy".into() }, origin)
    }

    #[test]
    fn the_session_form_hashes_only_what_would_not_fit() {
        assert_eq!(context(ContextForm::Session, "alice", "s1", "x"), "s1:travel-buddy");
        let long = "s".repeat(116);
        assert_eq!(
            context(ContextForm::Session, "alice", &long, "x"),
            format!("{}:travel-buddy", &sha256_hex(&long)[..32])
        );
    }

    #[test]
    fn the_uuid_form_separates_users_and_reused_session_names() {
        let first = context(ContextForm::Uuid, "alice", "s1", "x");
        assert_eq!(first, context(ContextForm::Uuid, "alice", "s1", "x"));
        assert_ne!(first, context(ContextForm::Uuid, "bob", "s1", "x"));
        assert_ne!(first, context(ContextForm::Uuid, "alice", "s1", "y"));
    }
}
