//! One user's facts by their terms. It ranks them exactly as `rank` does, without reading them all.

use std::{borrow::Cow, collections::BTreeMap};

use super::rank::{Matches, Postings, Wanted, asked_terms, is_alike, order};
use crate::domain::text::is_unspaced;

#[derive(Default)]
pub struct FactIndex {
    /// A term's number is its place in `postings`.
    numbers: BTreeMap<Box<str>, u32>,
    /// The terms that a query can match in their middle.
    unspaced: Vec<(Box<str>, u32)>,
    postings: Vec<Postings>,
    /// The terms of all facts, one after the other.
    text: Vec<u32>,
    starts: Vec<u32>,
    lengths: Vec<u32>,
}

impl FactIndex {
    /// Takes the next fact's terms, separated by single spaces.
    pub fn push(&mut self, terms: &str) {
        let (place, start) = (self.starts.len() as u32, self.text.len() as u32);
        for term in terms.split_ascii_whitespace() {
            let number = self.numbers.get(term).copied().unwrap_or_else(|| self.learn(term));
            self.postings[number as usize].count(place);
            self.text.push(number);
        }
        self.starts.push(start);
        self.lengths.push(self.text.len() as u32 - start);
    }

    fn learn(&mut self, term: &str) -> u32 {
        let number = self.postings.len() as u32;
        self.postings.push(Postings::default());
        self.numbers.insert(term.into(), number);
        self.unspaced.extend(term.contains(is_unspaced).then(|| (term.into(), number)));
        number
    }

    pub fn rough_bytes(&self) -> usize {
        20 * self.text.len() + 150 * self.postings.len() + 500
    }

    /// Places with their scores: best first, then newest. `cosines` is empty, or has one for each fact.
    pub fn search(&self, query: &str, cosines: &[Option<f32>], limit: usize) -> Vec<(usize, f32)> {
        let asked = asked_terms(query);
        let wanted = Wanted::new(&asked);
        let exact = |term: &&str| self.numbers.get(*term).map(|number| Cow::Borrowed(self.holders(*number)));
        let matches = Matches {
            exact: wanted.terms.iter().map(|term| exact(term).unwrap_or_default()).collect(),
            alike: wanted.terms.iter().map(|term| self.alike(term)).collect(),
            pairs: wanted.pairs.iter().map(|pair| self.side_by_side(*pair).unwrap_or_default()).collect(),
            lengths: Cow::Borrowed(&self.lengths),
        };
        order(wanted.scores(&matches, None), cosines, limit)
    }

    fn holders(&self, term: u32) -> &Postings {
        &self.postings[term as usize]
    }

    fn alike(&self, wanted: &str) -> Option<Postings> {
        let start = &wanted[..wanted.floor_char_boundary(4)];
        let begin_alike = self.numbers.range(Box::from(start)..).take_while(|(term, _)| term.starts_with(start));
        let spaced = begin_alike.filter(|(term, _)| !term.contains(is_unspaced));
        let all = spaced.chain(self.unspaced.iter().map(|(term, number)| (term, number)));
        let found: Vec<_> = all.filter(|(term, _)| is_alike(wanted, term)).collect();
        let has_others = found.iter().any(|(term, _)| ***term != *wanted);
        has_others.then(|| Postings::joined(&Vec::from_iter(found.iter().map(|(_, number)| self.holders(**number)))))
    }

    fn side_by_side(&self, (first, second): (&str, &str)) -> Option<Postings> {
        let pair = [*self.numbers.get(first)?, *self.numbers.get(second)?];
        let mut found = Postings::default();
        for place in pair.map(|term| self.holders(term).places()).into_iter().min_by_key(ExactSizeIterator::len)? {
            let fact = &self.text[self.starts[place as usize] as usize..][..self.lengths[place as usize] as usize];
            fact.array_windows().filter(|two| **two == pair).for_each(|_| found.count(place));
        }
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::memory::{
        rank::{Indexed, rank},
        terms::terms,
    };

    #[test]
    fn it_ranks_as_a_scan_does() {
        let words = "tea team teams teamwork allergy allergic allot nut nuts ăn chay да даже 花生 我对花生过敏 海 ถั่ว zx1234 zx1299";
        let (words, mut rng) = (Vec::from_iter(words.split(' ')), fastrand::Rng::with_seed(1));
        for _ in 0..300 {
            let (count, limit, has_vectors) = (rng.usize(..30), rng.usize(..12), rng.bool());
            let cosines: Vec<_> = (0..count).map(|_| Some(rng.f32()).filter(|_| has_vectors && rng.bool())).collect();
            let mut text = || Vec::from_iter((0..rng.usize(..7)).map(|_| words[rng.usize(..words.len())])).join(" ");
            let (query, facts) = (text(), Vec::from_iter((0..count).map(|_| terms(&text()).join(" "))));
            let mut index = FactIndex::default();
            facts.iter().for_each(|terms| index.push(terms));
            let scanned: Vec<_> =
                facts.iter().zip(&cosines).map(|(terms, &cosine)| Indexed { terms, cosine }).collect();
            assert_eq!(index.search(&query, &cosines, limit), rank(&query, &scanned, limit), "{query} in {facts:?}");
        }
    }
}
