//! Keeps the index in step with its folder. The database keeps what was read from each file, by its content.

use std::{collections::HashMap, sync::Arc, time::Duration};

use sha2::{Digest, Sha256};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    folder::{Entry, Folder, apart},
    library::{Contents, Document, Shelf},
};
use crate::{adapters::sql::SqlJournal, domain::memory::rank::quantise, ports::Embedder};

const VERSION: &str = "2";
const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
/// A large folder is looked at less often, so that it takes no more than this share of the time.
const IDLE_FOR_EACH_LOOK: u32 = 100;
const SAVED_AT_ONCE: usize = 100;
const EMBEDDED_AT_ONCE: usize = 32;
/// After so long, what has been embedded is put to use and the folder is looked at again.
const EMBEDDING_STINT: Duration = Duration::from_secs(20);
const AFTER_FAILED_EMBEDDING: Duration = Duration::from_secs(30);

pub(super) struct Keeper {
    folder: Folder,
    store: Arc<SqlJournal>,
    embedder: Option<Arc<dyn Embedder>>,
    documents: Vec<Arc<Document>>,
    unsaved: Vec<(String, Option<String>)>,
}

impl Keeper {
    pub fn new(folder: Folder, store: Arc<SqlJournal>, embedder: Option<Arc<dyn Embedder>>) -> Self {
        Self { folder, store, embedder, documents: Vec::new(), unsaved: Vec::new() }
    }

    pub async fn keep(mut self, publisher: watch::Sender<Option<Arc<Shelf>>>) {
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
