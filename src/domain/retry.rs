//! When a request may be made again.

use std::time::Duration;

use super::{call::CallError, model::Fault};

const WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_millis(1_500)];
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// For a busy model. Rate limits are counted by the minute.
pub const MODEL_PATIENCE: Duration = Duration::from_secs(80);
const MOST_ATTEMPTS_WHEN_BUSY: usize = 6;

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

/// The wait before the same request goes to the model again. `waited` is the time since the first attempt.
pub fn ask_again_after(fault: Fault, attempts: usize, waited: Duration) -> Option<Duration> {
    match fault {
        Fault::Busy(Some(asked)) if !asked.is_zero() => {
            (attempts < MOST_ATTEMPTS_WHEN_BUSY && asked <= MODEL_PATIENCE.saturating_sub(waited)).then_some(asked)
        }
        Fault::Busy(asked) => backoff(attempts, asked),
        _ => backoff(attempts, None).filter(|_| fault.is_passing()),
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
    fn a_busy_model_is_waited_for_as_long_as_a_user_would() {
        let seconds = Duration::from_secs;
        for (fault, attempts, waited, wait) in [
            (Fault::Busy(Some(seconds(41))), 1, 0, Some(seconds(41))),
            (Fault::Busy(Some(seconds(41))), 2, 41, None),
            (Fault::Busy(Some(seconds(3_600))), 1, 0, None),
            (Fault::Busy(Some(seconds(1))), MOST_ATTEMPTS_WHEN_BUSY, 6, None),
            (Fault::Busy(None), 1, 0, Some(WAITS[0])),
            (Fault::Silent, 2, 120, Some(WAITS[1])),
            (Fault::Unavailable, 3, 2, None),
            (Fault::RefusedKey, 1, 0, None),
        ] {
            assert_eq!(ask_again_after(fault, attempts, seconds(waited)), wait, "{fault:?} #{attempts}");
        }
    }
}
