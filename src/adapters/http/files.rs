//! Uploading and downloading files.
//!
//! Invariant: a file is never served as a page.

use std::time::Duration;

use actix_web::{
    HttpRequest, HttpResponse, get,
    http::{
        StatusCode,
        header::{Charset, ContentDisposition, DispositionParam, DispositionType, ExtendedValue},
    },
    post, web,
};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};

use super::{
    access,
    problem::Problem,
    reading::{SLOW_CLIENT, header},
    site::{Shared, Site},
};
use crate::{
    adapters::{
        files::{FileError, FileStore, Refused, Upload},
        wire,
    },
    domain::{
        file::{FileKind, FileRef},
        ids::UserId,
    },
};

/// For a whole upload, from a phone with a poor signal.
const LONGEST_UPLOAD: Duration = Duration::from_secs(600);

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service((upload, download));
}

#[derive(Deserialize, IntoParams)]
struct UploadQuery {
    actor: Option<String>,
    #[serde(default)]
    name: String,
}

#[derive(Deserialize, IntoParams)]
struct DownloadQuery {
    actor: Option<String>,
    /// For an image: the scaled copy that the model gets.
    #[serde(default)]
    preview: bool,
}

#[derive(Serialize, ToSchema)]
struct Uploaded {
    #[serde(flatten)]
    #[schema(value_type = Object)]
    file: wire::File,
    /// Why no model will be able to read it.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

impl From<FileError> for Problem {
    fn from(error: FileError) -> Self {
        let message = format!("The file was not taken: {error}.");
        let status = match error {
            FileError::Store(error) => return error.into(),
            FileError::Refused(Refused::TooLarge(_)) => StatusCode::PAYLOAD_TOO_LARGE,
            FileError::Refused(Refused::Unsupported(_)) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            FileError::Refused(Refused::Unreadable(_)) => StatusCode::BAD_REQUEST,
            FileError::Full => StatusCode::CONFLICT,
            FileError::Busy => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, message)
    }
}

impl Site {
    pub(super) fn file_store(&self) -> Result<&FileStore, Problem> {
        let lacking =
            || Problem::new(StatusCode::CONFLICT, "This agent cannot keep files. Its operator must set DATABASE_URL.");
        self.files.as_deref().ok_or_else(lacking)
    }

    pub(super) async fn file(&self, user: &UserId, id: &str) -> Result<FileRef, Problem> {
        self.file_store()?.find(user, id).await?.ok_or_else(|| Problem::not_found("file"))
    }
}

/// Takes an image, a PDF or a text file, for a message's `attachments`.
#[utoipa::path(
    params(UploadQuery),
    request_body(content = String, description = "The file's bytes", content_type = "application/octet-stream"),
    responses((status = 200, description = "It is stored: `id`, `name`, `media_type` and `bytes`", body = Uploaded)),
)]
#[post("/api/files")]
async fn upload(
    site: Shared,
    http: HttpRequest,
    query: web::Query<UploadQuery>,
    mut body: web::Payload,
) -> Result<web::Json<Uploaded>, Problem> {
    let (user, store) = (access::user(&http, query.actor.as_deref())?, site.file_store()?);
    let announced = header(&http, "Content-Length").and_then(|length| length.parse().ok());
    Upload::check_size(announced.unwrap_or(0)).map_err(FileError::from)?;
    let mut arriving = Upload::new(&query.name, header(&http, "Content-Type").unwrap_or_default())?;
    let too_slow = |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "The file did not arrive in time.");
    let receiving = async {
        while let Some(chunk) = timeout(3 * SLOW_CLIENT, body.next()).await.map_err(too_slow)? {
            arriving.add(&chunk.map_err(|_| Problem::invalid("The file broke off."))?).await?;
        }
        Ok::<_, Problem>(())
    };
    timeout(LONGEST_UPLOAD, receiving).await.map_err(too_slow)??;
    let file = store.take(&user, arriving, None).await?;
    let note = (file.kind == FileKind::Scan)
        .then_some("This PDF is a scan with no text, so it cannot be read. Send its pages as images.");
    Ok(web::Json(Uploaded { file: file.into(), note }))
}

/// One of the user's files, as a download.
#[utoipa::path(params(DownloadQuery), responses(
    (status = 200, description = "Its bytes", body = String, content_type = "application/octet-stream"),
))]
#[get("/api/files/{id}")]
async fn download(
    site: Shared,
    http: HttpRequest,
    id: web::Path<String>,
    query: web::Query<DownloadQuery>,
) -> Result<HttpResponse, Problem> {
    let user = access::user(&http, query.actor.as_deref())?;
    let file = site.file(&user, &id).await?;
    let is_preview = query.preview && file.kind == FileKind::Image;
    // A browser runs nothing of these types, even from a copy of its own.
    let media_type = match file.kind {
        FileKind::Image if is_preview => "image/jpeg",
        FileKind::Image => &file.media_type,
        _ if ["application/pdf", "application/json", "text/csv"].contains(&&*file.media_type) => &file.media_type,
        FileKind::Text => "text/plain",
        FileKind::Scan | FileKind::Other => "application/octet-stream",
    };
    let name =
        ExtendedValue { charset: Charset::Ext("UTF-8".into()), language_tag: None, value: file.name.clone().into() };
    let mut head = HttpResponse::Ok();
    head.content_type(media_type)
        .insert_header(ContentDisposition {
            disposition: DispositionType::Attachment,
            parameters: vec![DispositionParam::FilenameExt(name)],
        })
        .insert_header(("Content-Security-Policy", "default-src 'none'; sandbox"));
    if !is_preview {
        head.no_chunking(file.bytes);
    }
    Ok(head.streaming(
        site.file_store()?.chunks(&user, &file.id, is_preview).map_ok(web::Bytes::from).map_err(Problem::from),
    ))
}
