//! The conversation's files: having them at hand, passing them on, and saying which could not be read.

use serde_json::Value;

use super::{Effect, Turn};
use crate::domain::{
    content::{Content, Part},
    conversation::Said,
    file::{FileKind, FileRef, MOST_FILES, Opened},
    step,
};

/// Beside one reply.
const MOST_OUTPUTS: usize = 40;

impl Turn {
    /// Says whether the turn has to wait for some.
    pub(super) fn open_files(&mut self) -> bool {
        let is_wanted = |file: &&FileRef| {
            let is_shown = || self.state.exchanges.iter().any(|exchange| exchange.files().any(|own| own.id == file.id));
            !self.opened.contains_key(&file.id)
                && (file.kind == FileKind::Text || file.kind == FileKind::Image && is_shown())
        };
        let wanted: Vec<_> = self.state.files.iter().filter(is_wanted).cloned().collect();
        self.thinking = !wanted.is_empty() && self.stop.is_none();
        self.effects.extend(self.thinking.then_some(Effect::OpenFiles(wanted)));
        self.thinking
    }

    /// Those that the model names in a call to an agent, by id or by name.
    pub(super) fn files_named(&self, named: &Value) -> Result<Vec<FileRef>, String> {
        let find = |name: &Value| {
            let file = self.state.files.iter().rfind(|file| *name == file.id || *name == file.name);
            file.cloned().ok_or_else(|| "'files' must hold the ids of files in this conversation.".to_owned())
        };
        match named {
            Value::Array(names) if names.len() > MOST_FILES => Err(format!("at most {MOST_FILES} files can be sent.")),
            Value::Array(names) => names.iter().map(find).collect(),
            Value::Null => Ok(Vec::new()),
            _ if named == "" || named == "[]" => Ok(Vec::new()),
            name => Ok(vec![find(name)?]),
        }
    }

    /// The engine's lines on this turn's files that the model did not get.
    pub(super) fn unread(&self) -> Vec<String> {
        let lines = &self.phrases().lines;
        let line = |file: &FileRef| match (file.kind, self.opened.get(&file.id)) {
            (FileKind::Scan, _) => Some(&lines.file_has_no_text),
            (_, Some(Opened::Missing)) => Some(&lines.file_unread),
            (FileKind::Image, _) if self.is_blind => Some(&lines.image_unseen),
            _ => None,
        };
        let files = self.state.exchanges.last().into_iter().flat_map(|exchange| exchange.files());
        files.filter_map(|file| Some(line(file)?.replace("{name}", &file.name))).collect()
    }

    /// What this turn's calls brought besides text.
    pub(super) fn outputs(&self) -> Content {
        let results = step::calls(self.state.latest_steps()).filter_map(|call| call.result.as_ref());
        let mut outputs = Vec::new();
        for part in results.flat_map(|result| &result.content.0).filter(|part| !matches!(part, Part::Text(_))) {
            if outputs.len() < MOST_OUTPUTS && !outputs.contains(part) {
                outputs.push(part.clone());
            }
        }
        Content(outputs)
    }

    pub(super) fn message_has_files(&self) -> bool {
        let said = self.state.exchanges.last().map(|exchange| &exchange.said);
        matches!(said, Some(Said::Message(content)) if content.files().next().is_some())
    }
}
