//! Server-sent events.

use std::{convert::Infallible, future::ready, io::Write, time::Duration};

use actix_web::{HttpResponse, web::Bytes};
use futures::{StreamExt, future::maybe_done, stream};
use serde::Serialize;
use tokio::time::timeout;

use crate::app::{Cursor, Following, Update};

/// Without the charset, some clients read Latin-1.
pub const CONTENT_TYPE: &str = "text/event-stream; charset=utf-8";
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct Frames(Vec<u8>);

impl Frames {
    pub fn push(&mut self, id: Option<Cursor>, data: &impl Serialize) {
        if let Some(id) = id {
            let _ = writeln!(self.0, "id: {id}");
        }
        self.0.extend_from_slice(b"data: ");
        let _ = serde_json::to_writer(&mut self.0, data);
        self.0.extend_from_slice(b"\n\n");
    }

    /// As OpenAI's streams end.
    pub fn push_done(&mut self) {
        self.0.extend_from_slice(b"data: [DONE]\n\n");
    }
}

/// Sends `opening`, then what `tell` makes of the request id and each update.
/// Nothing is read from the turn faster than the client reads.
pub fn respond(
    opening: Frames,
    following: Following,
    tell: impl AsyncFnMut(&mut Frames, &str, Cursor, Update) + 'static,
) -> HttpResponse {
    respond_when(opening, Some(following.id.clone()), ready(Some(following)), tell)
}

/// The same for a turn that may not have begun.
pub fn respond_when(
    opening: Frames,
    request_id: Option<String>,
    coming: impl Future<Output = Option<Following>> + 'static,
    tell: impl AsyncFnMut(&mut Frames, &str, Cursor, Update) + 'static,
) -> HttpResponse {
    let mut head = HttpResponse::Ok();
    head.content_type(CONTENT_TYPE);
    if let Some(request_id) = request_id {
        head.insert_header(("X-Request-Id", request_id));
    }
    let rest = stream::unfold((Box::pin(maybe_done(coming)), tell), |(mut coming, mut tell)| async move {
        let mut frames = Frames::default();
        let news = timeout(LONGEST_SILENCE, async {
            coming.as_mut().await;
            coming.as_mut().output_mut()?.as_mut()?.next().await
        });
        match news.await {
            Ok(news) => {
                let following: &mut Following = coming.as_mut().output_mut()?.as_mut()?;
                for (cursor, update) in news? {
                    tell(&mut frames, &following.id, cursor, update).await;
                }
            }
            Err(_) => frames.0.extend_from_slice(b": waiting\n\n"),
        }
        Some((frames, (coming, tell)))
    });
    let chunks = stream::iter([opening]).chain(rest).filter(|frames| ready(!frames.0.is_empty()));
    head.streaming(chunks.map(|frames| Ok::<_, Infallible>(Bytes::from(frames.0))))
}
