//! The agent as a model, for clients of OpenAI's chat completions.

mod answering;
mod chores;
mod placing;
mod request;

use actix_web::{HttpRequest, HttpResponse, web};
use serde_json::{Value, json};

use self::{answering::Answer, request::Chat};
use super::{
    access,
    problem::Problem,
    reading::{self, header},
    site::{Shared, Site},
};
use crate::{
    adapters::files::Upload,
    domain::request::{Input, TurnRequest},
};

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .route(
            "/v1/models",
            web::get().to(async |site: Shared| web::Json(json!({ "object": "list", "data": [model(&site)] }))),
        )
        .route("/v1/models/{id}", web::get().to(one_model))
        .route("/v1/chat/completions", web::post().to(complete));
}

fn model(site: &Site) -> Value {
    let (profile, created) = (site.engine.profile(), site.started_at.as_second());
    json!({ "id": profile.name, "name": profile.title(), "object": "model", "created": created, "owned_by": "concierge" })
}

async fn one_model(site: Shared, id: web::Path<String>) -> HttpResponse {
    match *site.engine.profile().name == *id {
        true => HttpResponse::Ok().json(model(&site)),
        false => Problem::not_found("model").for_openai(),
    }
}

async fn complete(site: Shared, http: HttpRequest, body: web::Payload) -> HttpResponse {
    answer(&site, &http, body).await.unwrap_or_else(|problem| problem.for_openai())
}

async fn answer(site: &Site, http: &HttpRequest, body: web::Payload) -> Result<HttpResponse, Problem> {
    let (bytes, room) = reading::body_with_files(site, http, body).await?;
    let (chat, profile) = (Chat::read(&bytes).map_err(Problem::invalid)?, site.engine.profile());
    drop(bytes);
    let mut answer = Answer::new(&profile.name, &chat, site.engine.now());
    if let Some(text) = chores::answer(&chat, &profile.title()) {
        return Ok(answer.at_once(&text));
    }
    let named = header(http, "X-OpenWebUI-User-Id").or(chat.user.as_deref());
    let user = access::client_user(site, http, named)?;
    let message = chat.message.as_deref().ok_or_else(|| Problem::invalid("The last message must be the user's."))?;
    let place = placing::find(site, http, user, &chat).await?;
    (answer.opening, answer.mark) = (place.unseen, place.mark);
    if let Some(id) = place.answered_in {
        let following = site.engine.follow(&place.key.user, &id, Default::default()).await?;
        return answer.of(following.ok_or_else(|| Problem::not_found("turn"))?).await;
    }
    let mut files = Vec::new();
    for file in &chat.files {
        files.push(site.file_store()?.take(&place.key.user, Upload::of(file).await?, None).await?);
    }
    let input = Input::message(message, files, profile.conduct.message_chars)
        .map_err(|why| Problem::invalid(why.to_string()))?;
    let request = TurnRequest {
        detached: true,
        retry_key: place.retry_key,
        last_seen: place.last_seen,
        ..access::turn_request(site, http, input)
    };
    drop((chat, room));
    answer.of(site.engine.submit(place.key, request).await?).await
}
