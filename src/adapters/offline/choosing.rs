//! Which tool a clause is for, and which of the user's things it means.

use jiff::civil::Date;
use serde_json::Value;

use super::details::{Details, Role};
use crate::domain::{
    catalog::{Catalog, Target, ToolSpec},
    memory::terms::terms,
    routing::Router,
    text::{after_any, has_any, spaced, words},
    time_tools::LIST_SCHEDULED,
};

pub const ACTIONS: &str = "book|reserve|cancel|order|buy|pay|send|delete|change|move|dat|huy|doi|mua";
/// A clause that begins so only wants to know.
const ASKING: &str = "show|list|check|tell|what|which|where|when|how|do|does|did|is|are|have|any|\
    xem|cho toi xem|cho minh xem|cho toi biet|cho minh biet|kiem tra|con|co|quan con|toi co|minh co|toi da|minh da";
/// These ask for a new reminder, which takes a language model, and not for the list.
const REMINDING: &str = "remind me|remind us";

pub fn is_agent(tool: &ToolSpec) -> bool {
    matches!(tool.target, Target::Agent { .. })
}

pub fn writes(tool: &ToolSpec) -> bool {
    matches!(tool.target, Target::Tool { read_only: false, .. })
}

pub fn searches(tool: &ToolSpec) -> bool {
    matches!(tool.target, Target::Tool { read_only: true, .. }) && tool.required().eq(["query"])
}

/// A question that names one of a search's topics, and no day or hour, is for that search.
fn by_topic<'a>(router: &Router<'a>, clause: &str) -> Option<&'a ToolSpec> {
    let (said, details) = (terms(clause), Details::read(clause, "", Date::ZERO));
    let is_named = |topic: Vec<String>| !topic.is_empty() && topic.iter().all(|term| said.contains(term));
    let names_a_topic = |tool: &&ToolSpec| searches(tool) && tool.keywords.split(',').map(terms).any(is_named);
    router.tools().find(names_a_topic).filter(|_| details.get(Role::Date).or(details.get(Role::Time)).is_none())
}

/// A tool that writes is chosen only by its own verb or by one of its keywords, the earliest first.
pub fn route<'a>(router: &Router<'a>, clause: &str) -> Option<&'a ToolSpec> {
    let said = spaced(clause);
    let is_question = after_any(after_any(&said, "please|hay|vui long").unwrap_or(&said), ASKING).is_some();
    let shared = |keyword: &str| {
        router.tools().filter(|tool| tool.keywords.split(',').any(|other| other == keyword)).count() > 1
    };
    let place = |tool: &ToolSpec| {
        let cues = tool.keywords.split(',').filter(|keyword| !shared(keyword)).chain(words(&tool.name).take(1));
        cues.map(spaced).filter(|cue| cue.len() > 2).filter_map(|cue| said.find(&cue)).min()
    };
    let named =
        router.tools().filter(|tool| writes(tool) && !is_question).filter_map(|tool| Some((place(tool)?, tool)));
    let acts = after_any(&said, ACTIONS).is_some();
    let lookup = || {
        let best = router
            .ranked(clause)
            .into_iter()
            .map(|(tool, _)| tool)
            .filter(|tool| tool.name != LIST_SCHEDULED || !has_any(&said, REMINDING))
            .find(|tool| is_agent(tool) || !writes(tool) && !acts);
        let has_symbol = !acts && Details::read(clause, "", Date::ZERO).get(Role::Symbol).is_some();
        let by_symbol = router.tools().find(|tool| {
            has_symbol && !writes(tool) && tool.required().any(|name| Role::of(name) == Some(Role::Symbol))
        });
        best.filter(|tool| is_agent(tool)).or(by_symbol).or(by_topic(router, clause).filter(|_| !acts)).or(best)
    };
    named.min_by_key(|(place, _)| *place).map(|(_, tool)| tool).or_else(lookup)
}

/// The required argument that names an existing thing.
pub fn id_argument(tool: &ToolSpec) -> Option<&str> {
    tool.required().find(|name| Role::of(name) == Some(Role::Id))
}

/// The tool beside `tool` that lists the user's things.
pub fn lister<'a>(catalog: &'a Catalog, tool: &ToolSpec) -> Option<&'a ToolSpec> {
    let server =
        |spec: &ToolSpec| if let Target::Tool { server, .. } = &spec.target { Some(server.clone()) } else { None };
    let thing = words(&tool.name).last()?;
    catalog.offered().map(|spec| &**spec).find(|spec| {
        server(spec) == server(tool)
            && !writes(spec)
            && spec.required().next().is_none()
            && has_any(&spaced(&spec.name), "list")
            && spec.name.contains(thing)
    })
}

/// The rows of a listing that have every detail that was given.
pub fn matching<'a>(listing: &'a Value, details: &Details) -> Vec<&'a Value> {
    let rows = listing.as_object().into_iter().flat_map(|fields| fields.values()).find_map(Value::as_array);
    let fits = |row: &&Value| {
        let fields = || row.as_object().into_iter().flatten();
        details.mentions.iter().filter(|mention| mention.role != Role::Symbol).all(|mention| {
            fields().any(|(name, value)| Role::of(name) == Some(mention.role) && Some(value) == mention.value.as_ref())
        })
    };
    rows.into_iter().flatten().filter(|row| row["id"].is_string()).filter(fits).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn asking_for_a_reminder_is_not_asking_for_the_list() {
        let target = Target::Tool {
            server: "own".into(),
            tool: LIST_SCHEDULED.into(),
            gated: false,
            read_only: true,
            hidden: None,
            check: Arc::new(|_| Ok(())),
        };
        let tools = [Arc::new(ToolSpec::new(LIST_SCHEDULED, "Lists the user's reminders.", Value::Null, target))];
        let router = Router::new(&tools);
        assert!(route(&router, "List my reminders").is_some());
        assert!(route(&router, "Remind me on Friday at 9").is_none());
    }
}
