//! Files, and the other things that come beside a text. The journal holds only what names a file.

use std::sync::Arc;

use super::{long_text::LongText, text::one_line};

/// In one message, one request to an agent, or one result.
pub const MOST_FILES: usize = 10;
pub const LARGEST_FILE: usize = 32 << 20;
/// Of the data in one result, as JSON. More is only text.
pub const LARGEST_DATA: usize = 64 << 10;

/// The bytes are kept elsewhere, under `id`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileRef {
    pub id: String,
    pub name: String,
    pub media_type: String,
    pub bytes: u64,
    pub kind: FileKind,
}

/// What a model can get of it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum FileKind {
    Image,
    Text,
    /// A PDF with no text.
    Scan,
    #[default]
    Other,
}

/// A file on its way in or out.
#[derive(Debug, Clone, PartialEq)]
pub struct RawFile {
    pub name: String,
    pub media_type: String,
    pub bytes: Arc<[u8]>,
}

/// A file as the model gets it.
#[derive(Debug, Clone, PartialEq)]
pub enum Opened {
    Text(LongText),
    Picture(Picture),
    Missing,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    pub name: String,
    /// A JPEG, of a size that models take.
    pub bytes: Arc<[u8]>,
}

impl Picture {
    pub fn media_type(&self) -> &'static str {
        "image/jpeg"
    }
}

/// A file that stays where it is. We never fetch it.
#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub name: String,
    pub media_type: Option<String>,
    pub url: String,
}

/// A passage of the operator's documents that a search found.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Source {
    pub file: String,
    pub heading: Option<String>,
    pub page: Option<u32>,
    pub text: String,
}

/// One line, with no folder. A long one keeps its ending.
pub fn file_name(given: &str) -> String {
    let name = one_line(given.rsplit(['/', '\\']).next().unwrap_or_default(), 1_000);
    match name.chars().count() {
        0 => "file".into(),
        1..=200 => name,
        length => name.chars().take(180).chain(['…']).chain(name.chars().skip(length - 19)).collect(),
    }
}
