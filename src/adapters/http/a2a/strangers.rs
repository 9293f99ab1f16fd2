//! Callers that name no user. With `A2A_USER_PER_CONTEXT`, each of their contexts is a user of its own.
//!
//! The context's id is then all that guards it, so we issue one that cannot be guessed.

use serde_json::Value;
use uuid::Uuid;

use crate::{
    adapters::a2a::read::text,
    domain::{ids::UserId, thread::sha256_hex},
};

const PREFIX: &str = "context~";
const DIGITS: usize = 32;

pub struct Stranger {
    digest: String,
    /// Set if the request named neither a context nor a task.
    pub new_context: Option<String>,
}

impl Stranger {
    /// A task's id holds its context's digest, since a request may name nothing else.
    pub fn of(params: &Value) -> Self {
        let message = &params["message"];
        let task = text(message, "taskId")
            .or(text(params, "taskId"))
            .or(text(params, "id"))
            .and_then(|task| task.strip_prefix("task-")?.get(..DIGITS));
        let context = text(message, "contextId").or(text(params, "contextId"));
        let digest = |context: &str| sha256_hex(context)[..DIGITS].to_owned();
        match (context, task.filter(|digest| digest.bytes().all(|byte| byte.is_ascii_hexdigit()))) {
            (Some(context), _) => Self { digest: digest(context), new_context: None },
            (None, Some(digest)) => Self { digest: digest.into(), new_context: None },
            (None, None) => {
                let context = Uuid::new_v4().to_string();
                Self { digest: digest(&context), new_context: Some(context) }
            }
        }
    }

    pub fn user(&self) -> UserId {
        format!("{PREFIX}{}", self.digest).parse().expect("it is the prefix and hex digits")
    }

    pub fn new_task(&self) -> String {
        format!("task-{}-{}", self.digest, Uuid::new_v4().simple())
    }
}
