//! The bundled restaurant's bookings.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Connection, Database, database::lock_name, from_json, rows, sql, to_json};
use crate::{
    ports::{StoreError, StoreResult},
    specialists::{
        Refusal,
        restaurant::{Booking, Bookings, Change, Obstacle},
    },
};

const ON_DATE: &str = "SELECT booking FROM bookings WHERE date = $1";

pub struct SqlBookings(pub Arc<Database>);

fn read(rows: Vec<(String,)>) -> StoreResult<Vec<Booking>> {
    rows.iter().map(|(json,)| from_json(json)).collect()
}

fn failed(error: StoreError) -> Refusal {
    tracing::error!(%error, "cannot reach the bookings");
    Refusal::StoreFailed
}

async fn apply(db: &mut Connection, dates: Vec<String>, change: Change) -> StoreResult<Result<Booking, Obstacle>> {
    let mut booked = Vec::new();
    for date in &dates {
        lock_name(db, format!("bookings/{date}")).await?;
        booked.extend(read(rows!(ON_DATE, &**date).fetch_all(&mut *db).await?)?);
    }
    let outcome = change(booked);
    if let Ok(booking) = &outcome {
        let (id, guest) = (&*booking.id, &*booking.guest_id);
        for date in dates {
            sql!("DELETE FROM bookings WHERE date = $1 AND id = $2 AND guest_id = $3", date, id, guest)
                .execute(db)
                .await?;
        }
        sql!("INSERT INTO bookings VALUES ($1, $2, $3, $4)", id, guest, &*booking.date, to_json(booking)?)
            .execute(db)
            .await?;
    }
    Ok(outcome)
}

#[async_trait]
impl Bookings for SqlBookings {
    async fn on(&self, date: &str) -> Result<Vec<Booking>, Refusal> {
        rows!(ON_DATE, date).fetch_all(&self.0).await.and_then(read).map_err(failed)
    }

    async fn of(&self, guest: &str) -> Result<Vec<Booking>, Refusal> {
        let query = rows!("SELECT booking FROM bookings WHERE guest_id = $1", guest);
        query.fetch_all(&self.0).await.and_then(read).map_err(failed)
    }

    async fn change(&self, dates: Vec<String>, change: Change) -> Result<Result<Booking, Obstacle>, Refusal> {
        self.0.write(move |db| Box::pin(apply(db, dates, change))).await.map_err(failed)
    }

    async fn erase(&self, guest: &str) -> Result<(), Refusal> {
        let deleting = sql!("DELETE FROM bookings WHERE guest_id = $1", guest.to_owned());
        deleting.commit(&self.0).await.map_err(failed)?;
        self.0.scrub().await;
        Ok(())
    }
}
