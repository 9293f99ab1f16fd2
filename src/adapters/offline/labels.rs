//! Words for the names of fields and tools, in English and Vietnamese.

use crate::domain::{language::Language, text::one_line};

const LABELS: &[(&str, &str, &str)] = &[
    ("id", "reference", "mã"),
    ("booking_id", "booking's reference", "mã đặt bàn"),
    ("customer", "name", "tên"),
    ("name", "name", "tên"),
    ("date", "date", "ngày"),
    ("time", "time", "giờ"),
    ("party_size", "number of guests", "số người"),
    ("table", "table", "bàn"),
    ("seats", "seats", "số chỗ"),
    ("notes", "notes", "ghi chú"),
    ("note", "note", "ghi chú"),
    ("price", "price", "giá"),
    ("address", "address", "địa chỉ"),
    ("phone", "phone", "điện thoại"),
    ("open", "opens", "mở cửa"),
    ("close", "closes", "đóng cửa"),
    ("last_seating", "last seating", "nhận khách đến"),
    ("closed_on", "closed on", "ngày nghỉ"),
    ("breaks", "breaks", "giờ nghỉ"),
    ("points", "points", "điểm"),
    ("reason", "reason", "lý do"),
    ("day", "day", "ngày"),
    ("morning", "morning", "buổi sáng"),
    ("afternoon", "afternoon", "buổi chiều"),
    ("dinner", "dinner", "bữa tối"),
    ("destination", "destination", "điểm đến"),
    ("highlights", "highlights", "nổi bật"),
    ("kind", "kind", "loại"),
    ("symbol", "symbol", "mã cổ phiếu"),
    ("company", "company", "công ty"),
    ("sector", "sector", "ngành"),
    ("change_percent", "change, %", "thay đổi, %"),
    ("week_change_percent", "this week, %", "tuần này, %"),
    ("sector_week", "stocks", "cổ phiếu"),
    ("stock_quote", "price", "giá cổ phiếu"),
    ("top_gainers", "top gainers", "cổ phiếu tăng giá"),
    ("top_losers", "top losers", "cổ phiếu giảm giá"),
    ("get_menu", "menu", "thực đơn"),
    ("restaurant_info", "the restaurant", "địa chỉ và giờ mở cửa"),
    ("check_availability", "free tables", "bàn còn trống"),
    ("create_booking", "new booking", "đặt bàn"),
    ("change_booking", "change", "đổi bàn"),
    ("cancel_booking", "cancellation", "huỷ bàn"),
    ("list_bookings", "your bookings", "bàn đã đặt"),
    ("get_loyalty", "points", "điểm tích luỹ"),
    ("plan_trip", "itinerary", "lịch trình"),
    ("find_places", "places", "địa điểm"),
    ("suggest_destinations", "destinations", "gợi ý điểm đến"),
    ("restaurant", "restaurant", "nhà hàng"),
];

/// For a field, or for a field with one value. `{}` stands for the value, and an empty sentence leaves the field out.
const SENTENCES: &[(&str, &str, &str)] = &[
    ("created=true", "Your table is booked.", "Bàn của bạn đã được đặt."),
    ("created=false", "You already had this booking.", "Bạn vốn có lượt đặt bàn này."),
    ("changed=true", "Your booking is changed.", "Lượt đặt bàn đã được đổi."),
    ("changed=false", "Your booking was already like this.", "Lượt đặt bàn vốn như vậy."),
    ("loyalty_points_reversed=0", "This booking no longer stood.", "Lượt đặt bàn này không còn hiệu lực."),
    (
        "loyalty_points_reversed",
        "Your booking is cancelled, and its {} points are taken back.",
        "Bàn đã được huỷ, và {} điểm được trừ lại.",
    ),
    ("loyalty_points_earned", "It earns {} points.", "Bạn được cộng {} điểm."),
    ("loyalty_points_total", "You now have {} points.", "Bạn đang có {} điểm."),
    ("points", "You have {} points.", "Bạn đang có {} điểm."),
    ("bookings=", "You have no upcoming bookings.", "Bạn không có lượt đặt bàn nào sắp tới."),
    ("bookings", "These are your upcoming bookings.", "Đây là các lượt đặt bàn sắp tới của bạn."),
    ("available=", "No table is free then.", "Giờ đó đã hết bàn."),
    ("available", "These tables are free.", "Các bàn sau còn trống."),
    ("places=", "I found nothing of that kind there.", "Mình không tìm thấy nơi nào như vậy."),
    ("destinations", "Here are some places to go.", "Bạn có thể đến những nơi này."),
    ("destination", "This is for {}.", "Đây là gợi ý cho {}."),
    ("interest", "It follows your interest: {}.", "Gợi ý theo sở thích: {}."),
    ("diet", "It suits your diet: {}.", "Phù hợp với chế độ: {}."),
    ("sector", "These are the {} stocks.", "Đây là cổ phiếu ngành {}."),
    ("week_change_percent", "On average they moved {}% this week.", "Trung bình tuần này thay đổi {}%."),
    ("currency", "Prices are in {}.", "Giá tính bằng {}."),
    ("seating_minutes", "A sitting lasts {} minutes.", "Mỗi lượt kéo dài {} phút."),
    ("max_party_size", "The largest table seats {}.", "Bàn lớn nhất có {} chỗ."),
    ("truncated=true", "There are more.", "Danh sách còn nữa."),
    ("truncated", "", ""),
    ("count", "", ""),
    ("category", "", ""),
    ("timezone", "", ""),
    ("summary", "{}", "{}"),
];

/// In lower case, unless it is a name that we have no word for.
pub fn label(name: &str, language: Language) -> String {
    let known = LABELS.iter().find(|(known, ..)| *known == name);
    known.map_or_else(
        || one_line(&name.replace(['_', '-'], " "), 60),
        |(_, english, vietnamese)| language.pick(*english, *vietnamese).to_owned(),
    )
}

pub fn capital(text: &str) -> String {
    text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect()
}

pub fn sentence(name: &str, value: &str, language: Language) -> Option<String> {
    let find = |key: &str| SENTENCES.iter().find(|(known, ..)| *known == key);
    let (_, english, vietnamese) =
        find(&format!("{name}={value}")).or_else(|| find(name).filter(|_| !value.is_empty()))?;
    Some(language.pick(english, vietnamese).replace("{}", value))
}
