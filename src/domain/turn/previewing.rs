//! Asking a tool's own server what a call would do, so that an impossible one gets no card.
//!
//! Nothing of it is journalled: it only reads, so after a crash it is asked again.

use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::Value;

use super::{Effect, Turn};
use crate::domain::{
    approval::LONGEST_SUMMARY,
    call::{CallResult, Job, LONGEST_RESULT, ReplyKind},
    content::{Status, ToolResult},
    text::{one_line, truncate},
};

/// That of the model's call with this id.
pub(super) enum Previewing {
    Awaited(String, Job),
    /// With its summary, if the server gave one.
    Passed(String, Option<String>),
}

impl Turn {
    /// Breaks while the server is being asked.
    pub(super) fn preview(&mut self, id: &str, job: &Job) -> ControlFlow<(), Option<String>> {
        let preview = self.setting.catalog.spec_of(job).and_then(|spec| spec.preview.as_ref());
        let (Some(preview), Job::Tool { server, arguments, .. }) = (preview, job) else { return Continue(None) };
        if let Some(Previewing::Passed(passed, summary)) = &self.previewing
            && passed == id
        {
            return Continue(summary.clone());
        }
        let mut arguments = arguments.clone();
        if preview.takes_language {
            arguments["language"] = self.language().tag().into();
        }
        let check = Job::Tool { server: server.clone(), tool: preview.tool.clone(), arguments };
        self.effects.push(Effect::Preview { call: id.to_owned(), job: check });
        self.previewing = Some(Previewing::Awaited(id.to_owned(), job.clone()));
        Break(())
    }

    pub(super) fn awaits_preview(&self) -> bool {
        matches!(self.previewing, Some(Previewing::Awaited(..)))
    }

    /// Only the server's own no withholds the card. If the check itself fails, the user is still asked.
    pub(super) fn take_preview(&mut self, call: &str, result: CallResult) {
        let is_awaited = |previewing: &mut Previewing| matches!(previewing, Previewing::Awaited(id, _) if id == call);
        let Some(Previewing::Awaited(id, job)) = self.previewing.take_if(is_awaited) else { return };
        match result {
            Ok(reply) if reply.kind == ReplyKind::Failure => {
                let why = truncate(&reply.content.text(), LONGEST_RESULT);
                self.finish(id, ToolResult::new(Status::Failed, why).about(job.callee()));
            }
            other => {
                let summary = other.ok().and_then(|reply| summary_in(&reply.content.text()));
                self.previewing = Some(Previewing::Passed(id, summary));
            }
        }
    }
}

/// Plain text, or the `summary` of JSON.
fn summary_in(answer: &str) -> Option<String> {
    let summary = match serde_json::from_str::<Value>(answer) {
        Ok(data) => one_line(data["summary"].as_str()?, LONGEST_SUMMARY),
        Err(_) => one_line(answer, LONGEST_SUMMARY),
    };
    Some(summary).filter(|summary| !summary.is_empty())
}
