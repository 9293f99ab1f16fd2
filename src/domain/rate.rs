//! Turns per minute for each user, with a whole minute's worth allowed at once.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;

use super::ids::UserId;

const MINUTE: Duration = Duration::from_secs(60);
/// Requests may be counted in another order than they were received in.
const LARGEST_SKEW: Duration = Duration::from_secs(1);

pub struct TurnRate {
    spacing: Duration,
    /// When each user's allowance will be full again.
    refilled_at: HashMap<UserId, Timestamp>,
}

impl TurnRate {
    pub fn new(per_minute: u32) -> Self {
        Self { spacing: MINUTE / per_minute.max(1), refilled_at: HashMap::new() }
    }

    /// Takes one turn from the allowance, or says how long until there is one.
    pub fn take(&mut self, user: &UserId, now: Timestamp) -> Result<(), Duration> {
        // Nobody owes more than a minute, unless the clock has stepped back. Then they start afresh.
        let owing = self.refilled_at.get(user).filter(|at| **at <= now + MINUTE + LARGEST_SKEW);
        let refilled_at = owing.map_or(now, |at| now.max(*at)) + self.spacing;
        let owed = refilled_at.duration_since(now).unsigned_abs();
        if owed > MINUTE {
            return Err(owed - MINUTE);
        }
        self.refilled_at.insert(user.clone(), refilled_at);
        Ok(())
    }

    pub fn forget_idle(&mut self, now: Timestamp) {
        self.refilled_at.retain(|_, at| *at > now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_allowance_is_per_user_and_refills() {
        let (mut rate, now) = (TurnRate::new(2), Timestamp::UNIX_EPOCH);
        let (alice, bob) = ("alice".parse().unwrap(), "bob".parse().unwrap());
        assert_eq!([rate.take(&alice, now), rate.take(&alice, now)], [Ok(()), Ok(())]);
        assert_eq!(rate.take(&alice, now), Err(MINUTE / 2));
        assert_eq!(rate.take(&bob, now), Ok(()));
        assert_eq!(rate.take(&alice, now + MINUTE / 2), Ok(()));
        assert_eq!(rate.take(&alice, now - 60 * MINUTE), Ok(()), "the clock stepped back");
    }
}
