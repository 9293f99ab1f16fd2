//! A turn's updates as A2A events: tokens go in one artifact, and progress in the status.

use std::future::ready;

use actix_web::HttpResponse;
use futures::{FutureExt, future::LocalBoxFuture};
use serde_json::Value;

use super::{
    files::Outputs,
    view::{agent_message, final_status, reply_artifact},
};
use crate::{
    adapters::{
        a2a::model::{Event, Part, State, Status, TaskRef},
        http::{
            problem::{STORE_IS_DOWN, UNREADABLE},
            sse::{self, Frames},
        },
    },
    app::{Following, Update},
    domain::call::Job,
};

pub struct Stream {
    pub opening: Vec<Event>,
    /// `None` for a task that is not running.
    pub following: Option<Following>,
    /// For a paused task, the turn that will take it up.
    pub resumption: Option<LocalBoxFuture<'static, Option<Following>>>,
    pub of: TaskRef,
    pub relays: bool,
    pub outputs: Outputs,
}

struct Teller {
    of: TaskRef,
    relays: bool,
    has_text: bool,
}

impl Stream {
    pub fn respond(self, write: impl Fn(&Event) -> Value + 'static) -> HttpResponse {
        let mut opening = Frames::default();
        self.opening.iter().for_each(|event| opening.push(None, &write(event)));
        let Self { following, resumption, of, relays, outputs, .. } = self;
        let request_id = following.as_ref().map(|following| following.id.clone());
        let coming = resumption.unwrap_or_else(|| ready(following).boxed_local());
        let mut teller = Teller { of, relays, has_text: false };
        sse::respond_when(opening, request_id, coming, async move |frames, request_id, _, update| {
            if let Update::Ended(report) = &update {
                for artifact in Box::pin(outputs.artifacts(&report.outputs)).await {
                    frames.push(
                        None,
                        &write(&Event::Artifact { of: teller.of.clone(), artifact, append: false, is_last: true }),
                    );
                }
            }
            teller.tell(request_id, update).iter().for_each(|event| frames.push(None, &write(event)))
        })
    }
}

impl Teller {
    fn tell(&mut self, request_id: &str, update: Update) -> Vec<Event> {
        match update {
            Update::Token(text) => {
                let append = std::mem::replace(&mut self.has_text, true);
                vec![Event::Artifact { of: self.of.clone(), artifact: reply_artifact(text), append, is_last: false }]
            }
            Update::Reset => {
                self.has_text = false;
                Vec::new()
            }
            Update::ModelBusy(seconds) => self.say(State::Working, format!("The model is busy; waiting {seconds} s")),
            Update::CallStarted { job: Job::Tool { tool, .. }, .. } => {
                self.say(State::Working, format!("Calling {tool}"))
            }
            Update::ToolProgress { text, .. } => self.say(State::Working, text),
            Update::CallStarted { job, .. } => self.say(State::Working, format!("Asking {}", job.target())),
            Update::CallEnded { job, result, .. } if job.agent().is_some() => self.say(
                State::Working,
                format!("{} {}", job.target(), if result.status.went_well() { "answered" } else { "failed" }),
            ),
            Update::Ended(report) => {
                let whole = Some(report.response()).filter(|text| report.state.is_answered() && !text.is_empty());
                let whole = whole.map(|text| Event::Artifact {
                    of: self.of.clone(),
                    artifact: reply_artifact(text),
                    append: false,
                    is_last: true,
                });
                let status = final_status(&self.of, request_id, &report, self.relays.then_some(&report.receipts));
                whole.into_iter().chain([Event::Status { of: self.of.clone(), status }]).collect()
            }
            // Not `failed`: the task goes on when the store is back, and may then act.
            Update::StoreDown => self.say(State::Working, format!("{STORE_IS_DOWN} (request {request_id})")),
            Update::Unreadable => self.say(State::Failed, UNREADABLE.into()),
            Update::Deleted => self.say(State::Canceled, "The session was deleted.".into()),
            Update::CallEnded { .. } | Update::Partial { .. } | Update::Memory { .. } | Update::StepEnded => Vec::new(),
        }
    }

    fn say(&self, state: State, text: String) -> Vec<Event> {
        let message = agent_message(&self.of, &uuid::Uuid::new_v4().to_string(), vec![Part::Text(text)]);
        vec![Event::Status {
            of: self.of.clone(),
            status: Status { state, message: Some(message), at: Some(jiff::Timestamp::now()) },
        }]
    }
}
