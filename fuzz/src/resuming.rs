//! How a client says where it has got to.

use std::{fmt::Debug, str::FromStr};

use uuid::Uuid;

use crate::{
    adapters::http::cursors::{SessionCursor, TaskCursor, TurnCursor},
    app::{
        feed::{Draft, Progress},
        resume,
        updates::{Cursor, Update},
    },
    domain::{
        content::Content,
        ids::ConversationKey,
        record::TurnRecord,
        report::{Report, TurnState},
        request::{Input, Ticket, TurnRequest},
        retold::{Place, Retold, place},
    },
    halves, now,
};

/// Takes a `Last-Event-ID`, then a draft. The client gets the draft's end, or all of it after a reset, and only once.
pub fn event_cursor(text: &str) {
    let (id, draft) = halves(text);
    let Ok(cursor) = id.parse::<Cursor>() else { return };
    assert_eq!(cursor.to_string().parse::<Cursor>().unwrap(), cursor);

    let written = Draft { text: draft.to_owned(), ..Draft::default() };
    let progress = Progress { draft: Some(written), ..Progress::default() };
    let told = resume(cursor, &progress);
    let was_reset = told.iter().any(|(_, update)| matches!(update, Update::Reset));
    let mut tokens = String::new();
    for (_, update) in &told {
        if let Update::Token(token) = update {
            tokens.push_str(token);
        }
    }
    assert!(if was_reset { tokens == draft } else { draft.ends_with(&tokens) });
    assert!(told.last().is_none_or(|(last, _)| resume(*last, &progress).is_empty()));
}

/// Each line is a message, `|` and its answer. A client that resends them all, rewrapped, is placed at the last.
pub fn history(text: &str) {
    let said: Vec<(&str, &str)> = text.lines().filter_map(|line| line.split_once('|')).take(20).collect();
    let turns: Vec<TurnRecord> =
        said.iter().zip(1..).map(|(&(message, answer), number)| answered(number, message, answer)).collect();
    let rewrap = |text: &str| text.replace(' ', "\n");
    let mut history: Vec<Retold> =
        said.iter().map(|&(message, answer)| Retold { message: rewrap(message), answer: rewrap(answer) }).collect();
    let last = turns.last().map(|last| Place { turn: last.ticket.number, matches: turns.len() });
    assert_eq!(place(&history, &turns), last);

    history.push(Retold { message: format!("{text} unsaid"), answer: String::new() });
    assert_eq!(place(&history, &turns), None);
}

fn answered(number: u64, message: &str, answer: &str) -> TurnRecord {
    let request = TurnRequest::new(Input::Message(Content::from(message)), Uuid::nil(), now());
    let state = TurnState::Completed;
    TurnRecord {
        key: ConversationKey { user: "me".parse().unwrap(), session: "chat".parse().unwrap() },
        ticket: Ticket::new(number, 0, request),
        state,
        report: Some(Report { state, reply: answer.to_owned(), ..Report::default() }),
    }
}

/// A list's cursor that is read, written and read again is the same.
pub fn list_cursor(text: &str) {
    fn check<T: FromStr<Err = ()> + ToString + PartialEq + Debug>(text: &str) {
        if let Ok(cursor) = text.parse::<T>() {
            let written = cursor.to_string();
            assert_eq!(written.parse::<T>(), Ok(cursor));
        }
    }
    check::<SessionCursor>(text);
    check::<TurnCursor>(text);
    check::<TaskCursor>(text);
}
