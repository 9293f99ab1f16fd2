//! A document as passages, each with its heading or its page.

use std::sync::LazyLock;

use htmd::{Element, element_handler::Handlers};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use regex::Regex;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::{
    adapters::files::PAGE_BREAK,
    domain::{long_text::passages, memory::terms::terms, text::one_line},
};

/// In characters. Five fit in one result.
const LONGEST_PASSAGE: usize = 1_200;
const UNREAD_TAGS: [&str; 8] = ["head", "script", "style", "noscript", "template", "nav", "svg", "img"];

/// It is stored as JSON. A change here, or in `terms`, needs a new `VERSION` in the library.
#[derive(Clone, Serialize, Deserialize)]
pub struct Passage {
    pub heading: Option<String>,
    pub page: Option<u32>,
    pub text: String,
    pub terms: String,
}

/// `above` is the headings that it stands under. They and the file's name find it too.
fn section(file: &str, above: &[&str], page: Option<u32>, text: &str) -> Vec<Passage> {
    let heading = above
        .last()
        .map(|heading| one_line(&heading.nfc().collect::<String>(), 200))
        .filter(|heading| !heading.is_empty());
    let name = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
    let context = terms(&format!("{name} {} {}", above.join(" "), heading.as_deref().unwrap_or_default())).join(" ");
    let text: String = text.replace('\u{a0}', " ").nfc().collect();
    let pieces = passages(text.trim(), LONGEST_PASSAGE)
        .map(|(_, piece)| piece.trim())
        .filter(|piece| piece.contains(char::is_alphanumeric));
    let passage = |text: &str| Passage {
        heading: heading.clone(),
        page,
        text: text.into(),
        terms: format!("{context} {}", terms(text).join(" ")),
    };
    pieces.map(passage).collect()
}

pub fn plain(file: &str, text: &str) -> Vec<Passage> {
    section(file, &[], None, text)
}

pub fn pages(file: &str, text: &str) -> Vec<Passage> {
    text.split(PAGE_BREAK).zip(1..).flat_map(|(page, number)| section(file, &[], Some(number), page)).collect()
}

pub fn html(file: &str, text: &str) -> Result<Vec<Passage>, String> {
    // Left to itself, the converter loses the rows of a table that has no header.
    let table = |handlers: &dyn Handlers, element: &Element| {
        let inside = handlers.walk_children_content(element.node, element.context);
        Some(
            match element.tag {
                "td" | "th" => format!("{} | ", one_line(&inside, usize::MAX)),
                "tr" => format!("\n| {}\n", inside.trim()),
                _ => format!("\n\n{}\n\n", inside.trim()),
            }
            .into(),
        )
    };
    let converter = htmd::HtmlToMarkdown::builder().skip_tags(UNREAD_TAGS.into());
    let converted =
        converter.add_handler(vec!["table", "thead", "tbody", "tfoot", "tr", "td", "th"], table).build().convert(text);
    Ok(at_headings(file, &converted.map_err(|error| error.to_string())?, without_escapes))
}

pub fn markdown(file: &str, text: &str) -> Vec<Passage> {
    at_headings(file, text, str::to_owned)
}

/// The converter's backslashes are not the page's words. It puts none in code.
fn without_escapes(converted: &str) -> String {
    static CODE_OR_ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\\([[:punct:]])|(```.*?```|`[^`]*`)").expect("a test uses it"));
    CODE_OR_ESCAPE.replace_all(converted, "$1$2").into()
}

fn at_headings(file: &str, text: &str, as_written: fn(&str) -> String) -> Vec<Passage> {
    let (mut all, mut above, mut start, mut is_in_heading) = (Vec::new(), Vec::<(_, String)>::new(), 0, false);
    let mut close = |above: &[(HeadingLevel, String)], body: &str, next: HeadingLevel| {
        // A heading with nothing under it may be the whole rule.
        let alone = above.last().filter(|(level, _)| body.trim().is_empty() && *level >= next);
        let body = alone.map_or_else(|| as_written(body), |(_, title)| title.clone());
        all.extend(section(file, &above.iter().map(|(_, title)| title.as_str()).collect::<Vec<_>>(), None, &body));
    };
    for (event, range) in
        Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS | Options::ENABLE_TABLES).into_offset_iter()
    {
        match event {
            Event::Start(Tag::MetadataBlock(_)) if range.start == 0 => start = range.end,
            Event::Start(Tag::Heading { level, .. }) => {
                close(&above, text.get(start..range.start).unwrap_or_default(), level);
                above.retain(|(higher, _)| *higher < level);
                above.push((level, String::new()));
                (start, is_in_heading) = (range.end, true);
            }
            Event::End(TagEnd::Heading(_)) => is_in_heading = false,
            Event::Text(words) | Event::Code(words) if is_in_heading => {
                above.last_mut().into_iter().for_each(|(_, title)| title.push_str(&words))
            }
            _ => {}
        }
    }
    close(&above, &text[start..], HeadingLevel::H1);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(passages: Vec<Passage>) -> Vec<String> {
        passages
            .iter()
            .map(|passage| format!("{}: {}", passage.heading.as_deref().unwrap_or("-"), passage.text))
            .collect()
    }

    #[test]
    fn markdown_and_html_are_cut_at_their_headings() {
        let written =
            "---\ntitle: x\n---\nWelcome.\n\n# Stay\n## *Pets*\nDogs are fine.\n\nParking\n-------\n```\n# B2\n```\n";
        assert_eq!(
            shown(markdown("a.md", written)),
            ["-: Welcome.", "Pets: Dogs are fine.", "Parking: ```\n# B2\n```"]
        );
        assert!(markdown("hotel/rules.md", written)[1].terms.starts_with("hotel rule stay pet pet dog"));
        let page = "<title>x</title><nav>Home</nav><h2>Pets &amp; kids</h2><script>a()</script><p>Dogs&nbsp;are fine.";
        assert_eq!(shown(html("a.html", page).unwrap()), ["Pets & kids: Dogs are fine."]);
    }
}
