//! Finding a client's place in a conversation from the history that it sends again.

use super::record::TurnRecord;

/// In letters and digits. A stream may have begun with words that the stored answer lacks, so only its end counts.
const COMPARED: usize = 2_000;

/// A message and the answer to it, as the client has them.
#[derive(Debug, Default)]
pub struct Retold {
    pub message: String,
    pub answer: String,
}

#[derive(Debug, PartialEq)]
pub struct Place {
    /// The turn that the history ends with.
    pub turn: u64,
    /// How many of its exchanges the conversation has.
    pub matches: usize,
}

/// Clients trim and rewrap text.
fn letters(text: &str) -> Vec<char> {
    text.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

/// The earliest that fits, so that a history which is sent again never reaches a later card with the same words.
pub fn place(history: &[Retold], turns: &[TurnRecord]) -> Option<Place> {
    let stored = |turn: &TurnRecord| {
        let answer = letters(&turn.report.as_ref().filter(|report| report.has_an_outcome())?.response());
        let ending = answer[answer.len().saturating_sub(COMPARED)..].to_vec();
        Some((turn.ticket.number, letters(&turn.ticket.request.input.text()?), ending))
    };
    let stored: Vec<_> = turns.iter().filter_map(stored).collect();
    let (mut rest, mut matches, mut last) = (stored.as_slice(), 0, None);
    for retold in history {
        let (message, answer) = (letters(&retold.message), letters(&retold.answer));
        let found = rest.iter().position(|(_, asked, ending)| *asked == message && answer.ends_with(ending));
        last = found.map(|index| rest[index].0);
        if let Some(index) = found {
            (rest, matches) = (&rest[index + 1..], matches + 1);
        }
    }
    Some(Place { turn: last?, matches })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{
        ids::ConversationKey,
        report::{Report, TurnState},
        request::{Input, Ticket, TurnRequest},
    };

    fn turn(((message, answer), number): ((&str, &str), u64)) -> TurnRecord {
        let request = TurnRequest::new(Input::Message(message.into()), uuid::Uuid::nil(), Default::default());
        let (state, reply) = (TurnState::Completed, answer.into());
        TurnRecord {
            key: ConversationKey { user: "alice".parse().unwrap(), session: "s".parse().unwrap() },
            ticket: Ticket { number, seen: 0, request },
            state,
            report: Some(Report { state, reply, ..Report::default() }),
        }
    }

    #[test]
    fn a_history_ends_at_the_earliest_turn_that_fits_it() {
        let (book, yes) = (("Book", "Please confirm."), ("yes", "Done."));
        let turns: Vec<_> = [book, yes, book].into_iter().zip(1..).map(turn).collect();
        for (history, expected) in [
            (vec![book], Some(1)),
            (vec![book, yes, book], Some(3)),
            (vec![yes, ("Book ", "Let me look.\n\nPlease confirm.\n")], Some(3)),
            (vec![book, ("yes", "Something else.")], None),
            (vec![], None),
        ] {
            let retold =
                history.iter().map(|(message, answer)| Retold { message: (*message).into(), answer: (*answer).into() });
            assert_eq!(place(&Vec::from_iter(retold), &turns).map(|place| place.turn), expected, "{history:?}");
        }
    }
}
