//! Orders one user's facts by how well they answer a query: BM25 on terms, plus cosine where there are vectors.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
};

use indexmap::IndexSet;
use unicode_normalization::UnicodeNormalization;

use super::terms::terms;
use crate::domain::text::is_unspaced;

const SATURATION: f32 = 0.9;
const LENGTH_EFFECT: f32 = 0.4;
/// For a term that only begins like the query's, as "allergi" does for "allerg".
pub(super) const RELATED: f32 = 0.7;
/// Facts are stated in runs about one topic, so a fact borrows terms from those one and two places away.
const NEIGHBOURS: [f32; 2] = [0.5, 0.35];
/// For two query terms side by side. Most Vietnamese words are two syllables.
const PAIR: f32 = 0.3;
const MEANING: f32 = 0.25;
/// Below this cosine, a fact that shares no term with the query is unrelated.
const LEAST_COSINE: f32 = 0.3;
const MOST_QUERY_TERMS: usize = 64;

pub struct Indexed<'a> {
    /// Separated by single spaces.
    pub terms: &'a str,
    pub cosine: Option<f32>,
}

/// Places in `facts`, which are in the order they were stored, with their scores: best first, then newest.
pub fn rank(query: &str, facts: &[Indexed], limit: usize) -> Vec<(usize, f32)> {
    rank_with(query, facts, None, limit)
}

/// For each of a query's terms, its own rarity and that of all like it, in a collection that `facts` are picked from.
pub(super) type Rarities = HashMap<String, [f32; 2]>;

pub(super) fn rank_with(query: &str, facts: &[Indexed], picked: Option<&Rarities>, limit: usize) -> Vec<(usize, f32)> {
    let (asked, cosines) = (asked_terms(query), Vec::from_iter(facts.iter().map(|fact| fact.cosine)));
    let wanted = Wanted::new(&asked);
    order(wanted.scores(&scan(&wanted, facts), picked), &cosines, limit)
}

/// `cosines` is empty, or has one for each fact.
pub(super) fn order(keywords: Vec<f32>, cosines: &[Option<f32>], limit: usize) -> Vec<(usize, f32)> {
    let best = keywords.iter().copied().fold(f32::MIN_POSITIVE, larger);
    let (mean, deviation) = spread(&cosines.iter().copied().flatten().collect::<Vec<_>>());
    let mut ranked = Vec::<(usize, f32)>::new();
    for (place, keywords) in keywords.into_iter().enumerate().rev() {
        let cosine = cosines.get(place).copied().flatten();
        let score = keywords / best + MEANING * cosine.map_or(0.0, |cosine| ((cosine - mean) / deviation).max(0.0));
        let is_among_best = ranked.len() < limit || ranked.last().is_some_and(|(_, least)| score > *least);
        if is_among_best && (keywords > 0.0 || cosine.is_some_and(|cosine| cosine >= LEAST_COSINE)) {
            ranked.insert(ranked.partition_point(|(_, other)| *other >= score), (place, score));
            ranked.truncate(limit);
        }
    }
    ranked
}

/// No score is NaN, and `f32::max` pays for handling that.
fn larger(one: f32, other: f32) -> f32 {
    if one > other { one } else { other }
}

fn spread(values: &[f32]) -> (f32, f32) {
    let count = values.len().max(1) as f32;
    let mean = values.iter().sum::<f32>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / count;
    (mean, variance.sqrt().max(1e-6))
}

/// The facts that hold something, in order, each with how often.
#[derive(Clone, Default)]
pub(super) struct Postings(Vec<(u32, f32)>);

impl Postings {
    pub fn count(&mut self, place: u32) {
        match self.0.last_mut() {
            Some((last, count)) if *last == place => *count += 1.0,
            _ => self.0.push((place, 1.0)),
        }
    }

    pub fn joined(all: &[&Self]) -> Self {
        let mut postings: Vec<_> = all.iter().flat_map(|one| &one.0).copied().collect();
        postings.sort_by_key(|(place, _)| *place);
        let runs = postings.chunk_by(|one, next| one.0 == next.0);
        Self(runs.map(|run| (run[0].0, run.iter().map(|(_, count)| count).sum())).collect())
    }

