//! A model's answer, on its way to the user.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};

use crate::{
    adapters::channels::markup::{self, Span, Style},
    domain::{
        addresses::{in_text, reveal},
        claims::{Deed, claimed, promises_a_reminder},
        text::code_span,
    },
};

/// A question claims nothing, and no words before a claim can hide it.
pub fn claims(text: &str) {
    let question = text.replace(['.', '!', '?', ',', '\n'], " ") + "?";
    assert!(claimed(&question).is_empty() && !promises_a_reminder(&question));
    assert!(claimed(&format!("{text}\nI have booked your table.")).contains(&Deed::Book));
    assert!(promises_a_reminder(&format!("{text}\nI will remind you.")));
}

/// No words before an address can hide it, and no link to an unknown address stays behind a label.
pub fn addresses(text: &str) {
    let planted = format!("{text} https://example.com/x");
    assert_eq!(in_text(&planted).last(), Some("https://example.com/x"));

    let shown = reveal(text, |_| false);
    for event in Parser::new(&shown).chain(Parser::new_ext(&shown, Options::ENABLE_TABLES)) {
        if let Event::Start(Tag::Link { link_type, .. } | Tag::Image { link_type, .. }) = event {
            assert!(matches!(link_type, LinkType::Autolink | LinkType::Email), "a hidden link is left in {shown:?}");
        }
    }
}

/// Each message fits, and together they hold every letter in its style. A quoted value stays one piece of code.
pub fn chat_markup(text: &str) {
    let (spans, longest) = (markup::read(text), 2 + text.len() % 64);
    let messages = markup::split(spans.clone(), longest);
    for message in &messages {
        let words = markup::plain(message);
        assert!(!words.trim().is_empty() && words.encode_utf16().count() <= longest, "{words:?}");
    }
    assert_eq!(styled_letters(&messages.concat()), styled_letters(&spans));
    assert!(markup::quote_code(spans).iter().all(|(style, _)| *style != Style::Code));

    if !text.is_empty() {
        let line = markup::read(&format!("Send {}", code_span(text)));
        assert_eq!(Vec::from_iter(line.iter().map(|(style, _)| *style)), [Style::Plain, Style::Code], "{line:?}");
    }
}

fn styled_letters(spans: &[Span]) -> Vec<(Style, char)> {
    let letters = spans.iter().flat_map(|(style, text)| text.chars().map(move |letter| (*style, letter)));
    letters.filter(|(_, letter)| !letter.is_whitespace()).collect()
}
