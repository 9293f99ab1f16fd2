//! Finds the few texts among many that are worth ranking, so that a search need not read them all.

use std::collections::{BTreeMap, HashMap};

use unicode_normalization::UnicodeNormalization;

use super::rank::{Indexed, RELATED, asked_terms, is_alike, pieces, rank_with, rarity};
use crate::domain::text::is_unspaced;

const MOST_CANDIDATES: usize = 200;
const NEAREST_IN_MEANING: usize = 50;
/// Of the terms that only begin like one of the query's.
const MOST_ALIKE: usize = 64;

#[derive(Default)]
pub struct Index {
    /// For each term, a text's place once for each time that it holds it.
    places: BTreeMap<Box<str>, Box<[u32]>>,
    count: usize,
}

impl Index {
    /// Each text is given as its terms, separated by single spaces.
    pub fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Self {
        let (mut places, mut count) = (HashMap::<Box<str>, Vec<u32>>::new(), 0);
        for (text, place) in texts.zip(0..) {
            let mut add = |term: &str| match places.get_mut(term) {
                Some(holders) => holders.push(place),
                None => drop(places.insert(term.into(), vec![place])),
            };
            for term in text.split_ascii_whitespace() {
                if term.is_ascii() || !term.contains(is_unspaced) {
                    add(term);
                } else {
                    let letters = term.nfc().map(|letter| letter.nfd().collect());
                    letters.chain(pieces(term.to_owned())).for_each(|piece: String| add(&piece));
                }
            }
            count += 1;
        }
        Self { places: places.into_iter().map(|(term, holders)| (term, holders.into())).collect(), count }
    }

    /// Places with their scores, best first. `cosines` is empty, or has one for each text.
    pub fn search<'a>(
        &self,
        query: &str,
        terms_of: impl Fn(usize) -> &'a str,
        cosines: &[Option<f32>],
        limit: usize,
    ) -> Vec<(usize, f32)> {
        let (mut scores, mut rarities) = (vec![0.0_f32; self.count], HashMap::new());
        for wanted in asked_terms(query) {
            if rarities.contains_key(&wanted) {
                continue;
            }
            let start = wanted.get(..4).unwrap_or(&wanted);
            let begin_alike = self.places.range(Box::from(start)..).take_while(|(term, _)| term.starts_with(start));
            let alike = begin_alike.filter(|(term, _)| ***term != *wanted && is_alike(&wanted, term)).take(MOST_ALIKE);
            let (exact, mut others) = (self.places.get(&*wanted).map_or(&[][..], |holders| holders), Vec::new());
            alike.for_each(|(_, holders)| others.extend_from_slice(holders));
            others.sort_unstable();
            let [own, of_others] = [exact, &others].map(|holders| holders.chunk_by(u32::eq).count());
            let both = [own, (own + of_others).min(self.count)].map(|holding| rarity(holding, self.count));
            for (holders, weight) in [(exact, both[0]), (&others, RELATED * both[1])] {
                for run in holders.chunk_by(u32::eq) {
                    scores[run[0] as usize] += weight * run.len() as f32 / (run.len() as f32 + 1.0);
                }
            }
            rarities.insert(wanted, both);
        }
        let mut candidates =
            best(scores.into_iter().map(|score| Some(score).filter(|score| *score > 0.0)), MOST_CANDIDATES);
        candidates.extend(best(cosines.iter().copied(), NEAREST_IN_MEANING));
        // Of two that score alike, the ranking takes the later, and here the earlier is meant.
        candidates.sort_unstable_by(|one, other| other.cmp(one));
        candidates.dedup();
        let indexed =
            |place: &usize| Indexed { terms: terms_of(*place), cosine: cosines.get(*place).copied().flatten() };
        let ranked = rank_with(query, &candidates.iter().map(indexed).collect::<Vec<_>>(), Some(&rarities), limit);
        ranked.into_iter().map(|(place, score)| (candidates[place], score)).collect()
    }
}

fn best(scores: impl Iterator<Item = Option<f32>>, count: usize) -> Vec<usize> {
    let mut scored: Vec<_> = scores.enumerate().filter_map(|(place, score)| Some((place, score?))).collect();
    if scored.len() > count {
        scored.select_nth_unstable_by(count, |one, other| other.1.total_cmp(&one.1).then(one.0.cmp(&other.0)));
    }
    scored.into_iter().take(count).map(|(place, _)| place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::memory::terms::terms;

    #[test]
    fn the_rare_word_decides_in_any_script_and_meaning_finds_what_shares_none() {
        let own = [
            "Dogs are welcome in the garden.",
            "Bãi đỗ xe ở tầng hầm.",
            "可以带宠物入住",
            "The allergy policy",
            "Voucher ZX1234",
        ];
        let filler = (0..1_000).map(|number| format!("The policy of the garden, voucher ZX1{number:03}."));
        let stored: Vec<_> = filler.chain(own.map(String::from)).map(|text| terms(&text).join(" ")).collect();
        let index = Index::new(stored.iter().map(String::as_str));
        let first =
            |query, cosines: &[_]| index.search(query, |place| &stored[place], cosines, 5).first().map(|found| found.0);
        for (query, place) in [
            ("garden policy on dogs", 1_000),
            ("do xe", 1_001),
            ("宠物", 1_002),
            ("带", 1_002),
            ("allergic", 1_003),
            ("ZX1999", 999),
        ] {
            assert_eq!(first(query, &[]), Some(place), "{query}");
        }
        let cosines: Vec<_> = (0..stored.len()).map(|place| Some(if place == 1_000 { 0.8 } else { 0.1 })).collect();
        assert_eq!((first("puppy", &[]), first("puppy", &cosines)), (None, Some(1_000)));
    }
}
