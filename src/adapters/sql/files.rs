//! Users' files, in chunks, so that no write holds up the journal and no read needs a whole file in memory.

use super::{Connection, SqlJournal, database::lock_name, from_json, now, rows, signed, sql, to_json};
use crate::{
    domain::{
        file::FileRef,
        ids::{ConversationKey, UserId},
    },
    ports::StoreResult,
};

/// How long an upload waits for its message, in microseconds.
const KEPT_UNUSED: i64 = 24 * 3_600 * 1_000_000;

#[derive(Clone, Copy)]
pub enum Side {
    Original,
    /// The text or the scaled picture.
    ForModel,
}

pub(super) async fn note_use(db: &mut Connection, conversation: i64, file: &str) -> StoreResult<()> {
    if sql!("UPDATE files SET stage = 2 WHERE id = $1", file).execute(db).await? > 0 {
        sql!("INSERT INTO file_uses VALUES ($1, $2) ON CONFLICT DO NOTHING", conversation, file).execute(db).await?;
    }
    Ok(())
}

/// After some of a user's conversations were deleted.
pub(super) async fn release(db: &mut Connection, agent: &str, user: &str) -> StoreResult<()> {
    let delete = "DELETE FROM files WHERE agent = $1 AND user_id = $2 AND stage = 2
        AND NOT EXISTS (SELECT 1 FROM file_uses WHERE file = files.id)";
    sql!(delete, agent, user).execute(db).await.map(drop)
}

impl SqlJournal {
    /// False if the user's files would then be more, or larger together, than `most` and `room` allow.
    pub async fn begin_file(&self, user: &UserId, file: &FileRef, most: i64, room: u64) -> StoreResult<bool> {
        self.drop_unused_files().await?;
        let (agent, user, file) = (self.agent.clone(), user.to_string(), file.clone());
        let work = async move |db: &mut Connection| {
            lock_name(db, format!("files/{agent}/{user}")).await?;
            let held =
                "SELECT count(*), CAST(COALESCE(sum(bytes), 0) AS BIGINT) FROM files WHERE agent = $1 AND user_id = $2";
            let (count, bytes): (i64, i64) = rows!(held, &*agent, &*user).fetch_one(&mut *db).await?;
            let fits = count < most && bytes.cast_unsigned() + file.bytes <= room;
            if fits {
                let insert =
                    "INSERT INTO files (id, agent, user_id, about, bytes, created_at) VALUES ($1, $2, $3, $4, $5, $6)";
                sql!(insert, &*file.id, &*agent, &*user, to_json(&file)?, signed(file.bytes), now())
                    .execute(db)
                    .await?;
            }
            Ok(fits)
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    pub async fn add_chunk(&self, file: &str, side: Side, number: i64, bytes: Vec<u8>) -> StoreResult<()> {
        let adding =
            sql!("INSERT INTO file_chunks VALUES ($1, $2, $3, $4)", file.to_owned(), side as i64, number, bytes);
        adding.commit(&self.database).await.map(drop)
    }

    pub async fn finish_file(&self, file: &str, used_in: Option<&ConversationKey>) -> StoreResult<()> {
        let (agent, file, key) = (self.agent.clone(), file.to_owned(), used_in.cloned());
        let work = async move |db: &mut Connection| {
            let Some(key) = key else {
                return sql!("UPDATE files SET stage = 1 WHERE id = $1", &*file).execute(db).await.map(drop);
            };
            let find = "SELECT id FROM conversations WHERE agent = $1 AND user_id = $2 AND session = $3";
            match rows!(find, &*agent, &*key.user, &*key.session).fetch_optional(&mut *db).await? {
                Some((conversation,)) => note_use(db, conversation, &file).await,
                // It was deleted while the call ran.
                None => sql!("DELETE FROM files WHERE id = $1", &*file).execute(db).await.map(drop),
            }
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }

    pub async fn file(&self, user: &UserId, id: &str) -> StoreResult<Option<FileRef>> {
        let query = "SELECT about FROM files WHERE agent = $1 AND user_id = $2 AND id = $3 AND stage > 0";
        let lookup = rows!(query, &*self.agent, &**user, id.replace('\0', " ")).fetch_optional(&self.database);
        lookup.await?.map(|(about,): (String,)| from_json(&about)).transpose()
    }

    pub async fn files(&self, user: &UserId) -> StoreResult<Vec<FileRef>> {
        let query = "SELECT about FROM files WHERE agent = $1 AND user_id = $2 AND stage > 0 ORDER BY created_at";
        let found: Vec<(String,)> = rows!(query, &*self.agent, &**user).fetch_all(&self.database).await?;
        found.iter().map(|(about,)| from_json(about)).collect()
    }

    pub async fn chunk(&self, user: &UserId, file: &str, side: Side, number: i64) -> StoreResult<Option<Vec<u8>>> {
        let query = "SELECT c.bytes FROM file_chunks c JOIN files f ON f.id = c.file
            WHERE f.agent = $1 AND f.user_id = $2 AND f.id = $3 AND c.side = $4 AND c.number = $5";
        let lookup = rows!(query, &*self.agent, &**user, file, side as i64, number).fetch_optional(&self.database);
        Ok(lookup.await?.map(|(bytes,)| bytes))
    }

    pub(super) async fn drop_unused_files(&self) -> StoreResult<()> {
        let delete = "DELETE FROM files WHERE agent = $1 AND stage < 2 AND created_at < $2";
        let deleting = sql!(delete, self.agent.clone(), now() - KEPT_UNUSED);
        deleting.commit(&self.database).await.map(drop)
    }
}
