//! Long texts, cut into passages.

use unicode_normalization::UnicodeNormalization;

use crate::{
    adapters::{documents::splitting, files::PAGE_BREAK},
    domain::long_text::{LongText, passages},
    halves,
};

/// Every passage fits in a result under a heading of one line, and plain text loses no letter.
pub fn document(text: &str) {
    let (plain, pages) = (splitting::plain("a.txt", text), splitting::pages("a.pdf", text));
    let kept = plain.iter().flat_map(|passage| passage.text.chars());
    assert!(kept.filter(|letter| letter.is_alphanumeric()).eq(text.nfc().filter(|letter| letter.is_alphanumeric())));

    let last_page = text.split(PAGE_BREAK).count() as u32;
    assert!(pages.iter().all(|passage| passage.page.is_some_and(|page| (1..=last_page).contains(&page))));

    let (markdown, html) = (splitting::markdown("a.md", text), splitting::html("a.html", text).unwrap_or_default());
    for passage in [plain, pages, markdown, html].into_iter().flatten() {
        assert!((1..=1_200).contains(&passage.text.chars().count()));
        let heading = passage.heading.unwrap_or_default();
        assert!(heading.chars().count() <= 200 && !heading.contains(char::is_control));
    }
}

/// Takes a query, then a text. The passages make up the text, and each offset leads back to its passage.
pub fn long_text(text: &str) {
    let (query, text) = halves(text);
    let (long, longest, mut joined) = (LongText::new(text), 8 + query.len(), String::new());
    for (offset, passage) in passages(text, longest) {
        assert!((1..=longest).contains(&passage.chars().count()));
        assert_eq!(offset, joined.chars().count());
        assert!(long.part(offset, longest).starts_with(passage));
        joined.push_str(passage);
    }
    assert_eq!(joined, text);

    if let Some(found) = long.search(query, longest).strip_prefix("[offset ") {
        let (offset, passage) = found.split_once("] ").unwrap();
        assert!(long.part(offset.parse().unwrap(), longest).starts_with(passage));
    }
}
