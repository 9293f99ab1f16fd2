//! `search_documents`, beside the agent's other tools.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use indexmap::IndexSet;
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};

use super::library::{Library, Shelf};
use crate::{
    domain::{
        call::{CallError, CallResult, Reply},
        catalog::Offer,
        content::Part,
        file::Source,
        ids::UserId,
        text::{clip, one_line},
    },
    ports::{DiscoveryError, ListedTool, Listener, ToolRequest, Tools},
};

pub const SERVER: &str = "documents";
/// A small folder is read by then, so that even the first turn knows its topics.
const LISTING_WAIT: Duration = Duration::from_secs(1);
const SEARCH_WAIT: Duration = Duration::from_secs(30);
const TOPICS_DESCRIBED: usize = 20;
const MOST_TOPICS: usize = 200;

pub struct WithDocuments {
    others: Arc<dyn Tools>,
    library: Library,
    changes: Mutex<watch::Receiver<Option<Arc<Shelf>>>>,
}

impl WithDocuments {
    pub fn new(others: Arc<dyn Tools>, library: Library) -> Self {
        Self { others, changes: library.shelf.clone().into(), library }
    }
}

fn quoted(Source { file, heading, page, text }: &Source) -> String {
    let place = heading.clone().or(page.map(|page| format!("Page {page}")));
    place.map_or_else(|| format!("**{file}**\n{text}"), |place| format!("**{place}** ({file})\n{text}"))
}

#[async_trait]
impl Tools for WithDocuments {
    async fn list(&self, server: &str) -> Result<Vec<ListedTool>, DiscoveryError> {
        if server != SERVER {
            return self.others.list(server).await;
        }
        let shelf = self.library.ready(LISTING_WAIT).await.unwrap_or_default();
        let topics: IndexSet<_> = shelf.topics().take(50 * MOST_TOPICS).collect();
        let joined = |count| topics.iter().take(count).copied().collect::<Vec<_>>().join(", ");
        let query = json!({ "type": "string", "description": "A few words that the answer would hold." });
        let has_query = |arguments: &Value| arguments["query"].as_str().is_some_and(|query| !query.trim().is_empty());
        Ok(vec![ListedTool {
            name: "search_documents".into(),
            description: one_line(&format!("Searches our own documents. Topics: {}", joined(TOPICS_DESCRIBED)), 600),
            keywords: joined(MOST_TOPICS),
            parameters: json!({ "type": "object", "properties": { "query": query }, "required": ["query"] }),
            read_only: true,
            check: Arc::new(move |arguments| {
                has_query(arguments).then_some(()).ok_or("`query` must be some text".into())
            }),
            offer: Offer::Always,
            signs_in: false,
        }])
    }

    async fn list_for(&self, server: &str, user: &UserId) -> Result<Option<Vec<ListedTool>>, DiscoveryError> {
        self.others.list_for(server, user).await
    }

    async fn changed(&self, server: &str) {
        if server != SERVER || self.changes.lock().await.changed().await.is_err() {
            self.others.changed(server).await;
        }
    }

    async fn call(&self, request: &ToolRequest, listener: Listener) -> CallResult {
        if request.server != SERVER {
            return self.others.call(request, listener).await;
        }
        let shelf = self
            .library
            .ready(SEARCH_WAIT)
            .await
            .ok_or(CallError::Refused("the documents are still being read".into()))?;
        let query = clip(request.arguments["query"].as_str().unwrap_or_default(), 1_000).to_owned();
        let found = self.library.search(shelf, query).await.map_err(CallError::Refused)?;
        if found.is_empty() {
            return Ok(Reply::answer("The documents say nothing about that."));
        }
        let mut reply = Reply::answer(found.iter().map(quoted).collect::<Vec<_>>().join("\n\n"));
        reply.content.0.extend(found.into_iter().map(Part::Source));
        Ok(reply)
    }

    async fn close(&self) {
        self.others.close().await;
    }
}
