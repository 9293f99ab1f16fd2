//! The OpenAPI document, generated from the handlers and their types.

use actix_web::{get, web};
use utoipa::{
    OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{ApiKey, ApiKeyValue, Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::{
    approvals, chat, conversations, files, identities, inspector, ledger, memory, page, problem::ErrorBody, reminders,
    service, usage, user_data,
};
use crate::adapters::API_KEY_HEADER;

const ERRORS: [(&str, &str); 12] = [
    ("400", "The request is malformed"),
    ("401", "The key or token is missing or wrong"),
    ("403", "The caller may not do this"),
    ("404", "The user has no such thing"),
    ("408", "The body came too slowly"),
    (
        "409",
        "The turn was cancelled, the memory or the reminders are full, the action no longer waits, or the conversation cannot be read",
    ),
    ("413", "The body is too large"),
    ("415", "The file is of a type that cannot be read"),
    ("422", "The Idempotency-Key was used with another request"),
    ("429", "Too many turns (see Retry-After), or the user's tokens for today are used up"),
    ("500", "The turn failed"),
    ("503", "The server is busy or its store is down; see Retry-After"),
];

#[derive(OpenApi)]
#[openapi(
    info(title = "concierge"),
    paths(
        chat::invoke, chat::stream, chat::events, chat::cancel,
        conversations::actors, conversations::sessions, conversations::history, conversations::turns,
        user_data::delete_session, user_data::export, user_data::erase,
        files::upload, files::download,
        memory::list, memory::add, memory::edit, memory::forget,
        reminders::list, reminders::add, reminders::cancel,
        approvals::list, approvals::decide, ledger::list, usage::report, inspector::list, inspector::inspect,
        service::health, service::ready, service::info, service::metrics, page::render,
        identities::visit,
    ),
    components(schemas(ErrorBody)),
    security(("apiKey" = []), ("bearer" = [])),
)]
struct Api;

#[get("/openapi.json")]
pub async fn document() -> web::Json<openapi::OpenApi> {
    let mut api = Api::openapi();
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("apiKey", SecurityScheme::ApiKey(ApiKey::Header(ApiKeyValue::new(API_KEY_HEADER))));
    components.add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let paths = api.paths.paths.values_mut();
    for operation in paths.flat_map(|path| [&mut path.get, &mut path.post, &mut path.patch, &mut path.delete]).flatten()
    {
        for (status, meaning) in ERRORS {
            let body = Content::new(Some(Ref::from_schema_name("ErrorBody")));
            let error = ResponseBuilder::new().description(meaning).content("application/json", body);
            operation.responses.responses.entry(status.to_owned()).or_insert(error.into());
        }
    }
    web::Json(api)
}
