//! What others are told: an operator's webhooks, and the A2A callers who asked for a push.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    approval::Receipt,
    ledger::{Decided, Line, Stage},
    report::Report,
    request::TurnRequest,
};

/// The schedule that Standard Webhooks gives, in seconds. It spans three days.
const RETRIES: [u64; 9] = [5, 300, 1_800, 7_200, 18_000, 36_000, 50_400, 72_000, 86_400];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Topic {
    #[serde(rename = "approval.waiting")]
    ApprovalWaiting,
    #[serde(rename = "action.settled")]
    ActionSettled,
    #[serde(rename = "message.sent")]
    MessageSent,
}

#[derive(Debug, Clone)]
pub struct Subscription {
    /// Stands for the webhook's address.
    pub key: String,
    pub topics: Vec<Topic>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Notice {
    pub request_id: String,
    pub at: Timestamp,
    pub news: News,
}

#[derive(Debug, Clone, PartialEq)]
pub enum News {
    Action(Box<Line>),
    Message {
        /// What began its turn.
        cause: String,
        text: String,
    },
}

/// Where an A2A caller wants to hear of a task.
#[derive(Debug, Clone, PartialEq)]
pub struct PushTarget {
    pub task: String,
    pub id: String,
    pub url: String,
    pub token: Option<String>,
    /// The scheme and the credentials.
    pub authorization: Option<(String, Option<String>)>,
    /// It was set in A2A 0.3, and gets that version's form.
    pub is_0_3: bool,
}

impl Topic {
    pub const ALL: [Self; 3] = [Self::ApprovalWaiting, Self::ActionSettled, Self::MessageSent];

    pub fn name(self) -> &'static str {
        match self {
            Self::ApprovalWaiting => "approval.waiting",
            Self::ActionSettled => "action.settled",
            Self::MessageSent => "message.sent",
        }
    }
}

impl News {
    pub fn topic(&self) -> Option<Topic> {
        match self {
            Self::Message { text, .. } => (!text.is_empty()).then_some(Topic::MessageSent),
            Self::Action(line) => match &line.stage {
                Stage::Waiting { role: None, holder: Some(_), .. } => None,
                Stage::Waiting { .. } => Some(Topic::ApprovalWaiting),
                Stage::Denied | Stage::Ended(_) => Some(Topic::ActionSettled),
                Stage::Approved | Stage::Scheduled | Stage::Sending => None,
            },
        }
    }
}

/// Of one entry. An action that changed twice in it is told as it stands.
pub fn notices(
    request: &TurnRequest,
    lines: &[Line],
    receipts: &[&Receipt],
    report: Option<&Report>,
    at: Timestamp,
) -> Vec<Notice> {
    let mut latest: Vec<Line> = Vec::new();
    for line in lines {
        let earlier = latest.extract_if(.., |earlier| earlier.id == line.id).next();
        latest.push(earlier.into_iter().fold(line.clone(), Line::after));
    }
    // An action that was sent had its yes in an earlier entry.
    for line in latest.iter_mut().filter(|line| line.decisions.is_empty()) {
        line.decisions.extend(receipts.iter().find(|receipt| receipt.id == line.id).and_then(|receipt| {
            let (role, reason) = (receipt.decided_as.clone(), receipt.reason.clone());
            Some(Decided { by: receipt.decided_by.clone()?, role, approve: true, reason, at })
        }));
    }
    let message = report.map(|report| News::Message { cause: request.input.kind().into(), text: report.response() });
    let news = latest.into_iter().map(|line| News::Action(line.into())).chain(message);
    news.map(|news| Notice { request_id: request.id.clone(), at, news }).collect()
}

/// For a chat message that has waited this long. Someone is looking at their phone, so the first tries come quickly.
pub fn send_again_after(waited: Duration, asked: Option<Duration>) -> Option<Duration> {
    let wait = (waited / 4).max(asked.unwrap_or_default()).clamp(Duration::from_secs(1), Duration::from_hours(1));
    (waited < Duration::from_hours(24)).then_some(wait)
}

/// The wait after `attempts` failures, or `None` to give up. `spread` is from 0 to 1, so that retries do not bunch.
pub fn deliver_again_after(attempts: usize, asked: Option<Duration>, spread: f64) -> Option<Duration> {
    let usual = Duration::from_secs(*RETRIES.get(attempts.checked_sub(1)?)?).mul_f64(1.0 + spread / 10.0);
    Some(usual.max(asked.unwrap_or_default().min(Duration::from_hours(24))))
}
