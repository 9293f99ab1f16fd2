//! Which tool a clause is for: the one whose name, description and choices share the most words with it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    catalog::{Target, ToolSpec},
    memory::terms::stem,
    text::{fold, lower, words},
};

/// Words that any request might hold. They count only as half of a pair.
const COMMON: &str = "a about an and any are at be but by can did do does for from get give good hello how i in is it its make me \
    morning my name next no of ok on one or our please s show tell thanks that the their there this to today tomorrow \
    under us user we what when which with yes you your example skill people guests monday tuesday wednesday thursday \
    friday saturday sunday anh ba ban bay biet cac chao cho co cua di duoc em gi gio giup hai hay hom khong la luc mai minh \
    mot muon nao nay ngay nguoi nhe o sau ten thu toi va vao voi xem xin";

pub struct Router<'a> {
    /// Each tool with the cues of its name, and those of all its text.
    tools: Vec<(&'a ToolSpec, HashSet<String>, HashSet<String>)>,
}

/// Words that matter, and pairs of neighbours. A Vietnamese syllable alone says too little, so it counts only in a pair.
fn cues(text: &str) -> HashSet<String> {
    let (text, common): (_, HashSet<_>) = (lower(text), COMMON.split(' ').collect());
    let typed: Vec<_> = words(&text).filter(|word| !word.starts_with(|letter: char| letter.is_ascii_digit())).collect();
    let singles = typed.iter().filter(|word| word.is_ascii() && !common.contains(*word)).map(|word| stem(word));
    let folded: Vec<_> = typed.iter().map(|word| fold(word)).collect();
    let pairs = folded.windows(2).filter(|pair| !pair.iter().all(|word| common.contains(word.as_str())));
    singles.chain(pairs.map(|pair| format!("{} {}", stem(&pair[0]), stem(&pair[1])))).collect()
}

impl<'a> Router<'a> {
    pub fn new(tools: impl IntoIterator<Item = &'a Arc<ToolSpec>>) -> Self {
        let callable = tools
            .into_iter()
            .map(Arc::as_ref)
            .filter(|tool| matches!(tool.target, Target::Agent { .. } | Target::Tool { .. }));
        let describe = |tool: &'a ToolSpec| {
            let properties =
                tool.parameters["properties"].as_object().into_iter().flat_map(|properties| properties.values());
            let choices = properties
                .filter(|property| property["enum"].is_array())
                .filter_map(|property| property["description"].as_str());
            let text = [tool.name.as_str(), &tool.description, &tool.keywords]
                .into_iter()
                .chain(choices)
                .collect::<Vec<_>>()
                .join(" ");
            (tool, cues(&tool.name), cues(&text))
        };
        Self { tools: callable.map(describe).collect() }
    }

    pub fn tools(&self) -> impl Iterator<Item = &'a ToolSpec> {
        self.tools.iter().map(|(tool, ..)| *tool)
    }

    pub fn route(&self, clause: &str) -> Option<&'a ToolSpec> {
        self.ranked(clause).first().map(|(tool, _)| *tool)
    }

    /// The tools that share any word with `clause`, best first.
    pub fn ranked(&self, clause: &str) -> Vec<(&'a ToolSpec, f32)> {
        let asked = cues(clause);
        let holding = |cue: &String| self.tools.iter().filter(|(.., all)| all.contains(cue)).count();
        let rarities: HashMap<_, _> = asked.iter().map(|cue| (cue, 1.0 / holding(cue) as f32)).collect();
        let score = |named: &HashSet<String>, all: &HashSet<String>| {
            let mut shared: Vec<_> = asked.intersection(all).collect();
            shared.sort();
            shared
                .into_iter()
                .map(|cue| (0.5 + rarities[cue]) * if named.contains(cue) { 1.5 } else { 1.0 })
                .sum::<f32>()
        };
        let scored = self.tools.iter().map(|(tool, named, all)| (*tool, score(named, all)));
        let mut ranked: Vec<_> = scored.filter(|(_, score)| *score > 0.0).collect();
        ranked.sort_by(|one, other| other.1.total_cmp(&one.1));
        ranked
    }
}
