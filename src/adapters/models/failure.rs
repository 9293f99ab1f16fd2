//! What a provider's error means for the next attempt.

use std::time::Duration;

use serde_json::Value;

use crate::domain::{
    model::{Fault, ModelError},
    text::one_line,
};

const LONGEST_QUOTE: usize = 1_000;
/// Other wordings count as a plain refusal, which is also answered with a smaller request.
const OVERFLOW: [&str; 9] = [
    "context_length",
    "context length",
    "exceed_context_size",
    "context size",
    "context_window",
    "context window",
    "prompt is too long",
    "maximum number of tokens",
    "`inputs` tokens",
];

pub fn is_overflow(error: &str) -> bool {
    let error = error.to_lowercase();
    OVERFLOW.iter().any(|wording| error.contains(wording))
}

pub fn of_status(status: u16, body: &str, retry_after: Option<Duration>) -> ModelError {
    let said = format!("HTTP {status}: {}", one_line(body, LONGEST_QUOTE));
    let retry_after = retry_after.or_else(|| wait_named_in(body));
    let says = |words: &[&str]| words.iter().any(|word| body.to_lowercase().contains(word));
    let bad_key =
        || Fault::RefusedKey.because(format!("{said}; check LLM_API_KEY, and that LLM_BASE_URL is its provider's"));
    match status {
        400 | 413 | 422 | 500 if is_overflow(body) => Fault::Overflow.because(said),
        // OpenRouter's moderation answers 403, and Gemini answers 400 to a bad key.
        403 if says(&["flagged", "moderation"]) => Fault::Refused.because(said),
        400 if says(&["api key not valid", "valid api key", "credit balance is too low"]) => bad_key(),
        401..=403 => bad_key(),
        // No wait refills an account.
        429 if says(&["insufficient_quota", "insufficient balance"]) => bad_key(),
        429 if says(&["request too large"]) => Fault::Overflow.because(said),
        429 | 529 => Fault::Busy(retry_after).because(said),
        503 if retry_after.is_some() || says(&["overloaded"]) => Fault::Busy(retry_after).because(said),
        500 => Fault::ServerError.because(said),
        408 | 501.. => Fault::Unavailable.because(said),
        // OpenRouter, for a model that takes none.
        404 if says(&["image input"]) => Fault::Refused.because(said),
        300..400 | 404 | 405 => {
            Fault::Other.because(format!("{said}; check LLM_MODEL, and that LLM_BASE_URL ends as in /v1"))
        }
        _ => Fault::Refused.because(said),
    }
}

/// As in "try again in 9.8s", "resets in 41s" or Gemini's `"retryDelay": "38s"`.
fn wait_named_in(body: &str) -> Option<Duration> {
    let rest = ["again in ", "resets in ", "retryDelay"].into_iter().find_map(|lead| Some(body.split_once(lead)?.1))?;
    let wait = rest.split([' ', '"', ':', ',']).find(|word| !word.is_empty())?.trim_end_matches('.');
    wait.parse::<jiff::SignedDuration>().ok()?.try_into().ok()
}

/// An error under HTTP 200, which often holds the status that it would have had.
pub fn in_stream(data: &str) -> ModelError {
    let whole: Value = serde_json::from_str(data).unwrap_or_default();
    let error = whole.get("error").unwrap_or(&whole);
    let number = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok())?.try_into().ok();
    let numbers = ["code", "status", "status_code", "http_status_code"].map(|name| number(&error[name]));
    let kind = format!("{} {}", error["type"], error["code"]);
    let kinds = [("rate_limit", 429), ("overloaded", 529), ("server_error", 500), ("api_error", 500), ("timeout", 408)];
    let status = numbers.into_iter().flatten().find(|status| (400..600).contains(status));
    of_status(
        status.or(kinds.into_iter().find(|(name, _)| kind.contains(name)).map(|(_, status)| status)).unwrap_or(400),
        data,
        None,
    )
}
