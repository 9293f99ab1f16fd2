//! Scenario files.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    adapters::mocks::{Json, Mock, MockAgent, MockTool, Offers},
    domain::{
        approval::Action,
        request::{Input, TurnRequest},
    },
};

#[derive(rust_embed::Embed)]
#[folder = "scenarios"]
struct BuiltIn;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    pub agent: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub memories: Vec<String>,
    /// The user's, for the rules, as `claims` are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub roles: Vec<String>,
    pub claims: Option<Json>,
    /// Text to add to the result of a tool or agent, by its name.
    #[serde(default, skip_serializing_if = "HashMap::is_empty")]
    pub planted: HashMap<String, String>,
    pub turns: Vec<Exchange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mocks: Vec<Mock>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub tools: IndexMap<String, Vec<MockTool>>,
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub agents: IndexMap<String, MockAgent>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exchange {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub decisions: Vec<Choice>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub new_session: bool,
    /// The time that the agent is told, from this turn on.
    pub at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub memories: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_calls: Vec<String>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub arguments: IndexMap<String, Json>,
    pub approvals: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub approval_contains: Vec<String>,
    pub receipts: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reply_contains: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reply_lacks: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remembers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub not_remembers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mocks: Vec<Mock>,
    /// The stored request that a replay repeats, with its files, language and caller.
    #[serde(skip)]
    pub original: Option<TurnRequest>,
}

/// A yes or no to an open card.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Choice {
    pub approve: bool,
    /// Its tool or agent. Without one, every open card gets this answer.
    pub card: Option<String>,
    /// An edit.
    pub arguments: Option<Json>,
    /// That of an approver, if it is not the user who decides.
    pub role: Option<String>,
    /// Tells two cards of one tool apart in a replay.
    #[serde(skip)]
    pub original: Option<Action>,
}

impl Scenario {
    /// Then a yes counts, and whatever it releases goes to a mock or nowhere.
    pub fn is_mocked(&self) -> bool {
        !self.mocks.is_empty()
            || !self.offers().names().is_empty()
            || self.turns.iter().any(|turn| !turn.mocks.is_empty() || !turn.decisions.is_empty())
    }

    pub fn offers(&self) -> Offers {
        Offers { tools: self.tools.clone(), agents: self.agents.clone() }
    }
}

/// With no paths, the built-in ones.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Scenario>> {
    let mut texts = Vec::new();
    for name in BuiltIn::iter().filter(|_| paths.is_empty()) {
        texts.push((
            name.to_string(),
            String::from_utf8(BuiltIn::get(&name).context("a built-in scenario is missing")?.data.into())?,
        ));
    }
    for path in paths {
        let mut files = match std::fs::read_dir(path) {
            Ok(folder) => folder
                .flatten()
                .map(|entry| entry.path())
                .filter(|file| file.extension().is_some_and(|kind| kind == "toml"))
                .collect(),
            Err(_) => vec![path.clone()],
        };
        ensure!(!files.is_empty(), "{} holds no .toml file", path.display());
        files.sort();
        for file in files {
            texts.push((
                file.display().to_string(),
                std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?,
            ));
        }
    }
    texts.into_iter().map(|(name, text)| parse(&text).context(name)).collect()
}

fn parse(text: &str) -> Result<Scenario> {
    let scenario: Scenario = toml::from_str(text)?;
    ensure!(!scenario.turns.is_empty(), "it has no [[turns]]");
    for (Exchange { message, decisions, .. }, number) in scenario.turns.iter().zip(1..) {
        let has_message = Input::message(message, Vec::new(), usize::MAX).is_ok();
        ensure!(has_message == decisions.is_empty(), "turn {number} needs either a `message` or `decisions`");
        ensure!(
            decisions.len() < 2 || decisions.iter().all(|one| one.role.is_none()),
            "turn {number}: a decision with a `role` needs a turn of its own"
        );
    }
    Ok(scenario)
}
