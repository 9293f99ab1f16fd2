//! Limits for anonymous visitors. A new identity costs nothing, so they also hold by address and for all together.

use std::time::Duration;

use jiff::Timestamp;

use super::{ids::UserId, rate::TurnRate};

pub const PREFIX: &str = "visitor~";

pub fn is_visitor(user: &str) -> bool {
    user.starts_with(PREFIX)
}

/// Each is for a minute.
const ARRIVALS_FROM_AN_ADDRESS: u32 = 10;
const REQUESTS_OF_A_VISITOR: u32 = 20;
const REQUESTS_FROM_AN_ADDRESS: u32 = 60;
const REQUESTS_OF_ALL: u32 = 600;
const UPLOADS_OF_ALL: u32 = 30;
const BETWEEN_SWEEPS: Duration = Duration::from_secs(10);

pub struct VisitorRates {
    arrivals: TurnRate,
    by_visitor: TurnRate,
    by_address: TurnRate,
    of_all: TurnRate,
    uploads: TurnRate,
    everyone: UserId,
    swept_at: Timestamp,
}

impl Default for VisitorRates {
    fn default() -> Self {
        Self {
            arrivals: TurnRate::new(ARRIVALS_FROM_AN_ADDRESS),
            by_visitor: TurnRate::new(REQUESTS_OF_A_VISITOR),
            by_address: TurnRate::new(REQUESTS_FROM_AN_ADDRESS),
            of_all: TurnRate::new(REQUESTS_OF_ALL),
            uploads: TurnRate::new(UPLOADS_OF_ALL),
            everyone: PREFIX.parse().expect("it is a valid id"),
            swept_at: Timestamp::UNIX_EPOCH,
        }
    }
}

/// Each error is how long to wait.
impl VisitorRates {
    pub fn arrive(&mut self, address: &UserId, now: Timestamp) -> Result<(), Duration> {
        self.sweep(now);
        self.arrivals.take(address, now)
    }

    /// The narrowest limit comes first, so that one visitor's excess takes nothing from the others.
    pub fn ask(&mut self, visitor: &UserId, address: &UserId, is_upload: bool, now: Timestamp) -> Result<(), Duration> {
        self.sweep(now);
        self.by_visitor.take(visitor, now)?;
        self.by_address.take(address, now)?;
        if is_upload { &mut self.uploads } else { &mut self.of_all }.take(&self.everyone, now)
    }

    fn sweep(&mut self, now: Timestamp) {
        if now.duration_since(self.swept_at).unsigned_abs() > BETWEEN_SWEEPS {
            self.swept_at = now;
            [&mut self.arrivals, &mut self.by_visitor, &mut self.by_address]
                .into_iter()
                .for_each(|rate| rate.forget_idle(now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn new_identities_and_new_addresses_each_meet_a_limit() {
        for (visitors, addresses, taken) in [(1, 1, 20), (999, 1, 60), (999, 999, 600)] {
            let (mut rates, id) = (VisitorRates::default(), |number: i32| number.to_string().parse().unwrap());
            let is_taken =
                |one: &i32| rates.ask(&id(one % visitors), &id(one % addresses), false, Timestamp::UNIX_EPOCH).is_ok();
            assert_eq!((0..999).filter(is_taken).count(), taken);
        }
    }
}
