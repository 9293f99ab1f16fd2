//! Vectors for facts and queries.

use async_trait::async_trait;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;
use unicode_normalization::UnicodeNormalization;

use super::{
    ModelEndpoint,
    connection::{Connection, broken},
};
use crate::{
    adapters::outbound::read_body,
    domain::model::{Fault, ModelError},
    ports::{Embedder, Embedding},
};

const LARGEST_REPLY: usize = 16 << 20;

pub struct OpenAiEmbedder(Connection);

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl OpenAiEmbedder {
    pub fn new(endpoint: ModelEndpoint) -> reqwest::Result<Self> {
        Connection::new(endpoint).map(Self)
    }
}

#[async_trait]
impl Embedder for OpenAiEmbedder {
    fn model(&self) -> String {
        self.0.endpoint.model.clone()
    }

    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Embedding>, ModelError> {
        // Some tokenizers read decomposed accents as other words.
        let texts: Vec<String> = texts.iter().map(|text| text.nfc().collect()).collect();
        let request = json!({ "model": self.model(), "input": texts, "encoding_format": "float" });
        let response = self
            .0
            .exchange(|client| async move { client.embeddings().create_byot::<_, IgnoredAny>(request).await.is_ok() })
            .await?;
        let body = self.0.in_time(read_body(response, LARGEST_REPLY)).await?.map_err(|error| broken(&error))?;
        let reply = serde_json::from_slice::<Reply>(&body).ok().filter(|reply| reply.data.len() == texts.len());
        let mut items =
            reply.ok_or_else(|| Fault::Other.because("its reply did not hold one vector for each text"))?.data;
        items.sort_by_key(|item| item.index);
        Ok(items.into_iter().map(|item| Embedding { model: self.model(), values: item.embedding }).collect())
    }
}
