//! Serves a bundled specialist over streamable HTTP or stdio.

use std::{net::TcpListener, sync::Arc};

use actix_web::{
    App, HttpResponse, HttpServer,
    body::{BoxBody, MessageBody},
    dev::{Server, ServiceRequest, ServiceResponse},
    middleware::{Next, from_fn},
    web,
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
    },
    service::RequestContext,
    transport::streamable_http_server::session::local::LocalSessionManager,
};
use rmcp_actix_web::transport::StreamableHttpService;
use secrecy::SecretString;
use serde_json::json;

use super::listing::KEYWORDS;
use crate::{
    adapters::{API_KEY_HEADER, http::matches_key, outbound::is_loopback},
    specialists::Specialist,
};

#[derive(Clone)]
pub struct Handler(pub Arc<dyn Specialist>);

pub struct Keys {
    pub accepted: Vec<SecretString>,
    pub allow_anonymous: bool,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let identity = Implementation::new(self.0.name(), env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(identity)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.0.offers().into_iter().map(|offer| {
            let schema = offer.schema.as_object().cloned().unwrap_or_default();
            let keywords = serde_json::Map::from_iter([(KEYWORDS.to_owned(), offer.keywords.into())]);
            Tool::new(offer.name, offer.description, schema)
                .with_meta(keywords.into())
                .with_annotations(ToolAnnotations::new().read_only(!offer.writes))
        });
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self.0.call(&request.name, request.arguments.unwrap_or_default().into()).await {
            Ok(data) => CallToolResult::structured(data),
            Err(crate::specialists::Refusal::Because(why)) => CallToolResult::error(vec![ContentBlock::text(why)]),
            // Not a tool error, which would tell the caller that nothing was done.
            Err(crate::specialists::Refusal::StoreFailed) => {
                return Err(ErrorData::internal_error("the store failed", None));
            }
        };
        Ok(CallToolResponse::Complete(result))
    }
}

impl Handler {
    pub async fn serve_stdio(self) -> anyhow::Result<()> {
        self.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    }

    pub fn serve_http(self, keys: Keys, listener: TcpListener) -> std::io::Result<Server> {
        let (keys, name) = (web::Data::new(keys), self.0.name());
        let app = move || {
            let handler = self.clone();
            let mcp = StreamableHttpService::builder()
                .service_factory(Arc::new(move || Ok(handler.clone())))
                .session_manager(Arc::new(LocalSessionManager::default()))
                .stateful_mode(false)
                .json_response(true)
                // The key guards the server, so it answers under any name.
                .allowed_hosts(Vec::new())
                .build();
            let about =
                move || async move { web::Json(json!({ "status": "Healthy", "server": name, "endpoint": "/mcp" })) };
            App::new()
                .app_data(keys.clone())
                .service(web::scope("/mcp").wrap(from_fn(guard)).service(mcp.scope()))
                .service(web::resource(["/", "/health"]).to(about))
        };
        Ok(HttpServer::new(app)
            .workers(1)
            .disable_signals()
            .shutdown_timeout(1)
            .tcp_nodelay(true)
            .listen(listener)?
            .run())
    }
}

async fn guard(
    keys: web::Data<Keys>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok());
    let presented = [header(API_KEY_HEADER), header("Authorization").and_then(|value| value.strip_prefix("Bearer "))];
    let is_known =
        presented.into_iter().flatten().any(|presented| keys.accepted.iter().any(|key| matches_key(presented, key)));
    // With no key, any site's page could call it through a browser.
    let is_foreign = request.headers().contains_key("Origin")
        && !header("Origin").and_then(|origin| origin.parse().ok()).is_some_and(|origin| is_loopback(&origin));
    let refusal = match (keys.accepted.is_empty(), is_known) {
        (true, _) if !keys.allow_anonymous => {
            HttpResponse::ServiceUnavailable().json(json!({ "error": "Set MCP_API_KEYS, or ALLOW_ANONYMOUS=1." }))
        }
        (true, _) if is_foreign => {
            HttpResponse::Forbidden().json(json!({ "error": "Another site's page may not send this request." }))
        }
        (false, false) => HttpResponse::Unauthorized().json(json!({ "error": "Missing or wrong key." })),
        _ => return Ok(next.call(request).await?.map_into_boxed_body()),
    };
    Ok(request.into_response(refusal))
}