    pub fn places(&self) -> impl ExactSizeIterator<Item = u32> {
        self.0.iter().map(|(place, _)| *place)
    }

    fn bm25<'a>(&'a self, dampings: &'a [f32], known: Option<f32>) -> impl Iterator<Item = (usize, f32)> + 'a {
        let rarity = known.unwrap_or_else(|| rarity(self.0.len(), dampings.len()));
        self.0.iter().map(move |&(place, count)| {
            (place as usize, rarity * count * (SATURATION + 1.0) / (count + dampings[place as usize]))
        })
    }
}

pub(super) fn rarity(holding: usize, all: usize) -> f32 {
    (1.0 + (all as f32 - holding as f32 + 0.5) / (holding as f32 + 0.5)).ln()
}

pub(super) fn asked_terms(query: &str) -> Vec<String> {
    terms(query).into_iter().flat_map(pieces).take(MOST_QUERY_TERMS).collect()
}

/// A query's terms and its pairs of adjacent terms, each once.
pub(super) struct Wanted<'a> {
    pub terms: Vec<&'a str>,
    pub pairs: Vec<(&'a str, &'a str)>,
}

/// Where the facts hold what is wanted.
pub(super) struct Matches<'a> {
    pub exact: Vec<Cow<'a, Postings>>,
    /// With the exact ones. `None` where there are no others.
    pub alike: Vec<Option<Postings>>,
    pub pairs: Vec<Postings>,
    /// Of each fact, in terms.
    pub lengths: Cow<'a, [u32]>,
}

impl<'a> Wanted<'a> {
    pub fn new(asked: &'a [String]) -> Self {
        let terms: BTreeSet<_> = asked.iter().map(String::as_str).collect();
        let pairs: IndexSet<_> = asked.windows(2).map(|pair| (&*pair[0], &*pair[1])).collect();
        Self { terms: terms.into_iter().collect(), pairs: pairs.into_iter().collect() }
    }

    pub fn scores(&self, matches: &Matches, picked: Option<&Rarities>) -> Vec<f32> {
        let count = matches.lengths.len();
        let average = (matches.lengths.iter().sum::<u32>() as f32 / count as f32).max(1.0);
        let damping = |length: &u32| SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * (*length as f32 / average));
        let dampings: Vec<_> = matches.lengths.iter().map(damping).collect();
        // Those that were picked are no neighbours.
        let [near, far] = if picked.is_some() { [0.0; 2] } else { NEIGHBOURS };

        let (mut scores, mut matched) = (vec![0.0; count], vec![false; count]);
        // With two empty places at each end.
        let mut own = vec![0.0; count + 4];
        for ((exact, alike), term) in matches.exact.iter().zip(&matches.alike).zip(&self.terms) {
            if exact.0.is_empty() && alike.is_none() {
                continue;
            }
            let known = |which: usize| Some(picked?.get(*term)?[which]);
            let related = alike.iter().flat_map(|alike| alike.bm25(&dampings, known(1)));
            let found = related.map(|(place, score)| (place, RELATED * score)).chain(exact.bm25(&dampings, known(0)));
            found.for_each(|(place, score)| (own[place + 2], matched[place]) = (score, true));
            for (score, [a, b, own, c, d]) in scores.iter_mut().zip(own.array_windows()) {
                *score += larger(*own, larger(near * larger(*b, *c), far * larger(*a, *d)));
            }
            own.fill(0.0);
        }
        let of_pairs = matches.pairs.iter().flat_map(|pair| pair.bm25(&dampings, None));
        of_pairs.for_each(|(place, score)| scores[place] += PAIR * score);
        scores.into_iter().zip(matched).map(|(score, matched)| if matched { score } else { 0.0 }).collect()
    }
}

