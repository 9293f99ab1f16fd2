//! A turn's answer as a completion, whole or in chunks.

use actix_web::{HttpResponse, http::StatusCode};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::request::{Chat, mark_line};
use crate::{
    adapters::{
        http::{
            chat::LONGEST_WAIT,
            problem::{Problem, STORE_IS_DOWN, UNREADABLE},
            sse::{self, Frames},
        },
        wire::why_unanswered,
    },
    app::{Following, Update},
    domain::{
        model::Cause,
        report::{Report, paragraphs},
        spending::Spend,
    },
};

pub struct Answer {
    /// It comes before the turn's own words.
    pub opening: String,
    /// It ends an answer that has a card.
    pub mark: Option<String>,
    id: String,
    model: String,
    created: i64,
    streams: bool,
    wants_usage: bool,
}

/// A chunk cannot be taken back, and the engine may yet have to spell out a link or an image.
/// So the model's words are passed on up to the first sign of one, and the rest waits for the end.
#[derive(Default)]
struct Passing {
    sent: String,
    is_held: bool,
}

impl Passing {
    fn take<'a>(&mut self, token: &'a str) -> &'a str {
        let sign = token.find(['[', '<']).map(|at| token[..at].trim_end_matches('!').len());
        let end = if self.is_held { Some(0) } else { sign };
        self.is_held = end.is_some();
        let safe = &token[..end.unwrap_or(token.len())];
        self.sent.push_str(safe);
        safe
    }

    /// What makes the stream end with all of `whole`. The model's earlier steps may have said more than that keeps.
    fn rest(&self, whole: &str) -> String {
        let starts =
            self.sent.char_indices().map(|(at, _)| at).filter(|at| *at == 0 || self.sent[..*at].ends_with(STEP));
        let rest = starts.into_iter().find_map(|at| whole.strip_prefix(self.sent[at..].trim()));
        match rest {
            _ if self.sent.trim().is_empty() => whole.to_owned(),
            Some(rest) => rest.strip_prefix(&self.sent[self.sent.trim_end().len()..]).unwrap_or(rest).to_owned(),
            None => format!("{STEP}{whole}"),
        }
    }
}

const STEP: &str = "\n\n";

/// A turn that acted has an answer, even if the model gave none.
fn read_end(update: Update, id: &str) -> Result<(String, Report), Problem> {
    let failed = |status, why| Problem::of_turn(status, why, id);
    match update {
        Update::Ended(report) if report.state.is_answered() => Ok((report.response(), *report)),
        Update::Ended(report) if !report.receipts.is_empty() => {
            Ok((paragraphs([why_unanswered(&report), &report.notice]), *report))
        }
        Update::Ended(report) => {
            let is_limit = matches!(report.cause, Some(Cause::OverBudget | Cause::ModelBusy));
            let status = if is_limit { StatusCode::TOO_MANY_REQUESTS } else { StatusCode::INTERNAL_SERVER_ERROR };
            Err(failed(status, why_unanswered(&report)).with_outcome(Vec::new(), report.cause.map(Cause::name)))
        }
        Update::StoreDown => Err(failed(StatusCode::SERVICE_UNAVAILABLE, STORE_IS_DOWN)),
        Update::Unreadable => Err(failed(StatusCode::CONFLICT, UNREADABLE)),
        _ => Err(failed(StatusCode::CONFLICT, "The session was deleted.")),
    }
}

fn usage(report: &Report) -> Value {
    let Spend { input, cached, output, .. } = report.usage.unwrap_or_default();
    json!({
        "prompt_tokens": input,
        "completion_tokens": output,
        "total_tokens": input + output,
        "prompt_tokens_details": { "cached_tokens": cached },
    })
}

/// A client would offer to continue a cut answer, and the engine's own line says that it was cut.
const FINISH: &str = "stop";

impl Answer {
    pub fn new(model: &str, chat: &Chat, now: Timestamp) -> Self {
        let (id, model, created) = (uuid::Uuid::new_v4().simple().to_string(), model.to_owned(), now.as_second());
        Self {
            opening: String::new(),
            mark: None,
            id,
            model,
            created,
            streams: chat.streams,
            wants_usage: chat.wants_usage,
        }
    }

    fn envelope(&self, choices: Value) -> Value {
        let object = if self.streams { "chat.completion.chunk" } else { "chat.completion" };
        json!({ "id": format!("chatcmpl-{}", self.id), "object": object, "created": self.created, "model": self.model, "choices": choices })
    }

