//! A server's resources, offered as one more tool.

use std::time::Duration;

use rmcp::model::ReadResourceRequestParams;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{connection::Session, endpoint::ServerEndpoint, failure::Failure, listing::own_tool};
use crate::{
    domain::{catalog::Offer, text::one_line},
    ports::ListedTool,
};

pub const READ_RESOURCE: &str = "read_resource";
const MOST_PAGES: usize = 100;
/// In the tool's description.
const NAMED: usize = 10;
/// The tools are not kept waiting for longer.
const GLANCE: Duration = Duration::from_secs(3);

pub fn are_declared(session: &Session) -> bool {
    session.peer.peer_info().is_some_and(|server| server.capabilities.resources.is_some())
}

/// Many servers declare resources and have none. Theirs is offered only once a result links to one.
pub async fn tool(session: &Session, config: &ServerEndpoint) -> Option<ListedTool> {
    if !config.offers_resources || !are_declared(session) {
        return None;
    }
    let first_pages =
        async { tokio::join!(session.peer.list_resources(None), session.peer.list_resource_templates(None)) };
    let pages = timeout(GLANCE, first_pages).await.ok();
    let (plain, templates) = pages.map_or_else(Default::default, |(plain, templates)| (plain.ok(), templates.ok()));
    let plain = plain.into_iter().flat_map(|page| page.resources).map(|one| (one.name, one.uri));
    let templates =
        templates.into_iter().flat_map(|page| page.resource_templates).map(|one| (one.name, one.uri_template));
    let named: Vec<_> =
        plain.chain(templates).take(NAMED).map(|(name, uri)| one_line(&format!("{name} ({uri})"), 120)).collect();
    let description =
        format!("Reads a document or other resource of {}, or lists them all. {}", config.name, named.join(", "));
    let properties = json!({ "uri": { "type": "string", "description": "Leave it out for the list." } });
    let offer = if named.is_empty() { Offer::WhenNamed } else { Offer::Always };
    Some(own_tool(&config.name, READ_RESOURCE, description, properties, offer))
}

/// In the shape of a tool's result.
pub async fn read(session: &Session, arguments: &Value) -> Result<Value, Failure> {
    if let Some(uri) = arguments["uri"].as_str().map(str::trim).filter(|uri| !uri.is_empty()) {
        return match session.peer.read_resource(ReadResourceRequestParams::new(uri)).await.map_err(Failure::from) {
            Ok(read) => {
                Ok(json!({ "content": Value::from_iter(read.contents.iter().map(|one| json!({ "resource": one }))) }))
            }
            Err(Failure::Rpc(error)) => Ok(json!({ "content": [{ "text": error.message }], "isError": true })),
            Err(failure) => Err(failure),
        };
    }
    let line = |name: &str, uri: &str, about: &Option<String>| json!({ "text": one_line(&format!("- {name} ({uri}) {}", about.as_deref().unwrap_or_default()), 1_000) });
    let plain = session.peer.list_all_resources_with_max_pages(MOST_PAGES).await?.items;
    let templates = session
        .peer
        .list_all_resource_templates_with_max_pages(MOST_PAGES)
        .await
        .map(|all| all.items)
        .unwrap_or_default();
    let plain = plain.iter().map(|one| line(&one.name, &one.uri, &one.description));
    let templates = templates.iter().map(|one| line(&one.name, &one.uri_template, &one.description));
    Ok(json!({ "content": Value::from_iter(plain.chain(templates)) }))
}
