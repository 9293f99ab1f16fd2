//! What a file is, by its first bytes, and what it says.

use std::{process::Stdio, sync::LazyLock, time::Duration};

use image::ImageFormat;
use tokio::{process::Command, sync::Semaphore, time::timeout};

use super::decoding::{ACCEPTED, Format, REFUSED};

const LONGEST_DECODING: Duration = Duration::from_secs(60);
const NOT_UTF_8: &str = "the file is not UTF-8 text; save it as UTF-8";
const SUPPORTED: &str = "send a JPEG, PNG, GIF or WebP image, a PDF or a text file";

/// Half the cores stay free for turns.
static DECODERS: LazyLock<Semaphore> = LazyLock::new(|| {
    Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4)))
});

/// Why a file cannot be read, for its user.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Refused {
    #[error("{0}")]
    Unsupported(String),
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}")]
    TooLarge(String),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sniffed {
    /// With its media type.
    Image(&'static str),
    Pdf,
    Text,
}

/// The bytes decide, since browsers and people misname files. `claimed` only words a refusal.
pub fn sniff(head: &[u8], claimed: &str) -> Result<Sniffed, Refused> {
    let is_marked = encoding_rs::Encoding::for_bom(head).is_some();
    let is_binary = !is_marked && head.iter().any(|byte| matches!(byte, 0..=8 | 14..=25 | 28..=31));
    let unsupported = |what: &str| Err(Refused::Unsupported(format!("{what} is not supported; {SUPPORTED}")));
    match image::guess_format(head) {
        _ if matches!(head, b"" | b"\xef\xbb\xbf" | b"\xff\xfe" | b"\xfe\xff") => {
            Err(Refused::Unreadable("the file is empty".into()))
        }
        Ok(format @ (ImageFormat::Jpeg | ImageFormat::Png | ImageFormat::Gif | ImageFormat::WebP)) => {
            Ok(Sniffed::Image(format.to_mime_type()))
        }
        _ if head.trim_ascii_start().starts_with(b"%PDF-") => Ok(Sniffed::Pdf),
        _ if claimed == "application/pdf" && head.windows(5).any(|five| five == b"%PDF-") => Ok(Sniffed::Pdf),
        _ if matches!(head.get(4..11), Some(b"ftyphei" | b"ftypmif")) => unsupported("a HEIC image"),
        _ if head.starts_with(b"PK\x03\x04") => unsupported("an Office document or a zip archive"),
        _ if ["application/pdf", "image/jpeg", "image/png", "image/gif", "image/webp"].contains(&claimed) => {
            Err(Refused::Unreadable(format!("the file is damaged: it is not the {claimed} that it claims to be")))
        }
        _ if claimed.starts_with("multipart/") => {
            Err(Refused::Unsupported("it came in a form; send its bytes as the body".into()))
        }
        _ if is_binary && claimed.starts_with("text/") => Err(Refused::Unreadable(NOT_UTF_8.into())),
        _ if is_binary || head.starts_with(b"{\\rtf") => unsupported(&format!("this type of file ({claimed})")),
        _ => Ok(Sniffed::Text),
    }
}

/// With line feeds only.
pub fn text_of(bytes: &[u8]) -> Result<String, Refused> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
        _ => Err(Refused::Unreadable(NOT_UTF_8.into())),
    }
}

/// The scaled picture, or the text of each page. `file` must be at its start.
pub async fn read_apart(file: std::fs::File, format: Format) -> Result<Vec<u8>, Refused> {
    let _permit = DECODERS.acquire().await;
    // The link still works after an upgrade has replaced the program.
    let program = if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() };
    let decoding = async {
        let mut command = Command::new(program?);
        command.args(["decode", if format == Format::Pdf { "pdf" } else { "image" }]).env_clear().kill_on_drop(true);
        // The allocator's usual first reservation would use up the decoder's limit.
        command.env("MIMALLOC_ARENA_RESERVE", "64MiB");
        command.stdin(file).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?.wait_with_output().await
    };
    let too_slow = |_| Refused::TooLarge(format!("reading it takes more than {} seconds", LONGEST_DECODING.as_secs()));
    let output = timeout(LONGEST_DECODING, decoding).await.map_err(too_slow)?.map_err(|error| {
        tracing::error!(%error, "cannot start the decoder");
        Refused::Unreadable("this server cannot read images or PDFs now".into())
    })?;
    match output.stderr.split_first().filter(|_| output.status.success()) {
        Some((&ACCEPTED, body)) => Ok(body.to_vec()),
        Some((&REFUSED, why)) => match String::from_utf8_lossy(why).into_owned() {
            why if why.contains("limit") || why.contains("more than") => Err(Refused::TooLarge(why)),
            why => Err(Refused::Unreadable(why)),
        },
        _ => Err(Refused::Unreadable("the file is damaged, or needs more than 1 GiB to unpack".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bytes_decide_what_a_file_is() {
        for (head, claimed, is) in [
            (&b"\xff\xd8\xff\xe0"[..], "text/plain", "image/jpeg"),
            (b"%PDF-1.7", "application/octet-stream", "pdf"),
            (b"BMW parking, P1", "", "text"),
            (b"\xff\xfeh\0i\0", "text/plain", "text"),
            (b"<svg onload=alert(1)>", "image/svg+xml", "text"),
            (b"Not found", "image/png", "damaged"),
            (b"\0\0\0\x18ftypheic", "image/heic", "HEIC"),
            (b"PK\x03\x04", "", "Office"),
            (b"\x7fELF\x02\x01", "", "not supported"),
        ] {
            let found = match sniff(head, claimed) {
                Ok(Sniffed::Image(kind)) => kind.to_owned(),
                Ok(other) => if other == Sniffed::Pdf { "pdf" } else { "text" }.to_owned(),
                Err(why) => why.to_string(),
            };
            assert!(found.contains(is), "{found}");
        }
    }
}
