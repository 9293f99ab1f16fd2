//! Finding and reading the documents.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::splitting::{self, Passage};
use crate::{
    adapters::files::{Format, read_apart, text_of},
    domain::file::LARGEST_FILE,
};

const DEEPEST: usize = 16;
const MOST_FILES: usize = 100_000;
/// Documents that a person would expect to be read. Other files, such as a page's images, are passed over in silence.
const UNSUPPORTED: [&str; 9] = ["doc", "docx", "odt", "rtf", "pages", "ppt", "pptx", "xls", "xlsx"];

#[derive(Clone)]
pub enum Folder {
    Path(PathBuf),
    /// One Markdown file inside the binary: its name and its text.
    BuiltIn(&'static str, &'static str),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Markdown,
    Text,
    Html,
    Pdf,
    Unsupported,
}

#[derive(Clone, PartialEq)]
pub struct Entry {
    /// From the folder, as users are told it.
    pub name: String,
    path: PathBuf,
    kind: Kind,
    /// Its size and time, which tell that it has changed.
    stamp: Option<(u64, SystemTime)>,
}

fn kind_of(path: &Path) -> Option<Kind> {
    Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
        "md" | "markdown" | "mdx" => Kind::Markdown,
        "txt" | "text" => Kind::Text,
        "html" | "htm" | "xhtml" => Kind::Html,
        "pdf" => Kind::Pdf,
        other => return UNSUPPORTED.contains(&other).then_some(Kind::Unsupported),
    })
}

/// `above` holds the real paths of the folders on the way, so that a link to one of them is not followed.
fn walk(root: &Path, folder: &Path, above: &[PathBuf], found: &mut Vec<Entry>) -> std::io::Result<()> {
    let real = folder.canonicalize()?;
    if above.contains(&real) || above.len() > DEEPEST {
        return Ok(());
    }
    let above = [above, &[real]].concat();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        // Hidden files, and the locks that Office leaves.
        if path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '~'])) {
            continue;
        }
        let about = path.metadata().ok();
        let kind = match about.as_ref().is_some_and(|about| about.is_dir()) {
            // A folder that cannot be opened is listed as a file that cannot be read.
            true => walk(root, &path, &above, found).err().map(|_| Kind::Text),
            false => kind_of(&path).filter(|_| about.as_ref().is_none_or(|about| about.is_file())),
        };
        let stamp = about.and_then(|about| Some((about.len(), about.modified().ok()?)));
        let name = path.strip_prefix(root).unwrap_or(&path).to_string_lossy().into_owned();
        found.extend(kind.map(|kind| Entry { name, path, kind, stamp }));
        if found.len() > MOST_FILES {
            return Err(std::io::Error::other(format!("it holds more than {MOST_FILES} documents")));
        }
    }
    Ok(())
}

impl Folder {
    /// By name.
    pub async fn list(&self) -> Result<Vec<Entry>, String> {
        let root = match self {
            Self::Path(root) => root.clone(),
            Self::BuiltIn(name, _) => {
                return Ok(vec![Entry { name: (*name).into(), path: name.into(), kind: Kind::Markdown, stamp: None }]);
            }
        };
        apart(move || {
            let mut found = Vec::new();
            walk(&root, &root, &[], &mut found).map_err(|error| format!("cannot read {}: {error}", root.display()))?;
            found.sort_by(|one, other| one.name.cmp(&other.name));
            Ok(found)
        })
        .await
    }

    pub async fn bytes(&self, entry: &Entry) -> Result<Vec<u8>, String> {
        match self {
            Self::BuiltIn(_, text) => Ok(text.as_bytes().into()),
            _ if entry.kind == Kind::Unsupported => Err("its format is not read; save it as PDF".into()),
            _ if entry.stamp.is_some_and(|(size, _)| size > 4 * LARGEST_FILE as u64) => {
                Err(format!("it is larger than {} MiB", (4 * LARGEST_FILE) >> 20))
            }
            Self::Path(_) => tokio::fs::read(&entry.path).await.map_err(|error| error.to_string()),
        }
    }

    /// For `check`: how many passages there are, and each file that is skipped with the reason.
    pub async fn survey(&self) -> Result<(usize, usize, Vec<(String, String)>), String> {
        let (mut files, mut passages, mut skipped) = (0, 0, Vec::new());
        for entry in self.list().await? {
            match async { entry.read(self.bytes(&entry).await?).await }.await {
                Ok(read) => (files, passages) = (files + 1, passages + read.len()),
                Err(why) => skipped.push((entry.name, why)),
            }
        }
        Ok((files, passages, skipped))
    }
}

impl Entry {
    pub async fn read(&self, bytes: Vec<u8>) -> Result<Vec<Passage>, String> {
        let (kind, name) = (self.kind, self.name.clone());
        let bytes = match kind {
            Kind::Pdf => {
                let file = std::fs::File::open(&self.path).map_err(|error| error.to_string())?;
                read_apart(file, Format::Pdf).await.map_err(|why| why.to_string())?
            }
            _ => bytes,
        };
        apart(move || {
            let text = || text_of(&bytes).map_err(|why| why.to_string());
            let passages = match kind {
                Kind::Pdf => splitting::pages(&name, &String::from_utf8_lossy(&bytes)),
                Kind::Markdown => splitting::markdown(&name, &text()?),
                Kind::Html => splitting::html(&name, &text()?)?,
                Kind::Text | Kind::Unsupported => splitting::plain(&name, &text()?),
            };
            match passages.is_empty() && kind == Kind::Pdf {
                true => Err("it is a scan with no text; run it through OCR".into()),
                false => Ok(passages),
            }
        })
        .await
    }
}

/// Off the threads that run turns.
pub async fn apart<T: Send + 'static>(work: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err("reading it failed".into()))
}