    fn closing(&self, report: &Report) -> String {
        self.mark.as_deref().filter(|_| !report.approvals.is_empty()).map(mark_line).unwrap_or_default()
    }

    fn whole(&self, text: &str, report: &Report) -> HttpResponse {
        let message = json!({ "role": "assistant", "content": paragraphs([&self.opening, text]) + &self.closing(report), "refusal": null });
        let mut body =
            self.envelope(json!([{ "index": 0, "message": message, "logprobs": null, "finish_reason": FINISH }]));
        body["usage"] = usage(report);
        HttpResponse::Ok().insert_header(("X-Request-Id", self.id.as_str())).json(body)
    }

    fn chunk(&self, frames: &mut Frames, delta: Value, finish: Option<&str>) {
        frames.push(None, &self.envelope(json!([{ "index": 0, "delta": delta, "finish_reason": finish }])));
    }

    fn say(&self, frames: &mut Frames, text: &str) {
        if !text.is_empty() {
            self.chunk(frames, json!({ "content": text }), None);
        }
    }

    fn begin(&self) -> Frames {
        let (mut frames, gap) = (Frames::default(), if self.opening.is_empty() { "" } else { STEP });
        self.chunk(&mut frames, json!({ "role": "assistant", "content": format!("{}{gap}", self.opening) }), None);
        frames
    }

    fn end(&self, frames: &mut Frames, text: &str, report: &Report) {
        self.say(frames, &format!("{text}{}", self.closing(report)));
        self.chunk(frames, json!({}), Some(FINISH));
        if self.wants_usage {
            let mut last = self.envelope(json!([]));
            last["usage"] = usage(report);
            frames.push(None, &last);
        }
        frames.push_done();
    }

    pub fn at_once(self, text: &str) -> HttpResponse {
        if !self.streams {
            return self.whole(text, &Report::default());
        }
        let mut frames = self.begin();
        self.end(&mut frames, text, &Report::default());
        sse::respond_when(frames, None, async { None }, async |_, _, _, _| {})
    }

    pub async fn of(mut self, mut following: Following) -> Result<HttpResponse, Problem> {
        self.id.clone_from(&following.id);
        if !self.streams {
            let too_slow =
                |_| Problem::of_turn(StatusCode::INTERNAL_SERVER_ERROR, "The turn took too long. Stream it.", &self.id);
            let (text, report) =
                read_end(timeout(LONGEST_WAIT, following.outcome()).await.map_err(too_slow)?, &self.id)?;
            return Ok(self.whole(&text, &report));
        }
        let (mut passing, mut has_step_ended) = (Passing::default(), false);
        Ok(sse::respond(self.begin(), following, async move |frames, id, _, update| match update {
            Update::Token(token) => {
                let is_new_step = std::mem::take(&mut has_step_ended);
                self.say(frames, passing.take(&format!("{}{token}", if is_new_step { STEP } else { "" })));
            }
            Update::Reset => passing.is_held = true,
            Update::StepEnded => has_step_ended = !passing.sent.is_empty(),
            Update::Ended(_) | Update::StoreDown | Update::Unreadable | Update::Deleted => match read_end(update, id) {
                Ok((text, report)) => self.end(frames, &passing.rest(&text), &report),
                Err(problem) => frames.push(None, &problem.as_openai_error()),
            },
            _ => {}
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_ends_with_the_whole_answer_and_passes_on_no_link_unchecked() {
        for (tokens, whole, streamed) in [
            (&["Hel", "lo!"][..], "Hello!\n\nPlease confirm.", "Hello!\n\nPlease confirm."),
            (&["Let me look.", "\n\nIt is free. "], "It is free. Yes.", "Let me look.\n\nIt is free. Yes."),
            (
                &["See ", "[map](https://a", ".example)"],
                "See map (<https://a.example>)",
                "See map (<https://a.example>)",
            ),
            (
                &["See !", "[m](https://a.example)"],
                "See m (<https://a.example>)",
                "See !\n\nSee m (<https://a.example>)",
            ),
            (&[], "Done.", "Done."),
        ] {
            let mut passing = Passing::default();
            let sent: String = tokens.iter().map(|token| passing.take(token)).collect();
            assert_eq!(sent + &passing.rest(whole), streamed);
        }
    }
}
