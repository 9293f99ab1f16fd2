//! When a table can be booked, and which.

use jiff::civil::{Date, DateTime, Time, time};
use serde::{Deserialize, Serialize};
use validator::Validate;

use crate::specialists::Refusal;

pub const SEATS: [u32; 12] = [2, 2, 4, 4, 4, 4, 6, 6, 8, 8, 10, 12];
pub const SEATING_MINUTES: i64 = 120;
const FIRST_SEATING: Time = time(10, 0, 0, 0);
const LAST_SEATING: Time = time(21, 0, 0, 0);

/// A stored format.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Booking {
    pub id: String,
    pub guest_id: String,
    pub customer: String,
    pub date: String,
    pub time: String,
    pub party_size: u32,
    pub table: String,
    pub notes: String,
    pub created_at: String,
    pub cancelled_at: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, Validate)]
pub struct Slot {
    pub date: String,
    pub time: String,
    #[validate(range(min = 1, max = 12, message = "must be from 1 to 12"))]
    pub party_size: u32,
}

fn start(date: &str, time: &str) -> Option<DateTime> {
    let is_canonical = date.len() == 10 && time.len() == 5;
    Some(Date::strptime("%Y-%m-%d", date).ok()?.to_datetime(Time::strptime("%H:%M", time).ok()?))
        .filter(|_| is_canonical)
}

impl Booking {
    /// Minutes from `moment` to its start, if it stands.
    pub fn minutes_after(&self, moment: DateTime) -> Option<i64> {
        start(&self.date, &self.time)
            .filter(|_| self.cancelled_at.is_none())
            .map(|start| start.duration_since(moment).as_mins())
    }
}

impl Slot {
    pub fn check(&self, now: DateTime) -> Result<DateTime, Refusal> {
        self.validate().map_err(|faults| faults.to_string())?;
        match start(&self.date, &self.time).ok_or("Give a real date as YYYY-MM-DD, and a time as HH:MM.")? {
            start if !(FIRST_SEATING..=LAST_SEATING).contains(&start.time()) => {
                Err("A booking starts between 10:00 and 21:00.".into())
            }
            start if start <= now => Err("That time has passed.".into()),
            start => Ok(start),
        }
    }
}

/// Names and seats, smallest first.
pub fn free_tables(that_day: &[Booking], start: DateTime, party_size: u32) -> Vec<(String, u32)> {
    let clashes =
        |booking: &Booking| booking.minutes_after(start).is_some_and(|minutes| minutes.abs() < SEATING_MINUTES);
    let tables = (1..).map(|number| format!("T{number}")).zip(SEATS);
    tables
        .filter(|(table, seats)| {
            *seats >= party_size && !that_day.iter().any(|booking| booking.table == *table && clashes(booking))
        })
        .collect()
}
