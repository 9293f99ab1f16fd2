//! What an agent or a tool server offers, in a form that a file or the store can hold.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Json;
use crate::{
    adapters::mcp::argument_check,
    domain::catalog::Offer,
    ports::{Card, ListedTool, Listing},
};

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MockTool {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keywords: String,
    /// Without a schema, it takes any arguments.
    pub parameters: Option<Json>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub read_only: bool,
    /// The model is shown it only once a result has named it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hidden: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MockAgent {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub keywords: String,
    /// It raises cards of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub asks_first: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub acts_unasked: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Offered {
    Agent(MockAgent),
    Tools(Vec<MockTool>),
}

/// By the name of each server and the label of each agent. None of these is contacted.
#[derive(Clone, Default)]
pub struct Offers {
    pub tools: IndexMap<String, Vec<MockTool>>,
    pub agents: IndexMap<String, MockAgent>,
}

impl Offers {
    pub fn names(&self) -> Vec<String> {
        self.tools.keys().chain(self.agents.keys()).cloned().collect()
    }
}

impl From<Listing> for Offered {
    fn from(listing: Listing) -> Self {
        let tool = |ListedTool { name, description, keywords, parameters, read_only, offer, .. }| MockTool {
            name,
            description,
            keywords,
            parameters: Some(Json(parameters)),
            read_only,
            hidden: offer != Offer::Always,
        };
        match listing {
            Listing::Agent(Card { name, description, keywords, relays, acts_unasked }) => {
                Self::Agent(MockAgent { name, description, keywords, asks_first: relays, acts_unasked })
            }
            Listing::Tools(tools) => Self::Tools(tools.into_iter().filter(|tool| !tool.signs_in).map(tool).collect()),
        }
    }
}

impl From<MockTool> for ListedTool {
    fn from(MockTool { name, description, keywords, parameters, read_only, hidden }: MockTool) -> Self {
        let parameters = parameters.map_or_else(|| json!({ "type": "object", "properties": {} }), |schema| schema.0);
        let check = argument_check(&parameters).unwrap_or_else(|why| Arc::new(move |_| Err(why.clone())));
        let offer = if hidden { Offer::WhenNamed } else { Offer::Always };
        Self { name, description, keywords, parameters, read_only, check, offer, signs_in: false }
    }
}

impl From<MockAgent> for Card {
    fn from(MockAgent { name, description, keywords, asks_first, acts_unasked }: MockAgent) -> Self {
        Self { name, description, keywords, relays: asks_first, acts_unasked }
    }
}
