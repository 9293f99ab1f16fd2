//! Quán Ngon 123, a fictional restaurant with real bookings.

mod offers;
mod rules;

use async_trait::async_trait;
use jiff::{Timestamp, ZonedDateTime, tz};
use serde::Deserialize;
use serde_json::{Value, json};
use validator::Validate;

pub use self::rules::Booking;
use self::rules::{SEATING_MINUTES, Slot, free_tables};
use super::{Offer, Refusal, Specialist, no_such_tool, read};

const POINTS: i64 = 10;
const LONGEST_LIST: usize = 20;

/// From a day's bookings, the one that is meant and whether it must be saved.
pub type Change = Box<dyn FnOnce(Vec<Booking>) -> Result<(Booking, bool), Refusal> + Send>;

#[async_trait]
pub trait Bookings: Send + Sync {
    async fn on(&self, date: &str) -> Result<Vec<Booking>, Refusal>;
    async fn of(&self, guest: &str) -> Result<Vec<Booking>, Refusal>;
    /// Changes to one day take turns, across processes too, so two guests cannot both get the last table.
    async fn change(&self, date: &str, change: Change) -> Result<(Booking, bool), Refusal>;
}

pub struct Restaurant(pub Box<dyn Bookings>);

#[derive(Deserialize, Validate)]
struct Guest {
    #[validate(length(min = 1, max = 128, message = "must be 1 to 128 characters"), does_not_contain(pattern = "\0"))]
    guest_id: String,
}

#[derive(Deserialize, Validate)]
struct Wish {
    #[serde(flatten)]
    slot: Slot,
    #[validate(length(max = 80, message = "must be at most 80 characters"))]
    customer: String,
    table: Option<String>,
    #[validate(length(max = 500, message = "must be at most 500 characters"))]
    notes: Option<String>,
}

fn checked<T: serde::de::DeserializeOwned + Validate>(arguments: &Value) -> Result<T, Refusal> {
    let value: T = read(arguments.clone())?;
    value.validate().map_err(|faults| faults.to_string())?;
    Ok(value)
}

fn stamp(now: &ZonedDateTime) -> String {
    now.strftime("%Y-%m-%dT%H:%M:%S%.3f%:z").to_string()
}

fn shown(booking: &Booking) -> Value {
    let Booking { id, customer, date, time, party_size, table, notes, created_at, cancelled_at, .. } = booking;
    let status = if cancelled_at.is_some() { "CANCELLED" } else { "CONFIRMED" };
    json!({
        "id": id, "customer": customer, "date": date, "time": time, "party_size": party_size,
        "table": table, "status": status, "notes": notes, "created_at": created_at,
    })
}

fn points(bookings: &[Booking]) -> i64 {
    bookings.iter().filter(|booking| booking.cancelled_at.is_none()).map(|_| POINTS).sum()
}

impl Restaurant {
    async fn availability(&self, slot: Slot, now: &ZonedDateTime) -> Result<Value, Refusal> {
        let start = slot.check(now.datetime())?;
        let free = free_tables(&self.0.on(&slot.date).await?, start, slot.party_size);
        let mut answer = json!(slot);
        answer["available"] =
            free.into_iter().map(|(table, seats)| json!({ "table": table, "seats": seats })).collect();
        Ok(answer)
    }

