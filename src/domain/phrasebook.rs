//! The engine's lines and the words that answer them, from one file for each language.

use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use toml::Table;

use super::{language::Language, vocabulary::Words};

/// In the order of `Language`.
const FILES: [&str; 8] = [
    include_str!("../../languages/en.toml"),
    include_str!("../../languages/vi.toml"),
    include_str!("../../languages/fr.toml"),
    include_str!("../../languages/de.toml"),
    include_str!("../../languages/es.toml"),
    include_str!("../../languages/ja.toml"),
    include_str!("../../languages/ko.toml"),
    include_str!("../../languages/zh.toml"),
];

static BUILT_IN: LazyLock<Phrasebook> =
    LazyLock::new(|| Phrasebook(FILES.map(|file| Arc::new(toml::from_str(file).expect("a test reads each file")))));

#[derive(Debug, Clone)]
pub struct Phrasebook([Arc<Phrases>; 8]);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Phrases {
    pub lines: Lines,
    pub words: Words,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lines {
    pub apology: String,
    pub no_answer: String,
    pub truncated: String,
    pub agent_asks: String,
    pub nothing_done: String,
    pub nothing_new: String,
    pub nothing_else: String,
    pub nothing_approved: String,
    pub i_approve: String,
    pub i_decline: String,
    pub carry_it_out: String,
    pub needs_single_replica: String,
    pub please_confirm: String,
    pub not_sent_yet: String,
    pub may_repeat: String,
    pub then_approver: String,
    pub reply_or_cancel: String,
    pub reply_or_decline: String,
    pub use_buttons: String,
    pub which: String,
    pub put_back: String,
    pub edit_refused: String,
    pub waits: String,
    pub how_to_withdraw: String,
    pub not_withdrawn: String,
    pub too_late: String,
    pub done: String,
    pub answered: String,
    pub failed: String,
    pub declined: String,
    pub expired: String,
    pub unknown: String,
    pub approved_by: String,
    pub refused_by: String,
    pub reason: String,
    pub target_changed: String,
    pub earlier_failed: String,
    pub rule_forbids: String,
    pub sign_in: String,
    pub has_a_question: String,
    pub open_link: String,
    pub give_answer: String,
    pub give_answers: String,
    pub answer_refused: String,
    pub image_unseen: String,
    pub file_has_no_text: String,
    pub file_unread: String,
    pub sends_at: String,
    pub scheduled: String,
    pub queued: String,
    pub missed_time: String,
    pub still_running: String,
    pub how_to_stop: String,
    pub how_to_end_all: String,
    pub already_scheduled: String,

    pub no_result_yet: String,
    pub stopped: String,
    pub reminder: String,
    pub no_reminder: String,
    pub missed_reminder: String,
    pub missed_before: String,
    pub unsupported_message: String,
    pub not_your_card: String,
    pub too_fast: String,
    pub already_decided: String,
    pub decide_on_page: String,
}

impl Phrasebook {
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    pub fn of(&self, language: Language) -> &Phrases {
        &self.0[language as usize]
    }

    pub fn words(&self) -> impl Iterator<Item = &Words> {
        self.0.iter().map(|phrases| &phrases.words)
    }

    /// Each key of `file` replaces the built-in one.
    pub fn replace(&mut self, language: Language, file: &str) -> Result<(), String> {
        let read = |text: &str| text.parse::<Table>().map_err(|error| error.to_string());
        let mut all = read(FILES[language as usize])?;
        for (section, own) in read(file)? {
            let (Some(known), Some(own)) =
                (all.get_mut(&section).and_then(|known| known.as_table_mut()), own.as_table())
            else {
                return Err(format!("`{section}` is neither [lines] nor [words]"));
            };
            for (key, value) in own {
                let replaced = known.insert(key.clone(), value.clone());
                if let Some((line, own)) = replaced.as_ref().and_then(|line| line.as_str()).zip(value.as_str()) {
                    check_line(line, own).map_err(|problem| format!("`{key}` {problem}"))?;
                }
            }
        }
        self.0[language as usize] = Arc::new(all.try_into().map_err(|error| error.to_string())?);
        Ok(())
    }
}

/// A line that is empty, or lacks the word that confirms, would hide what it is there to say.
fn check_line(built_in: &str, own: &str) -> Result<(), String> {
    let mut blanks = built_in.split('{').skip(1).filter_map(|rest| Some(format!("{{{}}}", rest.split_once('}')?.0)));
    match blanks.find(|blank| !own.contains(blank)) {
        Some(blank) => Err(format!("must hold {blank}")),
        None if own.trim().is_empty() => Err("must not be empty".into()),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{consent, vocabulary::Meaning};

    #[test]
    fn every_translation_keeps_the_blanks_and_understands_the_words_that_it_names() {
        let book = Phrasebook::built_in();
        for (file, words) in FILES.into_iter().zip(book.words()) {
            book.clone().replace(Language::English, file).unwrap();
            let meanings = [words.yes(), words.confirm(), words.no(), words.withdraw()];
            assert_eq!(
                meanings.map(|word| consent::read(book, word, &[])),
                [Meaning::Yes, Meaning::Confirm, Meaning::No, Meaning::Withdraw],
                "{meanings:?}"
            );
        }
    }

    #[test]
    fn an_operator_replaces_single_keys() {
        let mut book = Phrasebook::built_in().clone();
        book.replace(Language::English, "[lines]\ndone = 'All set'\n[words]\nyes = ['Aye aye']").unwrap();
        let lines = &book.of(Language::English).lines;
        assert_eq!((lines.done.as_str(), lines.failed.as_str()), ("All set", "Failed"));
        assert_eq!(["aye aye", "you bet"].map(|word| consent::read(&book, word, &[])), [Meaning::Yes, Meaning::Other]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (file, named) in [
            ("[lines]\ndon = 'x'", "don"),
            ("done = 'x'", "[lines]"),
            ("[lines]\nnothing_done = ' '", "empty"),
            ("[lines]\nreply_or_cancel = 'Say so.'", "{yes}"),
            ("[words]\nyes = []", "`yes`"),
            ("[words]\nyes = ['no']", "both"),
        ] {
            let error = Phrasebook::built_in().clone().replace(Language::English, file).unwrap_err();
            assert!(error.contains(named), "{error}");
        }
    }
}
