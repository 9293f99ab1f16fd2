//! Users' files. An upload waits on disk, and goes into the database a chunk at a time.

use std::{io::Seek, sync::Arc};

use async_trait::async_trait;
use futures::{Stream, TryStreamExt, stream};
use tokio::{
    fs::File,
    io::{AsyncRead, AsyncReadExt, AsyncSeekExt, AsyncWriteExt},
    sync::{Semaphore, SemaphorePermit},
};
use uuid::Uuid;

use super::{
    decoding::{Format, PAGE_BREAK},
    reading::{Refused, Sniffed, read_apart, sniff, text_of},
};
use crate::{
    adapters::sql::{Side, SqlJournal},
    domain::{
        file::{FileKind, FileRef, LARGEST_FILE, Opened, Picture, RawFile, file_name},
        ids::{ConversationKey, UserId},
        long_text::LongText,
    },
    ports::{Files, StoreError, StoreResult},
};

/// A multiple of three, so that chunks in base64 can be joined.
const CHUNK: u64 = 3 << 17;
/// Enough to tell what a file is.
const HEAD: usize = 1_024;
const MOST_FILES_OF_A_USER: i64 = 10_000;
const ROOM_OF_A_USER: u64 = 2 << 30;
/// Each turn of a conversation reads the text of its files.
const MOST_TEXT: usize = 8 << 20;

static ARRIVING: Semaphore = Semaphore::const_new(256);
/// Text files, which are read in this process.
static STORING: Semaphore = Semaphore::const_new(4);
/// One chunk at a time, so that a turn's entry never shares its commit with many.
static WRITING: Semaphore = Semaphore::const_new(1);

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error("this user's files fill their 2 GiB, or number 10,000; delete some chats first")]
    Full,
    #[error("too many files are arriving; try again shortly")]
    Busy,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl From<std::io::Error> for FileError {
    fn from(error: std::io::Error) -> Self {
        StoreError::Unavailable(format!("the folder for temporary files: {error}")).into()
    }
}

/// A file that is arriving.
pub struct Upload {
    name: String,
    claimed: String,
    spool: File,
    head: Vec<u8>,
    bytes: usize,
    _place: SemaphorePermit<'static>,
}

impl Upload {
    pub fn new(name: &str, media_type: &str) -> Result<Self, FileError> {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_lowercase();
        let is_plain = essence.len() <= 100
            && essence.contains('/')
            && essence.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.+-_".contains(&byte));
        let claimed = if is_plain { essence } else { "application/octet-stream".into() };
        let _place = ARRIVING.try_acquire().map_err(|_| FileError::Busy)?;
        Ok(Self {
            name: file_name(name),
            claimed,
            spool: tempfile::tempfile()?.into(),
            head: Vec::new(),
            bytes: 0,
            _place,
        })
    }

    pub async fn of(file: &RawFile) -> Result<Self, FileError> {
        let mut upload = Self::new(&file.name, &file.media_type)?;
        upload.add(&file.bytes).await.map(|()| upload)
    }

    pub fn check_size(bytes: usize) -> Result<(), Refused> {
        let refusal = || Refused::TooLarge(format!("the file is larger than {} MiB", LARGEST_FILE >> 20));
        (bytes <= LARGEST_FILE).then_some(()).ok_or_else(refusal)
    }

    pub async fn add(&mut self, bytes: &[u8]) -> Result<(), FileError> {
        self.bytes += bytes.len();
        Self::check_size(self.bytes)?;
        self.head.extend(bytes.iter().take(HEAD - self.head.len()));
        Ok(self.spool.write_all(bytes).await?)
    }

    async fn at_start(&mut self) -> std::io::Result<std::fs::File> {
        self.spool.flush().await?;
        let mut file = self.spool.try_clone().await?.into_std().await;
        file.rewind().map(|()| file)
    }

    /// Its kind, its media type, and what a model gets of it.
    async fn read(&mut self, sniffed: Sniffed) -> Result<(FileKind, String, Vec<u8>), FileError> {
        let file = self.at_start().await?;
        let (media_type, text) = match sniffed {
            Sniffed::Image(media_type) => {
                return Ok((FileKind::Image, media_type.into(), read_apart(file, Format::Image).await?));
            }
            Sniffed::Pdf => {
                let pages = String::from_utf8_lossy(&read_apart(file, Format::Pdf).await?).into_owned();
                if pages.trim().is_empty() {
                    return Ok((FileKind::Scan, "application/pdf".into(), Vec::new()));
                }
                let page = |(text, number): (&str, u32)| {
                    format!("[Page {number}]\n{}\n\n", if text.is_empty() { "(no text)" } else { text })
                };
                ("application/pdf", pages.split_terminator(PAGE_BREAK).zip(1..).map(page).collect())
            }
            Sniffed::Text => {
                check_text(self.bytes)?;
                let mut bytes = Vec::new();
                File::from(file).read_to_end(&mut bytes).await?;
                let is_text = self.claimed.starts_with("text/")
                    || ["application/json", "application/xml"].contains(&&*self.claimed);
                (if is_text { &self.claimed } else { "text/plain" }, text_of(&bytes)?)
            }
        };
        check_text(text.len())?;
        Ok((FileKind::Text, media_type.into(), text.into()))
    }
}

