//! The pages, REST, SSE, A2A, and the doors for other clients, on actix-web.

mod a2a;
mod access;
mod approvals;
mod browsers;
mod channels;
mod chat;
mod conversations;
mod cursors;
mod files;
mod forwarded;
mod frames;
mod identities;
mod inspector;
mod ledger;
mod mcp;
mod memory;
mod openai;
mod openapi;
mod page;
mod plain_page;
mod problem;
mod reading;
mod reminders;
mod service;
mod sign_in;
mod site;
mod sse;
mod usage;
mod user_data;
mod visitors;

use std::{net::TcpListener, time::Duration};

use actix_web::{App, HttpServer, dev::Server, middleware, web};

pub use access::matches_key;
pub use site::{Access, Site};

/// Above the idle time of common proxies and clients, so that they close first.
const KEEP_ALIVE: Duration = Duration::from_secs(75);
const BACKLOG: u32 = 4_096;

pub fn serve(site: Site, listener: TcpListener, workers: usize) -> std::io::Result<Server> {
    let site = web::Data::new(site);
    let mcp = mcp::Door::new(site.clone());
    let app = move || {
        super::event_loop::enlist();
        App::new()
            .app_data(site.clone())
            .app_data(
                web::QueryConfig::default()
                    .error_handler(|error, _| problem::Problem::invalid(error.to_string()).into()),
            )
            .wrap(middleware::from_fn(access::guard))
            .wrap(middleware::Condition::new(!site.access.origins.is_empty(), browsers::cors(&site.access.origins)))
            .wrap(middleware::NormalizePath::trim())
            .configure(chat::routes)
            .configure(a2a::routes)
            .configure(service::routes)
            .configure(conversations::routes)
            .configure(user_data::routes)
            .configure(files::routes)
            .configure(memory::routes)
            .configure(reminders::routes)
            .configure(approvals::routes)
            .configure(ledger::routes)
            .configure(usage::routes)
            .configure(inspector::routes)
            .configure(sign_in::routes)
            .configure(identities::routes)
            .configure(openai::routes)
            .configure(|routes| mcp.routes(routes))
            .service(channels::receive)
            .configure(page::routes)
            .service(openapi::document)
            .default_service(web::to(async || Err::<String, _>(problem::Problem::not_found("route"))))
    };
    let server = HttpServer::new(app)
        .workers(workers)
        .disable_signals()
        .shutdown_timeout(1)
        .client_request_timeout(reading::SLOW_CLIENT)
        .keep_alive(KEEP_ALIVE)
        .tcp_nodelay(true)
        // Otherwise a handler would not notice that its client has left.
        .h1_allow_half_closed(false);
    Ok(server.listen(listener)?.run())
}

pub fn bind(address: std::net::SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)?.into_std()
}
