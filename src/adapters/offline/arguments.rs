//! Filling a tool's arguments from a request, by each argument's name and type.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::{
    details::{Details, Role},
    facts,
};
use crate::domain::{
    catalog::ToolSpec,
    memory::{needs::is_safety_need, terms::stem},
    model::Situation,
    text::{after_any, clip, fold, has_any, lower, spaced, words},
};

/// These change nothing in a request. No word here negates, compares or counts.
const FILLER: &str = "a an the i we me us my our you it that this its is are be am s d ll m re like would want need to for \
    at on in of and please pls can could may will kindly just also too then now so well oh ok okay yes yeah hi hello hey \
    thanks thank actually instead rather sorry make change there do have has get next table booking reservation restaurant \
    dinner supper lunch evening night afternoon morning party under one them if possible let lets help good \
    toi minh em anh chi chung tui ban quan nha hang cho giup gium dum ho muon can xin hay vui long lam on cam nhe nha a di \
    voi va vao luc o tai mot cai ngay buoi bua an chieu trua u uh vang da thoi doi thanh sang lai nhung cua nay duoc oi chao";
/// A lookup that overlooks these still answers the question.
const LOOKUP_FILLER: &str = "what which how where when who tell show give list find see look check know about any some all \
    your their they does did done doing was were should good best top nice great most much many week weekend today trip \
    visit go going from with by time times latest current currently up right out plan things thing idea ideas still \
    xem biet gi nao dau the sao bao nhieu may khong co con la nen nhat manh tuan cuoi sau hom chuyen cac den hien ve hoi";

#[derive(Default)]
pub struct Filling {
    pub arguments: Map<String, Value>,
    /// Required and not given, or given unclearly.
    pub missing: Vec<String>,
}

/// What the user has said about themselves, now or before.
pub struct Known<'a> {
    pub facts: &'a [String],
    pub situation: &'a Situation,
}

pub fn properties(tool: &ToolSpec) -> impl Iterator<Item = (&String, &Value)> {
    tool.parameters["properties"].as_object().into_iter().flatten()
}

fn is_free_text(argument: &str) -> bool {
    has_any(&spaced(argument), "query|request|question|text|prompt")
}

/// "And 2 people" is no party of two, and "make it lunch" does not keep a dinner's hour.
fn casts_doubt(role: Role, request: &str, details: &Details, earlier: Option<&Value>) -> bool {
    let (said, is_late) = (spaced(request), earlier.and_then(Value::as_str).map(|time| time >= "17:00"));
    match (role, details.get(role)) {
        (Role::Party, Some(_)) => {
            earlier.is_some() && (after_any(&said, "and|va").is_some() || has_any(&said, "too|also"))
        }
        (Role::Time, None) => {
            has_any(&said, "lunch|morning|afternoon|trua|chieu|buoi sang|sang mai") && is_late != Some(false)
                || has_any(&said, "dinner|supper|evening|night|tonight|buoi toi|toi mai|toi nay|toi thu")
                    && is_late != Some(true)
        }
        _ => false,
    }
}

impl Known<'_> {
    /// Puts what `request` says over `earlier`.
    pub fn fill(&self, tool: &ToolSpec, request: &str, details: &Details, earlier: Map<String, Value>) -> Filling {
        let mut filling = Filling { arguments: earlier, ..Filling::default() };
        for (name, schema) in properties(tool) {
            let is_required = tool.required().any(|required| required == name);
            let stated = match Role::of(name) {
                _ if name == "language" => None,
                _ if schema["enum"].is_array() => choice(schema, request).map(Some),
                Some(role) if casts_doubt(role, request, details, filling.arguments.get(name)) => Some(None),
                Some(role) => details.get(role).map(Option::<&Value>::cloned),
                None => is_free_text(name).then(|| Some(request.into())),
            };
            let earlier = filling.arguments.shift_remove(name);
            let value = stated.clone().unwrap_or_else(|| self.assumed(name, schema, is_required, earlier));
            match value {
                Some(value) => drop(filling.arguments.insert(name.clone(), value)),
                None if is_required || stated.is_some() => filling.missing.push(name.clone()),
                None => {}
            }
        }
        filling
    }

    fn assumed(&self, name: &str, schema: &Value, is_required: bool, earlier: Option<Value>) -> Option<Value> {
        if has_any(&spaced(name), "notes|note") {
            let is_need = |fact: &&String| {
                self.situation.pinned.contains(fact) || !self.situation.recalled.contains(fact) && is_safety_need(fact)
            };
            let mut notes: Vec<_> =
                self.facts.iter().filter(is_need).map(|fact| format!("{}.", fact.trim_end_matches('.'))).collect();
            let written =
                earlier.as_ref().and_then(Value::as_str).unwrap_or_default().split_inclusive(". ").map(str::trim);
            let kept: Vec<_> =
                written.filter(|note| !notes.iter().any(|new| new.contains(note))).map(str::to_owned).collect();
            notes.extend(kept);
            return (!notes.is_empty()).then(|| notes.join(" ").into());
        }
        if name == "language" {
            return Some(self.situation.language.pick("en", "vi").into());
        }
        let told_name =
            self.facts.iter().find_map(|fact| facts::own_name(fact)).filter(|_| Role::of(name) == Some(Role::Name));
        match Role::of(name) {
            _ if earlier.is_some() => earlier,
            Some(Role::Name) if is_required => Some(told_name.unwrap_or_else(|| clip(&self.situation.user, 80).into())),
            _ => self.facts.iter().filter(|fact| !facts::is_negative(fact)).find_map(|fact| choice(schema, fact)),
        }
    }
}

