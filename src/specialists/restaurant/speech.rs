//! The restaurant's sentences for guests, in English or Vietnamese.

use jiff::civil::{Date, DateTime};

use super::{
    rules::{Booking, Intent, Obstacle},
    venue::{Venue, WEEKDAYS},
};
use crate::domain::{dates, language::Language};

pub struct Speech<'a> {
    pub venue: &'a Venue,
    pub language: Language,
    pub today: Date,
}

impl Speech<'_> {
    fn day(&self, day: Date) -> String {
        dates::in_words(day, self.today, self.language)
    }

    fn slot(&self, booking: &Booking, at_venue: bool) -> String {
        let (party, time) = (booking.party_size, &booking.time);
        let day = booking.start().map(|start| self.day(start.date())).unwrap_or_default();
        let place = if at_venue {
            format!(" {} {}", self.language.pick("at", "tại"), self.venue.name)
        } else {
            String::new()
        };
        self.language
            .pick(format!("for {party}{place} on {day}, {time}"), format!("{party} người{place} vào {day}, {time}"))
    }

    pub fn summary(&self, intent: &Intent, before: Option<&Booking>, after: &Booking) -> String {
        let (old, new) = (self.slot(before.unwrap_or(after), true), self.slot(after, false));
        let (english, vietnamese) = match intent {
            Intent::Book(..) => (format!("Book a table {old}"), format!("Đặt bàn {old}")),
            Intent::Cancel(..) => (format!("Cancel the table {old}"), format!("Huỷ bàn {old}")),
            Intent::Change(..) if before.is_some_and(|before| self.slot(before, false) == new) => {
                (format!("Change the details of the table {old}"), format!("Đổi thông tin bàn {old}"))
            }
            Intent::Change(..) => {
                (format!("Change the table {old}, to one {new}"), format!("Đổi bàn {old} thành bàn {new}"))
            }
        };
        self.language.pick(english, vietnamese)
    }

    pub fn obstacle(&self, obstacle: &Obstacle, wanted: &Booking) -> String {
        let Venue { hours, phone, .. } = self.venue;
        let say = |english: &str, vietnamese: &str| self.language.pick(english, vietnamese).to_owned();
        match obstacle {
            Obstacle::NoSuchTime => {
                say("Give a real date as YYYY-MM-DD, and a time as HH:MM.", "Ngày hoặc giờ này không có thật.")
            }
            Obstacle::NoName => say("Give the name for the booking.", "Cần có tên người đặt."),
            Obstacle::LongNotes(most) => say(
                &format!(
                    "The notes can have at most {most} characters, and pinned facts count. Shorten or unpin some."
                ),
                &format!("Ghi chú dài tối đa {most} ký tự, kể cả những điều đã ghim. Hãy rút gọn hoặc bỏ ghim bớt."),
            ),
            Obstacle::PartySize => {
                let most = self.venue.largest_party();
                say(
                    &format!("A table seats 1 to {most} guests. For a larger party, call {phone}."),
                    &format!("Mỗi bàn nhận từ 1 đến {most} khách. Nhóm đông hơn xin gọi {phone}."),
                )
            }
            Obstacle::Closed => match wanted.start().filter(|start| hours.is_closed_on(start.weekday())) {
                Some(start) => say(
                    &format!(
                        "The restaurant is closed on {}s.",
                        WEEKDAYS[start.weekday().to_monday_zero_offset() as usize]
                    ),
                    &format!("Quán nghỉ vào {}.", self.day(start.date())),
                ),
                None => {
                    let breaks: String = hours
                        .breaks
                        .iter()
                        .map(|(from, until)| {
                            say(&format!(", but not from {from} to {until}"), &format!(", trừ {from} đến {until}"))
                        })
                        .collect();
                    let (first, last) = (hours.open, hours.last_seating);
                    say(
                        &format!("A booking starts between {first} and {last}{breaks}."),
                        &format!("Quán nhận khách từ {first} đến {last}{breaks}."),
                    )
                }
            },
            Obstacle::Passed => say("That time has passed.", "Giờ đó đã qua."),
            Obstacle::Full => {
                let slot = self.slot(wanted, false);
                say(&format!("No table is free {slot}."), &format!("Đã hết bàn {slot}."))
            }
            Obstacle::TableTaken => say(
                "That table is not free for that party at that time, but another one is.",
                "Bàn đó không nhận được nhóm này vào giờ đó, nhưng còn bàn khác.",
            ),
            Obstacle::NoSuchBooking => say("You have no such booking.", "Bạn không có lượt đặt bàn này."),
            Obstacle::Stands(booking) if booking.cancelled_at.is_some() => say(
                "That booking no longer stands, so there is nothing to cancel.",
                "Lượt đặt bàn này không còn hiệu lực.",
            ),
            Obstacle::Stands(booking) | Obstacle::Clashes(booking) => {
                let (slot, id) = (self.slot(booking, false), &booking.id);
                let has = say(
                    &format!("You already have a table {slot} ({id})."),
                    &format!("Bạn đang có bàn {slot} ({id})."),
                );
                let advice = say(" For other details, ask to change it.", " Nếu cần khác đi, hãy yêu cầu đổi bàn này.");
                has + if matches!(obstacle, Obstacle::Clashes(_)) { &advice } else { "" }
            }
        }
    }

    /// They are all on one day.
    pub fn free_times(&self, free: &[DateTime]) -> Option<String> {
        let day = self.day(free.first()?.date());
        let times = free.iter().map(|start| start.strftime("%H:%M").to_string()).collect::<Vec<_>>().join(", ");
        Some(self.language.pick(
            format!("The nearest free times are on {day}: {times}."),
            format!("Giờ còn trống gần nhất vào {day}: {times}."),
        ))
    }
}
