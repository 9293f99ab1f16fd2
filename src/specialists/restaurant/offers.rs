//! What the restaurant says about itself: its tools, its details and its menu.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::venue::{Venue, WEEKDAYS};
use crate::specialists::{Offer, Refusal, language, one_of, text};

pub fn offers(venue: &Venue) -> Vec<Offer> {
    let (date, time, party) = (
        json!({ "type": "string", "format": "date", "description": "YYYY-MM-DD." }),
        text(&format!("HH:MM, from {} to {}.", venue.hours.open, venue.hours.last_seating)),
        // With a maximum here, a model that is held to the schema would write a smaller party than the guest's.
        json!({ "type": "integer", "minimum": 1 }),
    );
    let (guest, customer, id) =
        (text("The guest's user id."), text("The name on the booking."), text("Such as bk-0a1b2c3d."));
    let table =
        json!({ "type": "string", "pattern": table_pattern(venue), "description": "Leave it out for the best fit." });
    let (notes, language, any_language) =
        (text("Diet, allergies and wishes, in at most 500 characters."), language(), text("Such as en."));
    let (guest, slot) = (("guest_id", &guest), [("date", &date), ("time", &time), ("party_size", &party)]);
    let booking = [guest, ("customer", &customer), slot[0], slot[1], slot[2], ("table?", &table), ("notes?", &notes)];
    let own = [guest, ("booking_id", &id)];
    let change = [own[0], own[1], ("date?", &date), ("time?", &time), ("party_size?", &party), ("notes?", &notes)];
    let other_names: Vec<_> =
        venue.menu.iter().map(|(name, part)| (name.as_str(), part.also_called.join(", "))).collect();
    let categories: Vec<_> =
        [("all", "tất cả")].into_iter().chain(other_names.iter().map(|(name, others)| (*name, &**others))).collect();

    let offer = |name, description, keywords: &str, arguments: &[(&str, &Value)]| {
        Offer::new(name, description, &format!("{keywords}, {}", venue.name), arguments)
    };
    let preview = |name, description, arguments: &[(&str, &Value)]| {
        Offer::new(name, description, "", &[arguments, &[("language?", &any_language)]].concat())
    };
    vec![
        offer("restaurant_info", "The address, phone number and opening hours.", "where, open, close, địa chỉ, giờ mở cửa, đóng cửa, điện thoại", &[]),
        offer("get_menu", "Shows the menu (thực đơn), with prices.", "dishes, food, serve, thực đơn, món ăn, món chay", &[("category?", &one_of(&categories))]),
        offer(
            "check_availability",
            "Checks whether a table is free, without booking.",
            "available, còn bàn, bàn trống, kiểm tra",
            &[slot[0], slot[1], slot[2], ("language?", &language)],
        ),
        offer("create_booking", "Books a table (đặt bàn).", "book, book a table, reserve, get a table, a table, table for, a reservation, a booking, đặt, đặt bàn, đặt chỗ", &booking)
            .writing(),
        offer("list_bookings", "Lists upcoming bookings.", "my bookings, my reservations, any bookings, booked, bàn đã đặt, bàn của tôi, bàn nào, danh sách", &[guest]),
        offer("change_booking", "Changes a booking that was already made.", "change, move, reschedule, đổi, đổi bàn, đổi giờ đặt bàn, dời, chuyển", &change).writing(),
        offer("cancel_booking", "Cancels a booking.", "cancel, cancel my booking, huỷ, huỷ đặt bàn, huỷ bàn", &own).writing(),
        offer("get_loyalty", "Loyalty points and their history.", "điểm tích luỹ, điểm thưởng", &[guest]),
        preview("preview_booking", "Says what create_booking would do, or why it cannot.", &booking),
        preview("preview_change", "Says what change_booking would do, or why it cannot.", &change),
        preview("preview_cancellation", "Says what cancel_booking would do, or why it cannot.", &own),
    ]
}

/// The shapes of the tables' names, in either case. Without it, a small model fills the argument with prose.
fn table_pattern(venue: &Venue) -> String {
    let shape = |name: &str| {
        let mut marks: Vec<_> = name
            .chars()
            .map(|letter| match letter {
                '0'..='9' => "[0-9]{1,4}".to_owned(),
                _ if letter.is_ascii_alphabetic() => {
                    format!("[{}{}]", letter.to_ascii_uppercase(), letter.to_ascii_lowercase())
                }
                _ => ".".to_owned(),
            })
            .collect();
        marks.dedup_by(|one, other| one == other && one.starts_with("[0"));
        marks.concat()
    };
    let shapes: IndexSet<_> = venue.tables.iter().map(|(name, _)| shape(name)).collect();
    format!("^({})?$", Vec::from_iter(shapes).join("|"))
}

pub fn info(venue: &Venue) -> Value {
    let hours = &venue.hours;
    let mut opening = json!({ "open": hours.open.to_string(), "close": hours.close.to_string(), "last_seating": hours.last_seating.to_string() });
    if !hours.closed_on.is_empty() {
        opening["closed_on"] = hours.closed_on.iter().map(|day| WEEKDAYS[day.0]).collect();
    }
    if !hours.breaks.is_empty() {
        opening["breaks"] = hours.breaks.iter().map(|(from, until)| format!("{from}-{until}")).collect();
    }
    json!({
        "name": venue.name,
        "address": venue.address,
        "phone": venue.phone,
        "timezone": venue.timezone.iana_name(),
        "opening_hours": opening,
        "seating_minutes": hours.seating(),
        "max_party_size": venue.largest_party(),
    })
}

pub fn menu(venue: &Venue, category: &str) -> Result<Value, Refusal> {
    let items = |category: &str| {
        let dishes = venue.menu.iter().flat_map(|(name, part)| part.items.iter().map(move |dish| (name, dish)));
        let listed = dishes.zip(1..).filter(|((its, _), _)| *its == category);
        Value::from_iter(listed.map(|((_, dish), number)| json!({ "id": format!("m{number}"), "name": dish.name, "price": dish.price, "note": dish.note })))
    };
    let names = || venue.menu.keys().map(String::as_str);
    match category {
        "all" => {
            Ok(json!({ "menu": Value::from_iter(names().map(|name| (name, items(name)))), "currency": venue.currency }))
        }
        _ if venue.menu.contains_key(category) => {
            Ok(json!({ "category": category, "items": items(category), "currency": venue.currency }))
        }
        _ => {
            Err(format!("The categories are {}.", Vec::from_iter(["all"].into_iter().chain(names())).join(", ")).into())
        }
    }
}
