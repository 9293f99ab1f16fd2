//! File parts coming in, and a turn's files and data going out as artifacts.

use actix_web::{HttpRequest, http::StatusCode};

use super::error::{A2aError, Outcome};
use crate::{
    adapters::{
        a2a::model::{Artifact, Part, code},
        files::{FileError, Upload},
        http::{
            problem::Problem,
            site::{Shared, Site},
        },
    },
    domain::{
        content::{self, Content},
        file::{FileRef, Link, MOST_FILES},
        ids::UserId,
    },
};

/// Of one task's files together. A larger one is given by its URL, so that a client's limit is not broken.
const MOST_INLINE: u64 = 2 << 20;

pub async fn take(site: &Site, user: &UserId, parts: &[Part]) -> Outcome<Vec<FileRef>> {
    let sent: Vec<_> =
        parts.iter().filter_map(|part| if let Part::File(file) = part { Some(file) } else { None }).collect();
    if sent.len() > MOST_FILES {
        return Err(A2aError::invalid(format!("A message may hold {MOST_FILES} files.")));
    }
    if parts.iter().any(|part| matches!(part, Part::Link(link) if link.url.is_empty())) {
        return Err(A2aError::invalid("A file part needs a URL, or its bytes in base64."));
    }
    let mut files = Vec::new();
    for file in sent {
        let store = site.file_store().map_err(|problem| A2aError::new(code::CONTENT_TYPE, problem.message))?;
        let taken = async { store.take(user, Upload::of(file).await?, None).await }.await;
        files.push(taken.map_err(|error: FileError| match Problem::from(error) {
            problem if problem.status == StatusCode::UNSUPPORTED_MEDIA_TYPE => {
                A2aError::new(code::CONTENT_TYPE, problem.message)
            }
            problem if problem.status.is_client_error() => A2aError::invalid(problem.message),
            problem => problem.into(),
        })?);
    }
    Ok(files)
}

/// What one caller's artifacts are made with.
#[derive(Clone)]
pub struct Outputs {
    site: Shared,
    user: UserId,
    base_url: String,
}

impl Outputs {
    pub fn new(site: &Shared, http: &HttpRequest, user: UserId) -> Self {
        Self { site: site.clone(), user, base_url: site.base_url(http) }
    }

    pub async fn artifacts(&self, outputs: &Content) -> Vec<Artifact> {
        let (mut artifacts, mut room) = (Vec::new(), MOST_INLINE);
        for (output, number) in outputs.0.iter().zip(1..) {
            let part = match output {
                content::Part::File(file) => self.file(file, &mut room).await,
                content::Part::Link(link) => Part::Link(link.clone()),
                content::Part::Data(data) => Part::Data(data.clone()),
                _ => continue,
            };
            artifacts.push(Artifact { id: format!("output-{number}"), parts: vec![part] });
        }
        artifacts
    }

    async fn file(&self, file: &FileRef, room: &mut u64) -> Part {
        if file.bytes <= *room
            && let Ok(Some(loaded)) = self.site.engine.load_file(&self.user, file).await
        {
            *room -= file.bytes;
            return Part::File(loaded);
        }
        let actor: String = url::form_urlencoded::byte_serialize(self.user.as_bytes()).collect();
        let url = format!("{}/api/files/{}?actor={actor}", self.base_url, file.id);
        Part::Link(Link { name: file.name.clone(), media_type: Some(file.media_type.clone()), url })
    }
}
