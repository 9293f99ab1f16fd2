//! The A2A server: every turn is a task, offered in both versions over JSON-RPC and in 1.0 over HTTP+JSON.

mod card;
mod error;
mod files;
mod handler;
mod http_json;
mod json_rpc;
mod listing;
mod pushes;
mod strangers;
mod streaming;

use actix_web::web;

use crate::adapters::a2a::{CARD_PATH, PUSH_PATH, view};

const HTTP_JSON_BASE: &str = "/a2a/v1";

pub fn routes(routes: &mut web::ServiceConfig) {
    routes
        .route("/a2a", web::post().to(json_rpc::handle))
        .route(&format!("{PUSH_PATH}{{token}}"), web::post().to(pushes::receive))
        .route(CARD_PATH, web::get().to(card::for_both_versions))
        .route(&format!("{HTTP_JSON_BASE}{CARD_PATH}"), web::get().to(card::for_1_0))
        .route(&format!("{HTTP_JSON_BASE}/{{path:.*}}"), web::to(http_json::handle));
}
