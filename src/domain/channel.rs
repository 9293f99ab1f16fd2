//! Chat services. Each person has a conversation of their own in each chat, so nobody can answer another's card.

use super::ids::ConversationKey;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Telegram,
    Zalo,
}

impl Channel {
    pub const ALL: [Self; 2] = [Self::Telegram, Self::Zalo];

    pub fn name(self) -> &'static str {
        match self {
            Self::Telegram => "telegram",
            Self::Zalo => "zalo",
        }
    }

    /// From the service's own ids.
    pub fn conversation(self, person: &str, chat: &str) -> Option<ConversationKey> {
        let id = |own: &str| Some(format!("{}~{own}", self.name())).filter(|_| !own.is_empty());
        Some(ConversationKey { user: id(person)?.try_into().ok()?, session: id(chat)?.try_into().ok()? })
    }

    /// The service's own id in one of ours.
    pub fn own_id(self, id: &str) -> Option<&str> {
        id.strip_prefix(self.name())?.strip_prefix('~')
    }

    /// Anyone may choose a session's id, so the user must be the service's too.
    pub fn chat_of(self, key: &ConversationKey) -> Option<&str> {
        self.own_id(&key.user).and(self.own_id(&key.session))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_user_cannot_write_into_a_chat_by_naming_its_session() {
        let own = Channel::Telegram.conversation("7", "-100").unwrap();
        let other = ConversationKey { user: "alice".parse().unwrap(), ..own.clone() };
        assert_eq!([&own, &other].map(|key| Channel::Telegram.chat_of(key)), [Some("-100"), None]);
        assert_eq!(Channel::Zalo.chat_of(&own), None);
    }
}
