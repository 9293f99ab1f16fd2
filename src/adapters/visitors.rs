//! The identities of anonymous visitors. A token holds its user under our seal, so nothing is stored.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use parking_lot::Mutex;
use uuid::Uuid;

use super::seal::Seal;
use crate::domain::{
    ids::UserId,
    visitors::{PREFIX, VisitorRates},
};

pub const TOKEN_PREFIX: &str = "visitor.";
const LIFETIME: Duration = Duration::from_hours(30 * 24);

pub struct Visitors {
    seal: Seal,
    owner: String,
    pub rates: Mutex<VisitorRates>,
}

impl Visitors {
    pub fn new(seal: Seal, agent: &str) -> Self {
        Self { seal, owner: format!("visitors of {agent}"), rates: Mutex::default() }
    }

    pub fn new_user() -> UserId {
        format!("{PREFIX}{}", Uuid::new_v4().simple()).parse().expect("it is the prefix and hex digits")
    }

    pub fn token_for(&self, user: &UserId) -> Option<String> {
        let sealed = self.seal.close(&self.owner, &(user, Timestamp::now() + LIFETIME))?;
        Some(format!("{TOKEN_PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(sealed)))
    }

    pub fn user_of(&self, token: &str) -> Option<UserId> {
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(token.strip_prefix(TOKEN_PREFIX)?).ok()?;
        let (user, end): (UserId, Timestamp) = self.seal.open(&self.owner, sealed)?;
        (Timestamp::now() < end).then_some(user)
    }
}
