//! The bundled restaurant's bookings.

use std::sync::Arc;

use async_trait::async_trait;
use sqlx::AnyConnection;

use super::{Database, database::lock_name, from_json, rows, sql, to_json};
use crate::{
    ports::StoreError,
    specialists::{
        Refusal,
        restaurant::{Booking, Bookings, Change},
    },
};

const ON_DATE: &str = "SELECT booking FROM bookings WHERE date = $1";

pub struct SqlBookings(pub Arc<Database>);

fn read(rows: Vec<(String,)>) -> sqlx::Result<Vec<Booking>> {
    rows.iter().map(|(json,)| from_json(json)).collect()
}

fn failed(error: StoreError) -> Refusal {
    tracing::error!(%error, "cannot reach the bookings");
    Refusal::StoreFailed
}

async fn apply(db: &mut AnyConnection, date: String, change: Change) -> sqlx::Result<Result<(Booking, bool), Refusal>> {
    lock_name(db, format!("bookings/{date}")).await?;
    let outcome = change(read(rows!(ON_DATE, &*date).fetch_all(&mut *db).await?)?);
    if let Ok((booking, true)) = &outcome {
        let save = "INSERT INTO bookings VALUES ($1, $2, $3, $4) ON CONFLICT (date, id) DO UPDATE SET booking = $4";
        sql!(save, &*booking.id, &*booking.guest_id, date, to_json(booking)?).execute(db).await?;
    }
    Ok(outcome)
}

#[async_trait]
impl Bookings for SqlBookings {
    async fn on(&self, date: &str) -> Result<Vec<Booking>, Refusal> {
        self.0.read(async { read(rows!(ON_DATE, date).fetch_all(&self.0.pool).await?) }).await.map_err(failed)
    }

    async fn of(&self, guest: &str) -> Result<Vec<Booking>, Refusal> {
        let query = rows!("SELECT booking FROM bookings WHERE guest_id = $1", guest);
        self.0.read(async { read(query.fetch_all(&self.0.pool).await?) }).await.map_err(failed)
    }

    async fn change(&self, date: &str, change: Change) -> Result<(Booking, bool), Refusal> {
        let date = date.to_owned();
        self.0.write(move |db| Box::pin(apply(db, date, change))).await.map_err(failed)?
    }
}
