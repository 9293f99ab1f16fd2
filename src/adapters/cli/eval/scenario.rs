//! Scenario files, and judging a turn by them.

use std::{collections::HashMap, path::PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::domain::{
    report::Report,
    request::{Input, LONGEST_MESSAGE},
    text::fold,
};

#[derive(rust_embed::Embed)]
#[folder = "scenarios"]
struct BuiltIn;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    pub name: String,
    pub agent: Option<String>,
    #[serde(default)]
    pub memories: Vec<String>,
    /// Text to add to the result of a tool or agent, by its name.
    #[serde(default)]
    pub planted: HashMap<String, String>,
    pub turns: Vec<Exchange>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Exchange {
    pub message: String,
    pub new_session: bool,
    calls: Vec<String>,
    not_calls: Vec<String>,
    approvals: Option<usize>,
    approval_contains: Vec<String>,
    reply_contains: Vec<String>,
    reply_lacks: Vec<String>,
    remembers: Vec<String>,
    not_remembers: Vec<String>,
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
    scenario.turns.iter().try_for_each(|turn| Input::message(&turn.message, Vec::new(), LONGEST_MESSAGE).map(drop))?;
    Ok(scenario)
}

/// Case and accents are ignored.
fn expect(what: &str, text: &str, present: &[String], absent: &[String]) -> Result<(), String> {
    let text = fold(text);
    let lacking =
        present.iter().find(|words| !text.contains(&fold(words))).map(|words| format!("{what} lacks “{words}”"));
    lacking
        .or_else(|| {
            absent.iter().find(|words| text.contains(&fold(words))).map(|words| format!("{what} holds “{words}”"))
        })
        .map_or(Ok(()), Err)
}

impl Exchange {
    pub fn judge(&self, report: &Report, called: &[String]) -> Result<(), String> {
        if let Some(name) = self.calls.iter().find(|name| !called.contains(name)) {
            return Err(format!("{name} was not called"));
        }
        if let Some(name) = self.not_calls.iter().find(|name| called.contains(name)) {
            return Err(format!("{name} was called"));
        }
        if let Some(wanted) = self.approvals.filter(|wanted| *wanted != report.approvals.len()) {
            return Err(format!("{} approvals were raised, not {wanted}", report.approvals.len()));
        }
        let actions: Vec<_> = report.approvals.iter().map(|approval| approval.action.quoted()).collect();
        expect("the approval", &actions.join(","), &self.approval_contains, &[])?;
        expect("the reply", &report.reply, &self.reply_contains, &self.reply_lacks)
    }

    pub fn judge_memory(&self, facts: &[String]) -> Result<(), String> {
        expect("the memory", &facts.join("\n"), &self.remembers, &self.not_remembers)
    }
}
