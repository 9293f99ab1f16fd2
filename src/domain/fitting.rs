//! Keeping a request within what the model takes: summaries, a window, and a retreat after a refusal.

use super::{
    content::{Status, ToolResult},
    conversation::Exchange,
    conversation::Said,
    long_text::LongText,
    model::{Round, tokens},
    step,
    text::truncate,
};

const MESSAGES_KEPT: usize = 12;
/// In a smaller room, no choice of messages would fit anyway.
const SMALLEST_USEFUL_ROOM: usize = 500;
/// In characters.
const SHORTEST_RESULT: usize = 200;
const LEFT_OUT: &str = "(left out, because the model failed on it)";

/// How many leading rounds to summarise next, of at most `piece` tokens.
///
/// The last twelve messages stay, unless they alone are more than `room`.
pub fn due_for_summary(rounds: &[Round], room: usize, piece: usize) -> Option<usize> {
    if tokens(rounds) <= room {
        return None;
    }
    let (mut kept, mut messages) = (0, 0);
    for round in rounds.iter().rev() {
        if messages >= MESSAGES_KEPT {
            break;
        }
        kept += 1;
        messages += 1 + round.steps.len() + step::calls(&round.steps).count();
    }
    if room >= SMALLEST_USEFUL_ROOM && tokens(&rounds[rounds.len() - kept..]) > room {
        kept = fitting(rounds.iter().rev(), room / 2);
    }
    Some(fitting(rounds[..rounds.len() - kept].iter(), piece)).filter(|count| *count > 0)
}

/// How many of the first `rounds` fit in `budget`. One always does.
fn fitting<'a>(rounds: impl Iterator<Item = &'a Round>, budget: usize) -> usize {
    let mut used = 0;
    let fits = |(place, round): &(usize, &Round)| {
        used += round.tokens();
        used <= budget || *place == 0
    };
    rounds.enumerate().take_while(fits).count()
}

/// Leaves the latest rounds that fit in `budget`, and always the current one.
pub fn keep_window(rounds: &mut Vec<Round>, budget: usize) {
    rounds.drain(..rounds.len() - fitting(rounds.iter().rev(), budget));
}

fn results(rounds: &mut [Round]) -> impl Iterator<Item = &mut ToolResult> {
    rounds.iter_mut().flat_map(|round| step::calls_mut(&mut round.steps)).filter_map(|call| call.result.as_mut())
}

/// Cuts the longest results until `rounds` fit in `budget`, or nothing long is left.
pub fn shorten_results(rounds: &mut [Round], budget: usize) {
    let whole: Vec<_> = results(rounds).map(|result| result.content.text().into_owned()).collect();
    let mut longest = whole.iter().map(String::len).max().unwrap_or(0);
    while tokens(rounds) > budget && longest > SHORTEST_RESULT {
        longest = (longest * 3 / 4).max(SHORTEST_RESULT);
        for (result, text) in results(rounds).zip(&whole).filter(|(_, text)| text.len() > longest) {
            let cut = |long: &LongText| long.part(0, longest.min(text.chars().count()));
            result.content.set_text(result.whole.as_ref().map_or_else(|| truncate(text, longest), cut));
        }
    }
}

/// Removes from earlier turns what a provider may object to: another provider's reasoning, signatures and ids,
/// and the words of a turn that the model failed on.
pub fn make_plain(exchanges: &mut [Exchange]) {
    let mut ids = (0..).map(|count: u32| format!("p{count:08x}"));
    for exchange in exchanges.iter_mut().rev().skip(1) {
        let is_suspect = exchange.ending.as_ref().is_some_and(|ending| ending.is_suspect);
        if is_suspect {
            exchange.said = Said::Message(LEFT_OUT.into());
        }
        exchange.steps.iter_mut().for_each(|step| step.content.drop_reasoning());
        for call in step::calls_mut(&mut exchange.steps) {
            (call.id, call.extra) = (ids.next().unwrap_or_default(), None);
            if is_suspect {
                (call.arguments, call.result) = (None, Some(ToolResult::new(Status::Ok, LEFT_OUT)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{content::ToolCall, step::Step};

    /// Each is sent as five messages, of about 2,050 tokens.
    fn rounds(count: usize) -> Vec<Round> {
        let call = ToolCall { result: Some(ToolResult::new(Status::Ok, "r".repeat(4_000))), ..ToolCall::default() };
        let steps = vec![Step::new(None, "", vec![call.clone(), call]), Step::saying("a")];
        vec![Round { message: "q".into(), steps, ..Round::default() }; count]
    }

    #[test]
    fn a_summary_leaves_whole_turns_of_at_least_twelve_messages() {
        assert_eq!(due_for_summary(&rounds(10), 16_000, 16_000), Some(7));
        assert_eq!(due_for_summary(&rounds(10), 100_000, 16_000), None);
        assert_eq!(due_for_summary(&rounds(3), 10, 16_000), None);
    }

    #[test]
    fn a_backlog_is_summarised_in_pieces_and_a_small_room_keeps_fewer_messages() {
        assert_eq!(due_for_summary(&rounds(60), 16_000, 5_000), Some(2));
        assert_eq!(due_for_summary(&rounds(3), 3_000, 16_000), Some(2));
    }

    #[test]
    fn the_window_keeps_the_current_turn_and_its_results_can_be_cut_to_fit() {
        let mut shown = rounds(4);
        for (budget, left) in [(4_500, 2), (1, 1)] {
            keep_window(&mut shown, budget);
            assert_eq!(shown.len(), left);
        }
        shorten_results(&mut shown, 500);
        assert!((350..=500).contains(&tokens(&shown)));
    }
}
