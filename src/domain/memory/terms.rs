//! The words of a text as search compares them. Facts store them, so a change here needs a reindex.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use rust_stemmers::{Algorithm, Stemmer};

use crate::domain::text::{fold, lower, words};

const FILLER: &str = "about after also and any are as because been before being both by could did does doing during \
    for from had has have having her hers herself him himself his how i if into is its itself just of or our s she \
    should some such their themselves there these they this those was we were what when where which while who whom \
    whose why will with would you your";

/// Filler in English, but words that matter in Vietnamese typed without accents: "an" is "ăn", to eat.
const AMBIGUOUS: &str = "a am an at be but can do he in it me my on so than that the them then to";

const IRREGULAR: &str = "go went gone goes|eat ate eaten|drink drank drunk|buy bought|take took taken|make made|\
    see saw seen|get got gotten|give gave given|meet met|run ran|win won|lose lost|find found|feel felt|think thought|\
    teach taught|bring brought|begin began begun|choose chose chosen|come came|draw drew drawn|drive drove driven|\
    fly flew flown|grow grew grown|hear heard|hold held|keep kept|know knew known|leave left|pay paid|ride rode ridden|\
    say said|sell sold|send sent|sing sung|sleep slept|speak spoke spoken|spend spent|swim swam swum|tell told|\
    wear wore worn|write wrote written|build built|break broke broken|catch caught|become became|\
    forget forgot forgotten|child children|person people|woman women|foot feet|wife wives";

static FILLERS: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLER.split(' ').collect());
static AMBIGUITIES: LazyLock<HashSet<&str>> = LazyLock::new(|| AMBIGUOUS.split(' ').collect());
static BASE_FORMS: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
    let families = IRREGULAR.split('|').filter_map(|family| family.split_once(' '));
    families.flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, base))).collect()
});

pub fn terms(text: &str) -> Vec<String> {
    let text = lower(text);
    let is_english = words(&text).any(|word| FILLERS.contains(word));
    let matters = |word: &&str| !(FILLERS.contains(word) || is_english && AMBIGUITIES.contains(word));
    words(&text).filter(matters).map(|word| stem(&fold(word))).filter(|term| !term.is_empty()).collect()
}

/// Takes a word in lower case.
pub fn stem(word: &str) -> String {
    Stemmer::create(Algorithm::English).stem(BASE_FORMS.get(word).unwrap_or(&word)).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn word_forms_and_accents_do_not_matter() {
        assert_eq!(terms("She went to the beaches"), terms("go beach"));
        assert_eq!(terms("Tôi ăn chay ở Đà Nẵng"), terms("toi an chay o da nang"));
    }
}
