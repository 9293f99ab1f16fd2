//! Orders one user's facts by how well they answer a query: BM25 on terms, plus cosine where there are vectors.

use std::collections::HashMap;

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
    let keywords = keyword_scores(query, facts, picked);
    let best = keywords.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let (mean, deviation) = spread(&facts.iter().filter_map(|fact| fact.cosine).collect::<Vec<_>>());
    let score = |(place, (fact, keywords)): (usize, (&Indexed, f32))| {
        let meaning = fact.cosine.map_or(0.0, |cosine| ((cosine - mean) / deviation).max(0.0));
        let is_related = keywords > 0.0 || fact.cosine.is_some_and(|cosine| cosine >= LEAST_COSINE);
        is_related.then_some((place, keywords / best + MEANING * meaning))
    };
    let mut ranked: Vec<_> = facts.iter().zip(keywords).enumerate().filter_map(score).collect();
    ranked.sort_unstable_by(|one, other| other.1.total_cmp(&one.1).then(other.0.cmp(&one.0)));
    ranked.truncate(limit);
    ranked
}

fn spread(values: &[f32]) -> (f32, f32) {
    let count = values.len().max(1) as f32;
    let mean = values.iter().sum::<f32>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f32>() / count;
    (mean, variance.sqrt().max(1e-6))
}

/// The facts that hold something, each with how often.
#[derive(Clone, Default)]
struct Postings(Vec<(usize, f32)>);

impl Postings {
    fn count(&mut self, place: usize) {
        match self.0.last_mut() {
            Some((last, count)) if *last == place => *count += 1.0,
            _ => self.0.push((place, 1.0)),
        }
    }

    fn bm25<'a>(&'a self, lengths: &'a [f32], known: Option<f32>) -> impl Iterator<Item = (usize, f32)> + 'a {
        let rarity = known.unwrap_or_else(|| rarity(self.0.len(), lengths.len()));
        self.0.iter().map(move |&(place, count)| {
            let damping = SATURATION * (1.0 - LENGTH_EFFECT + LENGTH_EFFECT * lengths[place]);
            (place, rarity * count * (SATURATION + 1.0) / (count + damping))
        })
    }
}

pub(super) fn rarity(holding: usize, all: usize) -> f32 {
    (1.0 + (all as f32 - holding as f32 + 0.5) / (holding as f32 + 0.5)).ln()
}

pub(super) fn asked_terms(query: &str) -> Vec<String> {
    terms(query).into_iter().flat_map(pieces).take(MOST_QUERY_TERMS).collect()
}

fn keyword_scores(query: &str, facts: &[Indexed], picked: Option<&Rarities>) -> Vec<f32> {
    let asked = asked_terms(query);
    let mut wanted: Vec<&str> = asked.iter().map(String::as_str).collect();
    let adjacent: Vec<_> = wanted.windows(2).map(|pair| (pair[0], pair[1])).collect();
    wanted.sort_unstable();
    wanted.dedup();

    let (mut exact, mut alike) = (vec![Postings::default(); wanted.len()], vec![Postings::default(); wanted.len()]);
    let mut pairs = vec![Postings::default(); adjacent.len()];
    let mut lengths = vec![0.0; facts.len()];
    for (place, fact) in facts.iter().enumerate() {
        let mut previous = None;
        for term in fact.terms.split_ascii_whitespace() {
            lengths[place] += 1.0;
            let before = previous.take();
            for (index, wanted) in wanted.iter().enumerate().filter(|(_, wanted)| is_alike(wanted, term)) {
                alike[index].count(place);
                if *wanted == term {
                    exact[index].count(place);
                    previous = Some(term);
                }
            }
            if let Some(index) = before.and_then(|before| adjacent.iter().position(|pair| *pair == (before, term))) {
                pairs[index].count(place);
            }
        }
    }
    let average = (lengths.iter().sum::<f32>() / facts.len() as f32).max(1.0);
    lengths.iter_mut().for_each(|length| *length /= average);

    let mut scores = vec![0.0; facts.len()];
    let mut matched = vec![false; facts.len()];
    for ((exact, alike), term) in exact.iter().zip(&alike).zip(&wanted) {
        let known = |which: usize| Some(picked?.get(*term)?[which]);
        let mut own = vec![0.0; facts.len()];
        alike
            .bm25(&lengths, known(1))
            .for_each(|(place, score)| (own[place], matched[place]) = (RELATED * score, true));
        exact.bm25(&lengths, known(0)).for_each(|(place, score)| own[place] = score);
        // Those that were picked are no neighbours.
        let of = |place: usize| if picked.is_some() { own[place] } else { with_neighbours(&own, place) };
        scores.iter_mut().enumerate().for_each(|(place, score)| *score += of(place));
    }
    pairs.iter().flat_map(|pair| pair.bm25(&lengths, None)).for_each(|(place, score)| scores[place] += PAIR * score);
    scores.into_iter().zip(matched).map(|(score, matched)| if matched { score } else { 0.0 }).collect()
}

fn with_neighbours(own: &[f32], place: usize) -> f32 {
    let at = |place: usize| own.get(place).copied().unwrap_or(0.0);
    let lent = |(distance, share): (usize, f32)| share * at(place + distance).max(at(place.wrapping_sub(distance)));
    (1..).zip(NEIGHBOURS).map(lent).fold(own[place], f32::max)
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

    fn order(query: &str, facts: &[(&str, Option<f32>)]) -> Vec<usize> {
        let stored: Vec<_> = facts.iter().map(|(text, cosine)| (terms(text).join(" "), *cosine)).collect();
        let indexed: Vec<_> = stored.iter().map(|(terms, cosine)| Indexed { terms, cosine: *cosine }).collect();
        rank(query, &indexed, 10).into_iter().map(|(place, _)| place).collect()
    }

    #[test]
    fn a_fact_needs_a_shared_term_or_a_close_meaning() {
        let facts = [("Is allergic to peanuts", None), ("Loves Đà Nẵng", Some(0.1)), ("Ăn chay", Some(0.6))];
        assert_eq!(order("allergies", &facts), [0, 2]);
        assert_eq!(order("da nang", &facts), [1, 2]);
        assert_eq!(order("", &[]), [0; 0]);
    }

    #[test]
    fn a_word_is_found_inside_a_phrase_without_spaces() {
        let facts = [("我对花生过敏", None), ("海が好きです", None), ("땅콩을 못 먹어요", None), ("ฉันแพ้ถั่วลิสง", None)];
        for (query, place) in [("花生", 0), ("这道菜有花生吗", 0), ("海", 1), ("땅콩", 2), ("ถั่ว", 3)]
        {
            assert_eq!(order(query, &facts), [place], "{query}");
        }
    }

    #[test]
    fn quantising_keeps_the_cosine() {
        let found = cosine(&quantise(&[0.6, 0.8, 0.0]), &quantise(&[0.0, -0.01, 0.0])).unwrap();
        assert!((found + 0.8).abs() < 0.01, "{found}");
        assert_eq!(cosine(&[1], &[1, 2]), None);
    }
}
