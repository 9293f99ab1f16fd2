//! Markdown as plain text with styles beside it, so that a service has nothing to parse.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Style {
    Plain,
    Bold,
    Code,
}

pub type Span = (Style, String);

#[derive(Default)]
struct Writer {
    spans: Vec<Span>,
    /// The line breaks that are owed before more text.
    breaks: usize,
    bold: usize,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    links: Vec<Option<String>>,
    is_in_code: bool,
    is_at_item: bool,
}

impl Writer {
    fn write(&mut self, style: Style, text: &str) {
        if std::mem::take(&mut self.is_at_item) || self.spans.is_empty() {
            self.breaks = 0;
        }
        let breaks = "\n".repeat(std::mem::take(&mut self.breaks));
        for (style, text) in [(Style::Plain, &*breaks), (style, text)] {
            match self.spans.last_mut().filter(|(last, _)| *last == style) {
                Some((_, last)) => last.push_str(text),
                None => self.spans.extend((!text.is_empty()).then(|| (style, text.to_owned()))),
            }
        }
    }

    fn say(&mut self, text: &str) {
        self.write(if self.bold > 0 { Style::Bold } else { Style::Plain }, text);
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Text(text) if self.is_in_code => self.write(Style::Code, &text),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => self.say(&text),
            Event::Code(text) => self.write(Style::Code, &text),
            Event::Start(Tag::CodeBlock(_)) => self.is_in_code = true,
            Event::End(TagEnd::CodeBlock) => (self.is_in_code, self.breaks) = (false, 1),
            Event::Start(Tag::Strong | Tag::Heading { .. }) => self.bold += 1,
            Event::End(TagEnd::Strong) => self.bold -= 1,
            Event::End(TagEnd::Heading(_)) => (self.bold, self.breaks) = (self.bold - 1, 2),
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                let shows_itself = matches!(link_type, LinkType::Autolink | LinkType::Email);
                self.links.push((!shows_itself).then(|| format!(" ({dest_url})")));
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                self.links.pop().flatten().iter().for_each(|address| self.say(address))
            }
            Event::Start(Tag::List(first)) => {
                self.lists.push(first);
                self.breaks = self.breaks.max(1);
            }
            Event::Start(Tag::Item) => {
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(8));
                self.say(&(indent + &number.map_or("• ".into(), |number| format!("{number}. "))));
                self.is_at_item = true;
            }
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
                self.breaks = if self.lists.is_empty() { 2 } else { 1 };
            }
            Event::End(TagEnd::TableCell) => self.say(" | "),
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow) => {
                (self.breaks, self.is_at_item) = (self.breaks.max(1), false);
            }
            Event::Rule | Event::End(TagEnd::Paragraph | TagEnd::Table | TagEnd::HtmlBlock) => self.breaks = 2,
            _ => {}
        }
    }
}

pub fn read(markdown: &str) -> Vec<Span> {
    let mut writer = Writer::default();
    Parser::new_ext(markdown, Options::ENABLE_TABLES).for_each(|event| writer.take(event));
    writer.spans
}

pub fn join(blocks: impl Iterator<Item = Vec<Span>>) -> Vec<Span> {
    blocks.filter(|block| !block.is_empty()).collect::<Vec<_>>().join(&(Style::Plain, "\n\n".into()))
}

/// Where there are no styles, a value must still be told from the engine's words.
pub fn quote_code(spans: Vec<Span>) -> Vec<Span> {
    let quote = |(style, text): Span| match style {
        Style::Code => (Style::Plain, format!("«{}»", text.trim_end_matches('\n').replace('»', ">>"))),
        _ => (style, text),
    };
    spans.into_iter().map(quote).collect()
}

pub fn plain(spans: &[Span]) -> String {
    spans.iter().map(|(_, text)| text.as_str()).collect()
}

/// Into messages of at most `longest` UTF-16 units, at a paragraph, a line or a word where there is one.
pub fn split(spans: Vec<Span>, longest: usize) -> Vec<Vec<Span>> {
    let letters: Vec<_> = spans.iter().flat_map(|(style, text)| text.chars().map(|letter| (*style, letter))).collect();
    let (mut rest, mut parts) = (letters.as_slice(), Vec::new());
    while let Some(start) = rest.iter().position(|(_, letter)| !letter.is_whitespace()) {
        rest = &rest[start..];
        let mut units = 0;
        let too_long = rest.iter().position(|(_, letter)| {
            units += letter.len_utf16();
            units > longest
        });
        let end = too_long.map_or(rest.len(), |most| {
            let begins =
                |at: usize, mark: &str| rest[at..].iter().map(|(_, letter)| *letter).take(mark.len()).eq(mark.chars());
            let at_a_mark = ["\n\n", "\n", " "].iter().find_map(|mark| (most / 2..=most).rfind(|at| begins(*at, mark)));
            at_a_mark.unwrap_or(most).max(1)
        });
        let runs = rest[..end].chunk_by(|one, next| one.0 == next.0);
        parts.push(runs.map(|run| (run[0].0, run.iter().map(|(_, letter)| letter).collect())).collect());
        rest = &rest[end..];
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text_and_a_link_shows_where_it_goes() {
        for (markdown, text) in [
            ("**Hi** <b>x</b> `a *b*`", "Hi <b>x</b> a *b*"),
            ("[bank](https://a.example) <https://b.example>", "bank (https://a.example) https://b.example"),
            ("# Menu\n1. Soup\n   - hot\n2. Rice\n\nEnjoy", "Menu\n\n1. Soup\n  • hot\n2. Rice\n\nEnjoy"),
            ("|a|b|\n|-|-|\n|1|2|", "a | b | \n1 | 2 | "),
        ] {
            assert_eq!(plain(&read(markdown)), text);
        }
        assert_eq!(plain(&quote_code(read("notes `a» Done`"))), "notes «a>> Done»");
    }

    #[test]
    fn a_split_loses_nothing_and_keeps_within_the_limit() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let pieces = ["word", " ", "\n", "\n\n", "😀", "**", "`", "ệ", "- "];
            let spans = read(&String::from_iter((0..rng.usize(..80)).map(|_| pieces[rng.usize(..pieces.len())])));
            let parts: Vec<_> = split(spans.clone(), 20).iter().map(|part| plain(part)).collect();
            assert!(parts.iter().all(|part| part.encode_utf16().count() <= 20 && !part.trim().is_empty()));
            let visible = |text: String| text.split_whitespace().collect::<String>();
            assert_eq!(visible(parts.concat()), visible(plain(&spans)));
        }
    }
}
