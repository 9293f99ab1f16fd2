//! Which tools the model is shown when it cannot have them all, and how it finds the rest.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{
    call::OWN_SERVER,
    catalog::{SEARCH_TOOLS, Target, ToolSpec},
    memory::rank::{Indexed, rank},
    model::Round,
    step,
    text::one_line,
};

/// OpenAI and several others refuse more.
const MOST_TOOLS: usize = 128;
/// Of a selection. The estimate is rough, and the true count should stay under 8,000.
const MOST_TOKENS: usize = 6_000;
/// So few tools are never the cause of a refusal, and a model without its tools invents results.
const TOOLS_ALWAYS_KEPT: usize = 16;
const FOUND_AT_ONCE: usize = 8;

/// Places in `tools`, best first.
fn ranked(tools: &[Arc<ToolSpec>], query: &str, limit: usize) -> Vec<usize> {
    let indexed: Vec<_> = tools.iter().map(|tool| Indexed { terms: tool.terms(), cosine: None }).collect();
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
    let names = query.split(|letter| !is_in_name(letter)).filter(|word| word.contains(['_', '-']) || *word == query);
    let named = names.filter_map(|word| tools.iter().position(|tool| tool.name == word));
    let places: IndexSet<_> = named.chain(rank(query, &indexed, limit).into_iter().map(|(place, _)| place)).collect();
    places.into_iter().take(limit).collect()
}

/// What `search_tools` answers. The next request offers these.
pub fn search(tools: &[Arc<ToolSpec>], query: &str) -> String {
    let line = |place: usize| format!("\n- {}: {}", tools[place].name, one_line(&tools[place].description, 200));
    match ranked(tools, query, FOUND_AT_ONCE).into_iter().map(line).collect::<String>() {
        lines if lines.is_empty() => "No tool has those words. Try others, in the language of the tools.".into(),
        lines => format!("You can now call these:{lines}"),
    }
}

/// All of `tools` if they fit in `budget` tokens. If not, those that suit the latest turns, and the search.
pub fn fitting(tools: Vec<Arc<ToolSpec>>, rounds: &[Round], budget: usize) -> Vec<Arc<ToolSpec>> {
    let tokens = || tools.iter().map(|tool| tool.tokens()).sum::<usize>();
    if tools.len() <= TOOLS_ALWAYS_KEPT || tools.len() <= MOST_TOOLS && tokens() <= budget {
        return tools;
    }
    let latest = &rounds[rounds.len().saturating_sub(2)..];
    let calls = || latest.iter().flat_map(|round| step::calls(&round.steps)).rev();
    let queries =
        calls().filter(|call| call.name == SEARCH_TOOLS).filter_map(|call| call.arguments.as_ref()?["query"].as_str());
    let mut found = queries.map(|query| ranked(&tools, query, FOUND_AT_ONCE));
    let own = (0..tools.len())
        .filter(|place| !matches!(&tools[*place].target, Target::Tool { server, .. } if server != OWN_SERVER));
    let in_use = calls().filter_map(|call| tools.iter().position(|tool| tool.name == call.name));
    let asked: Vec<_> = latest.iter().rev().map(|round| round.message.text()).collect();
    let mut wanted: IndexSet<_> = found.next().into_iter().flatten().chain(own).chain(in_use).collect();
    wanted.extend(found.flatten().chain(asked.iter().flat_map(|message| ranked(&tools, message, MOST_TOOLS))));
    wanted.extend(0..TOOLS_ALWAYS_KEPT.saturating_sub(wanted.len()));

    let search = ToolSpec::search_tools();
    let (mut chosen, mut used) = (Vec::new(), search.tokens());
    for place in wanted {
        let room = if chosen.len() < TOOLS_ALWAYS_KEPT { MOST_TOKENS } else { budget.min(MOST_TOKENS) };
        if chosen.is_empty() || chosen.len() + 1 < MOST_TOOLS && used + tools[place].tokens() <= room {
            used += tools[place].tokens();
            chosen.push(place);
        }
    }
    chosen.sort_unstable();
    let search = tools.iter().all(|tool| tool.name != SEARCH_TOOLS).then(|| Arc::new(search));
    chosen.into_iter().map(|place| tools[place].clone()).chain(search).collect()
}
