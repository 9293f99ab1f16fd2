//! What is remembered about a user.

pub mod extraction;
pub mod forgetting;
pub mod identity;
pub mod rank;
pub mod terms;

use std::time::Duration;

use jiff::Timestamp;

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
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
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
        let (expires_at, strategy) = (strategy.lifetime.map(|lifetime| said_at + lifetime), strategy.name.clone());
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
