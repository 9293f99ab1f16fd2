//! The model, the agent `spa` and the tool server `tables`, each following a script.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    domain::{
        call::{CallResult, Reply},
        content::ToolCall,
        ids::UserId,
        model::{Completion, Fault, ModelError, ModelRequest, Purpose},
        step::{Step, Usage},
        thread::Thread,
    },
    ports::*,
};

pub const THINKING_TIME: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct FakeModel {
    /// When it has run out, the model says "Fine."
    pub replies: Mutex<VecDeque<Result<Step, Fault>>>,
    pub extractions: Mutex<VecDeque<Result<Step, Fault>>>,
    /// Streamed at once, before the time to think.
    pub first_words: Mutex<&'static str>,
    pub requests: Mutex<Vec<ModelRequest>>,
}

pub fn calling(name: &str, arguments: Value) -> Result<Step, Fault> {
    Ok(Step::new(None, "", vec![ToolCall { name: name.into(), arguments: Some(arguments), ..ToolCall::default() }]))
}

#[async_trait]
impl Llm for FakeModel {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink,
        sent: crate::ports::RequestSink,
    ) -> Result<Completion, ModelError> {
        self.requests.lock().push(request.clone());
        sent(request.system.clone());
        let script = if matches!(request.purpose, Purpose::Extract) { &self.extractions } else { &self.replies };
        let reply = script.lock().pop_front().unwrap_or_else(|| Ok(Step::saying("Fine.")));
        Some(*self.first_words.lock()).filter(|words| !words.is_empty()).inspect(|words| sink(words, true));
        sleep(THINKING_TIME).await;
        let (model, usage) = ("fake".into(), Some(Usage { input: 30, cached: 20, stored: 0, output: 10 }));
        let step = reply.map_err(|fault| fault.because("it was told to"))?;
        Ok(Completion { step, model, usage, finish_reason: Some("stop".into()), is_blind: false })
    }
}

#[derive(Default)]
pub struct FakePeers {
    /// When it has run out, a call is answered with "B-17".
    pub results: Mutex<VecDeque<CallResult>>,
    pub call_time: Mutex<Duration>,
    pub discovery_time: Mutex<Duration>,
    pub is_down: Mutex<bool>,
    pub has_dropped_book: Mutex<bool>,
    pub spa_relays: Mutex<bool>,
    pub change: tokio::sync::Notify,
    pub listings: Mutex<usize>,
    /// Each request that reached them, such as "book" or "cancel task-1".
    pub heard: Mutex<Vec<String>>,
}

impl FakePeers {
    async fn answer(&self, heard: String) -> CallResult {
        self.heard.lock().push(heard);
        let time = *self.call_time.lock();
        sleep(time).await;
        self.results.lock().pop_front().unwrap_or_else(|| Ok(Reply::answer("B-17")))
    }

    async fn be_found(&self) -> Result<(), DiscoveryError> {
        let time = *self.discovery_time.lock();
        sleep(time).await;
        if *self.is_down.lock() { Err(DiscoveryError("it is down".into())) } else { Ok(()) }
    }
}

#[async_trait]
impl Tools for FakePeers {
    async fn list(&self, _: &str) -> Result<Vec<ListedTool>, DiscoveryError> {
        *self.listings.lock() += 1;
        self.be_found().await?;
        let tool = |(name, read_only): (&str, bool)| {
            let (description, keywords) = Default::default();
            ListedTool {
                name: name.into(),
                description,
                keywords,
                parameters: json!({}),
                read_only,
                check: Arc::new(|_| Ok(())),
                offer: Default::default(),
                signs_in: false,
            }
        };
        Ok([("look", true), ("book", false)]
            .into_iter()
            .take(if *self.has_dropped_book.lock() { 1 } else { 2 })
            .map(tool)
            .collect())
    }

    async fn list_for(&self, server: &str, user: &UserId) -> Result<Option<Vec<ListedTool>>, DiscoveryError> {
        let mut tools = self.list(server).await?;
        tools.iter_mut().for_each(|tool| tool.name = format!("{}_of_{user}", tool.name));
        Ok((&**user == "alice").then_some(tools))
    }

    async fn changed(&self, _: &str) {
        self.change.notified().await;
    }

    async fn call(&self, request: &ToolRequest, _: Listener) -> CallResult {
        self.answer(request.tool.clone()).await
    }

    async fn close(&self) {}
}

#[async_trait]
impl Courier for FakePeers {
    async fn deliver(&self, parcel: Parcel<'_>) -> Result<Delivered, Undelivered> {
        let (heard, delivered) = match parcel {
            Parcel::Webhook { id, .. } => (id.to_owned(), Delivered::Whole),
            Parcel::Chat { turn, part: 0 } => (format!("{}a", turn.ticket.number), Delivered::Part),
            Parcel::Chat { turn, .. } => (format!("{}b", turn.ticket.number), Delivered::Whole),
            Parcel::Push { .. } => unimplemented!("no example asks for a push"),
        };
        self.answer(heard).await.map(|_| delivered).map_err(|error| Undelivered::ForNow(error.to_string(), None))
    }
}

#[async_trait]
impl RemoteAgents for FakePeers {
    async fn discover(&self, _: &str) -> Result<Card, DiscoveryError> {
        self.be_found().await?;
        Ok(Card {
            acts_unasked: false,
            name: "spa".into(),
            description: String::new(),
            keywords: String::new(),
            relays: *self.spa_relays.lock(),
        })
    }

    async fn send(&self, to: &Address, payload: &Payload, listener: Listener) -> CallResult {
        (listener.task)(Thread { task: Some("task-1".into()), ..to.thread.clone() });
        (listener.text)("B-", true);
        self.answer(format!("{payload:?}")).await
    }

    async fn inquire(&self, to: &Address, _: bool) -> CallResult {
        self.answer(format!("inquire {}", to.thread.task.as_deref().unwrap())).await
    }

    async fn cancel(&self, to: &Address) {
        self.heard.lock().push(format!("cancel {}", to.thread.task.as_deref().unwrap()));
    }
}
