//! The bundled restaurant's bookings.

use std::sync::Arc;

use async_trait::async_trait;
use sqlx::AnyConnection;

use super::{Database, database::take_turns, from_json, rows, sql, to_json};
use crate::specialists::restaurant::{Booking, Bookings, Change, Unavailable};

pub struct SqlBookings(pub Arc<Database>);

const ON_DATE: &str = "SELECT booking FROM bookings WHERE date = $1";

fn read(rows: Vec<(String,)>) -> sqlx::Result<Vec<Booking>> {
    rows.iter().map(|(json,)| from_json(json)).collect()
}

fn unavailable(error: crate::ports::StoreError) -> Unavailable {
    tracing::error!(%error, "cannot reach the bookings");
    Unavailable
}

#[async_trait]
impl Bookings for SqlBookings {
    async fn on(&self, date: &str) -> Result<Vec<Booking>, Unavailable> {
        self.0.read(async { read(rows!(ON_DATE, date).fetch_all(&self.0.pool).await?) }).await.map_err(unavailable)
    }

    async fn of(&self, guest: &str) -> Result<Vec<Booking>, Unavailable> {
        let query = rows!("SELECT booking FROM bookings WHERE guest_id = $1", guest);
        self.0.read(async { read(query.fetch_all(&self.0.pool).await?) }).await.map_err(unavailable)
    }

    async fn change(&self, date: &str, change: Change) -> Result<Result<(Booking, bool), String>, Unavailable> {
        let date = date.to_owned();
        let work = async move |db: &mut AnyConnection| {
            take_turns(db, format!("bookings/{date}")).await?;
            let outcome = change(read(rows!(ON_DATE, &*date).fetch_all(&mut *db).await?)?);
            if let Ok((booking, true)) = &outcome {
                let save = "INSERT INTO bookings VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET booking = $4";
                sql!(save, &*booking.id, &*booking.guest_id, date, to_json(booking)?).execute(db).await?;
            }
            Ok(outcome)
        };
        self.0.write(move |db| Box::pin(async move { work(db).await })).await.map_err(unavailable)
    }
}
