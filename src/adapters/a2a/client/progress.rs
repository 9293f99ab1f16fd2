//! What a remote agent has said so far, and the reply that this amounts to.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    adapters::{
        a2a::{
            adk::{self, Confirmations},
            model::{Artifact, Event, Message, Part, State, TaskRef, text_of},
        },
        wire,
    },
    domain::{
        approval::{Approval, Receipt},
        call::{LONGEST_RESULT, Reply, ReplyKind},
        content::{self, Content, nests_within_limit},
        file::Source,
        form::Form,
        report::paragraphs,
        request::MOST_DECISIONS,
        thread::Thread,
    },
    ports::Listener,
};

const MOST_ARTIFACTS: usize = 64;
/// In bytes. The model would not read more either.
const LONGEST_PARTIAL: usize = 4 * LONGEST_RESULT;
/// In bytes, and of a link too.
const LARGEST_SOURCE: usize = 8_000;
const LONGEST_TASK_ID: usize = 512;

pub struct Progress {
    pub thread: Thread,
    pub state: State,
    pub confirmations: Confirmations,
    /// Each artifact's id and text.
    artifacts: Vec<(String, String)>,
    /// Their parts that are not text, by artifact.
    outputs: Vec<(String, Part)>,
    /// Of the latest status, or the direct answer.
    said: Vec<Part>,
    /// The last thing said while working, for an agent that puts its answer there.
    said_earlier: Vec<Part>,
    listener: Option<Listener>,
    shows_text: bool,
}

impl Progress {
    pub fn new(thread: Thread) -> Self {
        Self {
            thread,
            state: State::Unknown,
            confirmations: Confirmations::default(),
            artifacts: Vec::new(),
            outputs: Vec::new(),
            said: Vec::new(),
            said_earlier: Vec::new(),
            listener: None,
            shows_text: false,
        }
    }

    pub fn report_to(&mut self, listener: Listener, shows_text: bool) {
        if self.thread.task.is_some() {
            (listener.task)(self.thread.clone());
        }
        (self.listener, self.shows_text) = (Some(listener), shows_text);
    }

    pub fn take(&mut self, event: Event) {
        let of = match event {
            Event::Message(message) => return self.take_message(message),
            Event::Task(task) => {
                task.history
                    .iter()
                    .filter(|said| !said.from_user)
                    .for_each(|said| self.confirmations.take(&said.parts));
                self.set_status(task.status.state, task.status.message);
                if self.said.is_empty() && self.said_earlier.is_empty() && task.artifacts.is_empty() {
                    self.said_earlier =
                        task.history.into_iter().last().filter(|last| !last.from_user).unwrap_or_default().parts;
                }
                task.artifacts.into_iter().for_each(|artifact| self.take_artifact(artifact, false));
                task.of
            }
            Event::Status { of, status } => {
                self.set_status(status.state, status.message);
                of
            }
            Event::Artifact { of, artifact, append, .. } => {
                self.take_artifact(artifact, append);
                of
            }
        };
        self.adopt(of);
    }

    fn take_message(&mut self, message: Message) {
        self.adopt(TaskRef { id: String::new(), context: message.context.clone().unwrap_or_default() });
        let is_aside = matches!(self.state, State::Submitted | State::Working);
        self.set_status(if is_aside { self.state } else { State::Completed }, Some(message));
    }

    fn set_status(&mut self, state: State, message: Option<Message>) {
        let parts = message.filter(|message| !message.from_user).unwrap_or_default().parts;
        self.confirmations.take(&parts);
        let earlier = std::mem::replace(&mut self.said, parts);
        if !text_of(&earlier).is_empty() && self.state.is_running() {
            self.said_earlier = earlier;
        }
        self.state = state;
    }

    fn adopt(&mut self, TaskRef { id, context }: TaskRef) {
        if (1..=LONGEST_TASK_ID).contains(&context.len()) {
            self.thread.context = context;
        }
        if (1..=LONGEST_TASK_ID).contains(&id.len()) && self.thread.task.as_ref() != Some(&id) {
            self.thread.task = Some(id);
            if let Some(listener) = self.listener.as_ref().filter(|_| self.state.is_running()) {
                (listener.task)(self.thread.clone());
            }
        }
    }

    fn take_artifact(&mut self, artifact: Artifact, append: bool) {
        self.outputs.retain(|(id, _)| append || *id != artifact.id);
        let others = artifact.parts.iter().filter(|part| matches!(part, Part::File(_) | Part::Link(_) | Part::Data(_)));
        let room = MOST_ARTIFACTS.saturating_sub(self.outputs.len());
        self.outputs.extend(others.take(room).map(|part| (artifact.id.clone(), part.clone())));
        let text = text_of(&artifact.parts);
        let known = self.artifacts.iter().position(|(id, _)| *id == artifact.id);
        if text.is_empty() || known.is_none() && self.artifacts.len() >= MOST_ARTIFACTS {
            return;
        }
        match known {
            Some(place) if append => self.artifacts[place].1.push_str(&text),
            Some(place) if self.artifacts[place].1 == text => return,
            Some(place) => self.artifacts[place].1.clone_from(&text),
            None => self.artifacts.push((artifact.id, text.clone())),
        }
        let length: usize = self.artifacts.iter().map(|(_, text)| text.len()).sum();
        if let Some(listener) = self.listener.as_ref().filter(|_| self.shows_text && length <= LONGEST_PARTIAL) {
            let extends_the_end = append && known == Some(self.artifacts.len() - 1);
            if extends_the_end { (listener.text)(&text, true) } else { (listener.text)(&self.artifact_text(), false) }
        }
    }

