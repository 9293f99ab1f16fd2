//! The index of a folder, and searching it. Each replica holds its own in memory.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::timeout};

use super::{
    folder::{Entry, Folder, apart},
    keeping::Keeper,
    splitting::Passage,
};
use crate::{
    adapters::sql::SqlJournal,
    domain::{
        file::Source,
        memory::{
            index::Index,
            rank::{cosine, quantise},
        },
    },
    ports::Embedder,
};

const QUERY_EMBEDDING: Duration = Duration::from_secs(3);
const FOUND_AT_ONCE: usize = 5;
/// A passage with less than this share of the best score only shares a common word.
const LEAST_SHARE: f32 = 0.5;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Contents {
    pub passages: Arc<[Passage]>,
    pub vector_model: String,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    pub vectors: Vec<Vec<u8>>,
}

pub(super) struct Document {
    pub entry: Entry,
    pub digest: String,
    pub contents: Contents,
}

#[derive(Default)]
pub struct Shelf {
    documents: Vec<Arc<Document>>,
    /// For each passage of the index, its document and its place there.
    places: Vec<(u32, u32)>,
    index: Index,
}

pub struct Library {
    /// `None` until the folder has been read.
    pub shelf: watch::Receiver<Option<Arc<Shelf>>>,
    embedder: Option<Arc<dyn Embedder>>,
}

fn to_base64<S: serde::Serializer>(vectors: &[Vec<u8>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(vectors.iter().map(|vector| BASE64_STANDARD.encode(vector)))
}

fn from_base64<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<u8>>, D::Error> {
    let decoded = Vec::<String>::deserialize(deserializer)?.into_iter().map(|vector| BASE64_STANDARD.decode(vector));
    decoded.collect::<Result<_, _>>().map_err(serde::de::Error::custom)
}

impl Shelf {
    pub(super) fn new(documents: Vec<Arc<Document>>) -> Self {
        let counts = documents.iter().map(|document| document.contents.passages.len() as u32);
        let places =
            counts.zip(0..).flat_map(|(count, document)| (0..count).map(move |place| (document, place))).collect();
        let index = Index::new(
            documents.iter().flat_map(|document| document.contents.passages.iter()).map(|passage| &*passage.terms),
        );
        Self { documents, places, index }
    }

    fn at(&self, place: usize) -> (&Document, usize) {
        (&self.documents[self.places[place].0 as usize], self.places[place].1 as usize)
    }

    fn passage(&self, place: usize) -> &Passage {
        let (document, place) = self.at(place);
        &document.contents.passages[place]
    }

    /// What the documents are about, for choosing this tool.
    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.documents.iter().flat_map(|document| {
            let name = document.entry.name.rsplit_once('.').map_or("", |(stem, _)| stem);
            document.contents.passages.iter().map(move |passage| passage.heading.as_deref().unwrap_or(name))
        })
    }

    fn search(&self, query: &str, meaning: Option<(String, Vec<u8>)>) -> Vec<Source> {
        let cosine_at = |place: usize, (model, vector): &(String, Vec<u8>)| {
            let (Document { contents, .. }, place) = self.at(place);
            cosine(contents.vectors.get(place).filter(|_| contents.vector_model == *model)?, vector)
        };
        let cosines: Vec<_> =
            meaning.iter().flat_map(|meaning| (0..self.places.len()).map(|place| cosine_at(place, meaning))).collect();
        let ranked = self.index.search(query, |place| &self.passage(place).terms, &cosines, FOUND_AT_ONCE);
        let source = |place: usize| {
            let Passage { heading, page, text, .. } = self.passage(place).clone();
            Source { file: self.at(place).0.entry.name.clone(), heading, page, text }
        };
        ranked
            .iter()
            .filter(|(_, score)| *score >= LEAST_SHARE * ranked[0].1)
            .map(|(place, _)| source(*place))
            .collect()
    }
}

impl Library {
    pub fn start(folder: Folder, store: Arc<SqlJournal>, embedder: Option<Arc<dyn Embedder>>) -> Self {
        let (publisher, shelf) = watch::channel(None);
        tokio::spawn(Keeper::new(folder, store, embedder.clone()).keep(publisher));
        Self { shelf, embedder }
    }

    /// For `check`, which stores nothing.
    pub fn empty() -> Self {
        Self { shelf: watch::channel(Some(Arc::default())).1, embedder: None }
    }

    /// `None` if the folder has not been read within `patience`.
    pub async fn ready(&self, patience: Duration) -> Option<Arc<Shelf>> {
        timeout(patience, self.shelf.clone().wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }

    /// By keywords alone if the query cannot be embedded in time.
    pub async fn search(&self, shelf: Arc<Shelf>, query: String) -> Result<Vec<Source>, String> {
        let embedded = match &self.embedder {
            Some(embedder) => {
                timeout(QUERY_EMBEDDING, embedder.embed(vec![query.clone()])).await.ok().and_then(Result::ok)
            }
            None => None,
        };
        let meaning = embedded.and_then(|mut all| all.pop()).map(|one| (one.model, quantise(&one.values)));
        apart(move || Ok(shelf.search(&query, meaning))).await
    }
}
