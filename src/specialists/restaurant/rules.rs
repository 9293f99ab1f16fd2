//! When a table can be booked, and which.

use jiff::{
    ToSpan,
    civil::{Date, DateTime, Time},
};
use serde::{Deserialize, Serialize};
use validator::Validate;

use super::venue::Venue;

const LONGEST_NOTES: usize = 500;
const TIMES_OFFERED: usize = 3;

/// A stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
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

/// What a guest asks for. What they leave out stays as it is.
#[derive(Clone, Default, Deserialize, Validate)]
pub struct Wish {
    pub date: Option<String>,
    pub time: Option<String>,
    pub party_size: Option<u32>,
    #[validate(length(max = 80, message = "must be at most 80 characters"))]
    pub customer: Option<String>,
    pub table: Option<String>,
    pub notes: Option<String>,
}

#[derive(Clone)]
pub enum Intent {
    /// With the blank booking that the wish fills in.
    Book(Booking, Wish),
    Change(String, Wish),
    /// The id, and the present time as it is stored.
    Cancel(String, String),
}

#[derive(Debug, PartialEq)]
pub enum Obstacle {
    NoSuchTime,
    NoName,
    LongNotes(usize),
    PartySize,
    Closed,
    Passed,
    Full,
    TableTaken,
    NoSuchBooking,
    /// The guest has this one at that time, with other details.
    Clashes(Box<Booking>),
    /// It is already as they want it.
    Stands(Box<Booking>),
}

pub fn start(date: &str, time: &str) -> Option<DateTime> {
    let is_canonical = date.len() == 10 && time.len() == 5;
    Some(Date::strptime("%Y-%m-%d", date).ok()?.to_datetime(Time::strptime("%H:%M", time).ok()?))
        .filter(|_| is_canonical)
}

impl Booking {
    pub fn start(&self) -> Option<DateTime> {
        start(&self.date, &self.time)
    }

    /// Minutes from `moment` to its start, if it stands.
    pub fn minutes_after(&self, moment: DateTime) -> Option<i64> {
        self.start().filter(|_| self.cancelled_at.is_none()).map(|start| start.duration_since(moment).as_mins())
    }

    /// Notes are added, so that a change cannot drop an allergy. The table is left to `seat`.
    pub fn with(&self, wish: &Wish) -> Self {
        let or = |wished: &Option<String>, own: &str| {
            wished.as_deref().map(str::trim).filter(|text| !text.is_empty()).unwrap_or(own).to_owned()
        };
        let sentences = wish.notes.iter().flat_map(|notes| notes.split_inclusive(". "));
        let added: String =
            sentences.filter(|sentence| !self.notes.contains(sentence.trim_end_matches([' ', '.']))).collect();
        Self {
            date: or(&wish.date, &self.date),
            time: or(&wish.time, &self.time),
            customer: or(&wish.customer, &self.customer),
            party_size: wish.party_size.unwrap_or(self.party_size),
            notes: format!("{} {added}", self.notes).trim().to_owned(),
            ..self.clone()
        }
    }
}

impl Venue {
    pub fn check_slot(&self, wanted: &Booking, now: DateTime) -> Result<DateTime, Obstacle> {
        match wanted.start().ok_or(Obstacle::NoSuchTime)? {
            _ if !(1..=self.largest_party()).contains(&wanted.party_size) => Err(Obstacle::PartySize),
            start if start <= now => Err(Obstacle::Passed),
            start if !self.hours.seats_at(start) => Err(Obstacle::Closed),
            start => Ok(start),
        }
    }

    /// Smallest first. A booking is not in its own way.
    pub fn free_tables(&self, booked: &[Booking], wanted: &Booking, start: DateTime) -> Vec<&(String, u32)> {
        let clashes = |other: &&Booking| {
            other.id != wanted.id
                && other.minutes_after(start).is_some_and(|minutes| minutes.abs() < self.hours.seating())
        };
        let taken: Vec<_> = booked.iter().filter(clashes).map(|other| &other.table).collect();
        self.tables.iter().filter(|(table, seats)| *seats >= wanted.party_size && !taken.contains(&table)).collect()
    }

    /// The half hours of `day` nearest to the wanted time at which the party would get a table.
    pub fn free_times(&self, booked: &[Booking], wanted: &Booking, day: Date, now: DateTime) -> Vec<DateTime> {
        let Some(ideal) = wanted.start().map(|start| day.to_datetime(start.time())) else { return Vec::new() };
        let starts = day.to_datetime(self.hours.open.0).series(30.minutes()).take_while(|start| start.date() == day);
        let is_free = |start: &DateTime| {
            *start > now && self.hours.seats_at(*start) && !self.free_tables(booked, wanted, *start).is_empty()
        };
        let mut free: Vec<_> = starts.filter(is_free).collect();
        free.sort_by_key(|start| start.duration_since(ideal).abs());
        free.truncate(TIMES_OFFERED);
        free.sort();
        free
    }

