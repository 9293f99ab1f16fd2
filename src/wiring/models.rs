//! The models of one process. Agents that use the same one share its client and its rate limit.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use parking_lot::Mutex;
use secrecy::ExposeSecret;

use crate::{
    adapters::{
        config::{AgentConfig, ModelConfig},
        models::ModelClient,
        offline::{self, OfflinePlanner},
    },
    app::{Model, ModelGate},
};

#[derive(Clone, Default)]
pub struct Models(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    clients: HashMap<String, ModelClient>,
    gates: HashMap<String, Arc<ModelGate>>,
}

impl Models {
    pub fn of(&self, agent: &AgentConfig) -> Result<Vec<Model>> {
        if agent.models.is_empty() {
            let (llm, gate) = (Arc::new(OfflinePlanner), Arc::new(ModelGate::new(None)));
            return Ok(vec![Model { name: offline::MODEL_NAME.into(), llm, gate, price: None }]);
        }
        let mut known = self.0.lock();
        let model = |ModelConfig { endpoint, tuning, requests_per_minute, price }: ModelConfig| {
            let (name, key) = (endpoint.model.clone(), endpoint.api_key.as_ref().map(ExposeSecret::expose_secret));
            let account = format!("{} {name} {key:?} {:?}", endpoint.base_url, endpoint.api);
            let gate = known
                .gates
                .entry(account.clone())
                .or_insert_with(|| ModelGate::new(requests_per_minute.map(Into::into)).into())
                .clone();
            let usage = format!("{account} {tuning:?}");
            if !known.clients.contains_key(&usage) {
                tracing::info!(
                    model = name,
                    endpoint = endpoint.base_url.origin().ascii_serialization(),
                    "using this model"
                );
                known.clients.insert(usage.clone(), ModelClient::new(endpoint, tuning)?);
            }
            Ok(Model { name, llm: Arc::new(known.clients[&usage].with_sampling(agent.sampling)), gate, price })
        };
        agent.models.iter().cloned().map(model).collect()
    }
}
