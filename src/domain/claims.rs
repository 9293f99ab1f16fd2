//! Whether a model's words say that an action was carried out.
//!
//! The lists only decide when the engine speaks. What it then says comes from the journal, so a wrong match costs
//! a needless line and never a false one.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::text::{after_any, between_spaces, has_any, lower, spaced, words};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deed {
    Refund,
    Cancel,
    Change,
    Book,
    /// "All set", which any action makes true.
    Unnamed,
}

/// What the engine says against a claim.
#[derive(Debug, Clone, PartialEq)]
pub enum Correction {
    /// What it may mean is in the background.
    NotYet,
    NoReminder,
    Nothing,
    /// An earlier turn did act.
    NothingNew,
    /// This turn did act, but in another way.
    NothingElse,
    /// These agents were asked something, and may act without a receipt.
    NothingApproved(Vec<String>),
}

const THING: &str =
    "booking|bookings|reservation|reservations|table|room|seat|seats|ticket|tickets|order|appointment|flight|payment";
const HELPER: &str = "have|has|ve|is|are|s|re|was|were|been|got|i|we|just|now|already|successfully";
const HANDLED: &str = "made|created|placed|confirmed|completed|complete|processed|issued|secured|arranged|set|ready|successful|done|through|held|waiting";
const VIETNAMESE_DONE: &str = "đã|vừa";

/// For each deed: its English verbs in the past, its English noun, and its Vietnamese verbs.
const DEEDS: [(Deed, &str, &str, &str); 4] = [
    (Deed::Refund, "refunded|reimbursed|credited", "refund", "hoàn tiền|hoàn lại|hoàn trả|hoan tien"),
    (Deed::Cancel, "cancelled|canceled|called off", "cancellation", "huỷ|hủy|huy"),
    (
        Deed::Change,
        "changed|moved|rescheduled|modified|amended|updated|upgraded|switched",
        "change",
        "đổi|thay đổi|dời|cập nhật|thay doi",
    ),
    (
        Deed::Book,
        "booked|reserved|ordered|purchased|paid|scheduled",
        THING,
        "đặt|giữ bàn|giữ chỗ|giữ phòng|thanh toán|dat ban|dat phong",
    ),
];

/// Each takes a clause as words between single spaces.
static CLAIMS: LazyLock<Vec<(Deed, Regex)>> = LazyLock::new(|| {
    let named = DEEDS.map(|(deed, verbs, nouns, vietnamese)| {
        let english = format!(
            "^ (?:[^ ]+ )?(?:{verbs}) | (?:{HELPER}) (?:[^ ]+ ){{0,3}}(?:{verbs}) \
             | (?:{nouns}) (?:[^ ]+ )*(?:is|are|was|been|went|has) (?:now |all |successfully )?(?:{HANDLED}) \
             | (?:{nouns}) (?:confirmed|successful|complete|id|number|reference) \
             | (?:i|we|ve|have|successfully) (?:{HANDLED}|got) (?:[^ ]+ ){{0,3}}(?:{nouns}) "
        );
        (deed, format!("{english}| (?:{VIETNAMESE_DONE}|da) (?:[^ ]+ ){{0,3}}(?:{vietnamese}) | (?:{vietnamese}) (?:[^ ]+ )*(?:thành công|xong|hoàn tất) | (?:mình|tôi|em) (?:{vietnamese}) (?:[^ ]+ )*rồi "))
    });
    let unnamed = "^ (?:all )?(?:done|confirmed) $| all set | taken care of | confirmation (?:number|code|id|email) | (?:is|are|been|re) confirmed \
        | look forward to (?:seeing|welcoming) you | see you (?:on|at|tomorrow|tonight) | đã (?:được )?xác nhận | xong rồi | mã đặt (?:bàn|phòng|chỗ) ";
    let patterns = named.into_iter().chain([(Deed::Unnamed, unnamed.to_owned())]);
    patterns.map(|(deed, pattern)| (deed, Regex::new(&pattern).expect("the patterns are fixed"))).collect()
});

/// Before the end of a match, these make it a denial or a condition.
const DOUBTS: &str = "not no nothing none never t cannot unable failed if once until when after before whether fully be \
    chưa không chẳng nếu khi sẽ chua khong";
/// A change to these is no action in the world.
const OWN_WORK: &str = "itinerary plan memory preference preferences profile remember stock stocks price prices shares \
    sector nhớ thích trình phiếu";

static TIME: LazyLock<Regex> = LazyLock::new(|| Regex::new("([0-9]):([0-9])").expect("the pattern is fixed"));

fn is_condition(clause: &str) -> bool {
    let opening = Vec::from_iter(clause.split_whitespace().filter(|word| words(word).next().is_some()).take(2));
    after_any(&spaced(&opening.join(" ")), "if|once|when|neu|khi|nothing|no table").is_some()
}

