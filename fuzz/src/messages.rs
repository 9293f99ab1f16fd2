//! What a user types.

use std::sync::Arc;

use futures::executor::block_on;
use jiff::{
    civil::{Date, Time},
    tz::TimeZone,
};
use serde_json::json;

use crate::{
    adapters::offline::OfflinePlanner,
    domain::{
        self,
        catalog::{Catalog, Target, ToolSpec},
        claims::Deed,
        consent::{self, is_plain_no, is_plain_yes},
        language::Language,
        model::{ModelRequest, Purpose, Situation},
        phrasebook::Phrasebook,
    },
    now,
    ports::{Llm, discard_text},
};

/// Whatever the cards would do, a question mark, a count, a doubt or an unknown word spoils a yes.
pub fn typed_yes(text: &str) {
    let book = Phrasebook::built_in();
    let all: [&[Deed]; 5] = [&[], &[Deed::Book], &[Deed::Cancel], &[Deed::Refund], &[Deed::Change, Deed::Cancel]];
    for cards in all {
        let is_yes = |text: &str| consent::read(book, text, cards).is_yes();
        if is_yes(text) {
            assert!(!text.contains(['?', '？']) && !is_plain_no(book, text));
            assert!(["?", " 7", " zqx"].into_iter().all(|more| !is_yes(&format!("{text}{more}"))));
        }
    }
    if is_plain_yes(text) {
        for doubt in ["no", "not", "but", "don't", "không", "đừng", "dung", "chưa"] {
            assert!(!is_plain_yes(&format!("{doubt} {text}")) && !is_plain_yes(&format!("{text} {doubt}")));
        }
    }
}

/// Cutting a message into clauses or requests loses no figure, and moves none.
pub fn clauses(text: &str) {
    let figures = |text: &str| text.chars().filter(char::is_ascii_digit).collect::<String>();
    assert_eq!(figures(&domain::clauses::clauses(text).collect::<String>()), figures(text));

    let requests = domain::clauses::requests(text);
    assert!(requests.is_empty() || figures(&requests.concat()) == figures(text));
}

/// The planner proposes a booking only with a real day, a real time and a count.
pub fn offline_planner(text: &str) {
    let situation = Situation {
        catalog: Arc::new(Catalog { tools: vec![Arc::new(booking_tool())], ..Catalog::default() }),
        now: now().to_zoned_datetime(TimeZone::UTC),
        language: Language::English,
        recalled: vec!["I am allergic to nuts.".to_owned()],
        pinned: Vec::new(),
        had_cards: false,
        is_only_consent: false,
        user: "me".parse().unwrap(),
    };
    let request = ModelRequest::single(Purpose::Converse(situation), "", text.to_owned());
    let step = block_on(OfflinePlanner.complete(&request, discard_text(), Arc::new(drop))).unwrap().step;
    for call in step.content.calls() {
        let arguments = call.arguments.as_ref().unwrap();
        assert!(call.name == "create_booking" && arguments["party_size"].is_u64(), "{call:?}");
        arguments["date"].as_str().unwrap().parse::<Date>().unwrap();
        arguments["time"].as_str().unwrap().parse::<Time>().unwrap();
    }
}

fn booking_tool() -> ToolSpec {
    let text = json!({ "type": "string" });
    let parameters = json!({
        "properties": { "customer": text, "date": text, "time": text, "party_size": { "type": "integer" }, "notes": text },
        "required": ["customer", "date", "time", "party_size"],
    });
    let target = Target::Tool {
        server: "restaurant".to_owned(),
        tool: "create_booking".to_owned(),
        gated: true,
        read_only: false,
        hidden: None,
        check: Arc::new(|_| Ok(())),
    };
    let tool = ToolSpec::new("create_booking", "Books a table.", parameters, target);
    ToolSpec { keywords: "book, đặt bàn".to_owned(), ..tool }
}
