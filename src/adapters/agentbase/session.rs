//! One session's events in the service, and the journal that they amount to.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::checkpoint::{self, Transcript};
use crate::{
    domain::{
        conversation::Conversation,
        event::{Entry, Event, FORMAT_VERSION},
        history::{self, Message, Step},
        ids::{ConversationKey, SessionId, UserId},
        report::{Report, TurnState},
        request::{Input, Ticket, TurnRequest},
    },
    ports::{StoreError, StoreResult},
};

/// The Python bridge skips an event of a type that it does not know, so long as it is UTF-8 JSON.
const EVENT_TYPE: &str = "concierge_journal";

/// A stored format.
#[derive(Serialize, Deserialize)]
pub struct Record {
    event_type: String,
    format: i64,
    pub agent: String,
    /// As we know them. The service may know them by stand-ins.
    pub user: UserId,
    pub session: SessionId,
    /// The process that wrote it.
    pub writer: String,
    pub content: Content,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Content {
    Queued(Box<Ticket>),
    Entry(Entry),
}

impl Record {
    pub fn payload(agent: &str, key: &ConversationKey, writer: &str, content: Content) -> Value {
        let ConversationKey { user, session } = key.clone();
        let record = Self {
            event_type: EVENT_TYPE.into(),
            format: FORMAT_VERSION,
            agent: agent.into(),
            user,
            session,
            writer: writer.into(),
            content,
        };
        json!({ "type": "binary", "binaryData": BASE64_STANDARD.encode(json!(record).to_string()) })
    }
}

/// Events as the service lists them, newest first.
#[derive(Default)]
pub struct Events {
    pub records: Vec<(Timestamp, Record)>,
    python: Vec<Value>,
    checkpointed_at: Option<Timestamp>,
    spoken: Vec<(Timestamp, Message)>,
}

impl Events {
    pub fn add(&mut self, event: &Value) -> StoreResult<()> {
        let stamp = event["eventTimestamp"].as_str().unwrap_or_default();
        let at = stamp.parse().or_else(|_| format!("{stamp}Z").parse()).unwrap_or_default();
        let payload = &event["payload"];
        match (payload["role"].as_str(), payload["message"].as_str()) {
            (Some("user"), Some(text)) => self.spoken.push((at, Message::User(text.to_owned()))),
            (Some("assistant"), Some(text)) => self.spoken.push((at, Message::Assistant(Step::saying(text)))),
            _ => {}
        }
        let bytes = BASE64_STANDARD.decode(payload["binaryData"].as_str().unwrap_or_default()).unwrap_or_default();
        let content: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        match content["event_type"].as_str() {
            Some(EVENT_TYPE) => {
                let record =
                    serde_json::from_value::<Record>(content).ok().filter(|record| record.format <= FORMAT_VERSION);
                self.records.push((
                    at,
                    record.ok_or_else(|| StoreError::Unavailable("a newer release wrote this conversation".into()))?,
                ));
            }
            Some(kind @ ("checkpoint" | "channel_data")) => {
                self.checkpointed_at = self.checkpointed_at.max((kind == "checkpoint").then_some(at));
                self.python.push(content);
            }
            _ => {}
        }
        Ok(())
    }

    /// A checkpoint holds all that came before it.
    pub fn is_complete(&self) -> bool {
        checkpoint::read(&self.python).is_some()
    }

