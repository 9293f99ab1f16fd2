//! What is remembered about a user.

pub mod extraction;
pub mod identity;
pub mod rank;
pub mod terms;

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::text::{estimate_tokens, has_any, spaced};

/// In characters, for a fact that a model writes.
pub const LONGEST_SAVED_FACT: usize = 500;
/// In characters, for a fact that arrives through the API.
pub const LONGEST_FACT: usize = 2_000;
pub const MOST_FACTS: usize = 50_000;

#[derive(Debug, Clone)]
pub struct MemoryPolicy {
    pub space: String,
    pub write: bool,
    pub recall_tokens: usize,
    pub trip_fact_lifetime: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    #[default]
    UserPreferences,
    TripFacts,
}

impl Strategy {
    pub const ALL: [Self; 2] = [Self::UserPreferences, Self::TripFacts];

    pub fn name(self) -> &'static str {
        match self {
            Self::UserPreferences => "user-preferences",
            Self::TripFacts => "trip-facts",
        }
    }

    pub fn named(name: &str) -> Self {
        Self::ALL.into_iter().find(|strategy| strategy.name() == name).unwrap_or_default()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fact {
    pub id: String,
    pub text: String,
    pub strategy: Strategy,
    /// The user's words that it came from.
    pub source: Option<String>,
    /// Those words reached us through another agent.
    pub relayed: bool,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Found {
    pub fact: Fact,
    pub score: f32,
}

impl MemoryPolicy {
    /// A fact with no id or source yet.
    pub fn fact(&self, text: &str, strategy: Strategy, said_at: Timestamp) -> Fact {
        let expires_at = (strategy == Strategy::TripFacts).then(|| said_at + self.trip_fact_lifetime);
        Fact { text: text.replace('\0', ""), strategy, created_at: said_at, expires_at, ..Fact::default() }
    }
}

/// Whether a kitchen or a host must know it.
pub fn is_safety_need(fact: &str) -> bool {
    let needs = "allergic|allergy|allergies|intolerant|coeliac|celiac|gluten|vegetarian|vegan|halal|kosher|diabetic|wheelchair|\
        di ung|an chay|tieu duong|xe lan";
    has_any(&spaced(fact), needs)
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
