//! One session's events in the service, and the journal that they amount to.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    checkpoint::{self, Transcript},
    service::read_time,
};
use crate::{
    adapters::stored::{self, FORMAT, Kind, Unreadable},
    domain::{
        conversation::{Conversation, Exchange, Said},
        event::{Entry, Event},
        ids::{ConversationKey, SessionId, UserId},
        record::Utterance,
        report::{Report, TurnState},
        request::{Input, Ticket, TurnRequest},
        step::Step,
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
    fn read(mut json: Value) -> Result<Self, Unreadable> {
        let format = json["format"].as_i64().unwrap_or(FORMAT);
        let (kind, place) = match json.pointer("/content/queued") {
            Some(_) => (Kind::Ticket, "/content/queued"),
            None => (Kind::Events, "/content/entry/events"),
        };
        stored::upgrade(format, kind, json.pointer_mut(place).unwrap_or(&mut Value::Null))?;
        Ok(serde_json::from_value(json)?)
    }

    pub fn payload(agent: &str, key: &ConversationKey, writer: &str, content: Content) -> Value {
        let ConversationKey { user, session } = key.clone();
        let record = Self {
            event_type: EVENT_TYPE.into(),
            format: FORMAT,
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
    spoken: Vec<Utterance>,
}

impl Events {
    pub fn add(&mut self, event: &Value) -> StoreResult<()> {
        let stamp = event["eventTimestamp"].as_str().unwrap_or_default();
        let at = read_time(stamp);
        let payload = &event["payload"];
        if let (Some(role @ ("user" | "assistant")), Some(text)) =
            (payload["role"].as_str(), payload["message"].as_str())
        {
            self.spoken.push(Utterance { from_user: role == "user", text: text.to_owned(), at });
        }
        let bytes = BASE64_STANDARD.decode(payload["binaryData"].as_str().unwrap_or_default()).unwrap_or_default();
        let content: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        match content["event_type"].as_str() {
            Some(EVENT_TYPE) => {
                let record = Record::read(content).map_err(|why| StoreError::Unreadable(why.to_string()))?;
                self.records.push((at, record));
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
            self.spoken.into_iter().rev().filter(|said| first_record.is_none_or(|first| said.at < first)).collect();
        let at = self.checkpointed_at.or(earlier.last().map(|said| said.at)).unwrap_or_default();
        let transcript = from_checkpoint.unwrap_or_else(|| transcript_of(earlier));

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

fn transcript_of(spoken: Vec<Utterance>) -> Transcript {
    let mut transcript = Transcript::default();
    for said in spoken {
        match said.from_user {
            true => transcript.turns.push((said.text, Vec::new())),
            false => transcript.latest_steps().push(Step::saying(said.text)),
        }
    }
    transcript
}

/// The same transcript always gives the same turns, so they need not be written back.
fn as_entries(
    Transcript { summary, cut_turn, turns }: Transcript,
    key: &ConversationKey,
    at: Timestamp,
) -> impl Iterator<Item = Entry> {
    // What is left of a cut turn is for the model alone.
    let opening = summary.is_some().then(|| {
        let rest = Exchange { steps: cut_turn, ..Exchange::new(Said::Message("(continued)".into()), None) };
        let exchanges = Vec::from_iter(Some(rest).filter(|rest| !rest.steps.is_empty()));
        let state = Conversation { summary, exchanges, has_outside_text: true, ..Conversation::default() };
        Entry { turn: 0, seq: 0, events: vec![Event::Snapshot(Box::new(state))], ..Entry::default() }
    });
    let turns = turns.into_iter().zip(1..).map(|((message, steps), number)| {
        let id = Uuid::new_v5(&Uuid::NAMESPACE_OID, format!("{}/{}/{number}", key.user, key.session).as_bytes());
        let request = TurnRequest::new(Input::Message(message.replace('\0', "").into()), id, at);
        let answer = steps.last().filter(|step| step.is_answer()).map(|step| step.text().into_owned());
        let state = if answer.is_some() { TurnState::Completed } else { TurnState::Cancelled };
        let report = Report { state, reply: answer.unwrap_or_default(), at, ..Report::default() };
        let started = Event::Started(Box::new(Ticket { number, seen: number - 1, request }));
        let events =
            [started].into_iter().chain(steps.into_iter().map(Event::Replied)).chain([Event::Ended(Box::new(report))]);
        Entry { turn: number, seq: 0, events: events.collect(), ..Entry::default() }
    });
    opening.into_iter().chain(turns.collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{content::Status, step};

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
        let calls = state.exchanges.iter().flat_map(|exchange| step::calls(&exchange.steps));
        let results: Vec<_> = calls
            .map(|call| (&*call.name, call.status().unwrap(), call.result.as_ref().unwrap().content.text()))
            .collect();
        assert!(!tickets.is_empty() && state.open.is_none());
        let answered = ("stock_quote", Status::Ok, "SUN closed at 41.5".into());
        assert_eq!(results, [answered, ("book_table", Status::Unknown, "the turn was cancelled".into())]);
    }
}
