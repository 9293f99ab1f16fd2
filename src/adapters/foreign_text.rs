//! JSON from other programs, which may hold broken Unicode. One bad character must not cost the whole reply.

use std::sync::LazyLock;

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use regex::{Captures, Regex};

/// An escaped backslash, a whole surrogate pair, or half of one.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\\\\|\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|(\\u[dD][89a-fA-F][0-9a-fA-F]{2})";
    Regex::new(pattern).expect("a test uses it")
});

/// With U+FFFD for bytes that are not UTF-8, and for the half emoji that JavaScript leaves when it cuts a string.
pub fn mended(json: &[u8]) -> String {
    let text = String::from_utf8_lossy(json);
    if !text.contains("\\ud") && !text.contains("\\uD") {
        return text.into_owned();
    }
    let mend = |found: &Captures| if found.get(1).is_some() { "\u{fffd}".to_owned() } else { found[0].to_owned() };
    ESCAPE.replace_all(&text, mend).into_owned()
}

/// Whole lines, mended. One of more than `longest` bytes passes as it is, for its reader to refuse.
pub fn mended_lines<E>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
    longest: usize,
) -> impl Stream<Item = Result<Bytes, E>> {
    let mut held = Vec::new();
    let lines = chunks.map(Some).chain(stream::iter([None])).map(move |chunk| {
        let Some(chunk) = chunk.transpose()? else { return Ok(mended(&held).into()) };
        let (ending, rest) = chunk.split_at(chunk.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1));
        held.extend_from_slice(ending);
        let whole = if ending.is_empty() { String::new() } else { mended(&std::mem::take(&mut held)) };
        held.extend_from_slice(rest);
        Ok(if held.len() > longest && whole.is_empty() { std::mem::take(&mut held).into() } else { whole.into() })
    });
    lines.filter(|lines| std::future::ready(!lines.as_ref().is_ok_and(Bytes::is_empty)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_what_is_broken_is_replaced_wherever_the_chunks_end() {
        let sent = [br#"["\ud83d\ude00 \ud83d", "\\ud83d \uDE00", ""#, "ế".as_bytes(), b"\xff\"]\n"].concat();
        for size in 1..sent.len() {
            let chunks = stream::iter(sent.chunks(size)).map(|chunk| Ok::<_, ()>(Bytes::copy_from_slice(chunk)));
            let lines: Vec<_> = mended_lines(chunks, 100).map(Result::unwrap).collect().await;
            let read: Vec<String> = serde_json::from_slice(&lines.concat()).unwrap();
            assert_eq!(read, ["😀 \u{fffd}", "\\ud83d \u{fffd}", "ế\u{fffd}"]);
        }
    }
}
