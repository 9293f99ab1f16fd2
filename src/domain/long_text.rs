//! A text that is too long to read at once: its first part, the next, and the passages that match a query.

use std::sync::Arc;

use super::{
    memory::{
        rank::{Indexed, rank},
        terms::terms,
    },
    text::{clip, fold},
    thread::sha256_hex,
};

pub const READ_RESULT: &str = "read_result";
/// In characters.
const PASSAGE: usize = 600;
/// Only so many passages are ranked, those with the most words of the query.
const MOST_CANDIDATES: usize = 500;
/// Words that begin alike may be forms of one.
const STEM_LETTERS: usize = 4;

#[derive(Debug, Clone, PartialEq)]
pub struct LongText {
    /// What the model calls it.
    pub id: String,
    pub text: Arc<str>,
}

impl LongText {
    pub fn new(text: &str) -> Self {
        Self { id: format!("r{}", &sha256_hex(text)[..6]), text: text.into() }
    }

    /// `length` characters from `offset`, and how to get the rest.
    pub fn part(&self, offset: usize, length: usize) -> String {
        let rest = &self.text[clip(&self.text, offset).len()..];
        let kept = clip(rest, length);
        match rest[kept.len()..].chars().count() {
            0 if kept.is_empty() => format!("(It ends at offset {}.)", self.text.chars().count()),
            0 => kept.to_owned(),
            missing => format!(
                "{kept}...[truncated {missing} chars] Call {READ_RESULT}: id {}, and a query or offset {}.",
                self.id,
                offset + length
            ),
        }
    }

    /// The best passages that fit in `length` characters, each with its offset.
    pub fn search(&self, query: &str, length: usize) -> String {
        let wanted: Vec<_> = terms(query)
            .iter()
            .map(|term| clip(term, if term.is_ascii() { STEM_LETTERS } else { 2 }).to_owned())
            .collect();
        let hits = |passage: &str| {
            let folded = fold(passage);
            wanted.iter().filter(|start| folded.contains(start.as_str())).count()
        };
        let scored =
            passages(&self.text, PASSAGE.min(length)).map(|(offset, passage)| (hits(passage), offset, passage));
        let mut candidates: Vec<_> = scored.filter(|(hits, ..)| *hits > 0).collect();
        candidates.sort_by_key(|(hits, ..)| std::cmp::Reverse(*hits));
        candidates.truncate(MOST_CANDIDATES);
        let stored: Vec<_> = candidates.iter().map(|(.., passage)| terms(passage).join(" ")).collect();
        let indexed: Vec<_> = stored.iter().map(|terms| Indexed { terms, cosine: None }).collect();
        let best = rank(query, &indexed, (length / (2 * PASSAGE)).max(1));
        let shown = best.into_iter().map(|(place, _)| {
            let (_, offset, _) = candidates[place];
            // What a heading announces may stand in the passage after it.
            let passage = clip(&self.text[clip(&self.text, offset).len()..], (2 * PASSAGE - 30).min(length));
            format!("[offset {offset}] {}", passage.trim_end())
        });
        let found = shown.collect::<Vec<_>>().join("\n\n");
        if found.is_empty() {
            "No passage has those words. Try others, or read on from an offset.".into()
        } else {
            found
        }
    }
}

/// Pieces of at most `longest` characters with their offsets, cut at a line or a word where there is one.
pub fn passages(text: &str, longest: usize) -> impl Iterator<Item = (usize, &str)> {
    let (mut rest, mut offset) = (text, 0);
    std::iter::from_fn(move || {
        let window = Some(clip(rest, longest)).filter(|window| !window.is_empty())?;
        let cut = |mark: &str| window.rfind(mark).map(|at| at + mark.len()).filter(|end| *end > window.len() / 2);
        let end = ["\n\n", "\n", ". ", " "].into_iter().find_map(cut).filter(|_| window.len() < rest.len());
        let (passage, start) = (&window[..end.unwrap_or(window.len())], offset);
        (rest, offset) = (&rest[passage.len()..], offset + passage.chars().count());
        Some((start, passage))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_and_passages_join_up_to_the_whole() {
        let long = LongText::new("ăâêôơư đi");
        assert!(long.part(0, 4).starts_with("ăâêô...[truncated 5 chars]") && long.part(0, 4).ends_with("offset 4."));
        assert_eq!([long.part(4, 5), long.part(99, 5)], ["ơư đi", "(It ends at offset 9.)"]);
        let text = "Phở bò. Bún chả\nand so on. ".repeat(50);
        assert_eq!(passages(&text, 40).map(|(_, passage)| passage).collect::<String>(), text);
    }

    #[test]
    fn a_search_finds_the_last_page_in_any_script() {
        let filler = "The policy on towels is on every page. ".repeat(2_000);
        for (ending, query) in
            [("Pets under 8 kg stay free.", "pet policy"), ("可以带宠物入住", "宠物"), ("Được mang chó.", "cho")]
        {
            let found = LongText::new(&format!("{filler}{ending}")).search(query, 8_000);
            assert!(found.split("\n\n").next().unwrap().contains(ending) && found.chars().count() <= 8_000, "{query}");
        }
    }
}
