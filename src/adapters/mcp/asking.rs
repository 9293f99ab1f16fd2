//! Elicitation: a server's question as a form, and what we keep to go on with its call.

use std::collections::BTreeMap;

use rmcp::model::{ElicitResult, ElicitationAction};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    adapters::credentials::Credentials,
    domain::{
        call::{CallError, CallResult, Reply, ReplyKind},
        form::{Form, Pause},
    },
};

/// It is stored with the question's card.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resume {
    /// The older generation keeps the call open, so it lives in this process under that id.
    Open(String),
    /// The newer one ends it, and takes it again with the answers.
    Round(Round),
    /// A task asked, and takes the answer by its id.
    Task { id: String, answered: Vec<String>, question: (String, Value) },
    /// It was refused until the user has been to a page.
    Again,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Round {
    pub state: Option<String>,
    pub answers: BTreeMap<String, Value>,
    /// The first is the one that the user has before them.
    pub questions: Vec<(String, Value)>,
}

impl Round {
    /// Of an `input_required` result.
    pub fn of(result: &Value) -> Result<Self, CallError> {
        let question = |(key, request): (&String, &Value)| match request["method"] == "elicitation/create" {
            true => Ok((key.clone(), request["params"].clone())),
            false => {
                Err(CallError::Unknown("it stopped to ask for something that only another kind of client has".into()))
            }
        };
        let questions =
            result["inputRequests"].as_object().into_iter().flatten().map(question).collect::<Result<_, _>>()?;
        Ok(Self { state: result["requestState"].as_str().map(Into::into), answers: BTreeMap::new(), questions })
    }

    /// After a no, the other questions are not put.
    pub fn take(&mut self, answer: Option<Value>) {
        let answered = if answer.is_some() { self.questions.len().min(1) } else { self.questions.len() };
        for (key, request) in self.questions.drain(..answered) {
            self.answers.insert(key, json!(reply_to(&request, answer.clone())));
        }
    }
}

pub fn reply_to(request: &Value, answer: Option<Value>) -> ElicitResult {
    let mut reply =
        ElicitResult::new(if answer.is_some() { ElicitationAction::Accept } else { ElicitationAction::Decline });
    reply.content = answer.filter(|_| request["url"].is_null());
    reply
}

/// `request` is the parameters of `elicitation/create`.
pub fn pause(request: &Value, resume: &Resume, credentials: &Credentials) -> CallResult {
    let link = request["url"].as_str().map(|link| url::Url::parse(link).map_or_else(|_| link.to_owned(), String::from));
    let message = credentials.redact(request["message"].as_str().unwrap_or_default());
    let form = Form { message, schema: request["requestedSchema"].clone(), link, is_under_way: false };
    let pause = Some(Pause::Question { form, resume: json!(resume).to_string() });
    Ok(Reply { pause, kind: ReplyKind::Question, ..Reply::default() })
}
