//! Server-sent events.

use std::{convert::Infallible, io::Write, time::Duration};

use actix_web::{HttpResponse, web::Bytes};
use futures::{StreamExt, stream};
use serde::Serialize;
use tokio::time::timeout;

use crate::app::{Cursor, Following, Update};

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
}

/// Sends `opening`, then what `tell` makes of each update. Nothing is read from the turn faster than the client reads.
pub fn respond(
    opening: Frames,
    following: Option<Following>,
    tell: impl FnMut(&mut Frames, Cursor, Update) + 'static,
) -> HttpResponse {
    let mut head = HttpResponse::Ok();
    head.content_type("text/event-stream");
    if let Some(following) = &following {
        head.insert_header(("X-Request-Id", following.id.as_str()));
    }
    let rest = stream::unfold((following, tell), |(mut following, mut tell)| async move {
        let mut frames = Frames::default();
        match timeout(LONGEST_SILENCE, following.as_mut()?.next()).await {
            Ok(updates) => updates?.into_iter().for_each(|(cursor, update)| tell(&mut frames, cursor, update)),
            Err(_) => frames.0.extend_from_slice(b": waiting\n\n"),
        }
        Some((frames, (following, tell)))
    });
    let chunks = stream::iter([opening]).chain(rest).filter(|frames| std::future::ready(!frames.0.is_empty()));
    head.streaming(chunks.map(|frames| Ok::<_, Infallible>(Bytes::from(frames.0))))
}
