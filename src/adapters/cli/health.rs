//! `concierge health`, for containers that have no curl.

use std::time::Duration;

use anyhow::Context;

use crate::adapters::outbound::client_for;

const TIMEOUT: Duration = Duration::from_secs(4);

pub async fn probe(base: &str) -> anyhow::Result<()> {
    let url = format!("{base}/health").parse()?;
    let answer = client_for(&url)?.get(url).timeout(TIMEOUT).send().await.and_then(reqwest::Response::error_for_status);
    answer.map(drop).ok().with_context(|| format!("nothing healthy answers at {base}"))
}