    async fn book(&self, guest: &str, wish: Wish, now: &ZonedDateTime) -> Result<Value, Refusal> {
        let start = wish.slot.check(now.datetime())?;
        let Wish { slot: Slot { date, time, party_size }, customer, table, notes } = wish;
        let customer =
            Some(customer.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("Give the name for the booking.")?;
        let (day, guest_id, created_at) = (date.clone(), guest.to_owned(), stamp(now));
        let seat = move |that_day: Vec<Booking>| {
            if let Some(existing) =
                that_day.iter().find(|booking| booking.guest_id == guest_id && booking.minutes_after(start) == Some(0))
            {
                return Ok((existing.clone(), false));
            }
            let mut free = free_tables(&that_day, start, party_size).into_iter().map(|(name, _)| name);
            let table = free.find(|free| {
                table.as_ref().is_none_or(|wanted| wanted.is_empty() || wanted.eq_ignore_ascii_case(free))
            });
            let table = table.ok_or(
                "No such table is free for that party at that time. Check the availability, or try another time.",
            )?;
            let id = std::iter::repeat_with(|| format!("bk-{:08x}", fastrand::u32(..)))
                .find(|id| that_day.iter().all(|other| other.id != *id))
                .unwrap_or_default();
            Ok((
                Booking {
                    id,
                    guest_id,
                    customer,
                    date,
                    time,
                    party_size,
                    table,
                    notes: notes.unwrap_or_default(),
                    created_at,
                    cancelled_at: None,
                },
                true,
            ))
        };
        match self.0.change(&day, Box::new(seat)).await? {
            (booking, false) => Ok(json!({ "created": false, "booking": shown(&booking) })),
            (booking, true) => {
                let total = points(&self.0.of(guest).await?);
                Ok(
                    json!({ "created": true, "booking": shown(&booking), "loyalty_points_earned": POINTS, "loyalty_points_total": total }),
                )
            }
        }
    }

    async fn cancel(&self, guest: &str, id: &str, now: &ZonedDateTime) -> Result<Value, Refusal> {
        const UNKNOWN: &str = "This guest has no such booking.";
        let own = self.0.of(guest).await?.into_iter().find(|booking| booking.id == id).ok_or(UNKNOWN)?;
        let at = stamp(now);
        let release = move |that_day: Vec<Booking>| {
            let booking = that_day.into_iter().find(|booking| booking.id == own.id).ok_or(UNKNOWN)?;
            let stood = booking.cancelled_at.is_none();
            Ok((Booking { cancelled_at: booking.cancelled_at.or(Some(at)), ..booking }, stood))
        };
        let (booking, stood) = self.0.change(&own.date, Box::new(release)).await?;
        let (reversed, total) = (if stood { POINTS } else { 0 }, points(&self.0.of(guest).await?));
        Ok(json!({ "booking": shown(&booking), "loyalty_points_reversed": reversed, "loyalty_points_total": total }))
    }

    async fn upcoming(&self, guest: &str, now: &ZonedDateTime) -> Result<Value, Refusal> {
        let mut bookings = self.0.of(guest).await?;
        bookings
            .retain(|booking| booking.minutes_after(now.datetime()).is_some_and(|minutes| minutes > -SEATING_MINUTES));
        bookings.sort_by_key(|booking| booking.minutes_after(now.datetime()));
        let listed: Vec<_> = bookings.iter().take(LONGEST_LIST).map(shown).collect();
        Ok(json!({ "bookings": listed, "count": listed.len(), "truncated": bookings.len() > LONGEST_LIST }))
    }

    async fn loyalty(&self, guest: &str) -> Result<Value, Refusal> {
        let bookings = self.0.of(guest).await?;
        let earned = bookings.iter().map(|booking| (&booking.created_at, POINTS, format!("booking {}", booking.id)));
        let reversed = bookings
            .iter()
            .filter_map(|booking| Some((booking.cancelled_at.as_ref()?, -POINTS, format!("cancelled {}", booking.id))));
        let mut history: Vec<_> = reversed.chain(earned).collect();
        history.sort_by_key(|(time, ..)| std::cmp::Reverse(*time));
        let history = history
            .into_iter()
            .take(LONGEST_LIST)
            .map(|(time, points, reason)| json!({ "time": time, "points": points, "reason": reason }));
        Ok(json!({ "points": points(&bookings), "history": Value::from_iter(history) }))
    }
}

#[async_trait]
impl Specialist for Restaurant {
    fn name(&self) -> &'static str {
        "restaurant"
    }

    fn offers(&self) -> Vec<Offer> {
        offers::offers()
    }

    async fn call(&self, tool: &str, arguments: Value) -> Result<Value, Refusal> {
        let now = Timestamp::now().to_zoned_datetime(tz::TimeZone::fixed(tz::offset(7)));
        let guest = || checked::<Guest>(&arguments).map(|guest| guest.guest_id);
        match tool {
            "restaurant_info" => Ok(offers::info()),
            "get_menu" => offers::menu(arguments["category"].as_str().unwrap_or("all")),
            "check_availability" => self.availability(checked(&arguments)?, &now).await,
            "create_booking" => self.book(&guest()?, checked(&arguments)?, &now).await,
            "list_bookings" => self.upcoming(&guest()?, &now).await,
            "cancel_booking" => {
                self.cancel(&guest()?, arguments["booking_id"].as_str().unwrap_or_default(), &now).await
            }
            "get_loyalty" => self.loyalty(&guest()?).await,
            _ => Err(no_such_tool()),
        }
    }
}
