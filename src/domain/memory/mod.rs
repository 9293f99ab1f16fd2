//! What is remembered about a user.

pub mod fact_index;
pub mod forgetting;
pub mod identity;
pub mod index;
pub mod needs;
pub mod rank;
pub mod terms;

use std::time::Duration;

use jiff::{Timestamp, tz::TimeZone};

use super::{dates, text::estimate_tokens};

/// In characters, for a fact that a model writes.
pub const LONGEST_SAVED_FACT: usize = 500;
/// In characters, for a fact that arrives through the API.
pub const LONGEST_FACT: usize = 2_000;
pub const MOST_FACTS: usize = 50_000;
/// In tokens, for the pinned facts of one turn: about 400 short ones.
pub const PINNED_TOKENS: usize = 4_000;
/// A trip goes on after the day or the month that its fact names.
const AFTER_ITS_DAY: Duration = Duration::from_hours(7 * 24);

#[derive(Debug, Clone)]
pub struct MemoryPolicy {
    pub space: String,
    pub write: bool,
    pub recall_tokens: usize,
    /// Never empty. The first takes whatever fits no other.
    pub strategies: Vec<Strategy>,
}

/// A kind of fact.
#[derive(Debug, Clone, PartialEq)]
pub struct Strategy {
    pub name: String,
    /// What belongs in it, for the model that extracts facts.
    pub holds: String,
    pub lifetime: Option<Duration>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fact {
    pub id: String,
    pub text: String,
    pub strategy: String,
    /// The user's words that it came from.
    pub source: Option<String>,
    /// Those words reached us through another agent.
    pub relayed: bool,
    /// It goes with every turn, and never expires.
    pub pinned: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

/// What a turn starts with.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recall {
    pub facts: Vec<String>,
    /// Those of `facts` that are.
    pub pinned: Vec<String>,
    /// The user has no others.
    pub is_all: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    pub fact: Fact,
    pub score: f32,
}

impl MemoryPolicy {
    #[cfg(test)]
    pub fn example() -> Self {
        let tastes = Strategy { name: "tastes".into(), holds: String::new(), lifetime: None };
        let plans = Strategy { name: "plans".into(), holds: "a plan".into(), lifetime: Some(Duration::from_secs(60)) };
        Self { space: "test".into(), write: true, recall_tokens: 500, strategies: vec![tastes, plans] }
    }

    pub fn strategy(&self, name: &str) -> Option<&Strategy> {
        self.strategies.iter().find(|strategy| strategy.name == name)
    }

    /// A fact with no id or source yet.
    pub fn fact(&self, text: &str, strategy: Option<&str>, said_at: Timestamp) -> Fact {
        let strategy = strategy.and_then(|name| self.strategy(name)).unwrap_or(&self.strategies[0]);
        let pinned = needs::is_safety_need(text);
        let lifetime = strategy.lifetime.filter(|_| !pinned);
        let expires_at = lifetime.map(|lifetime| outlasting(text, said_at, said_at + lifetime));
        let (text, strategy) = (text.replace('\0', ""), strategy.name.clone());
        Fact { text, strategy, pinned, created_at: said_at, expires_at, ..Fact::default() }
    }
}

/// `expiry`, or later if the fact speaks of a later day.
pub fn outlasting(fact: &str, said_at: Timestamp, expiry: Timestamp) -> Timestamp {
    let day = dates::last_day(fact, said_at.to_zoned_datetime(TimeZone::UTC).date());
    let start = day.and_then(|day| day.to_zoned_datetime(TimeZone::UTC).ok());
    start.and_then(|start| start.timestamp().checked_add(AFTER_ITS_DAY).ok()).map_or(expiry, |end| end.max(expiry))
}

/// The distinct facts that fit in `tokens`, in the order given.
pub fn within_budget(facts: impl IntoIterator<Item = Fact>, mut tokens: usize) -> Vec<Fact> {
    let mut chosen: Vec<Fact> = Vec::new();
    for fact in facts {
        let cost = estimate_tokens(&fact.text) + 1;
        if cost <= tokens && !chosen.iter().any(|earlier| earlier.text == fact.text) {
            tokens -= cost;
            chosen.push(fact);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_lasts_until_its_trip_and_a_need_for_ever() {
        let december = "2026-12-25T10:00:00Z".parse().unwrap();
        let expiry = |text| MemoryPolicy::example().fact(text, Some("plans"), december).expires_at;
        assert_eq!(expiry("I'm going to Da Nang in June"), "2027-07-07T00:00:00Z".parse().ok());
        assert_eq!(expiry("I'm going to Da Nang"), "2026-12-25T10:01:00Z".parse().ok());
        assert_eq!(expiry("I'm going to Da Nang in my wheelchair"), None);
    }
}