/// The words of `request` that are neither a detail that `tool` takes, nor its own, nor filler.
pub fn not_understood(tool: &ToolSpec, request: &str, details: &Details, is_lookup: bool) -> Vec<String> {
    if properties(tool).any(|(name, _)| is_free_text(name)) {
        return Vec::new();
    }
    let choices = properties(tool)
        .filter(|(_, schema)| schema["enum"].is_array())
        .map(|(_, schema)| format!("{} {}", schema["enum"], schema["description"]));
    let own = fold(&format!("{} {} {} {}", tool.name, tool.description, tool.keywords, choices.collect::<String>()));
    let fillers = FILLER.split(' ').chain(LOOKUP_FILLER.split(' ').filter(|_| is_lookup));
    let takes = |role| properties(tool).any(|(name, _)| Role::of(name) == Some(role));
    let symbols = details.mentions.iter().filter(|mention| mention.role == Role::Symbol && takes(Role::Symbol));
    let known: HashSet<_> =
        words(&own).chain(fillers).map(stem).chain(symbols.map(|symbol| stem(&fold(&symbol.words)))).collect();
    let strange: HashSet<_> = words(&details.rest).filter(|word| !known.contains(&stem(word))).collect();
    // A place may be named in everyday words.
    let after_at = request
        .split(' ')
        .skip_while(|word| !["at", "ở", "tại", "quán"].contains(word))
        .skip(1)
        .skip_while(|word| *word == "quán");
    let place: Vec<_> =
        after_at.take_while(|word| word.starts_with(char::is_uppercase)).flat_map(words).map(fold).collect();
    let is_strange =
        |word: &&str| !is_lookup && place.iter().any(|named| named == word) && !words(&own).any(|own| own == *word);
    let strange: HashSet<_> = strange.into_iter().chain(words(&details.rest).filter(is_strange)).collect();
    let typed = lower(request);
    let mut left: Vec<_> = words(&typed).filter(|word| strange.contains(&*fold(word))).map(str::to_owned).collect();
    let unused =
        details.mentions.iter().filter(|mention| !is_lookup && mention.role != Role::Symbol && !takes(mention.role));
    left.extend(unused.map(|mention| mention.words.clone()));
    left
}

/// Whether nothing in `text` carries a meaning of its own.
pub fn is_filler(text: &str) -> bool {
    spaced(text).split_whitespace().all(|word| FILLER.split(' ').any(|filler| filler == word))
}

/// A choice's own name, then those in brackets after it in the argument's description.
pub fn names_of<'a>(schema: &'a Value, option: &'a str) -> impl Iterator<Item = &'a str> {
    let listed = schema["description"].as_str().unwrap_or_default().split_once(&format!("{option} ("));
    let others = listed.and_then(|(_, rest)| rest.split_once(')')).map_or("", |(others, _)| others);
    [option].into_iter().chain(others.split(',').map(str::trim)).filter(|name| !name.is_empty())
}

/// The last that `text` names.
fn choice(schema: &Value, text: &str) -> Option<Value> {
    let text = spaced(text);
    let mention = |option: &Value| {
        names_of(schema, option.as_str()?)
            .map(spaced)
            .filter(|name| name.len() > 1)
            .filter_map(|name| text.rfind(&name))
            .max()
    };
    let mentioned = schema["enum"].as_array()?.iter().filter_map(|option| Some((mention(option)?, option)));
    mentioned.max_by_key(|(place, _)| *place).map(|(_, option)| option.clone())
}