fn check_text(bytes: usize) -> Result<(), Refused> {
    let refusal = || Refused::TooLarge(format!("the file holds more than {} MiB of text", MOST_TEXT >> 20));
    (bytes <= MOST_TEXT).then_some(()).ok_or_else(refusal)
}

pub struct FileStore(pub Arc<SqlJournal>);

impl FileStore {
    /// A user's own is refused unless it can be read. One that a conversation's call brought is kept in any case.
    pub async fn take(
        &self,
        user: &UserId,
        mut upload: Upload,
        used_in: Option<&ConversationKey>,
    ) -> Result<FileRef, FileError> {
        let sniffed = sniff(&upload.head, &upload.claimed);
        let _storing = if matches!(sniffed, Ok(Sniffed::Text)) { Some(STORING.acquire().await) } else { None };
        let (kind, media_type, for_model) = match async { upload.read(sniffed?).await }.await {
            Err(FileError::Refused(_)) if used_in.is_some() => (FileKind::Other, upload.claimed.clone(), Vec::new()),
            read => read?,
        };
        let id = format!("f-{}", &Uuid::new_v4().simple().to_string()[16..]);
        let file = FileRef { id, name: upload.name.clone(), media_type, bytes: upload.bytes as u64, kind };
        if !self.0.begin_file(user, &file, MOST_FILES_OF_A_USER, ROOM_OF_A_USER).await? {
            return Err(FileError::Full);
        }
        upload.spool.rewind().await?;
        self.write(&file.id, Side::ForModel, for_model.as_slice()).await?;
        self.write(&file.id, Side::Original, upload.spool).await?;
        self.0.finish_file(&file.id, used_in).await?;
        Ok(file)
    }

    async fn write(&self, id: &str, side: Side, mut source: impl AsyncRead + Unpin) -> Result<(), FileError> {
        for number in 0.. {
            let (_writing, mut chunk) = (WRITING.acquire().await, Vec::new());
            if (&mut source).take(CHUNK).read_to_end(&mut chunk).await? == 0 {
                break;
            }
            self.0.add_chunk(id, side, number, chunk).await?;
        }
        Ok(())
    }

    pub async fn find(&self, user: &UserId, id: &str) -> StoreResult<Option<FileRef>> {
        self.0.file(user, id).await
    }

    pub async fn all(&self, user: &UserId) -> StoreResult<Vec<FileRef>> {
        self.0.files(user).await
    }

    pub fn chunks(&self, user: &UserId, id: &str, for_model: bool) -> impl Stream<Item = StoreResult<Vec<u8>>> + use<> {
        let (side, place) = (
            if for_model { Side::ForModel } else { Side::Original },
            Arc::new((self.0.clone(), user.clone(), id.to_owned())),
        );
        stream::try_unfold(0, move |number| {
            let place = place.clone();
            async move { Ok(place.0.chunk(&place.1, &place.2, side, number).await?.map(|chunk| (chunk, number + 1))) }
        })
    }
}

#[async_trait]
impl Files for FileStore {
    async fn keep(&self, key: &ConversationKey, file: RawFile) -> Result<FileRef, String> {
        async { self.take(&key.user, Upload::of(&file).await?, Some(key)).await }.await.map_err(|error| match error {
            FileError::Store(error) => {
                tracing::error!(%error, "cannot keep a file");
                "the store failed".into()
            }
            refusal => refusal.to_string(),
        })
    }

    async fn open(&self, user: &UserId, file: &FileRef) -> StoreResult<Opened> {
        let bytes = self.chunks(user, &file.id, true).try_concat().await?;
        Ok(match file.kind {
            _ if bytes.is_empty() => Opened::Missing,
            FileKind::Image => Opened::Picture(Picture { name: file.name.clone(), bytes: bytes.into() }),
            _ => Opened::Text(LongText { id: file.id.clone(), text: String::from_utf8_lossy(&bytes).into() }),
        })
    }

    async fn load(&self, user: &UserId, file: &FileRef) -> StoreResult<Option<RawFile>> {
        let bytes = self.chunks(user, &file.id, false).try_concat().await?;
        let (name, media_type) = (file.name.clone(), file.media_type.clone());
        Ok((bytes.len() as u64 == file.bytes).then(|| RawFile { name, media_type, bytes: bytes.into() }))
    }
}
