//! One call on behalf of one guest.

use std::{collections::BTreeSet, sync::Arc};

use jiff::{Timestamp, ToSpan, ZonedDateTime, civil::DateTime};
use serde_json::{Value, json};

use super::{
    Bookings,
    rules::{Booking, Intent, Obstacle, Wish},
    speech::Speech,
    venue::Venue,
};
use crate::{domain::language::Language, specialists::Refusal};

const POINTS: i64 = 10;
const LONGEST_LIST: usize = 20;
/// How far free times are looked for.
const DAYS_AHEAD: usize = 8;

pub struct Visit<'a> {
    venue: &'a Arc<Venue>,
    bookings: &'a dyn Bookings,
    guest: String,
    now: ZonedDateTime,
    speech: Speech<'a>,
}

pub fn shown(booking: &Booking) -> Value {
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

impl<'a> Visit<'a> {
    pub fn new(venue: &'a Arc<Venue>, bookings: &'a dyn Bookings, guest: String, language: Option<&str>) -> Self {
        let now = Timestamp::now().to_zoned_datetime(venue.timezone.clone());
        let language = language.and_then(Language::from_tag).unwrap_or(Language::English);
        Self { venue, bookings, guest, speech: Speech { venue, language, today: now.date() }, now }
    }

    fn stamp(&self) -> String {
        self.now.strftime("%Y-%m-%dT%H:%M:%S%.3f%:z").to_string()
    }

    pub fn to_book(&self, wish: Wish) -> Intent {
        let (id, guest_id) = (format!("bk-{:08x}", fastrand::u32(..)), self.guest.clone());
        Intent::Book(Booking { id, guest_id, created_at: self.stamp(), ..Booking::default() }, wish)
    }

    pub fn to_cancel(&self, id: &str) -> Intent {
        Intent::Cancel(id.to_owned(), self.stamp())
    }

    /// The booking as it is and as it is wanted, and the days that these are on.
    async fn concerned(&self, intent: &Intent) -> Result<(Option<Booking>, Booking, Vec<String>), Refusal> {
        let (id, wish) = match intent {
            Intent::Book(_, wish) => (None, wish),
            Intent::Change(id, wish) => (Some(id), wish),
            Intent::Cancel(id, _) => (Some(id), &Wish::default()),
        };
        let before = match id {
            Some(id) => self.bookings.of(&self.guest).await?.into_iter().find(|booking| booking.id == *id),
            None => None,
        };
        let wanted = before.clone().unwrap_or_default().with(wish);
        let real = before.iter().chain([&wanted]).filter(|booking| booking.start().is_some());
        let dates: BTreeSet<_> = real.map(|booking| booking.date.clone()).collect();
        Ok((before, wanted, dates.into_iter().collect()))
    }

    pub async fn preview(&self, intent: Intent) -> Result<Value, Refusal> {
        let (before, wanted, dates) = self.concerned(&intent).await?;
        let booked = futures::future::try_join_all(dates.iter().map(|date| self.bookings.on(date))).await?.concat();
        match self.venue.decide(&intent, &self.guest, &booked, self.now.datetime()) {
            Ok(after) => Ok(json!({ "summary": self.speech.summary(&intent, before.as_ref(), &after) })),
            Err(obstacle) => Err(self.refusal(&obstacle, &wanted).await),
        }
    }

    pub async fn carry_out(&self, intent: Intent) -> Result<Value, Refusal> {
        let (_, wanted, dates) = self.concerned(&intent).await?;
        let (venue, decided, guest, now) =
            (self.venue.clone(), intent.clone(), self.guest.clone(), self.now.datetime());
        let decide = move |booked: Vec<Booking>| venue.decide(&decided, &guest, &booked, now);
        let (booking, is_new) = match self.bookings.change(dates, Box::new(decide)).await? {
            Ok(booking) => (shown(&booking), true),
            Err(Obstacle::Stands(booking)) => (shown(&booking), false),
            Err(obstacle) => return Err(self.refusal(&obstacle, &wanted).await),
        };
        let total = async || self.bookings.of(&self.guest).await.map(|own| points(&own));
        Ok(match intent {
            Intent::Change(..) => json!({ "changed": is_new, "booking": booking }),
            Intent::Book(..) if !is_new => json!({ "created": false, "booking": booking }),
            Intent::Book(..) => {
                json!({ "created": true, "booking": booking, "loyalty_points_earned": POINTS, "loyalty_points_total": total().await? })
            }
            Intent::Cancel(..) => {
                let reversed = if is_new { POINTS } else { 0 };
                json!({ "booking": booking, "loyalty_points_reversed": reversed, "loyalty_points_total": total().await? })
            }
        })
    }

    async fn refusal(&self, obstacle: &Obstacle, wanted: &Booking) -> Refusal {
        let why = self.speech.obstacle(obstacle, wanted);
        let is_for_the_time = matches!(obstacle, Obstacle::Closed | Obstacle::Passed | Obstacle::Full);
        // Nothing was changed, so a store that fails now only costs the suggestion.
        let free = if is_for_the_time { self.nearest_free(wanted).await.unwrap_or_default() } else { Vec::new() };
        self.speech.free_times(&free).map_or(why.clone(), |free| format!("{why} {free}")).into()
    }

    async fn nearest_free(&self, wanted: &Booking) -> Result<Vec<DateTime>, Refusal> {
        let first = wanted.start().map_or(self.now.date(), |start| start.date().max(self.now.date()));
        for day in first.series(1.day()).take(DAYS_AHEAD) {
            let free =
                self.venue.free_times(&self.bookings.on(&day.to_string()).await?, wanted, day, self.now.datetime());
            if !free.is_empty() {
                return Ok(free);
            }
        }
        Ok(Vec::new())
    }

    pub async fn availability(&self, wish: &Wish) -> Result<Value, Refusal> {
        let wanted = Booking::default().with(wish);
        let start = match self.venue.check_slot(&wanted, self.now.datetime()) {
            Ok(start) => start,
            Err(obstacle) => return Err(self.refusal(&obstacle, &wanted).await),
        };
        let free = self.venue.free_tables(&self.bookings.on(&wanted.date).await?, &wanted, start);
        let available = Value::from_iter(free.iter().map(|(table, seats)| json!({ "table": table, "seats": seats })));
        let mut answer = json!({ "date": wanted.date, "time": wanted.time, "party_size": wanted.party_size, "available": available });
        if free.is_empty()
            && let Refusal::Because(why) = self.refusal(&Obstacle::Full, &wanted).await
        {
            answer["summary"] = why.into();
        }
        Ok(answer)
    }

    pub async fn upcoming(&self) -> Result<Value, Refusal> {
        let (mut bookings, now) = (self.bookings.of(&self.guest).await?, self.now.datetime());
        bookings
            .retain(|booking| booking.minutes_after(now).is_some_and(|minutes| minutes > -self.venue.hours.seating()));
        bookings.sort_by_key(|booking| booking.minutes_after(now));
        let listed: Vec<_> = bookings.iter().take(LONGEST_LIST).map(shown).collect();
        Ok(json!({ "bookings": listed, "count": listed.len(), "truncated": bookings.len() > LONGEST_LIST }))
    }

    pub async fn loyalty(&self) -> Result<Value, Refusal> {
        let bookings = self.bookings.of(&self.guest).await?;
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
