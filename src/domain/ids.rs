//! Names that arrive from outside, checked once.

use std::{fmt, ops::Deref};

use serde::{Deserialize, Serialize};

macro_rules! checked_name {
    ($(#[$doc:meta])* $name:ident, $longest:expr, $marks:expr, $rule:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = InvalidName;

            fn try_from(raw: String) -> Result<Self, InvalidName> {
                let allowed = |byte: u8| byte.is_ascii_alphanumeric() || $marks.contains(&byte);
                let valid = (1..=$longest).contains(&raw.len()) && raw.bytes().all(allowed);
                valid.then_some(Self(raw)).ok_or(InvalidName($rule))
            }
        }

        impl std::str::FromStr for $name {
            type Err = InvalidName;

            fn from_str(raw: &str) -> Result<Self, InvalidName> {
                raw.to_owned().try_into()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

#[derive(Debug, thiserror::Error)]
#[error("must be {0}")]
pub struct InvalidName(&'static str);

pub const LONGEST_ID: usize = 128;
const ID_MARKS: &[u8] = b"._:@+=~-";
const ID_RULE: &str = "1 to 128 letters, digits and . _ : @ + = ~ -";

checked_name!(UserId, LONGEST_ID, ID_MARKS, ID_RULE);
checked_name!(SessionId, LONGEST_ID, ID_MARKS, ID_RULE);
checked_name!(
    /// A name in the form that models accept for a tool.
    Name,
    64,
    b"_-",
    "1 to 64 ASCII letters, digits, `_` or `-`"
);

/// One conversation of one agent. The agent is implied by the journal that is asked.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ConversationKey {
    pub user: UserId,
    pub session: SessionId,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AgentRef {
    /// The operator's name for it, which fixes where calls go.
    pub label: String,
    /// The name on its card, which the model and the user see.
    pub name: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_keep_to_their_alphabet_and_length() {
        for good in ["a", "a.b_c:d@e+f=g~h-i", &"x".repeat(128)] {
            assert!(good.parse::<UserId>().is_ok(), "{good}");
        }
        for bad in ["", "a b", "a/b", "é", "a\n", &"x".repeat(129)] {
            assert!(bad.parse::<UserId>().is_err(), "{bad:?}");
        }
    }
}
