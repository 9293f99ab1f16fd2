//! The index of a folder, kept in step with it.
//!
//! Each replica holds its own in memory. The database keeps what was read from each file, by its content.

use std::{collections::HashMap, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use super::{
    folder::{Entry, Folder, apart},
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

const VERSION: &str = "2";
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
/// A large folder is looked at less often, so that it takes no more than this share of the time.
const IDLE_FOR_EACH_LOOK: u32 = 100;
const SAVED_AT_ONCE: usize = 100;
const EMBEDDED_AT_ONCE: usize = 32;
/// After so long, what has been embedded is put to use and the folder is looked at again.
const EMBEDDING_STINT: Duration = Duration::from_secs(20);
const AFTER_FAILED_EMBEDDING: Duration = Duration::from_secs(30);
const QUERY_EMBEDDING: Duration = Duration::from_secs(3);
const FOUND_AT_ONCE: usize = 5;
/// A passage with less than this share of the best score only shares a common word.
const LEAST_SHARE: f32 = 0.5;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Contents {
    passages: Arc<[Passage]>,
    vector_model: String,
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    vectors: Vec<Vec<u8>>,
}

struct Document {
    entry: Entry,
    digest: String,
    contents: Contents,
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

struct Keeper {
    folder: Folder,
    store: Arc<SqlJournal>,
    embedder: Option<Arc<dyn Embedder>>,
    documents: Vec<Arc<Document>>,
    unsaved: Vec<(String, Option<String>)>,
}

fn to_base64<S: serde::Serializer>(vectors: &[Vec<u8>], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(vectors.iter().map(|vector| BASE64_STANDARD.encode(vector)))
}

fn from_base64<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Vec<u8>>, D::Error> {
    let decoded = Vec::<String>::deserialize(deserializer)?.into_iter().map(|vector| BASE64_STANDARD.decode(vector));
    decoded.collect::<Result<_, _>>().map_err(serde::de::Error::custom)
}

impl Shelf {
    fn new(documents: Vec<Arc<Document>>) -> Self {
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
        let keeper = Keeper { folder, store, embedder: embedder.clone(), documents: Vec::new(), unsaved: Vec::new() };
        tokio::spawn(keeper.keep(publisher));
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

impl Keeper {
    async fn keep(mut self, publisher: watch::Sender<Option<Arc<Shelf>>>) {
        let mut stored = self.store.documents().await.unwrap_or_default();
        let (mut last_problem, mut may_embed_at, mut has_changed) = (None, Instant::now(), true);
        while !publisher.is_closed() {
            let (began, listed) = (Instant::now(), self.folder.list().await);
            let pause = BETWEEN_LOOKS.max(began.elapsed() * IDLE_FOR_EACH_LOOK).min(BETWEEN_LOOKS * 30);
            let problem = listed.as_ref().err().cloned();
            problem
                .iter()
                .filter(|_| problem != last_problem)
                .for_each(|problem| tracing::warn!("[documents]: {problem}"));
            last_problem = problem;
            if let Ok(entries) = listed {
                has_changed |= self.take(entries, std::mem::take(&mut stored)).await;
            }
            if std::mem::take(&mut has_changed) {
                let documents = self.documents.clone();
                let shelf = apart(move || Ok(Shelf::new(documents))).await.unwrap_or_default();
                publisher.send_replace(Some(shelf.into()));
            }
            if Instant::now() >= may_embed_at
                && let Err(error) = self.embed(&mut has_changed).await
            {
                tracing::warn!(%error, "documents are found by keywords until they can be embedded");
                may_embed_at = Instant::now() + AFTER_FAILED_EMBEDDING;
            }
            self.save().await;
            sleep(if has_changed { Duration::ZERO } else { pause }).await;
        }
    }

    /// `stored` is what an earlier process read. Says whether anything is different.
    async fn take(&mut self, entries: Vec<Entry>, mut stored: HashMap<String, String>) -> bool {
        if stored.is_empty() && entries.iter().eq(self.documents.iter().map(|document| &document.entry)) {
            return false;
        }
        let mut known: HashMap<_, _> =
            self.documents.drain(..).map(|document| (document.entry.name.clone(), document)).collect();
        let mut read = 0;
        for entry in entries {
            let old = known.remove(&entry.name);
            if let Some(same) = old.as_ref().filter(|old| old.entry == entry) {
                self.documents.push(same.clone());
                continue;
            }
            let bytes = self.folder.bytes(&entry).await;
            let hash = Sha256::new_with_prefix(format!("{VERSION}\0{}\0", entry.name))
                .chain_update(bytes.as_deref().unwrap_or_default());
            let digest = format!("{:x}", hash.finalize());
            let kept = old.as_ref().filter(|old| old.digest == digest).map(|old| old.contents.clone());
            self.unsaved.extend(old.filter(|_| kept.is_none()).map(|old| (old.digest.clone(), None)));
            let contents = match kept.or_else(|| serde_json::from_str(&stored.remove(&digest)?).ok()) {
                Some(contents) => contents,
                None => {
                    read += 1;
                    self.read(&entry, &digest, bytes).await
                }
            };
            self.documents.push(Arc::new(Document { entry, digest, contents }));
        }
        let gone = known.into_values().map(|document| document.digest.clone()).chain(stored.into_keys());
        self.unsaved.extend(gone.map(|digest| (digest, None)));
        tracing::info!(documents = self.documents.len(), read, "the documents are indexed");
        true
    }

    async fn read(&mut self, entry: &Entry, digest: &str, bytes: Result<Vec<u8>, String>) -> Contents {
        match async { entry.read(bytes?).await }.await {
            Ok(passages) => {
                let contents = Contents { passages: passages.into(), ..Contents::default() };
                self.note(digest, &contents).await;
                contents
            }
            Err(why) => {
                tracing::warn!(document = entry.name, "a document is skipped: {why}");
                Contents::default()
            }
        }
    }

    async fn embed(&mut self, has_changed: &mut bool) -> Result<(), crate::domain::model::ModelError> {
        let Some(embedder) = self.embedder.clone() else { return Ok(()) };
        let (began, model) = (Instant::now(), embedder.model());
        for place in 0..self.documents.len() {
            let old = self.documents[place].clone();
            let Contents { passages, vector_model, vectors } = &old.contents;
            let done = if *vector_model == model { vectors.len() } else { 0 };
            if done == passages.len() || began.elapsed() > EMBEDDING_STINT {
                continue;
            }
            let (mut vectors, mut outcome) = (vectors[..done].to_vec(), Ok(()));
            for batch in passages[done..].chunks(EMBEDDED_AT_ONCE).take_while(|_| began.elapsed() <= EMBEDDING_STINT) {
                let texts = batch
                    .iter()
                    .map(|passage| format!("{}\n{}", passage.heading.as_deref().unwrap_or_default(), passage.text));
                outcome = crate::app::embed_each(&*embedder, texts.collect())
                    .await
                    .map(|all| vectors.extend(all.iter().map(|one| quantise(&one.values))));
                if outcome.is_err() {
                    break;
                }
            }
            if vectors.len() > done {
                let contents = Contents { passages: passages.clone(), vector_model: model.clone(), vectors };
                self.note(&old.digest, &contents).await;
                self.documents[place] =
                    Arc::new(Document { entry: old.entry.clone(), digest: old.digest.clone(), contents });
                *has_changed = true;
            }
            outcome?;
        }
        Ok(())
    }

    async fn note(&mut self, digest: &str, contents: &Contents) {
        self.unsaved.push((digest.to_owned(), serde_json::to_string(contents).ok()));
        if self.unsaved.len() >= SAVED_AT_ONCE {
            self.save().await;
        }
    }

    /// What cannot be saved is only read again at the next start.
    async fn save(&mut self) {
        if !self.unsaved.is_empty()
            && let Err(error) = self.store.change_documents(std::mem::take(&mut self.unsaved)).await
        {
            tracing::warn!(%error, "cannot store the index of the documents");
        }
    }
}
