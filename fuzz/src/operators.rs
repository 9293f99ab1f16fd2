//! What an operator writes in an agent's files and variables.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::{
    adapters::{
        config::{
            condition::When,
            env::Env,
            mcp_json::{expand, merge},
            rule::RuleEntry,
            server_entry::ServerEntry,
        },
        notifying::hosts::PushHosts,
    },
    domain::{
        catalog::{Target, ToolSpec},
        ids::Name,
        language::Language,
        phrasebook::Phrasebook,
        rules::{Case, Identity, Then},
    },
    halves, now,
};

/// The ledger is read only for a condition that is seen to name `recent`, so no other may depend on it.
pub fn condition(text: &str) {
    let Ok(When(condition)) = When::try_from(text.to_owned()) else { return };
    assert!(!condition.text.contains('\n'));

    let (arguments, identity) = (json!({ "amount": 80 }), Identity::default());
    let verdict = |recent: &[Value]| {
        let case = Case { arguments: &arguments, user: "me", identity: &identity, now: now(), recent: Some(recent) };
        (condition.test)(&case)
    };
    let (alone, after_another) = (verdict(&[]), verdict(&[json!({ "amount": 500 })]));
    assert!(condition.reads_recent || alone == after_another);
}

/// Only a rule that asks has an approver or an expiry, and every rule covers the names that fit its pattern.
pub fn rule(text: &str) {
    let Ok(RuleEntry(rule)) = toml::from_str::<RuleEntry>(text) else { return };
    assert!(rule.then == Then::Ask || rule.approver.is_none() && rule.expires.is_none());
    assert!(!rule.approver_wait().is_zero() && rule.approver_wait().as_secs() <= 366 * 86_400);
    for filling in ["", "--"] {
        let name = rule.tool.replace('*', filling);
        // Outside ASCII, a letter's lower case can depend on its neighbours.
        assert!(!name.is_ascii() || rule.covers(&ToolSpec::new(&name, "", Value::Null, Target::Forbidden)));
    }
}

/// No file of phrases can leave a card without its heading, its time or a word that answers it.
pub fn phrases(text: &str) {
    let mut book = Phrasebook::built_in().clone();
    if book.replace(Language::English, text).is_ok() {
        let phrases = book.of(Language::English);
        assert!(phrases.lines.sends_at.contains("{time}") && phrases.lines.reply_or_cancel.contains("{yes}"));
        let needed = [phrases.lines.please_confirm.as_str(), phrases.words.yes(), phrases.words.no()];
        assert!(needed.iter().all(|words| !words.trim().is_empty()));
    }
}

/// Each server is reached in one way, another host's restriction is never ignored, and only `${` is expanded.
pub fn mcp_json(text: &str) {
    let (env, folder) = (Env::default(), Path::new("."));
    let merged = |json: &str, mut servers: IndexMap<Name, ServerEntry>| {
        merge(json, folder, &mut servers, |_| false, &env).ok().map(|()| servers)
    };
    if let Some(servers) = merged(text, IndexMap::new()) {
        assert!(servers.values().all(|server| server.url.is_some() != server.command.is_some()));
    }

    let restricted = json!({ "mcpServers": { "a": { "command": "x", "disabledTools": [text, "b"] } } }).to_string();
    let allowing = ServerEntry { allow: Some(Vec::new()), ..ServerEntry::default() };
    assert!(merged(&restricted, IndexMap::new()).is_none());
    assert!(merged(&restricted, IndexMap::from([("a".parse::<Name>().unwrap(), allowing)])).is_some());

    if !text.contains("${") {
        assert_eq!(expand(text, &env, folder, &mut Vec::new()).unwrap(), text);
    }
}

/// Takes a list of hosts, then an address. An address is admitted only for a listed host, and with no user name.
pub fn push_hosts(text: &str) {
    let (list, address) = halves(text);
    if let Some(url) = PushHosts::read(list).ok().and_then(|hosts| hosts.admit(address)) {
        assert!(matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none());
    }
    if let Some(url) = PushHosts::read("hooks.example.com, *.example.org:8443").unwrap().admit(address) {
        let host = url.host_str().unwrap();
        assert!(host == "hooks.example.com" || host.ends_with(".example.org") && url.port() == Some(8443), "{url}");
    }
}
