//! Keeping a request within what the model takes: summaries, a window, and a retreat after a refusal.

use std::sync::Arc;

use super::{
    catalog::{Target, ToolSpec},
    history::{self, Aside, Message},
    routing::Router,
    text::truncate,
};

const MESSAGES_KEPT: usize = 12;
/// In a smaller room, no choice of messages would fit anyway.
const SMALLEST_USEFUL_ROOM: usize = 500;
/// In characters.
const SHORTEST_RESULT: usize = 200;
/// So few tools are never the cause of a refusal, and a model without its tools invents results.
const TOOLS_ALWAYS_KEPT: usize = 16;
const LEFT_OUT: &str = "(left out, because the model failed on it)";

/// How many leading messages to summarise next: whole turns, of at most `piece` tokens.
///
/// The last twelve messages stay, unless they alone are more than `room`.
pub fn due_for_summary(history: &[Message], room: usize, piece: usize) -> Option<usize> {
    if history::tokens(history) <= room {
        return None;
    }
    let (mut kept, mut sent_as) = (0, 0);
    for turn in history::turns(history).rev() {
        if sent_as >= MESSAGES_KEPT {
            break;
        }
        kept += turn.len();
        sent_as += turn.iter().map(|message| 1 + message.calls().len()).sum::<usize>();
    }
    if room >= SMALLEST_USEFUL_ROOM && history::tokens(&history[history.len() - kept..]) > room {
        kept = window(history, room / 2).len();
    }
    Some(whole_turns(history::turns(&history[..history.len() - kept]), piece)).filter(|messages| *messages > 0)
}

/// How many messages are in the first of `turns` that fit in `budget`. One turn always does.
fn whole_turns<'a>(turns: impl Iterator<Item = &'a [Message]>, budget: usize) -> usize {
    let (mut messages, mut used) = (0, 0);
    for turn in turns {
        used += history::tokens(turn);
        if used > budget && messages > 0 {
            break;
        }
        messages += turn.len();
    }
    messages
}

/// The latest whole turns that fit in `budget`, and always the current one.
pub fn window(history: &[Message], budget: usize) -> &[Message] {
    &history[history.len() - whole_turns(history::turns(history).rev(), budget)..]
}

/// Cuts the longest results until `history` fits in `budget`, or nothing long is left.
pub fn shorten_results(history: &mut [Message], budget: usize) {
    let whole = history.to_vec();
    let results = whole.iter().flat_map(Message::calls).filter_map(|call| call.result.as_ref());
    let mut longest = results.map(String::len).max().unwrap_or(0);
    while history::tokens(history) > budget && longest > SHORTEST_RESULT {
        longest = (longest * 3 / 4).max(SHORTEST_RESULT);
        history.clone_from_slice(&whole);
        let calls = history::steps_mut(history).flat_map(|step| &mut step.calls);
        calls.filter_map(|call| call.result.as_mut()).for_each(|result| *result = truncate(result, longest));
    }
}

/// The tools that best fit the latest turns, at a total `cost` within `budget`, in their first order.
pub fn most_relevant(
    tools: Vec<Arc<ToolSpec>>,
    history: &[Message],
    budget: usize,
    cost: impl Fn(&ToolSpec) -> usize,
) -> Vec<Arc<ToolSpec>> {
    if tools.iter().map(|tool| cost(tool)).sum::<usize>() <= budget {
        return tools;
    }
    let latest: Vec<_> = history::turns(history).rev().take(2).flatten().collect();
    let asked: Vec<_> = latest.iter().filter_map(|message| message.user_text()).collect();
    let ranked = Router::new(&tools).ranked(&asked.join(" "));
    let matching: Vec<_> =
        ranked.iter().filter_map(|(best, _)| tools.iter().position(|tool| tool.name == best.name)).collect();
    let is_needed = |place: &usize| {
        let is_in_use = latest.iter().flat_map(|message| message.calls()).any(|call| call.name == tools[*place].name);
        is_in_use || !matches!(tools[*place].target, Target::Tool { .. })
    };
    let (mut chosen, mut count, mut used) = (vec![false; tools.len()], 0, 0);
    for place in (0..tools.len()).filter(is_needed).chain(matching).chain(0..tools.len()) {
        if !chosen[place] && (count < TOOLS_ALWAYS_KEPT || used + cost(&tools[place]) <= budget) {
            (chosen[place], count, used) = (true, count + 1, used + cost(&tools[place]));
        }
    }
    tools.into_iter().zip(chosen).filter_map(|(tool, is_chosen)| is_chosen.then_some(tool)).collect()
}

/// Removes from earlier turns what a provider may object to: another provider's reasoning, signatures and ids,
/// and the words of a turn that the model failed on. `asides` are those of the latest turns.
pub fn make_plain(history: &mut [Message], asides: &[Aside]) {
    let mut asides = asides.iter().rev().skip(1);
    let mut ids = (0..).map(|count: u32| format!("p{count:08x}"));
    for turn in history.chunk_by_mut(|_, next| next.user_text().is_none()).rev().skip(1) {
        let failed = asides.next().is_some_and(|aside| aside.failed);
        if failed {
            turn[0] = Message::User(LEFT_OUT.into());
        }
        for step in history::steps_mut(turn) {
            step.reasoning = None;
            for call in &mut step.calls {
                (call.id, call.extra) = (ids.next().unwrap_or_default(), None);
                if failed {
                    (call.arguments, call.result) = (None, Some(LEFT_OUT.into()));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::history::{Step, ToolCall};

    /// Each turn is sent as five messages, of about 2,050 tokens.
    fn turns(count: usize) -> Vec<Message> {
        let call = ToolCall { result: Some("r".repeat(4_000)), ..ToolCall::default() };
        let asking = Step { calls: vec![call.clone(), call], ..Step::default() };
        let turn = [Message::User("q".into()), Message::Assistant(asking), Message::Assistant(Step::saying("a"))];
        turn.iter().cycle().take(count * 3).cloned().collect()
    }

    #[test]
    fn a_summary_leaves_whole_turns_of_at_least_twelve_messages() {
        assert_eq!(due_for_summary(&turns(10), 16_000, 16_000), Some(21));
        assert_eq!(due_for_summary(&turns(10), 100_000, 16_000), None);
        assert_eq!(due_for_summary(&turns(3), 10, 16_000), None);
    }

    #[test]
    fn a_backlog_is_summarised_in_pieces_and_a_small_room_keeps_fewer_messages() {
        assert_eq!(due_for_summary(&turns(60), 16_000, 5_000), Some(6));
        assert_eq!(due_for_summary(&turns(3), 3_000, 16_000), Some(6));
    }

    #[test]
    fn the_window_keeps_the_current_turn_and_its_results_can_be_cut_to_fit() {
        assert_eq!(window(&turns(4), 1).len(), 3);
        assert_eq!(window(&turns(4), 4_500).len(), 6);
        let mut turn = turns(1);
        shorten_results(&mut turn, 500);
        assert!((350..=500).contains(&history::tokens(&turn)));
    }
}
