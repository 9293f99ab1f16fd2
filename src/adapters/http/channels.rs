//! The webhooks of chat services.

use actix_web::{HttpRequest, http::StatusCode, post, web};

use super::{
    access::matches_key,
    problem::{Problem, SUCCESS, Success},
    reading::{self, header},
    site::Shared,
};

#[post("/channels/{service}")]
pub async fn receive(
    site: Shared,
    http: HttpRequest,
    service: web::Path<String>,
    body: web::Payload,
) -> Result<web::Json<Success>, Problem> {
    let door = site.doors.iter().find(|door| door.bot.channel.name() == *service).cloned();
    let door = door.ok_or_else(|| Problem::not_found("route"))?;
    if !header(&http, door.bot.secret_header()).is_some_and(|presented| matches_key(presented, &door.bot.secret())) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "The secret token is missing or wrong."));
    }
    let update = serde_json::from_slice(&reading::bytes(&site, body).await?);
    let update = update.map_err(|error| Problem::invalid(format!("The body must be JSON: {error}")))?;
    door.receive(&update).await.map_err(|why| Problem::unavailable("It was not stored. Deliver it again.", why))?;
    Ok(SUCCESS)
}
