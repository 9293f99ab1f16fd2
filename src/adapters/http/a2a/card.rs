//! This agent's card.

use actix_web::{HttpRequest, HttpResponse, http::header::LastModified};
use serde_json::{Value, json};

use super::HTTP_JSON_BASE;
use crate::{
    adapters::{
        API_KEY_HEADER, USER_HEADER,
        a2a::{APPROVAL_EXTENSION, write::without_nulls},
        http::site::{Shared, Site},
    },
    domain::thread::sha256_hex,
};

const INPUT_MODES: [&str; 6] = ["text/plain", "application/pdf", "image/jpeg", "image/png", "image/gif", "image/webp"];

/// The fields of both versions side by side, which the official clients of both accept.
pub async fn for_both_versions(site: Shared, http: HttpRequest) -> HttpResponse {
    respond(&site, card(&site, &http, true))
}

/// For readers that refuse 0.3's fields.
pub async fn for_1_0(site: Shared, http: HttpRequest) -> HttpResponse {
    respond(&site, card(&site, &http, false))
}

fn respond(site: &Site, card: Value) -> HttpResponse {
    let card = card.to_string();
    HttpResponse::Ok()
        .content_type("application/json")
        // Private, since the address in it may come from the request's own headers.
        .insert_header(("Cache-Control", "private, max-age=300"))
        .insert_header(("ETag", format!("\"{}\"", &sha256_hex(&card)[..32])))
        .insert_header(LastModified((std::time::UNIX_EPOCH + site.started_at.as_duration().unsigned_abs()).into()))
        .body(card)
}

fn card(site: &Site, http: &HttpRequest, with_0_3: bool) -> Value {
    let base = site.base_url(http);
    let rpc_url = format!("{base}/a2a");
    let interface =
        |url: &str, binding, version| json!({ "url": url, "protocolBinding": binding, "protocolVersion": version });
    let mut interfaces =
        vec![interface(&rpc_url, "JSONRPC", "1.0"), interface(&format!("{base}{HTTP_JSON_BASE}"), "HTTP+JSON", "1.0")];
    interfaces.extend(with_0_3.then(|| interface(&rpc_url, "JSONRPC", "0.3")));
    let old = |value: Value| if with_0_3 { value } else { Value::Null };

    let in_header = |name: &str, description: &str| {
        without_nulls(json!({
            "type": old("apiKey".into()), "in": old("header".into()), "name": old(name.into()),
            "description": old(description.into()),
            "apiKeySecurityScheme": { "location": "header", "name": name },
        }))
    };
    let key = in_header(API_KEY_HEADER, "The agent's key.");
    let user = ("user", in_header(USER_HEADER, "The user's id. It is needed unless a bearer token names them."));
    let bearer = json!({ "type": old("http".into()), "scheme": old("bearer".into()), "httpAuthSecurityScheme": { "scheme": "bearer" } });
    let schemes = [
        site.access.api_key.as_ref().map(|_| ("apiKey", key)),
        site.access.issuer.as_ref().map(|_| ("bearer", bearer)),
    ];
    let schemes: Vec<_> = schemes.into_iter().flatten().map(|(name, scheme)| (name, without_nulls(scheme))).collect();
    let if_secured = |value: Value| if schemes.is_empty() { Value::Null } else { value };

    let mut extension =
        json!({ "uri": APPROVAL_EXTENSION, "description": "Passes approvals, decisions and receipts as data parts." });
    if site.engine.setup().directory.acts_unasked() {
        extension["params"] = json!({ "acts_unasked": true });
    }
    let capabilities = json!({ "streaming": true, "pushNotifications": !site.push_hosts.is_empty(), "stateTransitionHistory": old(false.into()), "extensions": [extension] });
    let profile = &site.engine.profile();
    without_nulls(json!({
        "name": profile.name,
        "description": profile.description,
        "version": "1.0.0",
        "url": old(rpc_url.into()),
        "protocolVersion": old("0.3.0".into()),
        "preferredTransport": old("JSONRPC".into()),
        "supportedInterfaces": interfaces,
        "capabilities": without_nulls(capabilities),
        "defaultInputModes": INPUT_MODES[..if site.files.is_some() { INPUT_MODES.len() } else { 1 }],
        "defaultOutputModes": ["text/plain"],
        "skills": profile.skills,
        "securitySchemes": schemes.iter().cloned().chain([user]).collect::<Value>(),
        "security": old(if_secured(schemes.iter().map(|(name, _)| json!({ *name: [] })).collect())),
        "securityRequirements": if_secured(schemes.iter().map(|(name, _)| json!({ "schemes": { *name: { "list": [] } } })).collect()),
    }))
}
