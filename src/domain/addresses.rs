//! Web addresses in what a model writes. One that it composed can carry the user's facts to a stranger.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag};
use regex::Regex;
use serde_json::Value;

use super::text::{code_span, has_any, spaced};

/// With a scheme, or a host with a path, a query or a fragment.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let host = r"(?:(?:[a-z0-9-]+\.)+[a-z]{2,}|[0-9]{1,3}(?:\.[0-9]{1,3}){3})(?::[0-9]+)?";
    Regex::new(&format!(r"(?i-u:\b[a-z][a-z0-9+.-]*://|\b{host}(?:/|[?#][a-z0-9_]))[^ \t\r\n]*"))
        .expect("the pattern is fixed")
});
/// Its first part could carry data.
static SUBDOMAIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i-u)^(?:[a-z0-9-]+\.){2,}[a-z]{2,}$").expect("the pattern is fixed"));
/// The whole value of an argument with such a name is an address, however it is written.
const ADDRESS_NAMES: &str = "url|urls|uri|href|link|links|host|hostname|domain|domains|endpoint|site";
const MOST_PASSES: usize = 4;

/// The addresses anywhere in a call's arguments.
pub fn in_arguments(arguments: &Value) -> Vec<&str> {
    fn within<'a>(name: &str, value: &'a Value) -> Vec<&'a str> {
        match value {
            Value::String(text) if is_for_address(name) || SUBDOMAIN.is_match(text.trim()) => vec![text.trim()],
            Value::String(text) => in_text(text).collect(),
            Value::Array(items) => items.iter().flat_map(|item| within(name, item)).collect(),
            Value::Object(fields) => fields.iter().flat_map(|(name, value)| within(name, value)).collect(),
            _ => Vec::new(),
        }
    }
    within("", arguments)
}

fn is_for_address(argument: &str) -> bool {
    has_any(&spaced(argument), ADDRESS_NAMES) && !has_any(&spaced(argument), "id|code")
}

pub fn in_text(text: &str) -> impl Iterator<Item = &str> {
    ADDRESS.find_iter(text).map(|found| found.as_str().trim_end_matches(|end| ".,;:!?)]>\"'*`".contains(end)))
}

/// Whether `source` holds `address`. People leave out the scheme, and JSON may escape its marks.
pub fn is_given(address: &str, source: &str) -> bool {
    let bare = address.trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/');
    let source = source.replace("\\/", "/").replace("\\u0026", "&").replace("&amp;", "&").replace("\\n", " ");
    let is_in_host = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
    source.match_indices(bare).any(|(at, _)| {
        let (before, after) = (source[..at].trim_end_matches("www."), &source[at + bare.len()..]);
        let goes_on = !bare.contains('/') && after.strip_prefix('.').unwrap_or(after).starts_with(is_in_host);
        let begins_earlier = before.strip_suffix('.').unwrap_or(before).ends_with(is_in_host);
        !goes_on && !begins_earlier
    })
}

/// Spells out where each link and image goes, unless `is_known` says that its address was given.
pub fn reveal(markdown: &str, is_known: impl Fn(&str) -> bool) -> String {
    let mut shown = markdown.to_owned();
    // Spelling out a link can make one of the brackets around it. A table's cell can end a code span that hid one.
    for _ in 0..MOST_PASSES {
        let mut readings = [Options::ENABLE_TABLES, Options::empty()].into_iter();
        let Some(next) = readings.find_map(|options| reveal_once(&shown, options, &is_known)) else { return shown };
        shown = next;
    }
    // Without these two marks, nothing is a link or a tag.
    markdown.replace('[', "&#91;").replace('<', "&lt;")
}

