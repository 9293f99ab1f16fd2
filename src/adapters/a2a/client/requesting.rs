//! Writes each HTTP request of an exchange, in the binding that the agent's card names.

use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{
    exchange::Exchange,
    transport::{Fault, Request, Response},
};
use crate::{
    adapters::{
        SESSION_HEADER, USER_HEADER,
        a2a::{
            APPROVAL_EXTENSION, EXTENSION_HEADERS, VERSION_HEADER, VIA_HEADER,
            card::Binding,
            model::{Method, Version},
        },
    },
    domain::{ids::SessionId, thread::sha256_hex},
};

impl Exchange {
    pub(super) fn version(&self) -> Version {
        match self.route.card.binding {
            Binding::JsonRpc(version) => version,
            Binding::HttpJson => Version::V1,
        }
    }

    pub(super) async fn call(&self, method: Method, mut params: Value) -> Result<Response, Fault> {
        let (mut url, tenant) = (self.route.url.clone(), self.route.card.tenant.as_deref());
        let body = match self.route.card.binding {
            Binding::JsonRpc(version) => {
                tenant.into_iter().for_each(|tenant| params["tenant"] = tenant.into());
                Some(
                    json!({ "jsonrpc": "2.0", "id": self.to.request_id, "method": method.name(version), "params": params }),
                )
            }
            Binding::HttpJson => {
                let id = params["taskId"].as_str().or(params["id"].as_str()).unwrap_or_default();
                let (path, body) = match method {
                    Method::Get => (vec!["tasks".to_owned(), id.to_owned()], None),
                    Method::Cancel => (vec!["tasks".to_owned(), format!("{id}:cancel")], Some(params)),
                    Method::Subscribe => (vec!["tasks".to_owned(), format!("{id}:subscribe")], Some(json!({}))),
                    Method::SetPush => {
                        (vec!["tasks".to_owned(), id.to_owned(), "pushNotificationConfigs".to_owned()], Some(params))
                    }
                    Method::Stream => (vec!["message:stream".to_owned()], Some(params)),
                    _ => (vec!["message:send".to_owned()], Some(params)),
                };
                url.path_segments_mut().map_err(|()| Fault::NotConnected)?.pop_if_empty().extend(tenant).extend(path);
                body
            }
        };
        let mut headers: Vec<_> =
            self.headers(method).into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        self.place_key(&mut url, &mut headers);
        Request { url: url.into(), headers, body }.send(&self.remote.config.credentials).await
    }

    /// Where the card wants it. It also goes in `X-API-Key`, for a gateway in front.
    fn place_key(&self, url: &mut url::Url, headers: &mut Vec<(String, String)>) {
        let (security, credentials) = (&self.route.card.security, &self.remote.config.credentials);
        let bearer = credentials.bearer.as_ref().filter(|_| !security.takes_bearer);
        let Some(key) = credentials.api_key.as_ref().or(bearer).map(ExposeSecret::expose_secret) else { return };
        let header = match security.key.as_ref().map(|(place, name)| (place.as_str(), name)) {
            Some(("query", name)) => {
                url.query_pairs_mut().append_pair(name, key);
                return;
            }
            Some(("cookie", name)) => ("Cookie".into(), format!("{name}={key}")),
            Some((_, name)) => (name.clone(), key.to_owned()),
            None if security.takes_bearer => ("Authorization".into(), format!("Bearer {key}")),
            None => return,
        };
        // Ours come later, so a card cannot replace them.
        headers.insert(0, header);
    }

    fn headers(&self, method: Method) -> Vec<(&'static str, String)> {
        let context = &self.progress.thread.context;
        // A context that the agent issued need not be a valid session id.
        let session = if context.parse::<SessionId>().is_ok() { context.clone() } else { sha256_hex(context) };
        let mut headers = vec![
            (
                "Accept",
                if matches!(method, Method::Stream | Method::Subscribe) {
                    "text/event-stream, application/json"
                } else {
                    "application/json"
                }
                .to_owned(),
            ),
            (USER_HEADER, self.to.user.to_string()),
            (SESSION_HEADER, session),
            ("X-GreenNode-AgentBase-Request-Id", self.to.request_id.clone()),
            (VIA_HEADER, self.to.via.join(",")),
        ];
        headers.extend(self.version().pick(None, Some((VERSION_HEADER, "1.0".to_owned()))));
        headers.extend(self.to.language.map(|language| ("Accept-Language", language.tag().to_owned())));
        headers.extend(self.trace_parent.clone().map(|parent| ("traceparent", parent)));
        if self.route.card.card.relays {
            headers.extend(EXTENSION_HEADERS.map(|name| (name, APPROVAL_EXTENSION.to_owned())));
        }
        headers
    }
}
