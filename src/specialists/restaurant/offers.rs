//! What the restaurant says about itself: its tools, its details and its menu.

use serde_json::{Value, json};

use super::rules::SEATING_MINUTES;
use crate::specialists::{Offer, Refusal, integer, one_of, text};

const CATEGORIES: [(&str, &str); 5] = [
    ("all", "tất cả"),
    ("khai-vi", "starters, appetizers"),
    ("mon-chinh", "mains, main courses"),
    ("nuoc", "drinks, đồ uống"),
    ("trang-mieng", "dessert, desserts"),
];

/// Category, name, price in VND, note.
const MENU: [(&str, &str, u32, &str); 10] = [
    ("khai-vi", "Gỏi cuốn tôm thịt", 55_000, "shrimp, pork; peanut sauce"),
    ("khai-vi", "Chả giò chay", 50_000, "vegetarian"),
    ("mon-chinh", "Cá kho tộ", 135_000, "fish"),
    ("mon-chinh", "Bò lúc lắc", 165_000, "beef"),
    ("mon-chinh", "Đậu hũ sả ớt", 75_000, "vegetarian, spicy"),
    ("mon-chinh", "Lẩu nấm", 220_000, "vegetarian, for two"),
    ("nuoc", "Trà sen", 25_000, "lotus tea"),
    ("nuoc", "Cà phê sữa đá", 35_000, "milk"),
    ("trang-mieng", "Chè ba màu", 35_000, "coconut"),
    ("trang-mieng", "Bánh flan", 30_000, "egg, milk"),
];

pub fn offers() -> Vec<Offer> {
    let (date, time, party) = (
        json!({ "type": "string", "format": "date", "description": "YYYY-MM-DD, in Vietnam." }),
        text("HH:MM, from 10:00 to 21:00."),
        integer(1, 12),
    );
    let (guest, customer, table) = (
        text("The guest's user id."),
        text("The name on the booking."),
        json!({ "type": "string", "pattern": "^([Tt][0-9]{1,2})?$", "description": "Leave it out for the best fit." }),
    );
    let notes = text("Diet, allergies and wishes, in at most 500 characters.");
    let (guest, slot) = (("guest_id", &guest), [("date", &date), ("time", &time), ("party_size", &party)]);
    let booking = [guest, ("customer", &customer), slot[0], slot[1], slot[2], ("table?", &table), ("notes?", &notes)];
    vec![
        Offer::new(
            "restaurant_info",
            "The address, phone number and opening hours.",
            "where, open, close, địa chỉ, giờ mở cửa",
            &[],
        ),
        Offer::new(
            "get_menu",
            "Shows the menu (thực đơn), with prices.",
            "dishes, food, serve, thực đơn, món ăn",
            &[("category?", &one_of(&CATEGORIES))],
        ),
        Offer::new(
            "check_availability",
            "Checks whether a table is free, without booking.",
            "available, còn bàn trống, kiểm tra",
            &slot,
        ),
        Offer::new(
            "create_booking",
            "Books a table (đặt bàn).",
            "Quán Ngon, book a table, reserve, get a table, đặt bàn, đặt chỗ",
            &booking,
        )
        .writing(),
        Offer::new(
            "list_bookings",
            "Lists upcoming bookings.",
            "my bookings, my reservations, bàn đã đặt, danh sách",
            &[guest],
        ),
        Offer::new(
            "cancel_booking",
            "Cancels a booking.",
            "cancel my booking, huỷ đặt bàn, huỷ bàn",
            &[guest, ("booking_id", &text("Such as bk-0a1b2c3d."))],
        )
        .writing(),
        Offer::new("get_loyalty", "Loyalty points and their history.", "điểm tích luỹ, điểm thưởng", &[guest]),
    ]
}

pub fn info() -> Value {
    json!({
        "name": "Quán Ngon 123",
        "address": "123 Sample Street, Ho Chi Minh City (fictional)",
        "phone": "028 0000 0123",
        "timezone": "Asia/Ho_Chi_Minh",
        "opening_hours": { "open": "10:00", "close": "22:00", "last_seating": "21:00" },
        "seating_minutes": SEATING_MINUTES,
        "max_party_size": 12,
    })
}

pub fn menu(category: &str) -> Result<Value, Refusal> {
    let items = |category: &str| {
        let listed = MENU.iter().zip(1..).filter(|((its, ..), _)| *its == category);
        Value::from_iter(listed.map(|((_, name, price, note), number)| json!({ "id": format!("m{number}"), "name": name, "price": price, "note": note })))
    };
    match category {
        "all" => Ok(json!({ "menu": Value::from_iter(CATEGORIES[1..].iter().map(|(name, _)| (*name, items(name)))) })),
        _ if CATEGORIES.iter().any(|(name, _)| *name == category) => {
            Ok(json!({ "category": category, "items": items(category) }))
        }
        _ => Err(format!("The categories are {}.", CATEGORIES.map(|(name, _)| name).join(", ")).into()),
    }
}
