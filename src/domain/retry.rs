//! When a request may be made again.

use std::time::Duration;

use super::{call::CallError, model::ModelError};

const WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1_500)];
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// The wait after `attempts` failures, or `None` when they are used up.
pub fn backoff(attempts: usize, asked: Option<Duration>) -> Option<Duration> {
    let usual = *WAITS.get(attempts.checked_sub(1)?)?;
    Some(asked.map_or(usual, |asked| asked.min(LONGEST_WAIT)))
}

/// A booking must not run twice, so only what provably never arrived is sent again.
pub fn resend_after(error: &CallError, attempts: usize) -> Option<Duration> {
    match error {
        CallError::NotConnected => backoff(attempts, None),
        CallError::Throttled(asked) => backoff(attempts, *asked),
        CallError::Denied | CallError::Refused(_) | CallError::Unknown(_) => None,
    }
}

/// Once the user has seen tokens, another attempt would repeat them.
pub fn ask_again_after(error: &ModelError, attempts: usize, tokens_shown: bool) -> Option<Duration> {
    match error {
        ModelError::Unavailable { retry_after, .. } if !tokens_shown => backoff(attempts, *retry_after),
        ModelError::Unavailable { .. }
        | ModelError::Overflow
        | ModelError::Empty
        | ModelError::UnparsedCall
        | ModelError::Failed(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_undelivered_requests_are_resent() {
        for (error, attempts, wait) in [
            (CallError::NotConnected, 1, Some(WAITS[0])),
            (CallError::Throttled(None), 2, Some(WAITS[1])),
            (CallError::Throttled(Some(Duration::from_secs(60))), 1, Some(LONGEST_WAIT)),
            (CallError::NotConnected, 3, None),
            (CallError::Unknown("timeout".into()), 1, None),
            (CallError::Denied, 1, None),
        ] {
            assert_eq!(resend_after(&error, attempts), wait, "{error:?} #{attempts}");
        }
    }

    #[test]
    fn the_model_is_not_asked_again_after_showing_tokens() {
        let error = ModelError::Unavailable { cause: "503".into(), retry_after: None };
        assert!(ask_again_after(&error, 1, false).is_some());
        assert!(ask_again_after(&error, 1, true).is_none());
    }
}
