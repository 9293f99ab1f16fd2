//! Whether a request becomes a new turn. The store looks up what these rules need, and keeps to their verdict.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    ids::{SessionId, UserId},
    rate::TurnRate,
    request::{Input, TurnRequest},
};

/// Turns that may wait behind the running one.
pub const LONGEST_QUEUE: u64 = 16;
const FEWEST_DECISIONS_PER_MINUTE: u32 = 120;

/// Why a request starts no turn.
#[derive(Debug, Clone, PartialEq)]
pub enum NoNewTurn {
    /// The id of the turn that first had this retry key or decided these approvals.
    Repeat(String),
    KeyReused,
    UnknownApproval,
    QueueFull,
}

/// What the store knows of an approval that a request decides.
#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    Unknown,
    Undecided,
    DecidedIn(String),
}

/// Of a request whose retry key was first used by `first`.
pub fn of_retry(first: (&SessionId, &TurnRequest), again: (&SessionId, &TurnRequest)) -> NoNewTurn {
    let is_same = first.0 == again.0 && first.1.input == again.1.input;
    if is_same { NoNewTurn::Repeat(first.1.id.clone()) } else { NoNewTurn::KeyReused }
}

/// Decisions that were made in different turns get a new one, which repeats each outcome.
pub fn of_decisions(standings: &[Standing]) -> Option<NoNewTurn> {
    match standings {
        _ if standings.contains(&Standing::Unknown) => Some(NoNewTurn::UnknownApproval),
        [first @ Standing::DecidedIn(turn), rest @ ..] if rest.iter().all(|other| other == first) => {
            Some(NoNewTurn::Repeat(turn.clone()))
        }
        _ => None,
    }
}

/// Decisions are counted apart, so that a user at their limit can still answer a card or take a request back.
pub struct Rates {
    messages: TurnRate,
    decisions: TurnRate,
}

impl Rates {
    pub fn new(per_minute: u32) -> Self {
        Self {
            messages: TurnRate::new(per_minute),
            decisions: TurnRate::new(per_minute.max(FEWEST_DECISIONS_PER_MINUTE)),
        }
    }

    /// The error is how long to wait.
    pub fn take(&mut self, user: &UserId, input: &Input, now: Timestamp) -> Result<(), Duration> {
        match input {
            Input::Message(_) => self.messages.take(user, now),
            Input::Decisions(_) => self.decisions.take(user, now),
            Input::Withdrawal | Input::Review(_) | Input::Recheck(_) | Input::Reminder(_) | Input::Result(_) => Ok(()),
        }
    }

    pub fn forget_idle(&mut self, now: Timestamp) {
        self.messages.forget_idle(now);
        self.decisions.forget_idle(now);
    }
}

#[cfg(test)]
mod tests {
    use super::{NoNewTurn::*, Standing::*, *};

    #[test]
    fn only_the_same_input_in_the_same_session_is_a_retry() {
        let request = |text: &str| {
            TurnRequest::new(Input::message(text, Vec::new(), 9).unwrap(), uuid::Uuid::nil(), Default::default())
        };
        let (here, there, first) = ("here".parse().unwrap(), "there".parse().unwrap(), request("Hi"));
        assert_eq!(of_retry((&here, &first), (&here, &request(" Hi\n"))), Repeat(first.id.clone()));
        assert_eq!(of_retry((&here, &first), (&here, &request("Bye"))), KeyReused);
        assert_eq!(of_retry((&here, &first), (&there, &first)), KeyReused);
    }

    #[test]
    fn a_user_at_the_limit_can_still_decide_and_withdraw() {
        let (mut rates, user) = (Rates::new(1), "alice".parse().unwrap());
        let inputs =
            [Input::Message("Hi".into()), Input::Message("Hi".into()), Input::Decisions(vec![]), Input::Withdrawal];
        assert_eq!(
            inputs.map(|input| rates.take(&user, &input, Default::default()).is_ok()),
            [true, false, true, true]
        );
    }

    #[test]
    fn a_double_click_joins_the_turn_of_the_first() {
        let decided = |turn: &str| DecidedIn(turn.into());
        for (standings, verdict) in [
            (vec![decided("a"), decided("a")], Some(Repeat("a".into()))),
            (vec![decided("a"), decided("b")], None),
            (vec![decided("a"), Undecided], None),
            (vec![Undecided, Unknown], Some(UnknownApproval)),
            (vec![], None),
        ] {
            assert_eq!(of_decisions(&standings), verdict, "{standings:?}");
        }
    }
}