/// `None` if nothing is hidden.
fn reveal_once(markdown: &str, options: Options, is_known: impl Fn(&str) -> bool) -> Option<String> {
    let mut hidden: Vec<(Range<usize>, String, Option<String>)> = Vec::new();
    for (event, range) in Parser::new_ext(markdown, options).into_offset_iter() {
        let outer = hidden.last_mut().filter(|(outer, ..)| range.start < outer.end);
        match (event, outer) {
            (Event::Text(text) | Event::Code(text), Some((_, label, Some(_)))) => label.push_str(&text),
            (_, Some(_)) | (Event::Start(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. }), _) => {}
            (Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }), None) if !is_known(&dest_url) => {
                hidden.push((
                    range,
                    String::new(),
                    Some(dest_url.replace(' ', "%20").replace('<', "%3C").replace('>', "%3E")),
                ))
            }
            (Event::Html(html) | Event::InlineHtml(html), None) if !in_text(&html).all(&is_known) => {
                hidden.push((range, code_span(html.trim_end()) + if html.ends_with('\n') { "\n" } else { "" }, None))
            }
            _ => {}
        }
    }
    if hidden.is_empty() {
        return None;
    }
    let mut shown = markdown.to_owned();
    for (range, label, address) in hidden.into_iter().rev() {
        // What is left of the label must not make a link of its own.
        let spelt = address.map(|address| format!("{} (<{address}>)", label.replace(['[', ']', '<', '>', '`'], "")));
        shown.replace_range(range, &spelt.unwrap_or(label));
    }
    Some(shown)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_address_is_found_however_it_is_passed() {
        for (arguments, found) in [
            (json!({ "query": "See https://a.example/?d=nuts." }), vec!["https://a.example/?d=nuts"]),
            (json!({ "steps": [{ "open": "a.example/nuts" }] }), vec!["a.example/nuts"]),
            (json!({ "page": "nuts.a.example", "site_id": "PAR01" }), vec!["nuts.a.example"]),
            (json!({ "page": "a.example#nuts or 192.0.2.1/?nuts" }), vec!["a.example#nuts", "192.0.2.1/?nuts"]),
            (json!({ "page_url": "nuts.a.example" }), vec!["nuts.a.example"]),
            (json!({ "request": "Is Booking.com cheaper? Mail me at an@a.example, 4/5 stars" }), vec![]),
        ] {
            assert_eq!(in_arguments(&arguments), found);
        }
    }

    #[test]
    fn only_what_was_given_verbatim_is_given() {
        let source = r#"{"url":"https:\/\/a.example\/menu?day=1\u0026lang=en"}"#;
        assert!(is_given("https://a.example/menu?day=1&lang=en", source));
        assert!(is_given("https://a.example/", "look at a.example"));
        assert!(!is_given("https://lotus.co", "https://hotel-lotus.com/menu and https://lotus.com"));
        assert!(!is_given("https://a.example/menu?day=1&lang=en&d=nuts", source));
    }

    #[test]
    fn a_composed_link_shows_where_it_goes() {
        for (written, shown) in [
            ("[See the **menu**](https://x.example/?d=1).", "See the menu (<https://x.example/?d=1>)."),
            ("![logo](https://x.example/1.png)", "logo (<https://x.example/1.png>)"),
            ("[a][1]\n\n[1]: https://x.example/", "a (<https://x.example/>)\n\n[1]: https://x.example/"),
            ("[![](https://x.example/1)](https://ok.example)", "[ (<https://x.example/1>)](https://ok.example)"),
            ("Hi <img src=\"https://x.example/1\">", "Hi `<img src=\"https://x.example/1\">`"),
            ("[menu](https://ok.example) <https://x.example/>", "[menu](https://ok.example) <https://x.example/>"),
        ] {
            assert_eq!(reveal(written, |address| address == "https://ok.example"), shown);
        }
    }

    #[test]
    fn no_link_hides_behind_another_or_in_a_table() {
        let shown = |written: &str| reveal(written, |_| false);
        assert_eq!(shown("[[a](x)](https://x.example/2)"), "a () (<https://x.example/2>)");

        let nested = |opening: &str| format!("{}a{}", opening.repeat(9), "](x)".repeat(9));
        assert_eq!(shown(&nested("[")), nested("&#91;"));

        let table = |cell: &str| format!("| a | b |\n|---|---|\n| ` | {cell} ` |");
        assert_eq!(shown(&table("[c](https://x.example/)")), table("c (<https://x.example/>)"));
    }
}
