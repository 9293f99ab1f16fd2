//! Tokens, what they cost, and how many a user may have.

use std::{iter::Sum, ops::AddAssign};

use jiff::{civil::Date, tz::TimeZone};

use super::{ids::UserId, step::Usage};

const BILLION: f64 = 1e9;
/// Anthropic's charge for putting tokens into its cache for five minutes, as a share of the usual one.
const CACHE_WRITE: f64 = 1.25;

/// For a million tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    pub input: f64,
    pub cached: f64,
    pub output: f64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Spend {
    pub input: u64,
    /// Of `input`.
    pub cached: u64,
    pub output: u64,
    pub calls: u64,
    /// In billionths of the price's unit, of the calls that have a price.
    pub cost: Option<u64>,
}

/// One user's spend on one day, model and agent.
#[derive(Debug, Clone, PartialEq)]
pub struct Charge {
    pub day: Date,
    pub agent: String,
    /// Empty for what another process reported.
    pub model: String,
    pub spend: Spend,
}

/// The limits that an agent keeps to.
#[derive(Debug, Clone)]
pub struct Allowance {
    /// That of its team's front agent, where the day begins.
    pub timezone: TimeZone,
    pub budgets: Vec<Budget>,
}

/// For one user and day.
#[derive(Debug, Clone)]
pub struct Budget {
    pub tokens: u64,
    /// `None` for the whole team.
    pub agent: Option<String>,
}

#[derive(Debug, Clone)]
pub struct UsageFilter {
    pub first_day: Date,
    pub last_day: Date,
    pub user: Option<UserId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    Day,
    User,
    Agent,
    Model,
}

impl Spend {
    /// Of one call. Others' counts are cut to what no call can reach, so that no sum overflows.
    pub fn of(usage: Usage, price: Option<Price>) -> Self {
        let [input, output] = [usage.input, usage.output].map(|count| count.min(u32::MAX.into()));
        let cached = usage.cached.min(input);
        let stored = usage.stored.min(input - cached);
        let cost = price.map(|price| {
            let fresh = (input - cached - stored) as f64 + stored as f64 * CACHE_WRITE;
            (fresh * price.input + cached as f64 * price.cached + output as f64 * price.output) / 1e6
        });
        Self { input, cached, output, calls: 1, cost: None }.costing(cost)
    }

    pub fn costing(self, cost: Option<f64>) -> Self {
        Self { cost: cost.map(|cost| (cost.min(1e6) * BILLION).round() as u64), ..self }
    }

    pub fn tokens(self) -> u64 {
        self.input + self.output
    }

    pub fn cost(self) -> Option<f64> {
        self.cost.map(|cost| cost as f64 / BILLION)
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.cached += more.cached;
        self.output += more.output;
        self.calls += more.calls;
        self.cost = self.cost.into_iter().chain(more.cost).reduce(u64::saturating_add);
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        let mut total = Self::default();
        all.for_each(|one| total += one);
        total
    }
}

impl Allowance {
    /// `spent` is the user's tokens today, by agent.
    pub fn is_used_up(&self, spent: &[(String, u64)]) -> bool {
        self.budgets.iter().any(|budget| {
            let counted = spent.iter().filter(|(agent, _)| budget.agent.as_ref().is_none_or(|own| own == agent));
            counted.map(|(_, tokens)| tokens).sum::<u64>() >= budget.tokens
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_and_stored_tokens_have_prices_of_their_own() {
        let price = Price { input: 3.0, cached: 0.3, output: 15.0 };
        let usage = Usage { input: 1_600, cached: 1_000, stored: 400, output: 100 };
        assert_eq!(Spend::of(usage, Some(price)).cost(), Some(0.0039));
        assert_eq!([Spend::of(usage, None), Spend::of(usage, None)].into_iter().sum::<Spend>().cost(), None);
    }

    #[test]
    fn a_teams_budget_counts_every_agent_and_a_members_only_itself() {
        let budgets = vec![Budget { tokens: 100, agent: None }, Budget { tokens: 30, agent: Some("spa".into()) }];
        let allowance = Allowance { timezone: TimeZone::UTC, budgets };
        for (desk, spa, is_used_up) in [(70, 29, false), (71, 29, true), (0, 30, true)] {
            assert_eq!(allowance.is_used_up(&[("desk".into(), desk), ("spa".into(), spa)]), is_used_up);
        }
    }
}
