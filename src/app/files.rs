//! Moving files between the store and a turn.

use futures::future::join_all;

use super::Engine;
use crate::{
    domain::{
        call::Reply,
        content::Part,
        file::{FileRef, MOST_FILES, Opened, RawFile, file_name},
        ids::{ConversationKey, UserId},
    },
    ports::StoreResult,
};

impl Engine {
    pub async fn load_file(&self, user: &UserId, file: &FileRef) -> StoreResult<Option<RawFile>> {
        match &self.ports.files {
            Some(files) => files.load(user, file).await,
            None => Ok(None),
        }
    }

    pub(super) async fn open_files(&self, user: &UserId, wanted: Vec<FileRef>) -> Vec<(String, Opened)> {
        let open = |file: FileRef| async move {
            let Some(files) = &self.ports.files else { return (file.id, Opened::Missing) };
            let opened =
                files.open(user, &file).await.inspect_err(|error| tracing::error!(%error, "cannot open a file"));
            (file.id, opened.unwrap_or(Opened::Missing))
        };
        join_all(wanted.into_iter().map(open)).await
    }

    /// Stores the files that a reply brought, and names them in its content. A failure costs only that file.
    pub(super) async fn keep_files(&self, key: &ConversationKey, reply: &mut Reply) {
        for (file, count) in std::mem::take(&mut reply.files).into_iter().zip(1..=MOST_FILES + 1) {
            let name = file_name(&file.name);
            let kept = match &self.ports.files {
                _ if count > MOST_FILES => Err(format!("nor were any after it, as a result may hold {MOST_FILES}")),
                Some(files) => files.keep(key, file).await,
                None => Err("this agent has no database for files".into()),
            };
            reply.content.0.push(
                kept.map_or_else(|why| Part::Text(format!("[The file {name:?} was not kept: {why}.]")), Part::File),
            );
        }
    }
}
