//! Reading another agent's card. Its text is data from another system, so it is flattened and bounded.

use serde_json::Value;

use super::{
    model::{APPROVAL_EXTENSION, Version},
    read::{field, items, text},
    security::{self, Security},
};
use crate::{
    domain::{catalog::tool_name, text::one_line},
    ports::Card,
};

const LONGEST_DESCRIPTION: usize = 1_000;
const SKILLS_SHOWN: usize = 6;
const EXAMPLES_SHOWN: usize = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    JsonRpc(Version),
    /// 1.0 only.
    HttpJson,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RemoteCard {
    pub card: Card,
    /// As written, so perhaps relative.
    pub url: String,
    pub binding: Binding,
    pub tenant: Option<String>,
    pub streams: bool,
    pub pushes: bool,
    pub security: Security,
}

pub fn read(card: &Value) -> Result<RemoteCard, &'static str> {
    let name = text(card, "name").map(tool_name).filter(|name| !name.is_empty()).ok_or("its card has no name")?;
    let (interface, binding) = choose_interface(card).ok_or("its card offers neither JSON-RPC nor 1.0's HTTP+JSON")?;
    let capabilities = field(card, "capabilities");
    let extension = items(capabilities, "extensions").find(|extension| extension["uri"] == APPROVAL_EXTENSION);
    let (relays, acts_unasked) =
        (extension.is_some(), extension.is_some_and(|own| own["params"]["acts_unasked"] == true));
    Ok(RemoteCard {
        card: Card { name, description: describe(card), keywords: keywords(card), relays, acts_unasked },
        url: text(interface, "url").unwrap_or_default().to_owned(),
        binding,
        tenant: text(interface, "tenant").map(str::to_owned),
        streams: capabilities["streaming"] == true,
        pushes: *field(capabilities, "pushNotifications") == true,
        security: security::read(card),
    })
}

/// The first that we speak: a card lists its best first.
fn choose_interface(card: &Value) -> Option<(&Value, Binding)> {
    let new = items(card, "supportedInterfaces").map(|interface| (interface, "protocolBinding", Version::V1));
    let old = items(card, "additionalInterfaces").map(|interface| (interface, "transport", Version::V0_3));
    new.chain([(card, "preferredTransport", Version::V0_3)]).chain(old).find_map(|(interface, key, usual)| {
        text(interface, "url")?;
        let version = text(interface, "protocolVersion").map_or(Some(usual), Version::parse)?;
        match (text(interface, key).unwrap_or("JSONRPC").to_ascii_uppercase().as_str(), version) {
            ("JSONRPC", _) => Some((interface, Binding::JsonRpc(version))),
            ("HTTP+JSON", Version::V1) => Some((interface, Binding::HttpJson)),
            _ => None,
        }
    })
}

fn describe(card: &Value) -> String {
    let line = |value: &Value, name, limit| one_line(text(value, name).unwrap_or_default(), limit);
    let mut description = line(card, "description", 400);
    for skill in items(card, "skills").take(SKILLS_SHOWN) {
        description += &format!(" Skill {}: {}", line(skill, "name", 60), line(skill, "description", 200));
        for example in items(skill, "examples").filter_map(Value::as_str).take(EXAMPLES_SHOWN) {
            description += &format!(" Example: \"{}\"", one_line(example, 120));
        }
    }
    one_line(&description, LONGEST_DESCRIPTION)
}

fn keywords(card: &Value) -> String {
    let tags = items(card, "skills").flat_map(|skill| items(skill, "tags")).filter_map(Value::as_str);
    one_line(&tags.collect::<Vec<_>>().join(", "), LONGEST_DESCRIPTION)
}
