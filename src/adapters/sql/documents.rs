//! What was read from the operator's documents, so that a restart need not read them again.

use std::collections::HashMap;

use super::{Connection, SqlJournal, rows, sql};
use crate::ports::StoreResult;

impl SqlJournal {
    /// By digest.
    pub async fn documents(&self) -> StoreResult<HashMap<String, String>> {
        let query = rows!("SELECT digest, passages FROM documents WHERE agent = $1", &*self.agent);
        Ok(query.fetch_all(&self.database).await?.into_iter().collect())
    }

    /// A digest with no passages is removed.
    pub async fn change_documents(&self, changes: Vec<(String, Option<String>)>) -> StoreResult<()> {
        let agent = self.agent.clone();
        let work = async move |db: &mut Connection| {
            for (digest, passages) in changes {
                let upsert =
                    "INSERT INTO documents VALUES ($1, $2, $3) ON CONFLICT (agent, digest) DO UPDATE SET passages = $3";
                let change = match passages {
                    Some(passages) => sql!(upsert, &*agent, digest, passages),
                    None => sql!("DELETE FROM documents WHERE agent = $1 AND digest = $2", &*agent, digest),
                };
                change.execute(db).await?;
            }
            Ok(())
        };
        self.database.write(move |db| Box::pin(async move { work(db).await })).await
    }
}
