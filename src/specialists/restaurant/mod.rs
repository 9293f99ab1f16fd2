//! A restaurant with real bookings. A file says which restaurant.

mod offers;
mod rules;
mod speech;
mod venue;
mod visit;

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;
use validator::Validate;

use self::visit::Visit;
pub use self::{
    rules::{Booking, Obstacle},
    venue::Venue,
};
use super::{Offer, Refusal, Specialist, no_such_tool, read};

/// From the bookings of some days, the one to save.
pub type Change = Box<dyn FnOnce(Vec<Booking>) -> Result<Booking, Obstacle> + Send>;

#[async_trait]
pub trait Bookings: Send + Sync {
    async fn on(&self, date: &str) -> Result<Vec<Booking>, Refusal>;
    async fn of(&self, guest: &str) -> Result<Vec<Booking>, Refusal>;
    /// Changes to one day take turns, across processes too, so two guests cannot both get the last table.
    /// The saved booking replaces itself on any of `dates`, which are in order.
    async fn change(&self, dates: Vec<String>, change: Change) -> Result<Result<Booking, Obstacle>, Refusal>;
    async fn erase(&self, guest: &str) -> Result<(), Refusal>;
}

pub struct Restaurant {
    pub venue: Arc<Venue>,
    pub bookings: Box<dyn Bookings>,
}

#[derive(Deserialize, Validate)]
struct Guest {
    #[validate(length(min = 1, max = 128, message = "must be 1 to 128 characters"), does_not_contain(pattern = "\0"))]
    guest_id: String,
}

fn checked<T: serde::de::DeserializeOwned + Validate>(arguments: &Value) -> Result<T, Refusal> {
    let value: T = read(arguments.clone())?;
    value.validate().map_err(|faults| faults.to_string())?;
    Ok(value)
}

impl Restaurant {
    /// Past and cancelled ones too.
    pub async fn export(&self, guest: &str) -> Result<Vec<Value>, Refusal> {
        Ok(self.bookings.of(guest).await?.iter().map(visit::shown).collect())
    }

    pub async fn erase(&self, guest: &str) -> Result<(), Refusal> {
        self.bookings.erase(guest).await
    }
}

#[async_trait]
impl Specialist for Restaurant {
    fn name(&self) -> &'static str {
        "restaurant"
    }

    fn offers(&self) -> Vec<Offer> {
        offers::offers(&self.venue)
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        let visit = |guest| Visit::new(&self.venue, &*self.bookings, guest, arguments["language"].as_str());
        let guest = || checked::<Guest>(&arguments).map(|guest| visit(guest.guest_id));
        let (wish, id) = (|| checked(&arguments), arguments["booking_id"].as_str().unwrap_or_default().trim());
        match tool {
            "restaurant_info" => Ok(offers::info(&self.venue)),
            "get_menu" => offers::menu(&self.venue, arguments["category"].as_str().unwrap_or("all")),
            "check_availability" => visit(String::new()).availability(&wish()?).await,
            "list_bookings" => guest()?.upcoming().await,
            "get_loyalty" => guest()?.loyalty().await,
            _ => {
                let visit = guest()?;
                let intent = match tool {
                    "create_booking" | "preview_booking" => visit.to_book(wish()?),
                    "change_booking" | "preview_change" => rules::Intent::Change(id.to_owned(), wish()?),
                    "cancel_booking" | "preview_cancellation" => visit.to_cancel(id),
                    _ => return Err(no_such_tool()),
                };
                if tool.starts_with("preview_") { visit.preview(intent).await } else { visit.carry_out(intent).await }
            }
        }
    }
}