/// The deeds that `text` presents as done.
pub fn claimed(text: &str) -> Vec<Deed> {
    let text = lower(text);
    // The colon of a time ends no clause.
    let text = TIME.replace_all(&text, "${1}h$2");
    let mut clauses = Vec::new();
    for sentence in text.split_inclusive(['.', '!', '?', '\n']) {
        // In "It is booked, anything else?" only the end asks.
        let stated =
            if sentence.ends_with('?') { sentence.rsplit_once(',').map_or("", |(stated, _)| stated) } else { sentence };
        for clause in stated.split([';', ':', '—', '|']).flat_map(|part| part.split(" but ")) {
            clauses.push(clause);
            // A doubt in an opening phrase, as in "After checking, I booked it", need not reach the rest.
            if clause.contains(',') && !is_condition(clause) {
                clauses.extend(clause.split(','));
            }
        }
    }
    let has_word = |text: &str, list: &str| text.split(' ').any(|word| list.split(' ').any(|listed| listed == word));
    let mut deeds = Vec::new();
    for clause in clauses {
        // "No problem, it is booked" denies nothing.
        let clause = ["no problem", "no worries", "don't worry"].iter().fold(Cow::from(clause), |clause, filler| {
            if clause.contains(filler) { clause.replace(filler, "").into() } else { clause }
        });
        let clause = between_spaces(&clause);
        let is_claimed = |(deed, pattern): &&(Deed, Regex)| {
            pattern.find(&clause).is_some_and(|found| !has_word(&clause[..found.end()], DOUBTS))
                && !(*deed == Deed::Change && has_word(&clause, OWN_WORK))
        };
        deeds.extend(CLAIMS.iter().filter(is_claimed).map(|(deed, _)| *deed));
    }
    deeds
}

pub fn promises_a_reminder(text: &str) -> bool {
    static PROMISE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = " (?:ll|will) (?:[^ ]+ ){0,3}(?:remind you|reminded|reminder) | (?:ve|have|i) (?:[^ ]+ )?(?:set|scheduled|created|added) (?:[^ ]+ ){0,3}reminder \
            | reminder (?:[^ ]+ )*(?:is|was|been) (?:[^ ]+ )?(?:set|scheduled|created) |^ reminder (?:set|scheduled) | se nhac | da (?:dat|tao|len) (?:loi|lich) nhac ";
        Regex::new(pattern).expect("the pattern is fixed")
    });
    text.split_inclusive(['.', '!', '?', '\n'])
        .any(|sentence| !sentence.ends_with('?') && PROMISE.is_match(&spaced(sentence)))
}

/// Whether a user's message is about an action, so that "Done!" would claim one.
pub fn speaks_of_action(message: &str) -> bool {
    let stems = [" book", " reserv", " order", " buy ", " pay ", " table", " dat ", " mua "];
    deed_of(message) != Deed::Book || stems.iter().any(|stem| spaced(message).contains(stem))
}

pub fn names_a_booking(text: &str) -> bool {
    has_any(&spaced(text), THING) || has_any(&spaced(text), "dat ban|dat phong|dat cho")
}

/// What an action does, judging by its tool's name or by its request.
pub fn deed_of(action: &str) -> Deed {
    let action = spaced(action);
    let stems = [
        (Deed::Book, [" book ", " reserve ", " dat ban ", " dat phong "]),
        (Deed::Refund, [" refund", " reimburse", " hoan tien", " credit"]),
        (Deed::Cancel, [" cancel", " huy ", " delete", " remove"]),
        (Deed::Change, [" change", " update", " move ", " doi "]),
    ];
    // The first verb decides: "Book a room with free cancellation" books.
    let found = stems
        .into_iter()
        .filter_map(|(deed, stems)| Some((stems.iter().filter_map(|stem| action.find(stem)).min()?, deed)));
    found.min_by_key(|(place, _)| *place).map_or(Deed::Book, |(_, deed)| deed)
}

#[cfg(test)]
mod tests {
    use super::{Deed::*, *};

    #[test]
    fn claims_are_found_however_they_are_put() {
        for (text, deed) in [
            ("I have successfully booked a table for 4.", Book),
            ("Your table is booked!", Book),
            ("Booked: B-17", Book),
            ("No problem, I've reserved it for you.", Book),
            ("Your reservation at Quán Ngon 123 on Saturday has been made.", Book),
            ("I made a reservation for two.", Book),
            ("**Booking confirmed**", Book),
            ("Your table for 4 is ready.", Book),
            ("Mình đã đặt bàn cho bạn rồi nhé.", Book),
            ("Đặt bàn thành công!", Book),
            ("I moved your booking to 20:00.", Change),
            ("I could not book, but the old one was cancelled.", Cancel),
            ("Bàn của bạn đã được huỷ.", Cancel),
            ("Your refund of 20 has been processed.", Refund),
            ("Your booking for Saturday at 19:00 has been made.", Book),
            ("Đặt bàn lúc 19:00 thành công!", Book),
            ("I've booked your table, anything else?", Book),
            ("After checking availability, I booked your table.", Book),
            ("Sau khi kiểm tra, mình đã đặt bàn.", Book),
            ("Mình đặt bàn cho bạn rồi nhé", Book),
            ("Done, table for 4.", Unnamed),
            ("Confirmed!", Unnamed),
            ("You're all set.", Unnamed),
            ("See you on Saturday!", Unnamed),
        ] {
            assert!(claimed(text).contains(&deed), "{text}");
        }
    }

    #[test]
    fn denials_offers_and_questions_claim_nothing() {
        for text in [
            "Nothing was booked, changed, cancelled or refunded in this reply.",
            "The table hasn't been booked yet.",
            "We are fully booked on Saturday.",
            "Tables can be reserved up to 21:00.",
            "Once it is booked, I will tell you.",
            "If you say yes, the table is booked.",
            "Have you booked a hotel?",
            "Shall I book a table?",
            "I have updated your itinerary.",
            "XSEA đã đạt 43,2.",
            "Bàn chưa được đặt.",
        ] {
            assert_eq!(claimed(text), [], "{text}");
        }
    }
}