fn scan(wanted: &Wanted, facts: &[Indexed]) -> Matches<'static> {
    let empty = |count| vec![Postings::default(); count];
    let [mut exact, mut alike, mut pairs] = [wanted.terms.len(), wanted.terms.len(), wanted.pairs.len()].map(empty);
    let mut lengths = vec![0; facts.len()];
    for (fact, place) in facts.iter().zip(0..) {
        let mut previous = None;
        for term in fact.terms.split_ascii_whitespace() {
            lengths[place as usize] += 1;
            let before = previous.take();
            for (index, wanted) in wanted.terms.iter().enumerate().filter(|(_, wanted)| is_alike(wanted, term)) {
                alike[index].count(place);
                if *wanted == term {
                    exact[index].count(place);
                    previous = Some(term);
                }
            }
            let pair = before.and_then(|before| wanted.pairs.iter().position(|pair| *pair == (before, term)));
            pair.into_iter().for_each(|index| pairs[index].count(place));
        }
    }
    let (exact, alike) = (exact.into_iter().map(Cow::Owned).collect(), alike.into_iter().map(Some).collect());
    Matches { exact, alike, pairs, lengths: lengths.into() }
}

/// In a script without spaces a term is a whole phrase, so a query looks for each two characters of it.
pub(super) fn pieces(term: String) -> Vec<String> {
    let letters: Vec<_> = term.nfc().collect();
    match letters.len() > 2 && term.contains(is_unspaced) {
        true => letters.windows(2).map(|pair| pair.iter().copied().nfd().collect()).collect(),
        false => vec![term],
    }
}

pub(super) fn is_alike(wanted: &str, term: &str) -> bool {
    if !term.is_ascii() && term.contains(is_unspaced) {
        return term.contains(wanted);
    }
    let (one, other) = (wanted.as_bytes(), term.as_bytes());
    let shared = one.len().min(other.len()).min(5);
    one[0] == other[0] && if shared >= 4 { one[..shared] == other[..shared] } else { one == other }
}

/// A byte for each dimension. Only the direction matters to a cosine.
pub fn quantise(vector: &[f32]) -> Vec<u8> {
    let largest = vector.iter().fold(f32::MIN_POSITIVE, |largest, value| largest.max(value.abs()));
    vector.iter().map(|value| ((value / largest * 127.0).round() as i8).cast_unsigned()).collect()
}

/// Of two quantised vectors. `None` if their sizes differ.
pub fn cosine(one: &[u8], other: &[u8]) -> Option<f32> {
    let dot = |one: &[u8], other: &[u8]| {
        let products = one.iter().zip(other).map(|(a, b)| i32::from(a.cast_signed()) * i32::from(b.cast_signed()));
        products.sum::<i32>() as f32
    };
    (one.len() == other.len()).then(|| dot(one, other) / (dot(one, one) * dot(other, other)).sqrt().max(1.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn places(query: &str, facts: &[(&str, Option<f32>)]) -> Vec<usize> {
        let stored: Vec<_> = facts.iter().map(|(text, cosine)| (terms(text).join(" "), *cosine)).collect();
        let indexed: Vec<_> = stored.iter().map(|(terms, cosine)| Indexed { terms, cosine: *cosine }).collect();
        rank(query, &indexed, 10).into_iter().map(|(place, _)| place).collect()
    }

    #[test]
    fn a_fact_needs_a_shared_term_or_a_close_meaning() {
        let facts = [("Is allergic to peanuts", None), ("Loves Đà Nẵng", Some(0.1)), ("Ăn chay", Some(0.6))];
        assert_eq!(places("allergies", &facts), [0, 2]);
        assert_eq!(places("da nang", &facts), [1, 2]);
        assert_eq!(places("", &[]), [0; 0]);
    }

    #[test]
    fn a_word_is_found_inside_a_phrase_without_spaces() {
        let facts = [("我对花生过敏", None), ("海が好きです", None), ("땅콩을 못 먹어요", None), ("ฉันแพ้ถั่วลิสง", None)];
        for (query, place) in [("花生", 0), ("这道菜有花生吗", 0), ("海", 1), ("땅콩", 2), ("ถั่ว", 3)]
        {
            assert_eq!(places(query, &facts), [place], "{query}");
        }
    }

    #[test]
    fn quantising_keeps_the_cosine() {
        let found = cosine(&quantise(&[0.6, 0.8, 0.0]), &quantise(&[0.0, -0.01, 0.0])).unwrap();
        assert!((found + 0.8).abs() < 0.01, "{found}");
        assert_eq!(cosine(&[1], &[1, 2]), None);
    }
}