    /// The tickets and entries of `agent`, after whatever a Python sample stored.
    pub fn into_journal(self, agent: &str, key: &ConversationKey) -> (Vec<Ticket>, Vec<Entry>) {
        let from_checkpoint = checkpoint::read(&self.python);
        // After a rollback, the sample went on from its own last checkpoint, without our turns.
        let since = self.checkpointed_at.filter(|_| from_checkpoint.is_some());
        let first_record = self.records.iter().map(|(at, _)| *at).min();
        let earlier: Vec<_> =
            self.spoken.into_iter().rev().filter(|(at, _)| first_record.is_none_or(|first| *at < first)).collect();
        let at = self.checkpointed_at.or(earlier.last().map(|(at, _)| *at)).unwrap_or_default();
        let transcript = from_checkpoint.unwrap_or_else(|| Transcript {
            summary: None,
            messages: earlier.into_iter().map(|(_, said)| said).collect(),
        });

        let mut entries: BTreeMap<_, _> =
            as_entries(transcript, key, at).map(|entry| ((entry.turn, entry.seq), entry)).collect();
        let mut queued = BTreeMap::new();
        // Oldest first: of two versions, the earlier is one that its writer gave up on.
        for (_, record) in
            self.records.into_iter().rev().filter(|(at, record)| record.agent == agent && Some(*at) >= since)
        {
            match record.content {
                Content::Queued(ticket) => drop(queued.insert(ticket.number, *ticket)),
                Content::Entry(entry) => drop(entries.insert((entry.turn, entry.seq), entry)),
            }
        }
        let entries = whole_turns(entries.into_values().collect());
        let started = entries.iter().flat_map(|entry| &entry.events).filter_map(|event| match event {
            Event::Started(ticket) => Some((**ticket).clone()),
            _ => None,
        });
        let mut tickets: Vec<_> = started.collect();
        while let Some(next) = queued.remove(&(tickets.last().map_or(0, |last| last.number) + 1)) {
            tickets.push(next);
        }
        (tickets, entries)
    }
}

/// Old events expire, and two replicas can leave a turn half written. Only the last turn may be open.
fn whole_turns(entries: Vec<Entry>) -> Vec<Entry> {
    let last = entries.last().map(|entry| entry.turn);
    let turns = entries.chunk_by(|one, other| one.turn == other.turn).map(|turn| {
        let unbroken = turn.iter().zip(0..).take_while(|(entry, seq)| entry.seq == *seq).count();
        match turn[..unbroken].iter().position(|entry| entry.report().is_some()) {
            Some(end) => &turn[..=end],
            None if turn[0].turn == 0 || Some(turn[0].turn) == last => &turn[..unbroken],
            None => &[],
        }
    });
    turns.flatten().cloned().collect()
}

/// The same transcript always gives the same turns, so they need not be written back.
fn as_entries(
    Transcript { summary, messages }: Transcript,
    key: &ConversationKey,
    at: Timestamp,
) -> impl Iterator<Item = Entry> {
    let first_question = messages.iter().position(|message| message.user_text().is_some()).unwrap_or(messages.len());
    // A summary may have cut a turn in two. What is left of it is for the model alone.
    let opening = summary.is_some().then(|| {
        let lead_in = (first_question > 0).then(|| Message::User("(continued)".into()));
        let history = lead_in.into_iter().chain(messages[..first_question].iter().cloned()).collect();
        Entry {
            turn: 0,
            seq: 0,
            events: vec![Event::Snapshot(Box::new(Conversation { summary, history, ..Conversation::default() }))],
        }
    });
    let turns = history::turns(&messages[first_question..]).zip(1..).map(|(turn, number)| {
        let id = Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{}/{}/{number}", key.user, key.session).as_bytes());
        let request =
            TurnRequest::new(Input::Message(turn[0].user_text().unwrap_or_default().replace('\0', "")), id, at);
        let steps: Vec<_> = history::steps(turn).collect();
        let answer = steps.last().filter(|step| step.calls.is_empty()).map(|step| step.text.clone());
        let state = if answer.is_some() { TurnState::Completed } else { TurnState::Cancelled };
        let report = Report { state, reply: answer.unwrap_or_default(), at, ..Report::default() };
        let started = Event::Started(Box::new(Ticket { number, seen: number - 1, request }));
        let events = [started]
            .into_iter()
            .chain(steps.into_iter().cloned().map(Event::Replied))
            .chain([Event::Ended(Box::new(report))]);
        Entry { turn: number, seq: 0, events: events.collect() }
    });
    opening.into_iter().chain(turns.collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_written_by_the_python_bridge_becomes_finished_turns() {
        let page: Value =
            serde_json::from_str(include_str!("../../../tests/fixtures/agentbase/checkpoint.json")).unwrap();
        let mut events = Events::default();
        page["listData"].as_array().unwrap().iter().for_each(|event| events.add(event).unwrap());
        assert!(events.is_complete());

        let key = ConversationKey { user: "alice".parse().unwrap(), session: "s1".parse().unwrap() };
        let (tickets, entries) = events.into_journal("any", &key);
        let mut state = Conversation::default();
        entries.iter().flat_map(|entry| &entry.events).for_each(|event| state.apply(event));
        let calls: Vec<_> = state.history.iter().flat_map(Message::calls).collect();
        assert!(!tickets.is_empty() && state.open.is_none());
        assert!(!calls.is_empty() && calls.iter().all(|call| call.result.is_some()));
    }
}