    /// The booking as `intent` would leave it. `booked` holds everyone's on the days concerned.
    pub fn decide(&self, intent: &Intent, guest: &str, booked: &[Booking], now: DateTime) -> Result<Booking, Obstacle> {
        let own =
            |id: &str| booked.iter().find(|one| one.id == id && one.guest_id == guest).ok_or(Obstacle::NoSuchBooking);
        match intent {
            Intent::Cancel(id, at) => match own(id)? {
                booking if booking.cancelled_at.is_some() => Err(Obstacle::Stands(booking.clone().into())),
                booking => Ok(Booking { cancelled_at: Some(at.clone()), ..booking.clone() }),
            },
            Intent::Book(blank, wish) => self.seat(blank.with(wish), wish, booked, now),
            Intent::Change(id, wish) => {
                let before =
                    Some(own(id)?).filter(|booking| booking.cancelled_at.is_none()).ok_or(Obstacle::NoSuchBooking)?;
                let after = self.seat(before.with(wish), wish, booked, now)?;
                if after == *before { Err(Obstacle::Stands(after.into())) } else { Ok(after) }
            }
        }
    }

    fn seat(&self, wanted: Booking, wish: &Wish, booked: &[Booking], now: DateTime) -> Result<Booking, Obstacle> {
        let start = self.check_slot(&wanted, now)?;
        let chosen = wish.table.as_deref().filter(|table| !table.is_empty());
        let is_chosen = |table: &str| chosen.is_none_or(|chosen| chosen.eq_ignore_ascii_case(table));
        let is_twin = |other: &&Booking| {
            other.id != wanted.id && other.guest_id == wanted.guest_id && other.minutes_after(start) == Some(0)
        };
        match booked.iter().find(is_twin) {
            _ if wanted.customer.is_empty() => return Err(Obstacle::NoName),
            _ if wanted.notes.chars().count() > LONGEST_NOTES => return Err(Obstacle::LongNotes(LONGEST_NOTES)),
            Some(twin) if wanted.table.is_empty() && twin.with(wish) == *twin && is_chosen(&twin.table) => {
                return Err(Obstacle::Stands(twin.clone().into()));
            }
            Some(twin) => return Err(Obstacle::Clashes(twin.clone().into())),
            None => {}
        }
        let free = self.free_tables(booked, &wanted, start);
        // Of two tables as large, a guest keeps their own.
        let best = free
            .iter()
            .filter(|(table, _)| is_chosen(table))
            .min_by_key(|(table, seats)| (*seats, *table != wanted.table));
        match best {
            Some((table, _)) => Ok(Booking { table: table.clone(), ..wanted }),
            None => Err(if free.is_empty() { Obstacle::Full } else { Obstacle::TableTaken }),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;
    use serde_json::{Value, from_value, json};

    use super::*;

    const NOON: DateTime = date(2027, 1, 1).at(12, 0, 0, 0);

    fn booking(id: &str, guest: &str, party_size: u32, table: &str) -> Booking {
        let [id, guest_id, customer, date, time, table, notes] =
            [id, guest, "Lan", "2027-01-02", "19:00", table, "No nuts."].map(Into::into);
        Booking { id, guest_id, customer, date, time, party_size, table, notes, ..Booking::default() }
    }

    fn change(wish: Value) -> Result<Booking, Obstacle> {
        let booked = [booking("a", "lan", 3, "T4"), booking("b", "minh", 12, "T12")];
        Venue::built_in().decide(&Intent::Change("a".into(), from_value(wish).unwrap()), "lan", &booked, NOON)
    }

    #[test]
    fn a_change_keeps_what_it_does_not_name_and_its_table_if_none_is_better() {
        let moved = change(json!({ "time": "20:00", "notes": "No nuts. A high chair." })).unwrap();
        assert_eq!(
            moved,
            Booking { time: "20:00".into(), notes: "No nuts. A high chair.".into(), ..booking("a", "lan", 3, "T4") }
        );
        assert_eq!(change(json!({ "party_size": 6 })).unwrap().table, "T7");
    }

    #[test]
    fn an_impossible_change_says_why() {
        for (wish, obstacle) in [
            (json!({ "party_size": 12 }), Obstacle::Full),
            (json!({ "party_size": 20 }), Obstacle::PartySize),
            (json!({ "time": "23:00" }), Obstacle::Closed),
            (json!({ "date": "2026-12-31" }), Obstacle::Passed),
            (json!({ "table": "T12" }), Obstacle::TableTaken),
            (json!({ "party_size": 3 }), Obstacle::Stands(booking("a", "lan", 3, "T4").into())),
        ] {
            assert_eq!(change(wish), Err(obstacle));
        }
    }

    #[test]
    fn a_repeat_stands_only_if_it_asks_for_nothing_else() {
        let (first, blank) =
            (booking("a", "lan", 2, "T1"), Booking { notes: String::new(), ..booking("new", "lan", 2, "") });
        for (wish, is_same) in [
            (json!({ "party_size": 2, "notes": "No nuts." }), true),
            (json!({ "party_size": 6 }), false),
            (json!({ "party_size": 2, "notes": "No eggs." }), false),
            (json!({ "party_size": 2, "customer": "Minh" }), false),
        ] {
            let intent = Intent::Book(blank.clone(), from_value(wish).unwrap());
            let expected = if is_same { Obstacle::Stands } else { Obstacle::Clashes }(first.clone().into());
            assert_eq!(Venue::built_in().decide(&intent, "lan", std::slice::from_ref(&first), NOON), Err(expected));
        }
    }

    #[test]
    fn the_nearest_free_times_are_on_both_sides_of_a_full_one() {
        let (booked, wanted) = ([booking("b", "minh", 12, "T12")], booking("a", "lan", 12, ""));
        let free = Venue::built_in().free_times(&booked, &wanted, date(2027, 1, 2), NOON);
        assert_eq!(
            Vec::from_iter(free.iter().map(|start| start.strftime("%H:%M").to_string())),
            ["16:30", "17:00", "21:00"]
        );
    }
}