    fn artifact_text(&self) -> String {
        self.artifacts.iter().map(|(_, text)| text.as_str()).collect::<Vec<_>>().join("\n\n")
    }

    /// `relays` says that its card has the approval extension, whose data is then not text for the model.
    pub fn into_reply(mut self, relays: bool) -> Reply {
        let is_ours = |part: &mut Part| {
            relays && matches!(part, Part::Data(data) if data.get("approvals").or(data.get("receipts")).is_some())
        };
        let ours: Vec<_> = self.said.extract_if(.., is_ours).collect();
        let confirmations: Vec<_> = self.said.iter().filter_map(adk::approval).collect();
        // ADK's other questions are function calls too.
        for part in self.said.iter_mut().filter(|_| confirmations.is_empty() && self.state == State::InputRequired) {
            if let Part::Adk { data, .. } = part {
                *part = Part::Data(data["args"].take());
            }
        }
        let (said, produced) = (text_of(&self.said), self.artifact_text());
        let first_of = |texts: [String; 3]| texts.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default();
        let ended_as = || format!("its task ended as {}", self.state.name(crate::adapters::a2a::model::Version::V0_3));
        let (kind, text) = match self.state {
            State::Completed => (ReplyKind::Answer, first_of([produced, said, text_of(&self.said_earlier)])),
            State::InputRequired if said.contains(produced.trim()) => (ReplyKind::Question, said),
            State::InputRequired => (ReplyKind::Question, paragraphs([said, produced])),
            // It may have acted first. An agent with the extension says so in its receipts.
            State::Failed | State::AuthRequired if !relays => {
                (ReplyKind::Stopped, first_of([said, produced, ended_as()]))
            }
            State::Failed | State::Rejected | State::AuthRequired => {
                (ReplyKind::Failure, first_of([said, produced, ended_as()]))
            }
            State::Canceled | State::Unknown | State::Submitted | State::Working => (ReplyKind::Stopped, ended_as()),
        };
        let task = self.thread.task.filter(|_| kind == ReplyKind::Question);
        let mut approvals: Vec<Approval> = wire::all(listed::<wire::Approval>(&ours, "approvals"));
        approvals.extend(confirmations);
        approvals.retain(|approval| {
            let fits = approval.action.fits_on_a_card() && approval.form.iter().all(Form::fits_on_a_card);
            kind == ReplyKind::Question && approval.id.len() <= LONGEST_TASK_ID && fits
        });
        let mut receipts: Vec<Receipt> = wire::all(listed::<wire::Receipt>(&ours, "receipts"));
        receipts.extend(self.confirmations.receipts());
        receipts.retain(|receipt| nests_within_limit(&receipt.action.arguments()));
        let thread = Some(Thread { task, ..self.thread });
        let receipts_complete =
            ours.iter().any(|part| matches!(part, Part::Data(data) if data["receipts_complete"] == true));
        let (mut content, mut files) = (Content::from(text), Vec::new());
        let sources = wire::all::<_, Source>(listed::<wire::Source>(&ours, "sources")).into_iter();
        content
            .0
            .extend(sources.filter(|source| format!("{source:?}").len() <= LARGEST_SOURCE).map(content::Part::Source));
        for part in self.outputs.into_iter().map(|(_, part)| part).chain(self.said) {
            match part {
                Part::File(file) if !files.contains(&file) => files.push(file),
                Part::Link(link)
                    if link.url.starts_with("http") && link.url.len() + link.name.len() <= LARGEST_SOURCE =>
                {
                    content.0.push(content::Part::Link(link))
                }
                Part::Data(data) if kind == ReplyKind::Answer => content.0.extend(content::Part::data(&data)),
                _ => {}
            }
        }
        let usage = ours.iter().find_map(|part| match part {
            Part::Data(data) => <wire::Usage as serde::Deserialize>::deserialize(&data["usage"]).ok().map(Into::into),
            _ => None,
        });
        Reply { content, usage, files, kind, thread, approvals, receipts, receipts_complete, ..Reply::default() }
    }
}

fn listed<T: DeserializeOwned>(parts: &[Part], name: &str) -> Vec<T> {
    let lists = parts.iter().filter_map(|part| match part {
        Part::Data(data) => data[name].as_array(),
        _ => None,
    });
    // A long task lists its newest last.
    let mut newest: Vec<_> =
        lists.flatten().rev().take(2 * MOST_DECISIONS).filter_map(|item: &Value| T::deserialize(item).ok()).collect();
    newest.reverse();
    newest
}
